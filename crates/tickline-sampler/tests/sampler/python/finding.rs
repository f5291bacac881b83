//! Programs that have no Python yet, or none that is known.

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::Command;

use tickline_format::entry::Entry;

use super::{Reading, Running, names, prefixes, program};

#[test]
fn a_library_is_read_from_when_it_runs_code_until_it_ends() {
    let folder = tempfile::tempdir().unwrap();
    let host = folder.path().join("host");
    assert!(
        Command::new("cc")
            .arg(program("embed.c"))
            .args(["-ldl", "-o"])
            .arg(&host)
            .status()
            .unwrap()
            .success()
    );
    let library_of =
        |(name, prefix): (String, PathBuf)| (prefix.join(format!("lib/libpython{name}.so")), name, prefix);
    // conda-forge ships the library with only some of its interpreters.
    let shipped: Vec<_> =
        prefixes().into_iter().map(library_of).filter(|(library, ..)| library.exists()).collect();
    assert_eq!(shipped.is_empty(), prefixes().is_empty());
    for (library, name, prefix) in shipped {
        let mut running = Running::start(Command::new(&host).arg(library).env("PYTHONHOME", &prefix));
        let (pid, mut reading) = (running.child.id(), None);
        for step in ["started", "loaded", "initialised", "running", "finalised"] {
            running.line();
            let reading = reading.get_or_insert_with(|| Reading::of(pid));
            if step == "running" {
                assert_eq!(names(&reading.stack_in(pid, "embedded")), ["<module>", "embedded"]);
            } else {
                assert!((0..1000).all(|_| reading.stack(pid).frames.is_empty()), "{name} {step}");
            }
            assert_eq!((reading.reader.code_range().is_some(), reading.notes.len()), (step != "started", 0));
            writeln!(running.child.stdin.as_ref().unwrap()).unwrap();
        }
    }
}

#[test]
fn an_unknown_version_or_layout_gives_a_note_and_no_frames() {
    let Some((_, prefix)) = prefixes().into_iter().find(|(name, _)| name == "3.14") else { return };
    let original = fs::read(prefix.join("bin/python")).unwrap();
    let is_table = |bytes: &[u8]| bytes.starts_with(b"xdebugpy") && bytes[10..] == [14, 3];
    let table = original.windows(12).position(is_table).unwrap();
    let folder = tempfile::tempdir().unwrap();
    // The minor version, the size of an object's head, and where a frame has its code.
    for (place, value, code) in
        [(10, 16, "python_unknown"), (400, 24, "python_unknown"), (264, 16, "python_layout")]
    {
        let (mut changed, python) = (original.clone(), folder.path().join(format!("python{place}")));
        changed[table + place] = value;
        // A file that this process had open for writing could not be run while another test forks.
        fs::write(folder.path().join("changed"), changed).unwrap();
        assert!(
            Command::new("install")
                .arg(folder.path().join("changed"))
                .arg(&python)
                .status()
                .unwrap()
                .success()
        );
        let mut running =
            Running::start(Command::new(python).args(["-c", "input('\\n')"]).env("PYTHONHOME", &prefix));
        running.line();
        let mut reading = Reading::of(running.child.id());
        assert!((0..50).all(|_| reading.stack(running.child.id()).frames.is_empty()));
        assert!(
            matches!(&reading.notes[..], [Entry::Note(note)] if note.code == code),
            "{:?}",
            reading.notes
        );
    }
}
