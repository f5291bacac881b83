//! Lines at which a program without steps sleeps while nothing else goes on.

use tickline_trace::model::samples::State;
use tickline_trace::model::wording::{duration, quoted};

use crate::common::finding::{Finding, FindingKind};
use crate::summary::{PartKind, Summary, WallPart};

const LEAST_SHARE: f64 = 0.2;
const LEAST_S: f64 = 0.5;

pub fn of(summary: &Summary) -> Vec<Finding> {
    let (Some(wall_s), sampled) = (summary.wall_s, &summary.sampled) else { return Vec::new() };
    // A rank may sleep inside a library, until the others have come.
    if sampled.members > 1 {
        return Vec::new();
    }
    let in_state = |wanted: State| {
        sampled.wall_states.iter().find(|part| part.state == wanted).map_or(0.0, |part| part.wall_s)
    };
    let running_s: f64 = summary.threads.iter().filter_map(|thread| thread.states.running_s).sum();
    // It may sleep only to wait for other threads, or for a device.
    let elsewhere_s = running_s - in_state(State::Running) + summary.device_s;
    let finding = |part: &WallPart| {
        let running_s = sampled
            .lines
            .iter()
            .filter(|line| part.location == line.line.map(|number| format!("{}:{number}", line.file)))
            .map(|line| line.running_s);
        let time_s = (part.wall_s - running_s.sum::<f64>()).min(in_state(State::Sleep));
        let text = format!(
            "The main thread sleeps for ~{} at {}, while nothing else runs.",
            duration(time_s),
            quoted(&part.name)
        );
        let is_notable = time_s >= LEAST_S.max(LEAST_SHARE * wall_s) && elsewhere_s < time_s / 4.0;
        is_notable.then(|| {
            Finding::new(FindingKind::Sleep, text, part.location.clone()).saving(
                "Not sleeping",
                time_s,
                (wall_s, "the run"),
            )
        })
    };
    let asleep = sampled
        .wall_parts
        .iter()
        .filter(|part| part.kind == PartKind::Line && part.state == Some(State::Sleep));
    asleep.filter_map(finding).collect()
}
