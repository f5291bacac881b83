//! Threads that stand still.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::process::Command;

use tickline_format::samples::State;
use tickline_sampler::frames::{MAX_FRAMES, Origin};
use tickline_sampler::os::calls::Call;
use tickline_sampler::python::PythonStack;

use super::{Reading, Running, eventually, interpreters, named, names, program, texts};

const PARKED: usize = 13;

fn call_of(tid: u32) -> Result<Call, String> {
    Call::parse(&fs::read_to_string(format!("/proc/{tid}/syscall")).unwrap()).ok_or("it still runs".into())
}

fn has_calls() -> bool {
    fs::exists("/proc/self/syscall").unwrap()
}

fn origins(stack: &PythonStack) -> Vec<Origin> {
    stack.frames.iter().map(|frame| named(frame).0.origin()).collect()
}

/// What is to be read of a thread that has printed these frames.
fn expected(label: &str, told: &str) -> Vec<String> {
    let mut frames: Vec<_> = told.split(';').map(String::from).collect();
    match label {
        "worker" => {
            drop(frames.drain(..frames.iter().position(|frame| frame.contains("_bootstrap")).unwrap()))
        }
        "too_deep" => drop(frames.splice(..=frames.len() - MAX_FRAMES, ["(outer calls)||0".into()])),
        "subinterpreter" => frames.extend(["<module>|<string>|3", "inside|<string>|2"].map(String::from)),
        _ => {}
    }
    frames
}

#[test]
fn each_kind_of_stack_is_read_as_python_tells_it() {
    for python in interpreters() {
        let mut running = Running::start(Command::new(&python).arg(program("parked.py")));
        let mut readings = BTreeMap::new();
        for _ in 0..PARKED {
            let line = running.line();
            let [label, pid, tid, told] = line.splitn(4, ' ').collect::<Vec<_>>()[..] else {
                panic!("{line}")
            };
            let (pid, tid, expected) = (pid.parse().unwrap(), tid.parse().unwrap(), expected(label, told));
            let (reading, case) = (readings.entry(pid).or_insert_with(|| Reading::of(pid)), (&python, label));
            let stack = eventually(|| {
                let stack = reading.stack(tid);
                let found: Vec<_> =
                    texts(&stack).iter().map(|text| text.replace("<script>", "<string>")).collect();
                let is_parked = found == expected && stack.position.holds(&reading.memory);
                is_parked.then_some(stack).ok_or_else(|| format!("{case:?}: {found:#?} is not {expected:#?}"))
            });
            assert_eq!(stack.is_rootless, ["worker", "too_deep"].contains(&label), "{case:?}");
            for (function, _) in
                stack.frames.iter().map(named).filter(|(function, _)| !function.file.is_empty())
            {
                let is_users = function.file.ends_with("/parked.py") || function.file == "/tmp/🐍.py";
                assert_eq!(function.origin() == Origin::User, is_users, "{case:?}: {}", function.file);
            }

            let entries = &stack.entries;
            assert!(entries[0].first == 0 && entries.is_sorted_by(|outer, inner| outer.first < inner.first));
            if ["through_c", "names"].contains(&label) {
                assert!(entries.iter().any(|entry| entry.first == stack.frames.len() - 2), "{case:?}");
            }
            if has_calls() && label != "too_deep" {
                let top = eventually(|| call_of(tid)).stack_pointer;
                assert!(entries.is_sorted_by(|outer, inner| outer.address > inner.address), "{case:?}");
                assert!(
                    entries.iter().all(|entry| (top..top + (1 << 20)).contains(&entry.address)),
                    "{case:?}"
                );
            }
        }
    }
}

