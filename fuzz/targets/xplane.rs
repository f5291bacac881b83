//! XPlane. An input is a way to read it, and the planes after a first one, by which the format is told.

#![no_main]

use tickline_fuzz::reading::{WAYS, read};
use tickline_fuzz::{empty_folder, write_seeds};

const FIRST_PLANE: &[u8] = b"\x0a\x08\x12\x06/host:";
const SEED: &[u8] = include_bytes!("../seeds/training.xplane.pb");

fn seeds() -> impl Iterator<Item = Vec<u8>> {
    WAYS.map(|way| [&[way], SEED].concat())
}

libfuzzer_sys::fuzz_target!(init: write_seeds(seeds()), |input: &[u8]| {
    let Some((&way, planes)) = input.split_first() else { return };
    let path = empty_folder().join("trace");
    std::fs::write(&path, [FIRST_PLANE, planes].concat()).unwrap();
    read(&path, way);
});
