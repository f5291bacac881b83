//! A recorded process, ready to be replayed.

use std::ops::Range;
use std::sync::Arc;

use super::device::Devices;
use super::samples::Samples;
use super::steps::Spans;
use super::stream::WriterLog;
use super::timebase::Timebase;
use crate::model::identity::Identity;
use crate::model::life::Life;
use crate::model::sink::Location;
use crate::model::{NameId, Ns};

pub struct TimedStream {
    pub stream: WriterLog,
    pub timebase: Arc<Timebase>,
    /// By site.
    pub names: Vec<NameId>,
    /// By site.
    pub locations: Vec<Location>,
    pub last_sync: Ns,
}

impl TimedStream {
    #[inline(always)]
    pub fn name(&self, site: u32) -> NameId {
        self.names.get(site as usize).copied().unwrap_or(Events::UNKNOWN_NAME)
    }

    pub fn location(&self, site: u32) -> Location {
        *self.locations.get(site as usize)?
    }
}

pub struct Events {
    pub streams: Vec<TimedStream>,
    /// For each thread, the streams and lanes that recorded it.
    pub lanes: Vec<Vec<(usize, u64)>>,
    pub devices: Devices,
    pub samples: Option<Samples>,
    pub life: Life,
    /// What begins at these times is left out.
    pub unwanted: Spans,
    /// The counter of resident memory, if that was sampled.
    pub resident: Option<NameId>,
    /// The latest time at which the process is known to have been there.
    pub end: Ns,
    /// When it is known to have been gone.
    pub gone_at: Option<Ns>,
    /// When the recording starts.
    pub origin: Ns,
    /// Up to when a size limit has shed the recording. What ends by then is counted and left out.
    pub shed_until: Option<Ns>,
}

fn identity(key: u64, pieces: Vec<u64>, span: Range<Ns>, size: u64, is_damaged: bool) -> Identity {
    let (rank, threads, setting) = (None, None, None);
    Identity {
        key,
        pieces,
        rank,
        threads,
        setting,
        span,
        size,
        is_thinned: false,
        is_damaged,
        is_derived: false,
    }
}

impl Events {
    pub const UNKNOWN_NAME: NameId = NameId(0);

    /// A copy may have been made while the program ran, or before a size limit shed the start.
    pub fn identity(&self, is_damaged: bool) -> Option<Identity> {
        let streams = || self.streams.iter().map(|source| &source.stream);
        let sampled = self.samples.as_ref().map_or(0, |samples| samples.source.sampler.size());
        if let Some(Samples { source, .. }) = self.samples.as_ref().filter(|_| self.streams.is_empty()) {
            let end = if source.has_ended() { Ns::MAX } else { self.end };
            let key = source.sampler.stream.files.id.wrapping_add(source.kin.number.into());
            return Some(identity(
                key,
                Vec::new(),
                self.shed_until.unwrap_or(Ns::MIN)..end,
                sampled,
                is_damaged,
            ));
        }
        let first_segment = streams().filter_map(|stream| stream.files.segments.keys().next()).max();
        let start = self.shed_until.unwrap_or(Ns::MIN + first_segment.map_or(0, |&first| Ns::from(first)));
        let ends = self
            .streams
            .iter()
            .map(|source| source.stream.end.as_ref().map_or(source.last_sync, |_| Ns::MAX));
        let lanes = streams().flat_map(|stream| stream.lanes.values().chain(stream.device_lanes.values()));
        // A later copy has more blocks, or as many and more words in its ring.
        let sizes = lanes.map(|lane| {
            (lane.blocks.len() << 24) + lane.chunks.iter().map(|chunk| chunk.words.len()).sum::<usize>()
        });
        let (key, pieces) = (streams().next()?.files.id, streams().skip(1).map(|stream| stream.files.id));
        Some(identity(
            key,
            pieces.collect(),
            start..ends.max()?,
            sizes.sum::<usize>() as u64 + sampled,
            is_damaged,
        ))
    }

    pub fn clock(&self) -> Option<(String, Ns)> {
        let sampler = self.samples.as_ref().map(|samples| &*samples.source.sampler);
        let own = self.streams.first().map(|first| (&first.stream, &first.timebase));
        let (stream, timebase) = own.or(sampler.map(|sampler| (&sampler.stream, &sampler.timebase)))?;
        // Machines that were cloned while they ran share a boot's name.
        Some((format!("{} {}", stream.process.host, stream.boot()), timebase.of_monotonic(0)))
    }

    #[inline(always)]
    pub fn is_shed(&self, time: Ns) -> bool {
        self.shed_until.is_some_and(|until| time <= until)
    }

    /// The time to give for a begin. The timeline keeps what begins right at its window's start.
    #[inline(always)]
    pub fn start_of(&self, time: Ns) -> Ns {
        time - Ns::from(Some(time) == self.shed_until)
    }
}
