//! Compares the Rust API and the command line with the lists in `surface/`.

mod command_line;
#[path = "../common/mod.rs"]
mod common;
mod rust;

use std::collections::BTreeSet;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

fn compare(name: &str, lines: impl IntoIterator<Item = String>) {
    let sorted: BTreeSet<String> = lines.into_iter().map(|line| line + "\n").collect();
    expect_test::expect_file![format!("{ROOT}/surface/{name}")].assert_eq(&String::from_iter(sorted));
}
