//! Follows the words that the drain writes, to know where each block stands and what is open at its start.

use std::collections::BTreeMap;

use tickline_format::MAX_DEPTH;
use tickline_format::block::{EventsHead, OpenRange};
use tickline_format::device::{self, Remark};
use tickline_format::entry::{Anchor, Earlier, EndedElsewhere, Entry, Started};
use tickline_format::record::{self, LEAF_WORDS, Record, kind};
use tickline_format::ring::Place;

use crate::os::{HashMap, HashSet};

/// How many of its open ranges an ordinary block repeats. They matter only after damage.
const REPEATED_RANGES: usize = 32;

/// How many more open ranges the start of a segment may repeat. Those that a program leaks must not fill a size limit.
pub struct Allowance {
    left: usize,
    pub was_exceeded: bool,
}

impl Allowance {
    pub fn new(ranges: usize) -> Self {
        Self { left: ranges, was_exceeded: false }
    }

    /// Of too many, the oldest stay since they frame the rest, and the newest since they are likeliest to end.
    fn keep<T>(&mut self, mut oldest_first: Vec<T>) -> Vec<T> {
        let (count, most) = (oldest_first.len(), self.left.max(REPEATED_RANGES));
        if count > most {
            oldest_first.drain(most / 2..count - most / 2);
            self.was_exceeded = true;
        }
        self.left = self.left.saturating_sub(count);
        oldest_first
    }
}

/// A lane as far as it has been written.
pub struct WrittenLane {
    /// Where the next word belongs.
    pub next: Place,
    open: Vec<OpenRange>,
}

/// What all lanes' words so far leave for a later segment to say.
#[derive(Default)]
pub struct Carried {
    ranges: u64,
    /// Start/end ranges in flight. Lanes are written in any order, so an end can come first.
    started: HashMap<u64, Started>,
    ended_early: HashSet<u64>,
    /// By lane and position, the ends from other threads whose begins may not have been written yet.
    ended_elsewhere: BTreeMap<(u64, u64), EndedElsewhere>,
    /// The amounts, by kind and site.
    remarks: BTreeMap<(Remark, u32), u64>,
}

impl Carried {
    /// The entries for a segment that begins at this time.
    pub fn entries(&self, monotonic_ns: u64, allowance: &mut Allowance) -> Vec<Entry> {
        let remarks = self.remarks.iter().flat_map(|(&(remark, site), &amount)| {
            let (first, payload) = remark.to_words(site, amount);
            [first].into_iter().chain(payload)
        });
        let mut finished: Vec<_> = self.ended_early.iter().copied().collect();
        let mut started: Vec<_> = self.started.values().copied().collect();
        finished.sort_unstable();
        started.sort_unstable_by_key(|range| range.id);
        let (finished, started) = (allowance.keep(finished), allowance.keep(started));
        let earlier = Earlier { ranges: self.ranges, monotonic_ns, finished, remarks: remarks.collect() };
        let ends = self.ended_elsewhere.values().copied().map(Entry::EndedElsewhere);
        [Entry::Earlier(earlier)]
            .into_iter()
            .chain(started.into_iter().map(Entry::Started))
            .chain(ends)
            .collect()
    }

    pub fn note_ended_elsewhere(&mut self, end: EndedElsewhere) {
        self.ended_elsewhere.insert((end.lane, end.position), end);
    }

    /// Closes the ranges that other threads have ended, as far as `lanes` have been written.
    /// A lane that is not among them is over, unless it `is_unwritten`.
    pub fn close_ended_elsewhere(
        &mut self,
        lanes: &mut HashMap<u64, WrittenLane>,
        is_unwritten: impl Fn(u64) -> bool,
    ) {
        self.ended_elsewhere.retain(|&(id, position), _| {
            let lane = lanes.get_mut(&id);
            let is_ahead =
                lane.as_ref().map_or_else(|| is_unwritten(id), |lane| lane.next.position <= position);
            if !is_ahead {
                lane.into_iter().for_each(|lane| lane.close(position));
                self.ranges += 1;
            }
            is_ahead
        });
    }

    fn note_remark(&mut self, words: &[u64]) {
        if let Some(device::Record::Remark { remark, site, amount }) = device::decode(words)
            && remark != Remark::Loss
        {
            let sum = self.remarks.entry((remark, site)).or_default();
            *sum = if remark == Remark::ClockError { amount.max(*sum) } else { sum.saturating_add(amount) };
        }
    }

    fn start(&mut self, started: Started) {
        if !self.ended_early.remove(&started.id) && self.started.len() < MAX_DEPTH {
            self.started.insert(started.id, started);
        }
    }

    fn finish(&mut self, id: u64) {
        if self.started.remove(&id).is_none() && self.ended_early.len() < MAX_DEPTH {
            self.ended_early.insert(id);
        }
    }
}

