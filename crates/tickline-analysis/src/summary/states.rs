//! A thread's time by what it was doing.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tickline_trace::model::samples::State;
use tickline_trace::model::{Ns, Total, seconds};

use crate::common::sampled::{Estimate, fit};

/// A thread's samples may stand for less than its life by this many periods, or else by a fifth.
const MOST_MISSING_PERIODS: Total = 8;

/// A thread's time by what it was doing. These are sampled, and null where there are too few samples.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct States {
    pub running_s: Option<f64>,
    /// Waiting for a core.
    pub runnable_s: Option<f64>,
    pub sleep_s: Option<f64>,
    pub io_s: Option<f64>,
    /// Waiting for a mutex, a condition or another thread's end.
    pub lock_s: Option<f64>,
    pub gil_s: Option<f64>,
    pub other_wait_s: Option<f64>,
    /// The largest of their errors.
    pub states_error_s: Option<f64>,
}

impl States {
    /// Zero if it is not known.
    pub fn time_in(&self, state: State) -> f64 {
        let Self { running_s, runnable_s, sleep_s, io_s, lock_s, gil_s, other_wait_s, .. } = *self;
        [running_s, runnable_s, sleep_s, io_s, lock_s, gil_s, other_wait_s][state as usize].unwrap_or(0.0)
    }

    /// Divides the thread's exact time `wall` as its samples do.
    pub fn of(mut times: [Estimate; 7], wall: Total, period_ns: Ns) -> Self {
        let missing = wall - times.iter().map(|time| time.ns).sum::<Total>();
        if missing > (wall / 5).max(MOST_MISSING_PERIODS * Total::from(period_ns)) {
            return Self::default();
        }
        fit(&mut times, wall);
        let error_s = times.iter().map(|time| time.error_s(wall)).fold(0.0, f64::max);
        let [running_s, runnable_s, sleep_s, io_s, lock_s, gil_s, other_wait_s] =
            times.map(|time| Some(time.seconds()));
        let states_error_s = Some(error_s + seconds(missing.abs()));
        Self { running_s, runnable_s, sleep_s, io_s, lock_s, gil_s, other_wait_s, states_error_s }
    }
}
