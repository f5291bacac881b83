//! What a sample's row has that a range's has not.

use std::rc::Rc;

use foldhash::HashMap;
use parquet::data_type::ByteArray;
use tickline_analysis::calls::calls_of;
use tickline_analysis::common::sampled::Whereabouts;
use tickline_trace::model::samples::{Sample, StackId, Stacks, State};
use tickline_trace::model::{NameId, Ns};

pub struct SampleCells {
    pub sampled_ns: Ns,
    pub doubt_ns: Ns,
    pub state: State,
    /// The innermost that was open.
    pub range: Option<NameId>,
    pub stack: Rc<StackCells>,
}

pub struct StackCells {
    /// The innermost.
    pub function: Option<ByteArray>,
    /// Those of the user's innermost frame.
    pub user_function: Option<ByteArray>,
    pub user_file: Option<ByteArray>,
    pub user_line: Option<u32>,
    /// A JSON list, outermost first.
    pub calls: ByteArray,
}

/// The stacks of one row group.
#[derive(Default)]
pub struct KnownStacks {
    cells: HashMap<StackId, Rc<StackCells>>,
    /// Those of their lists.
    pub bytes: usize,
}

impl KnownStacks {
    pub fn cells(&mut self, stacks: &Stacks, sample: &Sample, range: Option<NameId>) -> SampleCells {
        let &Sample { ns, state, stack, doubt_ns, .. } = sample;
        let stack = self.cells.entry(stack).or_insert_with(|| {
            let calls =
                serde_json::Value::from_iter(calls_of(stacks, stack).into_iter().map(|call| call.text));
            let (calls, line) = (calls.to_string(), Whereabouts::of(stacks, stack).line);
            self.bytes += calls.len();
            Rc::new(StackCells {
                function: stacks.innermost(stack).map(|frame| stacks[frame.function].name.as_str().into()),
                user_function: line.map(|frame| stacks[frame.function].name.as_str().into()),
                user_file: line.map(|frame| stacks[frame.function].file.as_str().into()),
                user_line: line.map(|frame| frame.line).filter(|&line| line > 0),
                calls: calls.into_bytes().into(),
            })
        });
        SampleCells { sampled_ns: ns, doubt_ns, state, range, stack: stack.clone() }
    }
}

/// A state as the summary's JSON spells it.
pub fn state_name(state: State) -> &'static str {
    ["running", "runnable", "sleep", "io", "lock", "gil", "other_wait"][state as usize]
}