/// How far [`follow_plain`] came.
struct Followed {
    words: usize,
    tick: u64,
    ranges: u64,
}

/// Follows begins, and ends of the innermost range, which is nearly all that there is. It stops at any other record.
#[inline(never)]
fn follow_plain(open: &mut Vec<OpenRange>, words: &[u64], first_position: u64, mut tick: u64) -> Followed {
    // As a local, its length stays in a register.
    let mut stack = std::mem::take(open);
    let (depth, mut at) = (stack.len(), 0);
    while let Some(&word) = words.get(at) {
        let position = first_position + at as u64;
        // Most ranges have nothing inside them, and need no place on the stack.
        if let Some(&end) = words.get(at + 1).filter(|&&next| record::is_leaf(word, next)) {
            (at, tick) = (at + 2, tick.wrapping_add(record::delta_of(word) + record::delta_of(end)));
            while let Some(ticks) = words[at..].first_chunk().and_then(record::ticks_of_leaves) {
                (at, tick) = (at + LEAF_WORDS, tick.wrapping_add(ticks));
            }
            continue;
        }
        let (next_tick, operand) = (tick.wrapping_add(record::delta_of(word)), record::operand_of(word));
        match record::kind_of(word) {
            kind::BEGIN if stack.len() < stack.capacity().min(MAX_DEPTH) => {
                stack.push(OpenRange { position, site: operand as u32, tick: next_tick });
            }
            kind::END if stack.pop_if(|range| range.position == position.wrapping_sub(operand)).is_some() => {
            }
            _ => break,
        }
        (at, tick) = (at + 1, next_tick);
    }
    // Each word is a begin or an end, and the stack has changed by the difference.
    let ranges = (at + depth - stack.len()) as u64 / 2;
    *open = stack;
    Followed { words: at, tick, ranges }
}

impl WrittenLane {
    pub fn new(first_chunk: Place) -> Self {
        Self { next: first_chunk, open: Vec::new() }
    }

    /// The head of a block with no words that names the open ranges, for the start of a segment.
    ///
    /// It also says how much of the lane's chunk in the ring is in earlier segments.
    pub fn checkpoint(&self, allowance: &mut Allowance) -> EventsHead {
        self.head(allowance.keep(self.open.clone()))
    }

    fn head(&self, open: Vec<OpenRange>) -> EventsHead {
        let Place { lane, tid, position, base_tick, anchor } = self.next;
        EventsHead { lane, tid, position, words: 0, base_tick, last_tick: base_tick, anchor, open, ranges: 0 }
    }

    /// The head, with no words yet, of a block that begins in a chunk claimed at `claimed`.
    pub fn begin_block(&mut self, claimed: Anchor) -> EventsHead {
        if claimed.monotonic_ns > self.next.anchor.monotonic_ns {
            self.next.anchor = claimed;
        }
        self.head(self.open.iter().take(REPEATED_RANGES).copied().collect())
    }

    /// Moves past `words`, and adds them to the `head` of their block.
    pub fn advance(&mut self, words: &[u64], head: &mut EventsHead, carried: &mut Carried) {
        let (first_position, mut tick, mut at, mut ranges) = (self.next.position, self.next.base_tick, 0, 0);
        loop {
            let plain = follow_plain(&mut self.open, &words[at..], first_position + at as u64, tick);
            (at, tick, ranges) = (at + plain.words, plain.tick, ranges + plain.ranges);
            let Some(&word) = words.get(at) else { break };
            let position = first_position + at as u64;
            tick = tick.wrapping_add(record::delta_of(word));
            let (record, length) = record::decode(&words[at..], position);
            ranges += record::ranges_finished(&words[at..at + length]);
            at += length;
            match record {
                Record::Begin { site } if self.open.len() < MAX_DEPTH => {
                    self.open.push(OpenRange { position, site, tick });
                }
                Record::End { begin } => self.close(begin),
                Record::Time(anchor) => (tick, self.next.anchor) = (anchor.tick, anchor),
                Record::Start { site, id } => {
                    carried.start(Started {
                        id,
                        site,
                        at: Anchor { tick, ..self.next.anchor },
                        tid: head.tid,
                    });
                }
                Record::Finish { id } => carried.finish(id),
                Record::Unknown => carried.note_remark(&words[at - length..at]),
                _ => {}
            }
        }
        carried.ranges = carried.ranges.saturating_add(ranges);
        (self.next.position, self.next.base_tick) = (first_position + words.len() as u64, tick);
        (head.words, head.last_tick, head.ranges) =
            (head.words + words.len() as u32, tick, head.ranges + ranges);
    }

    fn close(&mut self, begin: u64) {
        if self.open.pop_if(|innermost| innermost.position == begin).is_none()
            && let Ok(index) = self.open.binary_search_by_key(&begin, |range| range.position)
        {
            self.open.remove(index);
        }
    }
}
