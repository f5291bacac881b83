//! The quickest replay: begins and ends that nest, for a sink that only adds ranges up.
//!
//! Ranges stay on a light stack here. The timeline learns only of those that are open when this has to stop.

use tickline_format::MAX_DEPTH;
use tickline_format::record::{self, head, kind};

use super::Events;
use super::fast_path::{Progress, Stretch};
use super::timebase::Walk;
use crate::model::sink::{RowSet, Sink, Sums};
use crate::model::{NameId, Ns};
use crate::timeline::{Stack, Timeline};

/// No more ranges than this can have rows that a [`RowSet`] tells apart.
const DEEPEST: usize = 64;

#[derive(Clone, Copy, Default)]
struct Held {
    /// The index of its begin among the words.
    at: usize,
    start: Ns,
    row: u32,
    /// The rows around it, and how long the ranges beside it had taken when it began.
    around: RowSet,
    beside_ns: Ns,
}

/// Kept between calls, so that one costs little.
pub struct Nests {
    held: [Held; DEEPEST],
    /// By stream and site, up to the first site that has no name.
    rows: Vec<Option<Vec<u32>>>,
}

/// Where the adding up has stopped.
struct Stop {
    depth: usize,
    /// The time of the last word that was taken.
    now: Ns,
    /// That of the whole ranges in the innermost open one.
    inside_ns: Ns,
}

impl Default for Nests {
    fn default() -> Self {
        Self { held: [Held::default(); DEEPEST], rows: Vec::new() }
    }
}

impl Nests {
    /// Moves `progress` past as many words as it can take. The first begins `name` at `time`.
    #[inline(always)]
    pub fn play<S: Sink>(
        &mut self,
        stretch: &Stretch<'_>,
        progress: &mut Progress,
        (name, time): (NameId, Ns),
        timeline: &mut Timeline<'_, S>,
        stack: &mut Stack<S::Frame>,
    ) {
        let Some((sums, rows)) = timeline.sink.sums(&stack.ranges) else { return };
        // Stopping again at once would cost more than it saves.
        let goes_on =
            stretch.words.get(progress.at + 1).is_some_and(|&word| record::kind_of(word) <= kind::BEGIN);
        if !goes_on
            || rows.may_hold(sums.row_of(name))
            || !(stack.now..stack.plain_until).contains(&time)
            || stack.ranges.len() + DEEPEST > MAX_DEPTH
        {
            return;
        }
        let Some(walk) = stretch.piece.walk(progress.tick, stretch.until.min(stack.plain_until - 1)) else {
            return;
        };
        self.rows.resize(self.rows.len().max(stretch.stream + 1), None);
        let by_site = self.rows[stretch.stream].get_or_insert_with(|| {
            let known = stretch.names.iter().take_while(|&&name| name != Events::UNKNOWN_NAME);
            known.map(|&name| sums.row_of(name)).collect()
        });
        let Some(stop) = add_up(stretch.words, by_site, walk, progress, &mut self.held, sums, rows) else {
            return;
        };
        for held in &self.held[..stop.depth] {
            stack.pass_beside(held.start, held.beside_ns);
            let name = stretch.names[record::operand_of(stretch.words[held.at]) as usize];
            timeline.begin(stack, stretch.first_key.wrapping_add(held.at as u64), name, held.start, None);
        }
        stack.pass_beside(stop.now, stop.inside_ns);
    }
}

/// `None` means that it took no word.
#[inline(never)]
fn add_up(
    words: &[u64],
    by_site: &[u32],
    mut clock: Walk,
    progress: &mut Progress,
    stack: &mut [Held; DEEPEST],
    mut sums: impl Sums,
    mut rows: RowSet,
) -> Option<Stop> {
    let (Progress { mut at, mut shared_reads, .. }, mut depth, mut inside_ns) = (*progress, 0, 0);
    // Any word but a begin falls outside the table.
    let row_begun =
        |word: u64| by_site.get((word.wrapping_sub(head(kind::BEGIN, 0)) >> 32) as usize).copied();
    let ends = |word: u64, distance: usize| word >> 32 == head(kind::END, distance as u64) >> 32;
    loop {
        while let Some(&[begin, end]) = words[at..].first_chunk()
            && ends(end, 1)
            && let Some(row) = row_begun(begin).filter(|&row| !rows.may_hold(row))
            && let begun = clock.after(record::delta_of(begin))
            && let ended = begun.after(record::delta_of(end))
            && ended.is_within()
        {
            let duration = ended.time() - begun.time();
            sums.add(row, duration, duration);
            shared_reads += u64::from(record::delta_of(begin) == 0);
            (at, clock, inside_ns) = (at + 2, ended, inside_ns + duration);
        }
        let Some(&word) = words.get(at) else { break };
        let next = clock.after(record::delta_of(word));
        if !next.is_within() {
            break;
        } else if let Some(row) = row_begun(word) {
            if rows.may_hold(row) {
                break;
            }
            shared_reads += u64::from(record::delta_of(word) == 0);
            stack[depth] = Held { at, start: next.time(), row, around: rows, beside_ns: inside_ns };
            (depth, rows, inside_ns) = (depth + 1, rows.with(row), 0);
        } else {
            let Some(held) = stack.get(depth.wrapping_sub(1)).filter(|held| ends(word, at - held.at)) else {
                break;
            };
            let duration = next.time() - held.start;
            sums.add(held.row, duration, duration - inside_ns);
            (depth, rows, inside_ns) = (depth - 1, held.around, held.beside_ns + duration);
        }
        (at, clock) = (at + 1, next);
    }
    let before = std::mem::replace(progress, Progress { at, tick: clock.tick(), shared_reads });
    (at > before.at).then(|| Stop { depth, now: clock.time(), inside_ns })
}
