//! A stack as the views draw it.

use schemars::JsonSchema;
use serde::Serialize;
use tickline_trace::model::samples::{Origin, StackFrame, StackId, Stacks, State};

use crate::common::sampled::file_name;

/// Of a deeper stack the middle is left out, since viewers have limits and a folded line spells out every caller.
const MOST_CALLS: usize = 256;

/// Whose code a call is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CallKind {
    User,
    Library,
    /// No function, but a word for some frames or for a state.
    Word,
}

/// A function or a wait.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Call {
    /// With the name of its file and, in the user's code, the line.
    pub text: String,
    pub kind: CallKind,
    /// What it stands for, if that is a state.
    pub state: Option<State>,
}

impl Call {
    pub fn word(text: &str) -> Self {
        Self { text: text.into(), kind: CallKind::Word, state: None }
    }

    pub fn of_state(state: State) -> Self {
        Self { text: format!("({})", state.label()), kind: CallKind::Word, state: Some(state) }
    }

    pub fn of_frame(stacks: &Stacks, frame: StackFrame) -> Self {
        let function = &stacks[frame.function];
        let (name, file) = (&function.name, file_name(&function.file));
        let kind = match function.origin {
            Origin::User => CallKind::User,
            Origin::Library => CallKind::Library,
            Origin::Import => return Self::word("(import)"),
            Origin::Gap | Origin::Exit => return Self::word(name),
        };
        let text = match frame.line {
            _ if file.is_empty() || file == name => name.clone(),
            line @ 1.. if kind == CallKind::User => format!("{name} ({file}:{line})"),
            _ => format!("{name} ({file})"),
        };
        Self { text, kind, state: None }
    }
}

/// Outermost first.
pub fn calls_of(stacks: &Stacks, stack: StackId) -> Vec<Call> {
    let mut calls = Vec::from_iter(stacks.outwards(stack).map(|frame| Call::of_frame(stacks, frame)));
    calls.reverse();
    calls.dedup_by(|inner, outer| inner.kind == CallKind::Word && inner == outer);
    if calls.len() > MOST_CALLS {
        calls.splice(MOST_CALLS / 2..=calls.len() - MOST_CALLS / 2, [Call::word("(more calls)")]);
    }
    calls
}
