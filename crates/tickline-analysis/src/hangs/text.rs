//! A stuck collective in words, and the stacks of its ranks.

use tickline_trace::model::samples::Language;
use tickline_trace::model::wording::{duration, quoted};

use super::{RankPlace, Stuck};
use crate::common::finding::{Finding, FindingKind};
use crate::stacks::Frame;
use crate::stacks::text::{frame_lines, spans};
use crate::summary::place_of;
use crate::text::fitting::{elide, printable, wrap};
use crate::text::page::Page;

const NAMED_PLACES: usize = 2;
const SHOWN_PLACES: usize = 4;

/// `rank 1` or `ranks 0, 2-5`, and whichever of `verbs` goes with that.
fn ranks(ranks: &[u32], verbs: [&str; 2]) -> String {
    let several = usize::from(ranks.len() > 1);
    format!("{} {} {}", ["rank", "ranks"][several], spans(ranks), verbs[several]).trim_end().into()
}

fn users_frame(place: &RankPlace) -> Option<&Frame> {
    place.frames.iter().find(|frame| frame.user && frame.line.is_some())
}

pub fn whereabouts(place: &RankPlace) -> String {
    let at = users_frame(place).map(|Frame { function, file, line, .. }| {
        quoted(&place_of(file.as_deref().unwrap_or_default(), *line, function))
    });
    let (at, state) = (
        at.map(|at| format!(" at {at}")).unwrap_or_default(),
        place.state.map(|state| format!(" ({})", state.label())).unwrap_or_default(),
    );
    let last_seen = if at.is_empty() { String::new() } else { format!(", and was last seen{at}") };
    match (place.signal, place.exit_code, &place.waits_in) {
        _ if place.ended.is_none() => ranks(&place.ranks, ["has no trace here", "have no trace here"]),
        (.., Some(other)) => format!("{} in {}{at}", ranks(&place.ranks, ["waits", "wait"]), quoted(other)),
        (Some(signal), ..) if place.died => {
            format!("{} of signal {signal}{last_seen}", ranks(&place.ranks, ["died"; 2]))
        }
        (_, Some(code), _) if place.died => {
            format!("{} with status {code}", ranks(&place.ranks, ["exited"; 2]))
        }
        _ if place.died && at.is_empty() => ranks(&place.ranks, ["has ended", "have ended"]),
        _ if place.died => format!("{}{last_seen}", ranks(&place.ranks, ["died"; 2])),
        _ if at.is_empty() && state.is_empty() => {
            ranks(&place.ranks, ["has no samples to show its place", "have no samples to show their places"])
        }
        _ => format!("{}{at}{state}", ranks(&place.ranks, ["is", "are"])),
    }
}

pub fn finding(stuck: &Stuck) -> Finding {
    let group = stuck.group.as_ref().map(|group| format!(" in group {group}")).unwrap_or_default();
    let (call, waited) =
        (format!("Call {} of {}{group}", stuck.index, quoted(&stuck.name)), duration(stuck.waited_s));
    let mut text = match stuck.given_up {
        true => format!("{call} failed: {} up after {waited}", ranks(&stuck.waiting_ranks, ["gave"; 2])),
        false => format!(
            "{call} is stuck: {} waited in it for {waited}",
            ranks(&stuck.waiting_ranks, ["has", "have"])
        ),
    };
    let missing = Vec::from_iter(stuck.places.iter().filter(|place| place.missing));
    text += &match (&stuck.missing_ranks[..], stuck.given_up) {
        ([], _) => ", and no rank is known to be missing.".into(),
        (missing, true) => format!(", as {}.", ranks(missing, ["took no part"; 2])),
        (missing, false) => format!(", and {}.", ranks(missing, ["never entered it"; 2])),
    };
    if !missing.is_empty() && missing.iter().all(|place| place.waits_in.is_some()) {
        text += " The ranks have entered different collectives.";
    }
    for place in missing.iter().take(NAMED_PLACES) {
        text += &format!(" R{}.", &whereabouts(place)[1..]);
    }
    let frame = stuck.places.first().and_then(users_frame);
    Finding::new(
        FindingKind::Stuck,
        text,
        frame.and_then(|frame| Some(format!("{}:{}", frame.file.as_ref()?, frame.line?))),
    )
}

pub fn add_to(page: &mut Page, stuck: &Stuck) {
    page.paragraph(&finding(stuck).text);
    let places = Vec::from_iter(stuck.places.iter().filter(|place| !place.frames.is_empty()));
    page.section(
        page.rows(SHOWN_PLACES),
        "Their main threads when last seen, innermost first",
        &places,
        |places, width| {
            let lines = |place: &&RankPlace| {
                let part = if place.missing { "missing" } else { "waiting" };
                let title = wrap(&format!("{}, {part}", ranks(&place.ranks, [""; 2])), "  ", width);
                // Python's frames say more here than the interpreter's and the system's.
                let is_python = |frame: &&Frame| frame.user || frame.language == Language::Python;
                let python = Vec::from_iter(place.frames.iter().filter(is_python).cloned());
                let frames = frame_lines(if python.is_empty() { &place.frames } else { &python });
                title
                    + &String::from_iter(
                        frames.iter().map(|line| format!("  {}\n", elide(&printable(line), width - 2))),
                    )
            };
            places.iter().map(lines).collect()
        },
    );
}
