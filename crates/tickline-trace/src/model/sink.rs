//! The event model: what a trace tells an analysis as it replays.
//!
//! Each thread's scoped ranges come in time order, a parent's begin before its children's. Threads take
//! turns in no fixed order. All times have been cut to the window.
//!
//! A sink sees its thread's open ranges as slices, outermost first. Any number may be open, so it must not walk
//! them for each event. Where ranges overlap in part, ended ones linger in a slice, but never at either end.

use std::convert::Infallible;
use std::num::NonZeroU32;

use super::cost::Cost;
use super::samples::Sample;
use super::{Args, NameId, Needs, Ns, ThreadId};

/// The place of a `file:line` in the catalog's locations, from 1. Only a sink that needs locations gets any.
pub type Location = Option<NonZeroU32>;

/// The argument in which a start/end range has its [`Location`].
pub const LOCATION_KEY: &str = "tickline_location";

/// The argument in which recorded work, or a call, has the correlation ids of the work that it waits for.
pub const AWAITED_KEY: &str = "waits for";

/// A scoped range as it begins.
#[derive(Clone, Copy, Debug)]
pub struct Begin<'a> {
    pub name: NameId,
    pub thread: ThreadId,
    pub start: Ns,
    /// Its input shapes, if it has any and the sink needs them.
    pub shape: Option<&'a str>,
    /// A call of a device's runtime has that of the range around it, and device work that of its launch.
    pub location: Location,
    /// It grows with each range that begins on the thread.
    pub serial: u64,
    /// How many ranges are open on the thread.
    pub depth: usize,
    /// The device time that the thread has launched so far.
    pub launched_ns: Ns,
}

/// A scoped range that has begun, with what it has gathered so far.
#[derive(Debug)]
pub struct Open<Frame> {
    pub name: NameId,
    pub location: Location,
    pub start: Ns,
    /// The time during which it was its thread's latest-begun open range.
    pub self_ns: Ns,
    /// The device time launched inside it, at any depth. It is known once the range is over.
    pub device_ns: Ns,
    /// The device time that it launched itself, through runtime calls.
    pub self_device_ns: Ns,
    /// Its arguments, if it has any and the sink needs them.
    pub args: Option<Box<Args>>,
    /// What the sink made of its begin.
    pub frame: Frame,
    /// That of its begin.
    pub serial: u64,
    /// The source's name for it.
    pub key: u64,
    /// It began before the window.
    pub early: bool,
    /// A launch has been made inside it.
    pub saw_launch: bool,
    /// What the thread had launched before that, if launches count for this range, and otherwise the maximum.
    pub launched_before: Ns,
    /// Zero while it is open. At either end of a run of ended ranges, the length of that run.
    pub ended_run: u32,
}

impl<Frame> Open<Frame> {
    /// Whether it has yet to end.
    #[inline]
    pub fn is_open(&self) -> bool {
        self.ended_run == 0
    }

    /// The device time launched inside it, when its thread has launched `launched_ns` in all.
    #[inline(always)]
    pub fn launched_inside(&self, launched_ns: Ns) -> Ns {
        launched_ns.saturating_sub(self.launched_before).max(0)
    }
}

/// Those of `outer` that have yet to end, innermost first.
pub fn outwards<Frame>(mut outer: &[Open<Frame>]) -> impl Iterator<Item = &Open<Frame>> {
    std::iter::from_fn(move || {
        let (innermost, rest) = outer.split_last()?;
        outer = &rest[..rest.len() - rest.last().map_or(0, |range| range.ended_run as usize)];
        Some(innermost)
    })
}

/// The ranges that are open on a thread as another one ends.
pub struct Around<'a, Frame> {
    /// Those that began before it, outermost first.
    pub outer: &'a mut [Open<Frame>],
    /// Those that began inside it and outlast it. This is empty unless ranges overlap in part.
    pub crossing: &'a mut [Open<Frame>],
    /// The device time that the thread has launched so far.
    pub launched_ns: Ns,
}

/// A start/end range. It is nobody's parent.
#[derive(Debug)]
pub struct AsyncRange {
    pub name: NameId,
    /// The thread that started it.
    pub thread: ThreadId,
    pub start: Ns,
    /// When it ended or, if it is not finished, when the trace did.
    pub end: Ns,
    /// Whether its end is in the trace.
    pub finished: bool,
    /// The device time that its thread launched meanwhile.
    pub device_ns: Ns,
    /// What a size limit has cut off its start.
    pub shed_ns: Ns,
    /// Its arguments, if it has any and the sink needs them.
    pub args: Option<Box<Args>>,
}

/// A moment on a thread.
#[derive(Clone, Copy, Debug)]
pub struct Point {
    pub name: NameId,
    pub thread: ThreadId,
    pub time: Ns,
}

/// A kernel, copy or fill, with what launched it.
#[derive(Clone, Copy, Debug)]
pub struct DeviceWork {
    pub name: NameId,
    /// Its stream.
    pub thread: ThreadId,
    pub start: Ns,
    pub end: Ns,
    /// The id that it shares with its launch, or zero.
    pub correlation: u64,
    /// The call that launched it, if that is in the trace.
    pub launch: Option<Launch>,
}

/// A host call that launched device work. Its times are not cut to the window.
#[derive(Clone, Copy, Debug)]
pub struct Launch {
    /// Numbers the launches of a trace. A graph's kernels share one.
    pub id: u64,
    pub name: NameId,
    pub thread: ThreadId,
    /// When it was made.
    pub start: Ns,
    /// When it returned.
    pub end: Ns,
    /// The innermost range around it that is no runtime call.
    pub operator: Option<NameId>,
    /// That of the innermost range around it that has one.
    pub location: Location,
}

