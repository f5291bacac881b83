//! The mapped file. An input is a way to read it, the killed fixture to put it in, and the unfolded ring.

#![no_main]

use std::fs;
use std::io::Cursor;
use std::path::PathBuf;
use std::sync::LazyLock;

use tickline_fuzz::reading::{WAYS, read};
use tickline_fuzz::unfolded::{fold_ring, unfold_ring};
use tickline_fuzz::{empty_folder, fixtures, has_extension, write_seeds};

/// Each with its ring last.
static KILLED: LazyLock<Vec<Vec<PathBuf>>> = LazyLock::new(|| {
    let mut all = fixtures();
    all.iter_mut().for_each(|files| files.sort_by_key(|file| has_extension(file, "ring")));
    all.retain(|files| has_extension(files.last().unwrap(), "ring"));
    all
});

fn seeds() -> impl Iterator<Item = Vec<u8>> {
    (0..).zip(&*KILLED).flat_map(|(fixture, files)| {
        let unfolded = unfold_ring(&fs::read(files.last().unwrap()).unwrap());
        WAYS.map(move |way| [&[way, fixture], &unfolded[..]].concat())
    })
}

libfuzzer_sys::fuzz_target!(init: write_seeds(seeds()), |input: &[u8]| {
    let Some((&[way, fixture], unfolded)) = input.split_first_chunk() else { return };
    let (ring, others) = KILLED[usize::from(fixture) % KILLED.len()].split_last().unwrap();
    let folder = empty_folder();
    for file in others {
        fs::copy(file, folder.join(file.file_name().unwrap())).unwrap();
    }
    let bytes = fold_ring(unfolded);
    // `record` packs the ring of a killed process.
    let packed = || tickline_format::ring::snapshot(&mut Cursor::new(&bytes)).ok()?.pack();
    let bytes = (way & 16 != 0).then(packed).flatten().unwrap_or(bytes);
    fs::write(folder.join(ring.file_name().unwrap()), bytes).unwrap();
    read(folder, way);
});
