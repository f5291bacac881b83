//! The inner loop of replay: begins and ends, which is nearly all that a recording holds.

use tickline_format::record::{self, kind};

use super::Events;
use super::nests::Nests;
use super::timebase::Piece;
use crate::model::sink::Sink;
use crate::model::{NameId, Ns};
use crate::timeline::{Stack, Timeline};

/// Words on one piece of the clock.
pub struct Stretch<'a> {
    pub words: &'a [u64],
    /// The key of a range that the first word begins.
    pub first_key: u64,
    pub stream: usize,
    /// By site.
    pub names: &'a [NameId],
    pub piece: Piece,
    pub until: Ns,
}

/// How far a stretch has been replayed.
#[derive(Clone, Copy)]
pub struct Progress {
    pub at: usize,
    pub tick: u64,
    /// The begins that had no clock read of their own.
    pub shared_reads: u64,
}

/// Replays words up to the first that needs more care, moves `tick` on, and gives the number of words.
#[inline(never)]
pub fn play<S: Sink>(
    stretch: &Stretch<'_>,
    tick: &mut u64,
    clock_reads: &mut u64,
    nests: &mut Nests,
    timeline: &mut Timeline<'_, S>,
    stack: &mut Stack<S::Frame>,
) -> usize {
    let &Stretch { words, first_key, names, piece, until, .. } = stretch;
    let (mut at, mut last_tick, mut shared_reads) = (0, *tick, 0);
    let after = |tick: u64, word: u64| {
        let tick = tick.wrapping_add(record::delta_of(word));
        piece.time(tick).filter(|&time| time <= until).map(|time| (tick, time))
    };
    while let Some(&word) = words.get(at) {
        let Some((tick, time)) = after(last_tick, word) else { break };
        let (key, operand) = (first_key.wrapping_add(at as u64), record::operand_of(word));
        let (tick, length) = match (record::kind_of(word), names.get(operand as usize)) {
            (kind::END, _) => {
                timeline.end(stack, key.wrapping_sub(operand), time);
                (tick, 1)
            }
            (kind::BEGIN, Some(&name)) if name != Events::UNKNOWN_NAME => {
                let mut progress = Progress { at, tick: last_tick, shared_reads };
                nests.play(stretch, &mut progress, (name, time), timeline, stack);
                if progress.at > at {
                    Progress { at, tick: last_tick, shared_reads } = progress;
                    continue;
                }
                shared_reads += u64::from(tick == last_tick);
                let end = words.get(at + 1).filter(|&&next| record::is_leaf(word, next));
                match end.and_then(|&end| after(tick, end)) {
                    Some((end_tick, end)) if timeline.leaf(stack, name, time, end) => (end_tick, 2),
                    _ => {
                        timeline.begin(stack, key, name, time, None);
                        (tick, 1)
                    }
                }
            }
            _ => break,
        };
        (at, last_tick) = (at + length, tick);
    }
    *clock_reads += at as u64 - shared_reads;
    *tick = last_tick;
    at
}
