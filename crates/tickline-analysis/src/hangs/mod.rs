//! Which collective a job is stuck in, and for whom it waits.
//!
//! All ranks of a group make the same calls in the same order, so it is enough to keep each rank's last call of each
//! name and group. The work grows with the number of ranks, not with their pairs.

mod collect;
mod judge;
mod suspect;
pub(crate) mod text;

pub use collect::Standing;
pub use judge::stuck;
use schemars::JsonSchema;
use serde::Serialize;
use tickline_trace::model::health::Ending;
use tickline_trace::model::samples::State;

use crate::stacks::Frame;

/// The call of a collective that holds a job up.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Stuck {
    pub name: String,
    /// The process group, if it is named and is not the job's default one.
    pub group: Option<String>,
    /// Which call of that name it is in the group, from 0.
    pub index: u64,
    pub waiting_ranks: Vec<u32>,
    /// The ranks of the group that never entered it.
    pub missing_ranks: Vec<u32>,
    /// The longest that a rank has been in it.
    pub waited_s: f64,
    /// It has returned on the ranks that waited, as it does with an error.
    pub given_up: bool,
    /// Where the missing ranks are, and then the waiting ones. Ranks at the same place are listed together.
    pub places: Vec<RankPlace>,
}

/// Where some ranks' main threads were last seen.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct RankPlace {
    pub ranks: Vec<u32>,
    pub missing: bool,
    /// Null for a rank that has no trace here.
    pub ended: Option<Ending>,
    /// It ended while the others went on.
    pub died: bool,
    pub signal: Option<i32>,
    pub exit_code: Option<i32>,
    /// Another collective that it waits in.
    pub waits_in: Option<String>,
    pub state: Option<State>,
    /// Innermost first.
    pub frames: Vec<Frame>,
}
