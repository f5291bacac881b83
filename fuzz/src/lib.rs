//! What the fuzz targets share. `fuzz/run` runs them.

pub mod reading;
pub mod unfolded;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use tempfile::TempDir;

/// An empty folder for one input's files.
pub fn empty_folder() -> &'static Path {
    static FOLDER: LazyLock<TempDir> = LazyLock::new(|| {
        // With one thread, an input always takes the same path.
        rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global().unwrap();
        TempDir::new().unwrap()
    });
    files_in(FOLDER.path()).into_iter().for_each(|file| fs::remove_file(file).unwrap());
    FOLDER.path()
}

/// The files of each recording that the tests keep, in order.
pub fn fixtures() -> Vec<Vec<PathBuf>> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../crates/tickline-query/tests/fixtures");
    files_in(&root).iter().filter(|path| path.is_dir()).map(|folder| files_in(folder)).collect()
}

pub fn has_extension(file: &Path, extension: &str) -> bool {
    file.extension().is_some_and(|its| its == extension)
}

/// Writes `seeds` into the folder that `fuzz/run` names for them.
pub fn write_seeds(seeds: impl Iterator<Item = Vec<u8>>) {
    let Some(folder) = std::env::var_os("TICKLINE_FUZZ_SEEDS") else { return };
    for (index, seed) in seeds.enumerate() {
        fs::write(Path::new(&folder).join(format!("fixture-{index}")), seed).unwrap();
    }
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let mut files: Vec<_> = fs::read_dir(folder).unwrap().map(|file| file.unwrap().path()).collect();
    files.sort();
    files
}
