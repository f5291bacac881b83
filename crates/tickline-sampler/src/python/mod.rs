//! Reads the Python stacks of another process.
//!
//! A sample takes three system calls: one shows that the interpreter's threads are the same, one copies the
//! thread's frames twice, and one shows that their code objects are those that were read before.

mod chain;
mod codes;
mod copies;
mod runtime;
mod threads;
mod waits;

use std::ops::Range;
use std::sync::{Arc, LazyLock};

use tickline_cpython::code::Role;
use tickline_cpython::layout::Layout;
use tickline_cpython::owners::Surroundings;
use tickline_format::entry::Entry;
use tickline_format::samples::State;

pub use self::chain::Position;
use self::chain::{Chain, Link};
use self::codes::Codes;
use self::copies::Copier;
use self::runtime::Search;
pub use self::runtime::{Files, Runtime};
use self::threads::Threads;
use crate::frames::{self, Frame, Function, Language, MAX_FRAMES, Origin};
use crate::os::memory::{Memory, ProcessMemory};
use crate::os::python::surroundings_of;

/// After this many stacks of which not one frame could be read, the layout is taken to be wrong.
const MOST_FAILURES: u32 = 20;

fn gap(name: &str) -> Arc<Function> {
    frames::function(name, "", Language::Python, Origin::Gap)
}

static SHORT_CALLS: LazyLock<Arc<Function>> = LazyLock::new(|| gap("(short calls)"));
static OUTER_CALLS: LazyLock<Arc<Function>> = LazyLock::new(|| gap("(outer calls)"));
static UNREADABLE: LazyLock<Arc<Function>> = LazyLock::new(|| gap("(unreadable calls)"));

/// One call of the evaluation loop from C.
#[derive(Clone, Copy, Debug)]
pub struct EntryPoint {
    /// The index of the outermost frame that it runs. The rest follow, up to the next entry point's first.
    pub first: usize,
    /// An address in that call's frame on the C stack, or 0 if none is known.
    pub address: u64,
}

/// Frames and entry points are outermost first.
#[derive(Clone, Default)]
pub struct PythonStack {
    pub frames: Vec<Frame>,
    pub entries: Vec<EntryPoint>,
    /// Frames outside these were left out, as inherited or too many.
    pub is_rootless: bool,
    pub position: Position,
    /// Unless it could not be told.
    innermost: Option<Link>,
}

impl PythonStack {
    fn drop_outer(&mut self, count: usize) {
        self.frames.drain(..count);
        self.entries.drain(..self.entries.partition_point(|entry| entry.first <= count).saturating_sub(1));
        self.entries.iter_mut().for_each(|entry| entry.first = entry.first.saturating_sub(count));
        self.is_rootless = true;
    }

    /// Puts a gap for the frames that are missing in place of the outermost, and of those that are too many.
    fn mark_cut(&mut self) {
        self.drop_outer(self.frames.len().saturating_sub(MAX_FRAMES));
        if let Some(outermost) = self.frames.first_mut() {
            *outermost = Frame::Named(OUTER_CALLS.clone(), 0);
        }
    }
}

/// A process's Python, once it has been found.
pub struct Interpreter {
    layout: Layout,
    threads: Threads,
    copier: Copier,
    codes: Codes,
    failures: u32,
}

impl Interpreter {
    /// `runtime` is the address of `_PyRuntime`.
    pub fn new(layout: Layout, runtime: u64, surroundings: Surroundings) -> Self {
        let (threads, codes) = (Threads::new(layout, runtime), Codes::new(layout, surroundings));
        Self { layout, threads, copier: Copier::default(), codes, failures: 0 }
    }

