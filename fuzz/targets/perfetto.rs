//! Perfetto's protobuf. An input is a way to read it, and the packets after a first one, by which the format is told.

#![no_main]

use tickline_fuzz::reading::{WAYS, read};
use tickline_fuzz::{empty_folder, write_seeds};

const FIRST_PACKET: &[u8] = b"\x0a\x02\x50\x01";
const SEEDS: [&[u8]; 2] =
    [include_bytes!("../seeds/features.pftrace"), include_bytes!("../seeds/export.pftrace")];

fn seeds() -> impl Iterator<Item = Vec<u8>> {
    SEEDS.into_iter().flat_map(|seed| WAYS.map(move |way| [&[way], seed].concat()))
}

libfuzzer_sys::fuzz_target!(init: write_seeds(seeds()), |input: &[u8]| {
    let Some((&way, packets)) = input.split_first() else { return };
    let path = empty_folder().join("trace");
    std::fs::write(&path, [FIRST_PACKET, packets].concat()).unwrap();
    read(&path, way);
});
