//! Segments and their blocks. An input is a way to read them, and the unfolded segments.

#![no_main]

use std::fs;

use tickline_format::layout::{LEDGER, StreamFile};
use tickline_fuzz::reading::{WAYS, read};
use tickline_fuzz::unfolded::{fold_ledger, fold_segments, unfold_ledger, unfold_segments};
use tickline_fuzz::{empty_folder, fixtures, has_extension, write_seeds};

fn seeds() -> impl Iterator<Item = Vec<u8>> {
    fixtures().into_iter().flat_map(|files| {
        let segments = files.iter().filter(|file| has_extension(file, "seg"));
        let segments: Vec<_> = segments.map(|file| fs::read(file).unwrap()).collect();
        let ledger = files.iter().find(|file| file.ends_with(LEDGER));
        let ledger = ledger.map(|file| unfold_ledger(&fs::read(file).unwrap())).unwrap_or_default();
        WAYS.map(move |way| [vec![way], ledger.clone(), unfold_segments(&segments, way != 4)].concat())
    })
}

libfuzzer_sys::fuzz_target!(init: write_seeds(seeds()), |input: &[u8]| {
    let Some((&way, unfolded)) = input.split_first() else { return };
    let folder = empty_folder();
    let ledger = fold_ledger(unfolded).inspect(|ledger| fs::write(folder.join(LEDGER), ledger).unwrap());
    // Under a size limit, the first segment has been shed.
    for (number, segment) in (u32::from(ledger.is_some())..).zip(fold_segments(unfolded)) {
        fs::write(folder.join(StreamFile::Segment(number).name(1)), segment).unwrap();
    }
    read(folder, way);
});
