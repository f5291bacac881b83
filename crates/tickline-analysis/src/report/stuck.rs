//! The call that a job is stuck in and where its ranks are, cut to size.

use schemars::JsonSchema;
use serde::Serialize;
use tickline_trace::model::samples::Language;

use super::contents::SizeBudget;
use super::sampled::MOST_FRAMES;
use crate::hangs::text::whereabouts;
use crate::hangs::{RankPlace, Stuck};
use crate::stacks::Frame;
use crate::stacks::text::spans;

#[derive(Serialize, JsonSchema)]
pub struct StuckCall {
    name: String,
    group: Option<String>,
    index: u64,
    /// Such as `0, 2-5`.
    waiting_ranks: String,
    missing_ranks: String,
    waited_s: f64,
    given_up: bool,
    places: Vec<StuckPlace>,
}

#[derive(Serialize, JsonSchema)]
struct StuckPlace {
    /// Which ranks are there and how they ended, with names in backticks.
    text: String,
    missing: bool,
    frames: Vec<Frame>,
}

pub fn of(stuck: &Stuck, budget: &mut SizeBudget) -> StuckCall {
    let places = budget.first(&stuck.places, 32, "places at which ranks stand", "first");
    let place = |place: RankPlace| {
        // The section of all threads' last stacks has the interpreter's and the system's frames too.
        let (mut frames, others): (Vec<_>, Vec<_>) =
            place.frames.iter().cloned().partition(|frame| frame.user || frame.language == Language::Python);
        if frames.is_empty() {
            frames = others;
        }
        let frames = budget.first(&frames, MOST_FRAMES, "frames of a stuck rank", "innermost");
        StuckPlace { text: whereabouts(&place), missing: place.missing, frames }
    };
    StuckCall {
        name: stuck.name.clone(),
        group: stuck.group.clone(),
        index: stuck.index,
        waiting_ranks: spans(&stuck.waiting_ranks),
        missing_ranks: spans(&stuck.missing_ranks),
        waited_s: stuck.waited_s,
        given_up: stuck.given_up,
        places: places.into_iter().map(place).collect(),
    }
}
