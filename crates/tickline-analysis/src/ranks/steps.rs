//! A rank's step time, without its start-up.

use crate::change::steady::steady_steps;
use crate::health::Health;
use crate::model::Total;
use crate::seconds;

/// The mean of `durations` after start-up. Steps that count from later than 1 were traced after it.
pub fn mean_after_start_up_s(durations: &[Total], first_number: u64, health: &mut Health) -> Option<f64> {
    let last = durations.len().checked_sub(1)?;
    let durations_s = Vec::from_iter(durations.iter().map(|&duration| seconds(duration)));
    let start_up = if first_number > 1 { 0 } else { steady_steps(&durations_s).start.max(1).min(last) };
    health.note_counted(start_up as u64, "steps of start-up are in no rank's mean step");
    Some(seconds(durations[start_up..].iter().sum::<Total>()) / (durations.len() - start_up) as f64)
}
