//! The digests of a recording's single ranges, which show whether an imported file was made from it.

use std::ops::RangeInclusive;

use crate::model::health::Health;
use crate::model::outline::{EventDigest, Outline, Outliner, name_digests};
use crate::model::sink::{Around, AsyncRange, Begin, Open, Sink};
use crate::model::{Catalog, Error, Header, NameId, Ns, ThreadId};

/// Hands on each range's thread, name, start and length.
pub struct Ranges<'a>(&'a mut dyn FnMut(ThreadId, NameId, Ns, Option<u64>));

impl Sink for Ranges<'_> {
    type Frame = ();

    fn begin(&mut self, _: Begin<'_>, _: &[Open<()>]) {}

    fn end(&mut self, thread: ThreadId, range: Open<()>, end: Ns, _: Around<'_, ()>) {
        self.0(thread, range.name, range.start, Some(end.abs_diff(range.start)));
    }

    fn unfinished(&mut self, thread: ThreadId, range: Open<()>, _: Ns, _: &[Open<()>]) {
        self.0(thread, range.name, range.start, None);
    }

    fn async_range(&mut self, AsyncRange { thread, name, start, end, finished, .. }: AsyncRange) {
        self.0(thread, name, start, finished.then_some(end.abs_diff(start)));
    }
}

pub fn outline(
    trace: &Header,
    replay: impl FnOnce(&mut Ranges<'_>) -> Result<Health, Error>,
) -> Result<Option<Outline>, Error> {
    let mut outliner = Outliner::new(trace);
    replay(&mut Ranges(&mut |thread, name, start, length| outliner.add(thread, name, start, length)))?;
    Ok(outliner.finish().map(|outline| Outline { is_recorded: true, ..outline }))
}

pub fn digests(
    catalog: &Catalog,
    wanted: RangeInclusive<Ns>,
    replay: impl FnOnce(&mut Ranges<'_>) -> Result<Health, Error>,
) -> Result<Vec<EventDigest>, Error> {
    let (names, mut all) = (name_digests(catalog), Vec::new());
    replay(&mut Ranges(&mut |_, name, start, length| {
        if wanted.contains(&start) {
            all.push(EventDigest::of_range(names[name.0 as usize], start, length));
        }
    }))?;
    all.sort_unstable();
    Ok(all)
}
