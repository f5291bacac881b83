//! Gathers a trace's device work, and numbers the devices and streams that it ran on.

use std::ops::Range;

use crate::model::{Catalog, DeviceStream, Ns, Numbered, ThreadId, number_of};
use crate::sink::{Around, Begin, DeviceWork, Open, Sink};

/// All device work, in the order in which it came.
#[derive(Default)]
pub struct Gathered(pub Vec<DeviceWork>);

impl Sink for Gathered {
    type Frame = ();

    fn begin(&mut self, _: Begin<'_>, _: &[Open<()>]) {}

    fn end(&mut self, _: ThreadId, _: Open<()>, _: Ns, _: Around<'_, ()>) {}

    fn device_work(&mut self, work: DeviceWork) {
        self.0.push(work);
    }
}

/// `work` cut to `window`, if it reaches into it.
pub fn cut(work: &DeviceWork, window: &Range<Ns>) -> Option<DeviceWork> {
    let reaches_in = work.start < window.end && (work.end > window.start || work.start >= window.start);
    reaches_in.then(|| DeviceWork {
        start: work.start.max(window.start),
        end: work.end.min(window.end),
        ..*work
    })
}

/// The devices and streams of a trace.
pub struct Layout {
    /// Each device's model, by its number on its host.
    pub devices: Numbered<i64, String>,
    /// By the index of the device and the stream's name.
    pub streams: Numbered<(usize, String)>,
    stream_of_thread: Vec<Option<usize>>,
}

impl Layout {
    pub fn of(work: &[DeviceWork], catalog: &Catalog) -> Self {
        let (mut devices, mut streams) = (Numbered::default(), Numbered::default());
        let mut stream_of_thread = vec![None; catalog.threads.len()];
        for work in work {
            stream_of_thread[work.thread.0 as usize].get_or_insert_with(|| {
                let thread = &catalog[work.thread];
                let DeviceStream { device, device_name, stream } = (thread.stream.clone())
                    .unwrap_or_else(|| DeviceStream { stream: thread.label(), ..DeviceStream::default() });
                let device = number_of(&mut devices, device, || device_name) as usize;
                number_of(&mut streams, (device, stream), || ()) as usize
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
