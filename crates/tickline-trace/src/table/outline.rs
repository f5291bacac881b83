//! The digests of an imported trace's single events, which show what it shares with another.

use super::Span;
use super::replay::Table;
use crate::model::outline::{EventDigest, Outline, Outliner, name_digests};
use crate::model::{Catalog, Header, NameId, Ns, ThreadId};

impl Table {
    /// None if there are no ranges.
    pub fn outline(&self, trace: &Header) -> Option<Outline> {
        let mut outliner = Outliner::new(trace);
        self.for_each_range(|thread, name, start, length| outliner.add(thread, name, start, length));
        let mut outline = Outline { base: self.lineage.base, ..outliner.finish()? };
        outline.has_losses &= !self.lineage.ends_early;
        if self.lineage.is_from_merge {
            (outline.pids, outline.host) = Default::default();
        }
        Some(outline)
    }

    /// Those of all events, sorted.
    pub fn digests(&self, catalog: &Catalog) -> Vec<EventDigest> {
        let (names, mut all) = (name_digests(catalog), Vec::new());
        self.for_each_range(|_, name, start, length| {
            all.push(EventDigest::of_range(names[name.0 as usize], start, length));
        });
        let marks = self.marks().map(|(at, _)| (at, 0));
        let points = marks.chain(self.counters().map(|(at, value)| (at, value.to_bits())));
        all.extend(points.map(|(at, value)| {
            EventDigest::of_point(names[at.name.0 as usize], at.time - self.lineage.base, value)
        }));
        all.sort_unstable();
        all
    }

    fn for_each_range(&self, mut visit: impl FnMut(ThreadId, NameId, Ns, Option<u64>)) {
        let mut add = |thread, name: NameId, start: Ns, end: Option<Ns>| {
            visit(thread, name, start - self.lineage.base, end.map(|end| end.abs_diff(start)));
        };
        for (thread, span) in self.ranges() {
            add(thread, span.name, span.start, (span.end != Span::OPEN).then_some(span.end));
        }
        for span in &self.async_spans {
            add(span.start.thread, span.start.name, span.start.time, span.end);
        }
    }
}
