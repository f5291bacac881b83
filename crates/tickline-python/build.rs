//! Puts the `libtickline.so` that the command carries where maturin looks for the wheel's extra files.

use std::path::Path;
use std::{env, fs};

fn main() {
    pyo3_build_config::use_pyo3_cfgs();
    let variable = |name: &str| env::var(name).unwrap_or_else(|_| panic!("cargo sets {name}"));
    let library = variable("DEP_TICKLINE_LIBRARY");
    fs::copy(&library, Path::new(&variable("OUT_DIR")).join(variable("DEP_TICKLINE_LIBRARY_NAME")))
        .expect("the library was built");
    println!("cargo::rerun-if-changed={library}");
}