/// An arrow from the range at one moment to the range at another, such as from a launch to its kernel.
#[derive(Clone, Copy, Debug)]
pub struct Flow {
    /// Where it starts. The name is the flow's.
    pub from: Point,
    /// Where it ends. The name is the flow's.
    pub to: Point,
}

/// Adds up whole ranges by row, with no use for their order.
pub trait Sums {
    fn row_of(&self, name: NameId) -> u32;

    /// No other range of the row is open around it or lies inside it.
    fn add(&mut self, row: u32, duration: Ns, self_ns: Ns);
}

impl Sums for Infallible {
    fn row_of(&self, _: NameId) -> u32 {
        match *self {}
    }

    fn add(&mut self, _: u32, _: Ns, _: Ns) {}
}

/// A set of rows that may seem to hold more than was put in.
#[derive(Clone, Copy, Default)]
pub struct RowSet(u64);

impl RowSet {
    #[inline(always)]
    pub fn with(self, row: u32) -> Self {
        Self(self.0 | 1 << (row % 64))
    }

    #[inline(always)]
    pub fn may_hold(self, row: u32) -> bool {
        self.0 & 1 << (row % 64) != 0
    }
}

#[allow(unused_variables, reason = "the defaults ignore their events")]
pub trait Sink {
    /// What the sink keeps with each open range.
    type Frame: Copy;

    /// What the sink wants beyond names and times.
    fn needs(&self) -> Needs {
        Needs::default()
    }

    /// Whether it tells ranges of one name apart by where they are in the source.
    fn needs_locations(&self) -> bool {
        false
    }

    /// Whether it has no use for who launched what. A source may then give it a runtime's call as a leaf.
    fn ignores_launches(&self) -> bool {
        false
    }

    /// Whether it has no use for this thread's ranges, samples and work. A source may then leave them out, and neither the
    /// health nor device time is sure to be right.
    fn ignores_thread(&self, thread: ThreadId) -> bool {
        false
    }

    /// The same for the scoped ranges of a name, whose time then counts for the self time of those around them.
    fn ignores_name(&self, name: NameId) -> bool {
        false
    }

    /// A scoped range begins inside `outer`.
    fn begin(&mut self, begin: Begin<'_>, outer: &[Open<Self::Frame>]) -> Self::Frame;

    fn end(&mut self, thread: ThreadId, range: Open<Self::Frame>, end: Ns, around: Around<'_, Self::Frame>);

    /// A scoped range that has begun proves to lie before the window.
    fn forget(&mut self, thread: ThreadId, range: Open<Self::Frame>, around: Around<'_, Self::Frame>) {}

    /// A size limit has cut `shed_ns` off the start of the scoped range that has just begun with this serial.
    fn cut_off(&mut self, thread: ThreadId, serial: u64, shed_ns: Ns) {}

    /// The work of the range that has just begun. Only a sink that needs costs is told.
    fn cost(&mut self, thread: ThreadId, range: &Open<Self::Frame>, cost: Cost) {}

    /// Deals with a range that has nothing inside it in one go, or says no and gets its begin and end.
    fn try_leaf(&mut self, begin: Begin<'_>, end: Ns, outer: &[Open<Self::Frame>]) -> bool {
        false
    }

    /// The same for device work that has its stream to itself. [`Self::device_work`] still hears of it.
    fn try_lone_work(&mut self, begin: Begin<'_>, end: Ns) -> bool {
        false
    }

    /// What takes the whole ranges inside `outer`, in place of their begins and ends, and the rows that are open there.
    /// Those ranges are the host's, and have no arguments and no launches.
    fn sums(&mut self, outer: &[Open<Self::Frame>]) -> Option<(impl Sums, RowSet)> {
        None::<(Infallible, _)>
    }

    /// A scoped range inside `outer` is still open when the trace ends at `end`.
    fn unfinished(
        &mut self,
        thread: ThreadId,
        range: Open<Self::Frame>,
        end: Ns,
        outer: &[Open<Self::Frame>],
    ) {
    }

    /// A start/end range, in no particular order.
    fn async_range(&mut self, range: AsyncRange) {}

    /// The innermost of `open` makes the [`Launch`] with this id, whose work has `device_ns` in the window and is told later.
    fn launch(&mut self, thread: ThreadId, id: u64, device_ns: Ns, open: &[Open<Self::Frame>]) {}

    /// Device work, in no particular order. It also comes as a scoped range on its stream.
    fn device_work(&mut self, work: DeviceWork) {}

    /// A flow with both ends in the window, before their ranges end. Only a sink that needs arguments gets them.
    fn flow(&mut self, flow: Flow) {}

    fn mark(&mut self, at: Point, args: Option<Box<Args>>) {}

    /// A mark inside `outer`. Only a sink that needs details is sure to be told those, in time with the ranges.
    fn mark_inside(&mut self, at: Point, args: Option<Box<Args>>, outer: &[Open<Self::Frame>]) {
        self.mark(at, args);
    }

    /// No mark that is yet to come is earlier than `time`.
    fn passed(&mut self, time: Ns) {}

    /// A sample inside `outer`, in time order with its thread's ranges. Only a sink that needs samples gets them.
    fn sample(&mut self, sample: Sample, outer: &[Open<Self::Frame>]) {}

    /// A counter's new value.
    fn counter(&mut self, at: Point, value: f64) {}
}
