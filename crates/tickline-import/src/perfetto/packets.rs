//! Takes a file's packets in order, and keeps apart the machines and the exported traces that they are of.

use std::io::Read;
use std::path::Path;

use flate2::read::{GzDecoder, ZlibDecoder};
use foldhash::HashMap;
use prost::Message;
use tickline_trace::model::{Error, Header, Interner, Needs};
use tickline_trace::table::Table;

use super::clocks::Clocks;
use super::events::{Event, Lists};
use super::losses::Losses;
use super::messages::{
    self, ChromeEventBundle, ClockSnapshot, InternedData, ProcessDescriptor, ProcessTree, ThreadDescriptor,
    TracePacketDefaults, TraceStats, TrackDescriptor,
};
use super::own::Remark;
use super::sequence::Sequence;
use super::tracks::Part;
use crate::intake;
use crate::protobuf::Value::{Bytes, Number};
use crate::protobuf::{Fields, Head, Malformed, Stop, Stream, text};

/// The fields of a packet that tell of the machine or of the tracing, and hold no events.
const BOOKKEEPING: [u32; 16] = [33, 34, 36, 45, 46, 47, 48, 51, 67, 69, 72, 82, 89, 90, 124, 126];
const UNPACKED_CHUNK_BYTES: usize = 64 << 10;

pub struct Reader<'a> {
    path: &'a Path,
    needs: Needs,
    machines: Interner<u32, Machine>,
    traces: Vec<(Header, Table)>,
    losses: Losses,
    lists: Lists,
}

struct Machine {
    clocks: Clocks,
    sequences: HashMap<u32, Sequence>,
    part: Part,
}

/// What has to be known of a packet before its data, wherever in it that stands.
#[derive(Default)]
struct Packet<'a> {
    machine: u32,
    sequence: u32,
    flags: u32,
    follows_loss: bool,
    timestamp: Option<u64>,
    clock: u32,
    defaults: Option<&'a [u8]>,
    /// A writer may add to its interned data in several fields.
    has_interned: bool,
    event: Option<&'a [u8]>,
    /// Any other data, with the number of its field.
    data: Option<(u32, &'a [u8])>,
}

impl<'a> Packet<'a> {
    #[inline(always)]
    fn decode(message: &'a [u8]) -> Result<Self, Malformed> {
        let (mut fields, mut packet) = (Fields(message), Self::default());
        while let Some(field) = fields.next()? {
            match field {
                (8, Number(timestamp)) => packet.timestamp = Some(timestamp),
                (10, Number(id)) => packet.sequence = id as u32,
                (11, Bytes(event)) => packet.event = Some(event),
                (12, Bytes(_)) => packet.has_interned = true,
                (13, Number(flags)) => packet.flags |= flags as u32,
                (41, Number(1..)) => packet.flags |= messages::SEQ_INCREMENTAL_STATE_CLEARED,
                (42, Number(1..)) => packet.follows_loss = true,
                (58, Number(id)) => packet.clock = id as u32,
                (59, Bytes(defaults)) => packet.defaults = Some(defaults),
                (98, Number(id)) => packet.machine = id as u32,
                (field, Bytes(data)) => packet.data = Some((field, data)),
                _ => {}
            }
        }
        Ok(packet)
    }
}

impl Machine {
    fn new(clocks: Clocks, needs: Needs) -> Self {
        Self { clocks, sequences: HashMap::default(), part: Part::new(needs) }
    }
}

impl<'a> Reader<'a> {
    pub fn new(path: &'a Path, needs: Needs) -> Self {
        let (machines, traces, losses, lists) = Default::default();
        Self { path, needs, machines, traces, losses, lists }
    }

    pub fn has_late_clocks(&self) -> bool {
        self.machines.values().any(|machine| machine.clocks.is_late)
    }

    /// A new reader that starts with all snapshots of the file.
    pub fn knowing_clocks(self) -> Self {
        let again =
            |(id, machine): (u32, Machine)| (id, Machine::new(machine.clocks.made_final(), self.needs));
        Self { machines: self.machines.into_iter().map(again).collect(), ..Self::new(self.path, self.needs) }
    }

    /// Gives what has kept it from the file's end, if anything.
    pub fn read(&mut self, mut stream: Stream<'_>) -> Result<Option<Error>, Error> {
        let stop =
            self.add_packets(&mut stream, false).err().or(self.losses.is_unclosed.then_some(Stop::Cut));
        stop.map(|stop| stop.explained(self.path, stream.offset())).transpose()
    }

    fn add_packets(&mut self, stream: &mut Stream<'_>, is_unpacked: bool) -> Result<(), Stop> {
        while let Some(field) = stream.head(Stream::END)? {
            let (messages::PACKET_FIELD, Head::Length(length)) = field else { return Err(Stop::Malformed) };
            match self.add(stream.take(length)?, is_unpacked) {
                Ok(()) => {}
                Err(Stop::Failed(error)) => return Err(error.into()),
                Err(_) => self.losses.damaged += 1,
            }
        }
        Ok(())
    }

