//! Writes what devices did: launch calls, device work, device ranges and what was lost of them.
//!
//! These are known only afterwards, so any thread may write them in any order. They go to a second lane of
//! the writing thread and survive a kill like other events. The reader puts them in order, ties work to
//! its call and drops what was launched during a pause.

use arrayvec::ArrayVec;
use tickline_format::device::{self, MAX_DETAILS, Remark, SpanKind};
pub use tickline_format::device::{Detail, Length, MAX_AWAITED};
use tickline_format::entry::{self, DeviceStream, Tally};

use crate::recorder::lane::{Lane, Priority};
use crate::recorder::names::{Domain, Site, define_entry};
use crate::recorder::{control, gate, thread};

/// The category of kernels. Their names are demangled when read.
pub const KERNEL: Domain = Domain::new("kernel");
/// The category of copies.
pub const COPY: Domain = Domain::new("gpu_memcpy");
/// The category of fills.
pub const FILL: Domain = Domain::new("gpu_memset");
/// The category of device ranges.
pub const RANGE: Domain = Domain::new("gpu_user_annotation");

const MAX_LABEL_BYTES: usize = 256;

/// Nanoseconds per tick of this process's clock, for durations that end at `tick`.
pub fn ns_per_tick(tick: u64) -> f64 {
    crate::clock::calibration::ns_per_tick(tick)
}

/// A device's stream or queue. It holds across recordings, so make one for each and keep it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Track(Site);

impl std::hash::Hash for Track {
    fn hash<H: std::hash::Hasher>(&self, hasher: &mut H) {
        self.0.0.hash(hasher);
    }
}

impl Track {
    /// Stream `stream` of device `device`, as `api` ("CUDA", "HIP" or "OpenCL") numbers them. Either name may
    /// be empty. Tracks that agree on all but the names are one row, with the latest names.
    pub fn new(api: &str, device: u32, device_name: &str, stream: u64, stream_name: &str) -> Self {
        let label = |text: &str| text[..text.floor_char_boundary(MAX_LABEL_BYTES)].to_owned();
        let (api, device_name, stream_name) = (label(api), label(device_name), label(stream_name));
        let stream = Some(DeviceStream { api, device, device_name, stream, stream_name });
        let defined = thread::enter(|_| {
            define_entry(&mut control::lock(), entry::Site { stream, ..Default::default() })
        });
        Self(defined.flatten().unwrap_or_else(Site::other))
    }
}

/// Something that has happened. It starts at a reading of the recording's clock, in ticks.
#[derive(Clone, Debug)]
pub struct Span {
    span: device::Span,
    details: ArrayVec<u64, MAX_DETAILS>,
}

impl Span {
    #[inline]
    fn new(kind: SpanKind, name: Site, place: u32, start: u64, length: Length) -> Self {
        let span = device::Span { kind, site: name.0, place, start, length, correlation: 0 };
        Self { span, details: ArrayVec::new() }
    }

    /// A call that thread `tid` made into a runtime or driver.
    #[inline]
    pub fn call(name: Site, tid: u32, start: u64, end: u64) -> Self {
        Self::new(SpanKind::Call, name, tid, start, Length::Ticks(end.saturating_sub(start)))
    }

    /// Time that a tracing library took from thread `tid`.
    pub fn overhead(name: Site, tid: u32, start: u64, end: u64) -> Self {
        Self::new(SpanKind::Overhead, name, tid, start, Length::Ticks(end.saturating_sub(start)))
    }

    /// A kernel, copy or fill, whose name is in [`KERNEL`], [`COPY`] or [`FILL`].
    #[inline]
    pub fn work(name: Site, track: Track, start: u64, length: Length) -> Self {
        Self::new(SpanKind::Work, name, track.0.0, start, length)
    }

    /// A device range, whose name is in [`RANGE`]. It is kept even if it ran during a pause.
    pub fn range(name: Site, track: Track, start: u64, length: Length) -> Self {
        Self::new(SpanKind::Range, name, track.0.0, start, length)
    }

    /// Gives a call and its work one id. Ids are never zero or used again, and mostly grow by small steps.
    #[inline]
    pub fn correlated(mut self, id: u64) -> Self {
        self.span.correlation = id;
        self
    }

