//! The formats of timeline viewers. [`layout`] puts each event on a track where it nests strictly, and an
//! [`Encoder`] turns it into bytes.

mod arrows;
mod chrome;
mod layout;
mod perfetto;
mod sampled;
mod survey;
mod tracks;

use std::ops::Range;

pub use chrome::Chrome;
pub use perfetto::Perfetto;
use sampled::SampledSlice;
pub use survey::Survey;
use tickline_import::Inputs;
use tickline_trace::Trace;
use tickline_trace::model::health::Health;
use tickline_trace::model::samples::Sample;
use tickline_trace::model::{Args, Name, NameId, Needs, Ns, Step, Window};
use tracks::{Ids, Process, Track, TrackInfo};

use super::size_filter::SizeFilter;
use super::{ExportError, Out, caveats};

/// Something with a name at a moment on a track.
#[derive(Clone, Copy)]
pub struct Event<'a> {
    name_id: NameId,
    name: &'a Name,
    track: Track,
    time: Ns,
    args: Option<&'a Args>,
}

/// A range, as the event of its begin.
#[derive(Clone, Copy)]
pub struct Slice<'a> {
    begin: Event<'a>,
    /// None while it is still open.
    end: Option<Ns>,
    /// The ids of the arrows that start or end at it.
    arrows: &'a [u64],
}

/// A file format. Its methods append to `out`, which goes to the file in the order of the calls.
pub trait Encoder {
    /// The lowest process or thread id that the viewer takes for an ordinary one.
    const LOWEST_ID: i32;
    /// About how many bytes [`Self::arrow`] takes for each end.
    const ARROW_END_BYTES: usize;
    /// Whether the viewer leaves a begin with no end before a whole range that starts with it.
    const KEEPS_ORDER_OF_TIES: bool;
    /// Whether it has samples is part of this.
    const NEEDS: Needs;

    fn header(&mut self, out: &mut Vec<u8>);

    /// Name ids refer to `trace` from here on, of which the part in `window` follows.
    fn enter(&mut self, trace: &Trace, window: Window, out: &mut Vec<u8>);

    /// The trace has ended. Its replay has had this health, and has covered `window`.
    fn leave(&mut self, _: &Trace, _: &Health, _window: &Range<Ns>, _out: &mut Vec<u8>) {}

    /// Comes before the process's tracks.
    fn process(&mut self, process: &Process, out: &mut Vec<u8>);

    /// Comes before the track's events.
    fn track(&mut self, track: &TrackInfo, out: &mut Vec<u8>);

    /// What goes to `at_start` may be put off, so that it follows the begin of a parent with the same start.
    fn slice(&mut self, slice: Slice<'_>, at_start: &mut Vec<u8>, out: &mut Vec<u8>);

    /// As [`Self::slice`], for a format that needs samples.
    fn sampled(&mut self, _: SampledSlice<'_>, _at_start: &mut Vec<u8>, _out: &mut Vec<u8>) {}

    /// Stores a sample for reading back.
    fn keep(&mut self, _: &Trace, _: &Sample, _out: &mut Vec<u8>) {}

    fn step(&mut self, step: Step, track: Track, out: &mut Vec<u8>);

    fn mark(&mut self, mark: Event<'_>, out: &mut Vec<u8>);

    fn counter(&mut self, sample: Event<'_>, value: f64, out: &mut Vec<u8>);

    /// That of the flow with this number and name.
    fn arrow_id(number: u64, _: &Name) -> u64 {
        number
    }

    /// Comes after the slices at both ends.
    fn arrow(&mut self, id: u64, from: Event<'_>, to: Event<'_>, out: &mut Vec<u8>);

    /// Notes what the format could not take as it was.
    fn report(&self, health: &mut Health);

    /// `of_inputs` is what concerns none of their traces.
    fn footer(&mut self, caveats: Vec<(&str, String)>, of_inputs: Health, out: &mut Vec<u8>);
}

pub fn write<E: Encoder>(
    mut encoder: E,
    inputs: &Inputs,
    window: Window,
    out: Out<'_>,
    size_filter: &mut SizeFilter,
) -> Result<Health, ExportError> {
    let traces = if E::NEEDS.samples { inputs.count_with_samples() } else { inputs.count() };
    let (mut ids, mut bytes) = (Ids::new(E::LOWEST_ID, traces > 1), Vec::new());
    encoder.header(&mut bytes);
    out.write_all(&bytes)?;
    let mut of_traces = Health::default();
    let of_inputs = inputs.visit(E::NEEDS, |trace| {
        bytes.clear();
        encoder.enter(trace, window, &mut bytes);
        out.write_all(&bytes)?;
        of_traces.merge(layout::write(trace, window, &mut encoder, &mut ids, size_filter, out)?);
        Ok::<_, ExportError>(Health::default())
    })?;
    let mut health = of_inputs.clone();
    health.merge(of_traces);
    encoder.report(&mut health);
    bytes.clear();
    encoder.footer(caveats(size_filter, &health), of_inputs, &mut bytes);
    out.write_all(&bytes)?;
    Ok(health)
}
