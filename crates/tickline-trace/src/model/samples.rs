//! Samples: what a thread was doing at some moments, each of which stands for the time since the one before.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Ns, ThreadId};

/// What a thread was doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Running,
    /// It was waiting for a core.
    Runnable,
    Sleep,
    Io,
    /// It was waiting for a mutex, a condition or another thread's end.
    Lock,
    Gil,
    OtherWait,
}

impl State {
    /// In the order of their numbers, here and in a recording.
    pub const ALL: [Self; 7] =
        [Self::Running, Self::Runnable, Self::Sleep, Self::Io, Self::Lock, Self::Gil, Self::OtherWait];

    /// Whether the thread had something to do.
    pub fn is_active(self) -> bool {
        matches!(self, Self::Running | Self::Runnable)
    }

    /// For people.
    pub fn label(self) -> &'static str {
        ["running", "runnable", "sleep", "I/O", "lock", "GIL", "other wait"][self as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Language {
    Native,
    Python,
}

/// Whose code a function is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Origin {
    /// The standard library, the system or an installed package.
    Library,
    User,
    /// Python's import machinery.
    Import,
    /// No function, but a word for frames that could not be told.
    Gap,
    /// No function, but the kernel's work as the process ends.
    Exit,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Function {
    pub name: String,
    /// The source file or, where that is not known, the binary.
    pub file: String,
    pub language: Language,
    pub origin: Origin,
}

/// An index in [`Stacks::functions`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FunctionId(pub u32);

/// A whole stack. The default one is empty, and each other one is a frame on top of an earlier stack.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct StackId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StackFrame {
    pub callers: StackId,
    pub function: FunctionId,
    /// Zero if it is not known.
    pub line: u32,
}

/// The stacks that samples refer to. The processes of a run share them, so a trace may use only a few.
#[derive(Debug, Default)]
pub struct Stacks {
    pub functions: Vec<Function>,
    /// The innermost frame of each stack but the empty one.
    pub frames: Vec<StackFrame>,
}

impl Stacks {
    pub fn innermost(&self, stack: StackId) -> Option<StackFrame> {
        self.frames.get(stack.0.checked_sub(1)? as usize).copied()
    }

    /// The frames, innermost first.
    pub fn outwards(&self, stack: StackId) -> impl Iterator<Item = StackFrame> + Clone {
        std::iter::successors(self.innermost(stack), |frame| self.innermost(frame.callers))
    }
}

impl std::ops::Index<FunctionId> for Stacks {
    type Output = Function;

    fn index(&self, id: FunctionId) -> &Function {
        &self.functions[id.0 as usize]
    }
}

/// What a thread was doing at `end`. Its last sample was at `start`.
#[derive(Clone, Copy, Debug)]
pub struct Sample {
    pub thread: ThreadId,
    pub start: Ns,
    pub end: Ns,
    /// The time that it stands for in any sum. That is about the time between the two.
    pub ns: Ns,
    pub state: State,
    pub stack: StackId,
    /// How much earlier or later the thread may have come to this. A long wait is known better than its length.
    pub doubt_ns: Ns,
}
