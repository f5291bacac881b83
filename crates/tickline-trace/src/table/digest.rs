//! The identity of an imported trace, from the names and times of its events in any order.

use twox_hash::XxHash64;

use super::Span;
use super::provenance::{Checksum, Provenance};
use super::replay::Table;
use crate::model::identity::{Identity, of_texts};
use crate::model::{Header, NameId, Ns};

/// From this many events on, equal names and times are no coincidence, even if a merge has changed the pids.
const NO_COINCIDENCE: u64 = 256;

/// What is known of where a trace came from.
#[derive(Default)]
pub struct Lineage {
    /// What was added to the file's times.
    pub base: Ns,
    pub is_from_merge: bool,
    pub ends_early: bool,
    pub provenance: Option<Provenance>,
}

fn of_words<const N: usize>(words: [u64; N]) -> u64 {
    XxHash64::oneshot(0, words.map(u64::to_le_bytes).as_flattened())
}

impl Table {
    /// None if there are no events.
    pub fn identity(&self, trace: &Header) -> Option<Identity> {
        self.inherited().or_else(|| self.digest(trace))
    }

    /// That of an export's source.
    fn inherited(&self) -> Option<Identity> {
        let Provenance { checksum, source, .. } = self.lineage.provenance.as_ref()?;
        let mut found = Checksum::default();
        self.ranges()
            .filter(|(_, span)| span.end != Span::OPEN)
            .for_each(|(_, span)| found.add(span.start, span.end));
        source.clone().filter(|_| found == *checksum)
    }

    fn digest(&self, trace: &Header) -> Option<Identity> {
        let Lineage { base, is_from_merge, ends_early, .. } = self.lineage;
        let catalog = &trace.catalog;
        let names: Vec<u64> = catalog.names.iter().map(|name| of_texts(&name.name, &name.category)).collect();
        // A merged file has just one base time, and one that ends early may have lost it.
        let of_event = |name: NameId, start: Ns, rest: u64| {
            of_words([names[name.0 as usize], (start - base) as u64, rest])
        };
        let numbers = self.ranges().map(|(_, span)| span.event);
        let (first, last) =
            numbers.fold((u32::MAX, 0), |(first, last), event| (first.min(event), last.max(event)));

        // The ranges also count by the bit length of their place in the file, which gives digests of its starts.
        let (mut by_thread, mut by_place) =
            (vec![0u64; catalog.threads.len()], [0u64; u32::BITS as usize + 1]);
        let mut size = 0;
        for (thread, span) in self.ranges() {
            let sum = &mut by_thread[thread.0 as usize];
            let length = if span.end == Span::OPEN { u64::MAX } else { span.end.abs_diff(span.start) };
            let (digest, place) = (of_event(span.name, span.start, length), bit_length(span.event - first));
            *sum = sum.wrapping_add(digest);
            by_place[place] = by_place[place].wrapping_add(digest);
            size += 1;
        }
        let points = (self
            .async_spans
            .iter()
            .map(|span| (span.start, span.end.map_or(u64::MAX, |end| end.abs_diff(span.start.time)))))
        .chain(self.marks().map(|(at, _)| (at, 0)))
        .chain(self.counters().map(|(at, value)| (at, value.to_bits())));
        for (at, rest) in points {
            let sum = &mut by_thread[at.thread.0 as usize];
            *sum = sum.wrapping_add(!of_event(at.name, at.time, rest));
            size += 1;
        }
        let whole_places = last.checked_sub(first).map_or(0, |last| bit_length(last + 1));
        let pieces: Vec<u64> = (by_place[..whole_places].iter())
            .scan(0, |sum: &mut u64, more| {
                *sum = sum.wrapping_add(*more);
                Some(of_words([*sum]))
            })
            .collect();
        let start = pieces.last().copied().filter(|_| ends_early);

        let threads = (catalog.threads.iter().zip(&by_thread))
            .map(|(thread, sum)| (of_texts(&thread.pid, &thread.tid) | 1).wrapping_mul(*sum))
            .fold(0, u64::wrapping_add);
        let host = trace.host().unwrap_or_default();
        (size > 0).then(|| Identity {
            key: start.unwrap_or_else(|| by_thread.iter().copied().fold(0, u64::wrapping_add)),
            pieces,
            rank: trace.rank,
            threads: (start.is_none() && !(is_from_merge && size >= NO_COINCIDENCE)).then_some(threads),
            setting: (!ends_early && !is_from_merge).then(|| of_texts(host, &base.to_string())),
            span: Identity::ALL_TIMES,
            size,
            is_thinned: false,
            is_damaged: ends_early,
            is_derived: is_from_merge,
        })
    }
}

fn bit_length(number: u32) -> usize {
    (u32::BITS - number.leading_zeros()) as usize
}
