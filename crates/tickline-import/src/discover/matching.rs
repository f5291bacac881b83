//! Matches the events of two traces, whose times may differ by a constant.

use tickline_trace::model::Ns;
use tickline_trace::model::outline::EventDigest;

/// A script that shifts Unix times as floats of microseconds moves each by up to half of this.
const ROUNDING_NS: Ns = 500;

/// What takes the times of one trace to those of another.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Shift {
    pub by: Ns,
    /// How far an event may lie from where it is expected.
    pub slack: Ns,
}

impl Shift {
    pub const fn exact(by: Ns) -> Self {
        Self { by, slack: 0 }
    }

    pub fn back(self) -> Self {
        Self { by: self.by.saturating_neg(), ..self }
    }

    pub fn is_exact(self) -> bool {
        self.slack == 0
    }

    pub fn earliest(self, time: Ns) -> Ns {
        time.saturating_add(self.by).saturating_sub(self.slack)
    }

    pub fn latest(self, time: Ns) -> Ns {
        time.saturating_add(self.by).saturating_add(self.slack)
    }

    /// The shift that most of `offsets` agree on, and how many do.
    pub fn commonest(mut offsets: Vec<Ns>) -> Option<(Self, usize)> {
        offsets.sort_unstable();
        let near = |first: usize| {
            let rest = &offsets[first..];
            &rest[..rest.partition_point(|offset| offset.abs_diff(rest[0]) <= ROUNDING_NS.unsigned_abs())]
        };
        let most = (0..offsets.len()).map(near).max_by_key(|near| near.len())?;
        Some((Self { by: most[most.len() / 2], slack: ROUNDING_NS }, most.len()))
    }

    /// The likeliest from `events` to `others`, by those that have few matches. Both are sorted.
    pub fn between(events: &[EventDigest], others: &[EventDigest]) -> Option<Self> {
        const MOST_MATCHES: usize = 64;
        const MOST_OFFSETS: usize = 4096;
        let offsets = events.iter().flat_map(|event| {
            let rest = &others[others.partition_point(|other| other.digest < event.digest)..];
            let alike = &rest[..rest.partition_point(|other| other.digest == event.digest)];
            let rare = if alike.len() <= MOST_MATCHES { alike } else { &[] };
            rare.iter().map(|other| other.start.saturating_sub(event.start))
        });
        Some(Self::commonest(offsets.take(MOST_OFFSETS).collect())?.0)
    }

    /// The `events` that `others` have too. Both are sorted, and each matches once.
    pub fn shared(self, events: &[EventDigest], others: &[EventDigest]) -> Vec<EventDigest> {
        self.sift(events, others, true)
    }

    /// The `events` that `others` lack.
    pub fn unshared(self, events: &[EventDigest], others: &[EventDigest]) -> Vec<EventDigest> {
        self.sift(events, others, false)
    }

    fn sift(self, events: &[EventDigest], mut rest: &[EventDigest], keeps_shared: bool) -> Vec<EventDigest> {
        let is_kept = |event: &EventDigest| {
            let [least, most] = [self.earliest(event.start), self.latest(event.start)]
                .map(|start| EventDigest { start, ..*event });
            // Doubling the stride keeps a small trace cheap beside a large one.
            let mut stride = 1;
            while rest.get(stride).is_some_and(|other| *other < least) {
                stride *= 2;
            }
            rest = &rest[rest[..stride.min(rest.len())].partition_point(|other| *other < least)..];
            let is_shared = rest.first().is_some_and(|other| *other <= most);
            rest = &rest[usize::from(is_shared)..];
            is_shared == keeps_shared
        };
        events.iter().copied().filter(is_kept).collect()
    }
}
