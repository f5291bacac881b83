//! Sets of times.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Ns;

/// So many spans are looked through before all are searched.
const NEAR: usize = 4;

/// Times in order and apart.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Spans {
    spans: Vec<Range<Ns>>,
    /// By span, the length of all up to its end.
    lengths: Vec<u64>,
}

impl Spans {
    pub fn of(span: Range<Ns>) -> Self {
        std::iter::once(span).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.spans.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = Range<Ns>> {
        self.spans.iter().cloned()
    }

    /// The span that `time` lies in.
    #[inline(always)]
    pub fn around(&self, time: Ns) -> Option<&Range<Ns>> {
        self.spans.get(self.spans.partition_point(|span| span.end <= time)).filter(|span| span.start <= time)
    }

    #[inline(always)]
    pub fn contains(&self, time: Ns) -> bool {
        self.around(time).is_some()
    }

    pub fn gaps(&self) -> impl Iterator<Item = Range<Ns>> {
        let starts = [Ns::MIN].into_iter().chain(self.iter().map(|span| span.end));
        starts.zip(self.iter().map(|span| span.start).chain([Ns::MAX])).map(|(start, end)| start..end)
    }

    /// The parts of `times` that lie in no span. None of them is empty.
    pub fn gaps_in(&self, Range { mut start, end }: Range<Ns>) -> impl Iterator<Item = Range<Ns>> {
        let later = self.spans[self.spans.partition_point(|span| span.end <= start)..].iter();
        let bounds = later.take_while(move |span| span.start < end).map(|span| (span.start, span.end));
        let gaps = bounds.chain([(end, end)]).map(move |(to, next)| std::mem::replace(&mut start, next)..to);
        gaps.filter(|gap| !gap.is_empty())
    }

    /// The parts of `times` that lie in a span.
    pub fn within(&self, Range { start, end }: Range<Ns>) -> impl Iterator<Item = Range<Ns>> {
        let later = self.spans[self.spans.partition_point(|span| span.end <= start)..].iter();
        later
            .take_while(move |span| span.start < end)
            .map(move |span| span.start.max(start)..span.end.min(end))
    }

    /// What is not in `holes`.
    pub fn without(&self, holes: &Self) -> Self {
        Self::from_iter(self.gaps().chain(holes.iter())).gaps().collect()
    }

    /// How much of `times` lies in the spans.
    pub fn length_in(&self, times: &Range<Ns>) -> Ns {
        self.length_near(times, &mut 0)
    }

    /// The same, but quicker for times that come in order. `near` is kept from one to the next.
    #[inline]
    pub fn length_near(&self, times: &Range<Ns>, near: &mut usize) -> Ns {
        let mut before = |time: Ns| {
            let has_begun = |span: &Range<Ns>| span.start < time;
            let (earlier, later) = self.spans.split_at(*near);
            let more = later.iter().take(NEAR).position(|span| !has_begun(span));
            *near = match more.filter(|_| earlier.last().is_none_or(has_begun)) {
                Some(more) => *near + more,
                None => self.spans.partition_point(has_begun),
            };
            let last = near.checked_sub(1)?;
            let end = self.spans[last].end;
            Some(self.lengths[last] - end.abs_diff(time.min(end)))
        };
        let (to_start, to_end) = (before(times.start).unwrap_or(0), before(times.end).unwrap_or(0));
        to_end.saturating_sub(to_start).try_into().unwrap_or(Ns::MAX)
    }
}

impl FromIterator<Range<Ns>> for Spans {
    fn from_iter<I: IntoIterator<Item = Range<Ns>>>(spans: I) -> Self {
        let mut spans: Vec<_> = spans.into_iter().filter(|span| !span.is_empty()).collect();
        spans.sort_by_key(|span| span.start);
        spans.dedup_by(|next, joined| {
            let touches = next.start <= joined.end;
            joined.end = if touches { joined.end.max(next.end) } else { joined.end };
            touches
        });
        let add = |sum: &mut u64, span: &Range<Ns>| {
            *sum += span.end.abs_diff(span.start);
            Some(*sum)
        };
        Self { lengths: spans.iter().scan(0, add).collect(), spans }
    }
}

/// The part of `span` that lies in `window`. If none does, it is empty and at the window's edge.
pub fn clipped(span: &Range<Ns>, window: &Range<Ns>) -> Range<Ns> {
    let clip = |time: Ns| time.max(window.start).min(window.end);
    clip(span.start)..clip(span.end.max(span.start))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_length_is_the_same_wherever_the_search_begins() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut times = |most| {
            let start = random.i64(0..500);
            start..start + random.i64(0..most)
        };
        let spans = Spans::from_iter((0..60).map(|_| times(8)));
        for times in (0..200).map(|_| times(100)) {
            let length = times.clone().filter(|&time| spans.contains(time)).count() as Ns;
            assert!((0..=spans.spans.len()).all(|mut near| spans.length_near(&times, &mut near) == length));
        }
    }
}