    #[inline]
    fn add(&mut self, message: &[u8], is_unpacked: bool) -> Result<(), Stop> {
        let packet = Packet::decode(message)?;
        if let Some((field @ (50 | 133), packed)) = packet.data {
            let bytes: Box<dyn Read + Send> = match (field, packed) {
                _ if is_unpacked => return Err(Stop::Malformed),
                (133, _) => Box::new(zstd::Decoder::new(packed).map_err(Stop::Unreadable)?),
                (_, [0x1f, 0x8b, ..]) => Box::new(GzDecoder::new(packed)),
                _ => Box::new(ZlibDecoder::new(packed)),
            };
            return self.add_packets(&mut Stream::new(bytes, UNPACKED_CHUNK_BYTES), true);
        }
        let Self { path, needs, machines, traces, losses, lists } = self;
        let Machine { clocks, sequences, part } =
            machines.entry(packet.machine).or_insert_with(|| Machine::new(Clocks::default(), *needs));
        // The first packet of a sequence says that it follows a loss, whether or not there was one.
        let sequence = sequences
            .entry(packet.sequence)
            .and_modify(|_| losses.gaps += u64::from(packet.follows_loss))
            .or_default();
        if packet.flags & messages::SEQ_INCREMENTAL_STATE_CLEARED != 0 {
            sequence.clear();
        } else {
            sequence.is_broken |= packet.follows_loss;
        }
        if let Some(defaults) = packet.defaults {
            sequence.state.defaults = TracePacketDefaults::decode(defaults)?;
        }
        let mut fields = Fields(if packet.has_interned { message } else { &[] });
        while let Some(field) = fields.next()? {
            if let (12, Bytes(data)) = field {
                sequence.intern(InternedData::decode(data)?);
            }
        }
        if let Some((6, snapshot)) = packet.data {
            let snapshot = ClockSnapshot::decode(snapshot)?;
            clocks.add(&snapshot);
            sequence.add_clocks(&snapshot, clocks);
            return Ok(());
        }
        let time = packet.timestamp.and_then(|timestamp| sequence.time(timestamp, packet.clock, clocks));
        match packet.event {
            Some(_) if sequence.is_broken && packet.flags & messages::SEQ_NEEDS_INCREMENTAL_STATE != 0 => {
                losses.stateless += 1;
            }
            Some(message) => {
                let event = Event::decode(message, &sequence.state, lists)?;
                let time = event.old_time(sequence, clocks).unwrap_or(time);
                event.add(time, sequence, part, losses)?;
            }
            None => {}
        }
        match packet.data {
            None => {}
            Some((60, track)) => {
                let track = TrackDescriptor::decode(track)?;
                track.thread.iter().for_each(|thread| sequence.describe(thread));
                part.describe(track);
            }
            Some((43, process)) => part.describe_process(&ProcessDescriptor::decode(process)?),
            Some((44, thread)) => {
                let thread = ThreadDescriptor::decode(thread)?;
                sequence.describe(&thread);
                part.describe_thread(&thread);
            }
            Some((2, tree)) => part.describe_tree(ProcessTree::decode(tree)?),
            Some((35, stats)) => losses.stats = Some(TraceStats::decode(stats)?),
            Some((5, bundle)) => add_caveats(&ChromeEventBundle::decode(bundle)?, path, losses),
            Some((messages::TICKLINE_FIELD, json)) => {
                match serde_json::from_slice(json).map_err(|_| Malformed)? {
                    Remark::Close(health) => {
                        losses.health.merge(*health);
                        losses.is_unclosed = false;
                    }
                    begin @ Remark::Begin(_) => {
                        traces
                            .extend(std::mem::replace(part, Part::new(*needs)).finish(path, None, 0, false)?);
                        part.add_remark(begin, &sequence.state)?;
                        losses.is_unclosed = true;
                    }
                    remark => part.add_remark(remark, &sequence.state)?,
                }
            }
            Some((field, _)) if BOOKKEEPING.contains(&field) => {}
            Some((field, _)) => losses.pass_over(field),
        }
        Ok(())
    }

    pub fn finish(self, stop: Option<Error>) -> Result<Vec<(Header, Table)>, Error> {
        let Self { path, needs, machines, mut traces, losses, .. } = self;
        let has_several = machines.len() > 1;
        for (id, Machine { clocks, part, .. }) in machines {
            traces.extend(part.finish(path, has_several.then_some(id), clocks.base(), stop.is_some())?);
        }
        if traces.is_empty() {
            traces.push(Part::new(needs).into_trace(path, None, 0, false)?);
        }
        intake::conclude(path, traces, losses.into_health(path), stop)
    }
}

/// Our export says in its metadata what it has left out to fit a size.
fn add_caveats(bundle: &ChromeEventBundle, path: &Path, losses: &mut Losses) {
    if !bundle.trace_events.is_empty() || !bundle.legacy_json_trace.is_empty() {
        losses.pass_over(5);
    }
    let caveats = bundle.metadata.iter().filter(|entry| entry.name == "tickline.left_out");
    for caveat in caveats.map(|entry| text(&entry.string_value)) {
        losses
            .health
            .lose("producer_lost_events", format!("{} was exported with a loss: {caveat}", path.display()));
    }
}
