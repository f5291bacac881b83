//! Nsight Systems' and rocprofv3's files. An input is a way to read it, and JSON, CSV or a database.

#![no_main]

use std::fs;

use tickline_fuzz::reading::{WAYS, read};
use tickline_fuzz::{empty_folder, write_seeds};

const TEXTS: [&str; 4] = [
    include_str!("../seeds/vendors/results.json"),
    include_str!("../seeds/vendors/kernels.csv"),
    include_str!("../seeds/vendors/calls.csv"),
    include_str!("../seeds/vendors/copies.csv"),
];
const SCRIPTS: [&str; 3] = [
    include_str!("../seeds/vendors/cuda.sql"),
    include_str!("../seeds/vendors/samples.sql"),
    include_str!("../seeds/vendors/rocpd.sql"),
];

/// Small pages leave little of it unused.
fn database(script: &str) -> Vec<u8> {
    let path = empty_folder().join("seed");
    rusqlite::Connection::open(&path)
        .unwrap()
        .execute_batch(&format!("PRAGMA page_size = 512; {script}"))
        .unwrap();
    fs::read(path).unwrap()
}

fn seeds() -> impl Iterator<Item = Vec<u8>> {
    let files = TEXTS.map(Vec::from).into_iter().chain(SCRIPTS.map(database));
    files.flat_map(|file| WAYS.map(move |way| [&[way], &file[..]].concat()))
}

libfuzzer_sys::fuzz_target!(init: write_seeds(seeds()), |input: &[u8]| {
    let Some((&way, bytes)) = input.split_first() else { return };
    let path = empty_folder().join("trace");
    fs::write(&path, bytes).unwrap();
    read(&path, way);
});