    /// Gives it other times.
    pub fn at(mut self, start: u64, length: Length) -> Self {
        (self.span.start, self.span.length) = (start, length);
        self
    }

    /// Adds a number, or up to three for a detail that has dimensions.
    #[inline]
    pub fn with(mut self, detail: Detail, values: &[u64]) -> Self {
        // Dimensions after the first are 1 unless they say otherwise.
        for (axis, &value) in values.iter().enumerate().filter(|&(axis, &value)| axis == 0 || value != 1) {
            let _ = self.details.try_push(detail.word(axis, value));
        }
        self
    }
}

/// Writes to one recording. Once that is over, it writes nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Writer(u32);

impl Writer {
    /// The writer of the recording in progress, paused or not, which is started if one is due.
    #[inline]
    pub fn current() -> Option<Self> {
        if gate::epoch()? == gate::UNDECIDED {
            super::is_recording();
        }
        gate::epoch().filter(|&epoch| epoch != gate::UNDECIDED).map(Self)
    }

    /// As [`Self::current`], if a range begun now would be kept.
    #[inline]
    pub fn listening() -> Option<Self> {
        gate::recording().and_then(|_| Self::current()).filter(|_| gate::recording().is_some())
    }

    /// The tick since which a pause, `--delay`, `--duration` or the schedule has kept events out, if one does.
    /// It is zero if the recording has wanted none so far.
    #[inline]
    pub fn paused_since(self) -> Option<u64> {
        gate::shut_since(self.0)
    }

    /// Stores `spans`. Those that find no room count as dropped.
    pub fn write(self, spans: &[Span]) {
        self.with_lane(|lane, now| {
            for Span { span, details } in spans {
                let (first, payload) = span.to_words(details.len());
                if lane.reserve(1 + payload.len() + details.len(), Priority::Ordinary) {
                    lane.append(now, first, [&payload, details]);
                } else {
                    lane.stream().add(Tally::Dropped, 1);
                }
            }
        });
    }

    /// Has `health` say `text`, once however often it is said.
    pub fn note(self, code: &'static str, text: &str) {
        self.remark(Remark::Note, code, text, 0);
    }

    /// Has `health` count `count` more of `what`, which cost no data.
    pub fn count(self, code: &'static str, count: u64, what: &str) {
        if count > 0 {
            self.remark(Remark::Note, code, what, count);
        }
    }

    /// Has `health` count `count` more of `what` as dropped, so that the recording is not complete.
    pub fn lose(self, code: &'static str, count: u64, what: &str) {
        if count > 0 {
            self.remark(Remark::Loss, code, what, count);
        }
    }

    /// Says that the starts of `what`, such as "OpenCL commands", may be off by `error_ns`. The largest counts.
    pub fn clock_error(self, what: &str, error_ns: u64) {
        self.remark(Remark::ClockError, "remark", what, error_ns);
    }

    /// Adds to the estimate of what recording cost the program's threads.
    pub fn charge(self, overhead_ns: u64) {
        self.with_lane(|lane, _| lane.stream().add(Tally::SlowPathNs, overhead_ns as i64));
    }

    fn remark(self, remark: Remark, code: &'static str, text: &str, amount: u64) {
        let (first, payload) = remark.to_words(Site::of(Domain::new(code), text.as_bytes()).0, amount);
        self.with_lane(|lane, now| {
            if lane.reserve(1 + payload.len(), Priority::Metadata) {
                lane.append(now, first, [&payload, &[]]);
            } else if remark == Remark::Loss {
                lane.stream().add(Tally::Dropped, amount as i64);
            }
        });
    }

    /// `work` also gets the present tick, by which the reader knows a time that lies in the future.
    fn with_lane(self, work: impl FnOnce(&mut Lane, u64)) {
        if gate::epoch() == Some(self.0) {
            thread::enter(|thread| {
                let lane = thread.device_lane().filter(|lane| lane.stream().epoch == self.0)?;
                work(lane, lane.stream().clock.ticks());
                Some(())
            });
        }
    }
}
