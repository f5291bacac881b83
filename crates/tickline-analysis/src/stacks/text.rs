//! The stacks for a terminal. Threads that stand at the same place are shown once.

use std::collections::BTreeSet;

use tickline_trace::model::samples::Language;

use super::{Frame, Stacks, ThreadStack};
use crate::common::sampled::file_name;
use crate::text::fitting::{elide, printable, wrap};
use crate::text::page::Page;
use crate::text::units::{counted, duration};

const DEFAULT_GROUPS: usize = 20;
const NAMED_THREADS: usize = 3;
/// Of a longer run of libraries' native frames, or of one repeated frame, so many are shown at each end.
const RUN_ENDS: usize = 3;

pub fn render(stacks: &Stacks, top: Option<usize>, width: usize) -> String {
    let groups = stacks.by_place();
    let mut page = Page::new(top, width);
    let title = format!(
        "{} at {}, innermost first",
        counted(stacks.threads.len() as u64, "thread"),
        counted(groups.len() as u64, "place")
    );
    page.section(page.rows(DEFAULT_GROUPS), &title, &groups, |groups, width| {
        groups.iter().map(|group| format!("\n{}", lines(group, width))).collect()
    });
    if page.is_empty() {
        page.paragraph("No thread has a sample or an open range. `tickline record` takes samples unless --sample-rate is 0.");
    }
    page.finish(&[], &stacks.health)
}

fn lines(group: &[&ThreadStack], width: usize) -> String {
    let first = group[0];
    let unchanged = group.iter().filter_map(|thread| thread.unchanged_s).reduce(f64::min);
    let unchanged = unchanged.map(|time| format!(", here for {}", duration(time))).unwrap_or_default();
    let state = first.state.map(|state| format!(": {}{unchanged}", state.label()));
    let ended = if first.ended { " (when last seen; it has ended)" } else { "" };
    let mut text = wrap(&format!("{}{}{ended}", who(group), state.unwrap_or_default()), "  ", width);
    let mut add =
        |line: String| text += &format!("  {}\n", elide(&printable(&line), width.saturating_sub(2)));
    first
        .ranges
        .iter()
        .for_each(|range| add(format!("  in range {} for {}", range.name, duration(range.so_far_s))));
    frame_lines(&first.frames).into_iter().for_each(add);
    text
}

pub(crate) fn frame_lines(frames: &[Frame]) -> Vec<String> {
    let mut lines = Vec::new();
    let is_filler = |frame: &Frame| frame.language == Language::Native && !frame.user;
    for run in frames.chunk_by(|a, b| a == b || is_filler(a) && is_filler(b)) {
        let left_out = run.len().saturating_sub(2 * RUN_ENDS);
        for (index, frame) in run.iter().enumerate() {
            match index.checked_sub(RUN_ENDS).filter(|&inside| left_out > 1 && inside < left_out) {
                Some(0) => lines.push(format!("  … {left_out} more; --json has them")),
                Some(_) => {}
                None => lines.push(described(frame)),
            }
        }
    }
    lines
}

/// The user's own frames stand out, and keep their whole paths.
fn described(Frame { function, file, line, user, .. }: &Frame) -> String {
    let shown = file.as_ref().map(|file| if *user { file } else { file_name(file) });
    let line = line.map(|line| format!(":{line}")).unwrap_or_default();
    let place = shown.map(|file| format!(" ({file}{line})")).unwrap_or_default();
    format!("{} {function}{place}", if *user { '>' } else { ' ' })
}

fn who(group: &[&ThreadStack]) -> String {
    let ranks: BTreeSet<u32> = group.iter().filter_map(|thread| thread.rank).collect();
    let ranks = Vec::from_iter(ranks);
    let of_ranks = match ranks.len() {
        0 => String::new(),
        1 => format!("rank {}, ", spans(&ranks)),
        _ => format!("ranks {}, ", spans(&ranks)),
    };
    let name = |thread: &&ThreadStack| match thread.main {
        true => format!("{} {}", thread.program, thread.pid),
        false => format!("{} {}", thread.name, thread.tid),
    };
    let mut names: Vec<String> = group.iter().take(NAMED_THREADS).map(name).collect();
    names.extend((group.len() > NAMED_THREADS).then(|| "…".into()));
    let kind = if group.iter().all(|thread| thread.main) { "main thread" } else { "thread" };
    match group {
        [only] if only.main => format!("{of_ranks}main thread of {}", names[0]),
        [only] => format!("{of_ranks}thread {} of pid {}", names[0], only.pid),
        _ => format!("{of_ranks}{} ({})", counted(group.len() as u64, kind), names.join(", ")),
    }
}

/// `0, 2-5`.
pub(crate) fn spans(ranks: &[u32]) -> String {
    let span = |run: &[u32]| {
        if let [first, .., last] = run { format!("{first}-{last}") } else { run[0].to_string() }
    };
    Vec::from_iter(ranks.chunk_by(|a, b| a + 1 == *b).map(span)).join(", ")
}
