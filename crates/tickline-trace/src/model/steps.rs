//! The iterations of a process.

use serde::{Deserialize, Serialize};

use super::{Interner, Ns, ThreadId};

/// An iteration of the whole process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Step {
    /// How often the numbers had started again before it.
    pub epoch: u32,
    /// The number that the program gave it.
    pub number: u64,
    pub start: Ns,
    pub end: Ns,
}

/// What tells a step from the others of its process, and lines it up with those of other ranks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct StepId {
    pub epoch: u32,
    pub number: u64,
}

impl Step {
    pub fn id(&self) -> StepId {
        StepId { epoch: self.epoch, number: self.number }
    }
}

/// The number, and the epoch unless that is the first.
impl std::fmt::Display for StepId {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.epoch {
            0 => write!(out, "{}", self.number),
            epoch => write!(out, "{} of epoch {epoch}", self.number),
        }
    }
}

/// Gives epochs to the steps of one process, which are in order of their starts, each with its thread.
///
/// A number that does not rise begins an epoch, unless it is that of a thread that lags behind, as in a pipeline.
pub fn number_epochs<'a>(steps: impl IntoIterator<Item = (ThreadId, &'a mut Step)>) {
    let (mut epoch, mut highest, mut busy_until) = (0, None, Ns::MIN);
    let mut latest = Interner::<ThreadId, StepId>::default();
    for (thread, step) in steps {
        let goes_on = latest.get(&thread).is_some_and(|own| own.epoch == epoch && own.number < step.number);
        if Some(step.number) <= highest && step.start >= busy_until && !goes_on {
            (epoch, highest) = (epoch + 1, None);
        }
        (highest, busy_until) = (highest.max(Some(step.number)), busy_until.max(step.end));
        step.epoch = epoch;
        latest.insert(thread, step.id());
    }
}

/// The index of the step that `time` lies in. `steps` are in order.
#[inline]
pub fn step_at(steps: &[Step], time: Ns) -> Option<usize> {
    let index = steps.partition_point(|step| step.start <= time).checked_sub(1)?;
    (time <= steps[index].end).then_some(index)
}

/// When the steps from `first` to `last` ran, in the first epoch that has any of them.
pub fn span_of_steps(steps: &[Step], [first, last]: [u64; 2]) -> Option<std::ops::Range<Ns>> {
    let mut wanted = steps.iter().filter(|step| (first..=last).contains(&step.number));
    let earliest = wanted.next()?;
    let later = wanted.take_while(|step| step.epoch == earliest.epoch);
    Some(earliest.start..later.fold(earliest.end, |end, step| end.max(step.end)))
}
