//! Gathers a trace's device work and ranges, and numbers the devices and streams that they ran on.

use std::ops::Range;

use tickline_trace::model::sink::{Around, AsyncRange, Begin, DeviceWork, Open, Point, Sink};
use tickline_trace::model::{
    Args, Catalog, CollectivePart, DeviceStream, Interner, Name, Needs, Ns, Role, ThreadId, intern,
};
use tickline_trace::{Trace, timeline};

use super::transfers::Sizes;
use super::unwatched::Unwatched;

pub struct Gathered<'a> {
    catalog: &'a Catalog,
    pub work: Vec<DeviceWork>,
    /// The program's device ranges. They have no launch.
    pub ranges: Vec<DeviceWork>,
    pub unwatched: Unwatched<'a>,
    pub sizes: Sizes<'a>,
}

impl<'a> Gathered<'a> {
    pub fn new(trace: &'a Trace) -> Self {
        Self {
            catalog: &trace.catalog,
            work: Vec::new(),
            ranges: Vec::new(),
            unwatched: Unwatched::new(trace),
            sizes: Sizes::new(trace),
        }
    }

    /// The ranges of the devices that have no work, since they are all that is known of those.
    pub fn stand_ins(&self) -> Vec<DeviceWork> {
        let device =
            |work: &DeviceWork| self.catalog[work.thread].stream.as_ref().map(|stream| stream.device);
        let with_work: foldhash::HashSet<_> = self.work.iter().map(device).collect();
        self.ranges.iter().filter(|range| !with_work.contains(&device(range))).copied().collect()
    }
}

impl Sink for Gathered<'_> {
    type Frame = ();

    fn needs(&self) -> Needs {
        // A recording has the sizes with the calls that queue collectives.
        let has_requests =
            |name: &Name| name.facts.collective.is_some_and(|its| its.part == CollectivePart::Request);
        Needs { device_details: true, details: self.catalog.names.iter().any(has_requests), ..Needs::NONE }
    }

    fn begin(&mut self, _: Begin<'_>, _: &[Open<()>]) {}

    fn end(
        &mut self,
        thread: ThreadId,
        Open { name, start, args, .. }: Open<()>,
        end: Ns,
        _: Around<'_, ()>,
    ) {
        self.sizes.add(name, thread, start..end, args.as_deref());
        if self.catalog[thread].stream.is_some() && self.catalog[name].brackets_work() {
            self.ranges.push(DeviceWork { name, thread, start, end, correlation: 0, launch: None });
        }
    }

    fn async_range(&mut self, range: AsyncRange) {
        self.unwatched.add_range(&range);
        self.sizes.add(range.name, range.thread, range.start..range.end, range.args.as_deref());
    }

    fn mark(&mut self, at: Point, _: Option<Box<Args>>) {
        self.unwatched.add_mark(at);
    }

    fn device_work(&mut self, work: DeviceWork) {
        self.work.push(work);
    }
}

/// The part of `work` that lies in `window`.
pub fn cut(work: &DeviceWork, window: &Range<Ns>) -> Option<DeviceWork> {
    let Range { start, end } = timeline::cut(work.start..work.end, window)?;
    Some(DeviceWork { start, end, ..*work })
}

/// The devices and streams of a trace.
pub struct Layout {
    /// Each device's model and what it is measured on, by its number on its host.
    pub devices: Interner<i64, (String, Role)>,
    /// By the index of the device and the stream's name.
    pub streams: Interner<(usize, String)>,
    stream_of_thread: Vec<Option<usize>>,
}

impl Layout {
    pub fn of(work: &[DeviceWork], catalog: &Catalog) -> Self {
        let (mut devices, mut streams) = (Interner::default(), Interner::default());
        let mut stream_of_thread = vec![None; catalog.threads.len()];
        for work in work {
            stream_of_thread[work.thread.0 as usize].get_or_insert_with(|| {
                let thread = &catalog[work.thread];
                let DeviceStream { device, device_name, stream } = (thread.stream.clone())
                    .unwrap_or_else(|| DeviceStream { stream: thread.label(), ..DeviceStream::default() });
                let basis = if catalog[work.name].brackets_work() { Role::DeviceRange } else { Role::Device };
                let device = intern(&mut devices, device, || (device_name, basis)) as usize;
                intern(&mut streams, (device, stream), || ()) as usize
            });
        }
        Self { devices, streams, stream_of_thread }
    }

    /// The indices of the device and the stream that `work` ran on.
    pub fn place(&self, work: &DeviceWork) -> (usize, usize) {
        let stream = self.stream_of_thread[work.thread.0 as usize].expect("the layout is of this work");
        (self.streams.keys()[stream].0, stream)
    }
}