#[test]
fn a_wait_is_told_by_the_function_called_or_by_the_gils_address() {
    let kinds =
        [Some(State::Sleep), Some(State::Lock), Some(State::Lock), Some(State::Lock), Some(State::Io), None];
    for python in interpreters() {
        let mut running =
            Running::start(Command::new(&python).arg(program("waits.py")).env("PYTHON_GIL", "1"));
        let threads = [(); 7].map(|()| running.line());
        let threads = threads.each_ref().map(|line| line.split_once(' ').unwrap());
        let threads = threads.map(|(name, tid)| (name, tid.parse().unwrap()));
        let mut reading = Reading::of(running.child.id());
        for (&(name, tid), kind) in threads.iter().zip(kinds) {
            eventually(|| {
                let stack = reading.stack_in(tid, name);
                let found = reading.reader.wait(&reading.memory, &stack);
                (found == kind).then_some(()).ok_or(format!("{python:?}: {name} is {found:?}"))
            });
        }
        if has_calls() {
            writeln!(running.child.stdin.as_ref().unwrap()).unwrap();
            for ((name, tid), is_gil) in [(threads[6], true), (threads[2], false)] {
                let is_right = |futex: &u64| reading.reader.is_gil(*futex) == is_gil;
                eventually(|| call_of(tid)?.futex().filter(is_right).ok_or(format!("{python:?}: {name}")));
            }
        }
    }
}

#[test]
fn a_command_and_a_relative_file_are_the_users_but_what_runs_them_is_not() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().canonicalize().unwrap();
    let command =
        "import dataclasses\n@dataclasses.dataclass\nclass A:\n def __post_init__(self): import mine\nA()";
    fs::write(root.join("mine.py"), "exec(compile('def f(): input(chr(10))\\nf()', './mine.py', 'exec'))")
        .unwrap();
    let [script, bin, lib] = ["env/bin/tool", "env/bin", "env/lib/python3.11"].map(|path| root.join(path));
    [bin, lib].iter().for_each(|path| fs::create_dir_all(path).unwrap());
    fs::write(&script, "import sys; sys.path.append(''); import mine").unwrap();
    for python in interpreters() {
        let origins_with = |arguments: &[&str]| {
            let mut running =
                Running::start(Command::new(&python).arg("-B").args(arguments).current_dir(&root));
            running.line();
            let stack = Reading::of(running.child.id()).stack_in(running.child.id(), "f");
            assert_eq!(named(stack.frames.last().unwrap()).0.file, root.join("mine.py").to_str().unwrap());
            let mut origins = origins(&stack);
            origins.dedup();
            origins
        };
        use Origin::{Import, Library, User};
        assert_eq!(origins_with(&["-c", command]), [User, Library, User, Import, User], "{python:?}");
        assert_eq!(origins_with(&["-m", "mine"]), [Library, User], "{python:?}");
        assert_eq!(origins_with(&[script.to_str().unwrap()]), [Library, Import, User], "{python:?}");
    }
}

#[test]
fn code_at_the_address_of_earlier_code_has_its_own_name_and_line() {
    for python in interpreters() {
        let mut running = Running::start(Command::new(&python).arg(program("remade.py")));
        let (pid, mut reading) = (running.child.id(), None);
        let mut earlier = PythonStack::default();
        for number in 10..40 {
            running.line();
            let reading = reading.get_or_insert_with(|| Reading::of(pid));
            let stack = reading.stack_in(pid, &format!("f{number}"));
            assert_eq!(texts(&stack)[2], format!("f{number}|<made {number}>|{}", number % 3 + 2));
            assert_eq!(names(&stack).len(), 3);
            writeln!(running.child.stdin.as_ref().unwrap()).unwrap();
            earlier = stack;
        }
        running.child.wait().unwrap();
        assert!(!earlier.position.holds(&reading.unwrap().memory));
    }
}

#[test]
fn a_thread_at_the_addresses_of_an_earlier_one_is_known_at_once() {
    for python in interpreters() {
        let mut running = Running::start(Command::new(&python).arg(program("visitors.py")));
        let (pid, mut reading, mut earlier) = (running.child.id(), None, 0);
        for _ in 0..12 {
            let tid = running.line().parse().unwrap();
            let reading = reading.get_or_insert_with(|| Reading::of(pid));
            assert!(names(&reading.stack(tid)).contains(&"visit"), "{python:?}");
            assert!(reading.stack(std::mem::replace(&mut earlier, tid)).frames.is_empty(), "{python:?}");
            writeln!(running.child.stdin.as_ref().unwrap()).unwrap();
        }
    }
}