    /// `tid` is the thread's id in its own namespace. The stack is empty if it is in no Python code.
    pub fn stack(&mut self, memory: &impl Memory, tid: u32) -> PythonStack {
        let states = self.threads.states_of(memory, tid);
        let mut chains: Vec<_> = states
            .map(|(state, plan)| chain::read(&self.layout, memory, state, plan, &mut self.copier))
            .collect();
        // A thread has a state in each interpreter that it has entered, and the C stack grows down.
        chains.retain(|chain| !chain.as_ref().is_some_and(Chain::is_empty));
        chains.sort_by_key(|chain| std::cmp::Reverse(chain.as_ref().map_or(0, Chain::c_address)));
        let mut stack = PythonStack::default();
        let (has_frames, is_cut) = (!chains.is_empty(), chains.iter().flatten().any(|chain| chain.is_cut));
        for chain in chains {
            match chain {
                Some(chain) => self.add(memory, &chain, &mut stack),
                None => stack.frames.push(Frame::Named(UNREADABLE.clone(), 0)),
            }
        }
        if !self.codes.has_read_any() {
            self.failures += u32::from(has_frames);
            return PythonStack::default();
        }
        if is_cut && !stack.is_rootless || stack.frames.len() > MAX_FRAMES {
            stack.mark_cut();
        }
        stack
    }

    fn add(&mut self, memory: &impl Memory, chain: &Chain, stack: &mut PythonStack) {
        self.codes.refresh(memory, chain.links.iter().map(|link| link.code));
        let (mut is_whole, mut entry) = (chain.is_whole, None);
        for link in &chain.links {
            entry = link.entry.or(entry);
            let Some((code, line)) = self.codes.line_of(memory, link) else {
                is_whole = false;
                break;
            };
            match code.role {
                Role::Hidden => continue,
                Role::ProcessStart => stack.drop_outer(stack.frames.len()),
                Role::Plain => {}
            }
            let first = stack.frames.len();
            if let Some(address) = entry.take() {
                stack.entries.pop_if(|empty| empty.first == first);
                stack.entries.push(EntryPoint { first, address });
            }
            let function = code.at_root.as_ref().filter(|_| first == 0).unwrap_or(&code.function);
            stack.frames.push(Frame::Named(function.clone(), line));
        }
        (stack.position, stack.innermost) =
            if is_whole { (chain.position, chain.links.last().copied()) } else { Default::default() };
        stack.frames.extend((!is_whole).then(|| Frame::Named(SHORT_CALLS.clone(), 0)));
    }

    /// The kind of a blocked thread's wait, as far as the C function that its innermost frame calls tells it.
    pub fn wait(&self, memory: &impl Memory, stack: &PythonStack) -> Option<State> {
        waits::kind(&self.layout, memory, stack.innermost.as_ref()?)
    }
}

/// For one process while it executes one program.
#[derive(Default)]
pub struct PythonReader {
    search: Search,
    found: Option<(Interpreter, Range<u64>)>,
}

impl PythonReader {
    /// Whether the process has a Python that can be read. Ask before each sample, since one may be loaded late.
    pub fn find(&mut self, memory: &ProcessMemory, files: &mut Files, notes: &mut Vec<Entry>) -> bool {
        if self.found.is_none() {
            self.found = self.search.look(memory.pid(), files, notes).map(|found| {
                (Interpreter::new(found.layout, found.address, surroundings_of(memory.pid())), found.code)
            });
        }
        if self.found.take_if(|(python, _)| python.failures >= MOST_FAILURES).is_some() {
            let text =
                "a process has no Python frames, since its Python was built with other structures than usual";
            notes.push(Entry::note("python_layout", text));
        }
        self.found.is_some()
    }

    /// See [`Interpreter::stack`].
    pub fn stack(&mut self, memory: &impl Memory, tid: u32) -> PythonStack {
        self.found.as_mut().map(|(python, _)| python.stack(memory, tid)).unwrap_or_default()
    }

    /// See [`Interpreter::wait`].
    pub fn wait(&self, memory: &impl Memory, stack: &PythonStack) -> Option<State> {
        self.found.as_ref()?.0.wait(memory, stack)
    }

    /// Whether a wait on this address is one for a GIL that was there when a stack was last read.
    pub fn is_gil(&self, futex: u64) -> bool {
        self.found.as_ref().is_some_and(|(python, _)| python.threads.is_gil(futex))
    }

    /// The addresses of the interpreter's machine code.
    pub fn code_range(&self) -> Option<Range<u64>> {
        self.found.as_ref().map(|(_, code)| code.clone())
    }
}
