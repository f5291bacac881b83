//! A thread that runs while it is read.

use std::fs;
use std::process::Command;
use std::sync::LazyLock;

use rustix::process::Pid;
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use tickline_sampler::python::PythonStack;

use super::{Reading, Running, interpreters, named, names, program, texts};

/// Whether each frame is at a line that calls the next.
fn is_possible(stack: &PythonStack, source: &[&str]) -> bool {
    let frames: Vec<_> = stack.frames.iter().map(named).collect();
    let Some(start) = frames.iter().position(|(function, _)| function.name == "loop") else {
        return names(stack) == ["(unreadable calls)"];
    };
    let calls = |line: u32, name: &str| {
        name == "(short calls)"
            || source[line as usize - 1].split([' ', '(', ')', '=']).any(|word| word == name)
    };
    start == 3 && frames[start..].array_windows().all(|[(_, line), (callee, _)]| calls(*line, &callee.name))
}

/// Keeps a thread, or with 0 this one, on the first or the last core, so that the program runs while it is read.
fn pin(tid: u32, is_first: bool) {
    static ALLOWED: LazyLock<CpuSet> = LazyLock::new(|| sched_getaffinity(None).unwrap());
    let mut cores = (0..CpuSet::MAX_CPU).filter(|&core| ALLOWED.is_set(core));
    let mut only = CpuSet::new();
    only.set(if is_first { cores.next() } else { cores.next_back() }.unwrap());
    sched_setaffinity(Pid::from_raw(tid as i32), &only).unwrap();
}

/// With `--nocapture` this prints the shares among the samples during which the thread had a core.
#[test]
fn hardly_any_stack_of_a_running_thread_cannot_have_existed() {
    const SAMPLES: usize = 2000;
    let source = fs::read_to_string(program("calls.py")).unwrap();
    let source: Vec<_> = source.lines().collect();
    pin(0, true);
    // The innermost calls take about 100 ns and about 1 µs.
    for (python, steps) in interpreters().iter().flat_map(|python| [(python, "0"), (python, "60")]) {
        let mut running = Running::start(Command::new(python).arg(program("calls.py")).arg(steps));
        let (tid, mut reading) = (running.line().parse().unwrap(), Reading::of(running.child.id()));
        pin(tid, false);
        assert!((0..10_000).any(|_| {
            std::thread::sleep(std::time::Duration::from_millis(1));
            names(&reading.stack(tid)).contains(&"loop")
        }));
        let (mut impossible, mut stacks, mut last) = (Vec::new(), Vec::new(), Vec::new());
        for _ in 0..SAMPLES {
            let stack = reading.stack(tid);
            // A thread that waits for a core would count many times.
            if std::mem::replace(&mut last, texts(&stack)) != last {
                impossible.extend((!is_possible(&stack, &source)).then(|| last.clone()));
                stacks.push(stack);
            }
        }
        let ending_in = |name| stacks.iter().filter(|stack| names(stack).last() == Some(&name)).count();
        let [short, unreadable] = ["(short calls)", "(unreadable calls)"].map(ending_in);
        let (count, wrong) = (stacks.len(), impossible.len());
        eprintln!(
            "{python:?}, {steps} steps: {count} stacks, {wrong} impossible, {short} short, {unreadable} unreadable"
        );
        // A single copy tears up to a third. The bar itself is in the benchmark, since the share varies by chance.
        assert!(wrong.max(unreadable) < SAMPLES / 50, "{python:?}: {impossible:#?}");
    }
}
