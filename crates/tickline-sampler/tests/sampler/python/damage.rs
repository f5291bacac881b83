//! Reads a real interpreter's memory with random bytes and pointers changed.

use std::cell::{Cell, RefCell};
use std::process::Command;

use tickline_sampler::frames::MAX_FRAMES;
use tickline_sampler::os::memory::{Memory, ProcessMemory};
use tickline_sampler::os::python::surroundings_of;
use tickline_sampler::python::{Files, Interpreter};

use super::{Reading, Running, names, prefixes};

struct Damaged<'a> {
    real: &'a ProcessMemory,
    /// Addresses, and the words that seem to be there.
    changes: Vec<(u64, u64)>,
    /// The words that were read and are not zero, with their addresses.
    seen: RefCell<Vec<(u64, u64)>>,
    bytes_read: Cell<usize>,
}

impl Memory for Damaged<'_> {
    fn read_all(&self, pieces: &mut [(u64, &mut [u8])]) -> bool {
        let is_read = self.real.read_all(pieces);
        for (start, buffer) in pieces {
            self.bytes_read.set(self.bytes_read.get() + buffer.len());
            for (address, word) in &self.changes {
                let place = buffer.get_mut(address.wrapping_sub(*start) as usize..);
                place
                    .and_then(<[u8]>::first_chunk_mut)
                    .into_iter()
                    .for_each(|place| *place = word.to_ne_bytes());
            }
            if self.changes.is_empty() {
                let words = buffer.as_chunks().0.iter().copied().map(u64::from_ne_bytes);
                self.seen.borrow_mut().extend((*start..).step_by(8).zip(words).filter(|word| word.1 != 0));
            }
        }
        is_read
    }
}

#[test]
fn damaged_memory_gives_a_bounded_stack_from_bounded_reads() {
    let mut random = fastrand::Rng::with_seed(17);
    for (name, prefix) in prefixes() {
        let source = "def é(n): yield max([n - 1], key=f) if n else input('\\n')\ndef f(n): next(é(n))\nf(2)";
        let mut running = Running::start(Command::new(prefix.join("bin/python")).args(["-c", source]));
        running.line();
        let (pid, mut reading) = (running.child.id(), Reading::of(running.child.id()));
        let whole = reading.stack_in(pid, "é");
        let runtime = Files::default().runtime_of(pid, &mut Vec::new()).unwrap();
        let read = |changes| {
            let memory =
                Damaged { real: &reading.memory, changes, seen: RefCell::default(), bytes_read: 0.into() };
            let mut python = Interpreter::new(runtime.layout, runtime.address, surroundings_of(pid));
            let [_, stack] = [(); 2].map(|()| python.stack(&memory, pid));
            python.wait(&memory, &stack);
            assert!(stack.frames.len() <= MAX_FRAMES && memory.bytes_read.get() < 256 << 20);
            assert!(stack.entries.iter().all(|entry| entry.first < stack.frames.len()));
            (stack, memory.seen.take())
        };
        let (mut seen, mut changed) = (read(Vec::new()).1, 0);
        seen.sort_unstable();
        seen.dedup();
        for _ in 0..300 {
            let mut change = || {
                let [(address, word), (elsewhere, other)] = [(); 2].map(|()| *random.choice(&seen).unwrap());
                let words = [0, u64::MAX, word ^ 1 << random.u32(..64), other, elsewhere, address & !63];
                (address, random.choice(words).unwrap())
            };
            changed += usize::from(names(&read((0..8).map(|_| change()).collect()).0) != names(&whole));
        }
        assert!((30..300).contains(&changed), "{name}: {changed}");
    }
}
