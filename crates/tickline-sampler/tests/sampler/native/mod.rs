//! Native stacks, and their join with Python's.

mod blocked;
mod files;
mod joined;
mod recording;
mod running;
mod signalled;

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{LazyLock, Mutex};

use tempfile::TempDir;

fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/sampler/native/programs").join(name)
}

/// The number of the line that ends in this comment.
fn line_of(name: &str, comment: &str) -> u32 {
    let text = fs::read_to_string(source(name)).unwrap();
    let is_marked =
        |line: &str| ["//", "#"].iter().any(|start| line.ends_with(&format!("{start} {comment}")));
    text.lines().position(is_marked).unwrap() as u32 + 1
}

fn run(command: &mut Command) {
    assert!(command.status().unwrap().success(), "{command:?}");
}

/// Each is compiled once for all tests.
fn compiled(name: &str, flags: &str) -> PathBuf {
    static MADE: LazyLock<Mutex<HashMap<String, PathBuf>>> = LazyLock::new(Mutex::default);
    let compile = || {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("native");
        fs::create_dir_all(&folder).unwrap();
        let path =
            folder.join(format!("{name}{flags}").replace(|letter: char| !letter.is_alphanumeric(), "_"));
        let compiler = match name.rsplit('.').next() {
            Some("rs") => "rustc",
            Some("cpp") => "c++",
            _ => "cc",
        };
        run(Command::new(compiler).arg(source(name)).args(flags.split(' ')).arg("-o").arg(&path));
        path
    };
    MADE.lock().unwrap().entry(format!("{name} {flags}")).or_insert_with(compile).clone()
}

/// A copy that a test may change.
fn copied(path: &Path, folder: &TempDir, name: &str) -> PathBuf {
    let copy = folder.path().join(name);
    // A descriptor for writing in this process would reach other tests' children, and keep the file from running.
    run(Command::new("cp").arg(path).arg(&copy));
    copy
}

/// `threads.cpp` with these of its threads.
fn threads(program: &Path, names: &[&str]) -> Command {
    let mut command = Command::new(program);
    command.args(names);
    command
}

const OPTIMIZED: &str = "-O2 -g -pthread";
