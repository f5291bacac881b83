//! The part of Perfetto's `protos/perfetto/trace` that we use, under the same names and field numbers.
//!
//! Names are bytes, since writers cut them off in the middle of a character. [`TracePacket`] and [`TrackEvent`] have
//! only what we write, as they are too many to be read by way of a struct.

use prost::{Message, Oneof};

use crate::protobuf::text;

/// The field of `Trace` that holds its packets, so a file is a row of such fields.
pub const PACKET_FIELD: u32 = 1;

/// That of [`TracePacket::tickline`], among those that are left to other projects.
pub const TICKLINE_FIELD: u32 = 1953;

pub const SEQ_INCREMENTAL_STATE_CLEARED: u32 = 1;
pub const SEQ_NEEDS_INCREMENTAL_STATE: u32 = 2;

pub const TYPE_SLICE_BEGIN: i32 = 1;
pub const TYPE_SLICE_END: i32 = 2;
pub const TYPE_INSTANT: i32 = 3;
pub const TYPE_COUNTER: i32 = 4;

#[derive(Message)]
pub struct TracePacket {
    #[prost(message, optional, tag = "5")]
    pub chrome_events: Option<ChromeEventBundle>,
    #[prost(uint64, optional, tag = "8")]
    pub timestamp: Option<u64>,
    #[prost(uint32, tag = "10")]
    pub trusted_packet_sequence_id: u32,
    #[prost(message, optional, tag = "11")]
    pub track_event: Option<TrackEvent>,
    #[prost(message, optional, tag = "12")]
    pub interned_data: Option<InternedData>,
    #[prost(uint32, tag = "13")]
    pub sequence_flags: u32,
    #[prost(message, optional, tag = "60")]
    pub track_descriptor: Option<TrackDescriptor>,
    #[prost(string, optional, tag = "1953")]
    pub tickline: Option<String>,
}

#[derive(Message)]
pub struct TrackDescriptor {
    #[prost(uint64, tag = "1")]
    pub uuid: u64,
    #[prost(bytes = "vec", tag = "2")]
    pub name: Vec<u8>,
    #[prost(message, optional, tag = "3")]
    pub process: Option<ProcessDescriptor>,
    #[prost(message, optional, tag = "4")]
    pub thread: Option<ThreadDescriptor>,
    #[prost(uint64, tag = "5")]
    pub parent_uuid: u64,
    #[prost(message, optional, tag = "8")]
    pub counter: Option<CounterDescriptor>,
    #[prost(bytes = "vec", tag = "10")]
    pub static_name: Vec<u8>,
    #[prost(bytes = "vec", tag = "13")]
    pub atrace_name: Vec<u8>,
}

#[derive(Message)]
pub struct ProcessDescriptor {
    #[prost(int32, tag = "1")]
    pub pid: i32,
    #[prost(bytes = "vec", repeated, tag = "2")]
    pub cmdline: Vec<Vec<u8>>,
    #[prost(bytes = "vec", tag = "6")]
    pub process_name: Vec<u8>,
}

#[derive(Message)]
pub struct ThreadDescriptor {
    #[prost(int32, tag = "1")]
    pub pid: i32,
    #[prost(int64, tag = "2")]
    pub tid: i64,
    #[prost(bytes = "vec", tag = "5")]
    pub thread_name: Vec<u8>,
    #[prost(int64, tag = "6")]
    pub reference_timestamp_us: i64,
}

#[derive(Clone, Message)]
pub struct CounterDescriptor {
    #[prost(int32, tag = "1")]
    pub r#type: i32,
    #[prost(string, repeated, tag = "2")]
    pub categories: Vec<String>,
    #[prost(int64, tag = "4")]
    pub unit_multiplier: i64,
    #[prost(bool, tag = "5")]
    pub is_incremental: bool,
}

impl CounterDescriptor {
    pub const THREAD_TIME_NS: i32 = 1;
    pub const THREAD_INSTRUCTION_COUNT: i32 = 2;
}

#[derive(Message)]
pub struct TrackEvent {
    #[prost(uint64, repeated, packed = "false", tag = "3")]
    pub category_iids: Vec<u64>,
    #[prost(message, repeated, tag = "4")]
    pub debug_annotations: Vec<DebugAnnotation>,
    #[prost(int32, tag = "9")]
    pub r#type: i32,
    #[prost(uint64, tag = "10")]
    pub name_iid: u64,
    #[prost(uint64, tag = "11")]
    pub track_uuid: u64,
    #[prost(string, optional, tag = "23")]
    pub name: Option<String>,
    #[prost(double, optional, tag = "44")]
    pub double_counter_value: Option<f64>,
    #[prost(fixed64, repeated, packed = "false", tag = "47")]
    pub flow_ids: Vec<u64>,
}

#[derive(Message)]
pub struct DebugAnnotation {
    #[prost(uint64, tag = "1")]
    pub name_iid: u64,
    #[prost(oneof = "Scalar", tags = "2, 3, 4, 5, 6, 7, 8, 9, 17")]
    pub value: Option<Scalar>,
    #[prost(bytes = "vec", optional, tag = "10")]
    pub name: Option<Vec<u8>>,
    #[prost(message, repeated, tag = "11")]
    pub dict_entries: Vec<DebugAnnotation>,
    #[prost(message, repeated, tag = "12")]
    pub array_values: Vec<DebugAnnotation>,
    /// Ours: the text spells a value that the format has no type for.
    #[prost(bool, tag = "1953")]
    pub is_json: bool,
}

#[derive(Oneof)]
pub enum Scalar {
    #[prost(bool, tag = "2")]
    Bool(bool),
    #[prost(uint64, tag = "3")]
    Uint(u64),
    #[prost(int64, tag = "4")]
    Int(i64),
    #[prost(double, tag = "5")]
    Double(f64),
    #[prost(bytes = "vec", tag = "6")]
    Text(Vec<u8>),
    #[prost(uint64, tag = "7")]
    Pointer(u64),
    #[prost(message, tag = "8")]
    Nested(NestedValue),
    #[prost(bytes = "vec", tag = "9")]
    Json(Vec<u8>),
    #[prost(uint64, tag = "17")]
    Interned(u64),
}

#[derive(Message)]
pub struct NestedValue {
    #[prost(int32, tag = "1")]
    pub nested_type: i32,
    #[prost(bytes = "vec", repeated, tag = "2")]
    pub dict_keys: Vec<Vec<u8>>,
    #[prost(message, repeated, tag = "3")]
    pub dict_values: Vec<NestedValue>,
    #[prost(message, repeated, tag = "4")]
    pub array_values: Vec<NestedValue>,
    #[prost(int64, optional, tag = "5")]
    pub int_value: Option<i64>,
    #[prost(double, optional, tag = "6")]
    pub double_value: Option<f64>,
    #[prost(bool, optional, tag = "7")]
    pub bool_value: Option<bool>,
    #[prost(bytes = "vec", optional, tag = "8")]
    pub string_value: Option<Vec<u8>>,
}

impl NestedValue {
    pub const DICT: i32 = 1;
    pub const ARRAY: i32 = 2;
}

#[derive(Message)]
pub struct InternedData {
    #[prost(message, repeated, tag = "1")]
    pub event_categories: Vec<InternedString>,
    #[prost(message, repeated, tag = "2")]
    pub event_names: Vec<InternedString>,
    #[prost(message, repeated, tag = "3")]
    pub debug_annotation_names: Vec<InternedString>,
    #[prost(message, repeated, tag = "4")]
    pub source_locations: Vec<SourceLocation>,
    #[prost(message, repeated, tag = "29")]
    pub debug_annotation_string_values: Vec<InternedString>,
}

/// `EventCategory`, `EventName` and `DebugAnnotationName`, which are alike.
#[derive(Message)]
pub struct InternedString {
    #[prost(uint64, tag = "1")]
    pub iid: u64,
    #[prost(bytes = "vec", optional, tag = "2")]
    pub name: Option<Vec<u8>>,
}

#[derive(Message)]
pub struct ChromeEventBundle {
    #[prost(message, repeated, tag = "2")]
    pub metadata: Vec<ChromeMetadata>,
    #[prost(bytes = "vec", repeated, tag = "1")]
    pub trace_events: Vec<Vec<u8>>,
    #[prost(bytes = "vec", repeated, tag = "5")]
    pub legacy_json_trace: Vec<Vec<u8>>,
}

#[derive(Message)]
pub struct ChromeMetadata {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(bytes = "vec", tag = "2")]
    pub string_value: Vec<u8>,
}

#[derive(Message)]
pub struct SourceLocation {
    #[prost(uint64, tag = "1")]
    pub iid: u64,
    #[prost(bytes = "vec", tag = "2")]
    pub file_name: Vec<u8>,
    #[prost(uint32, tag = "4")]
    pub line_number: u32,
}

impl SourceLocation {
    pub fn text(&self) -> String {
        format!("{}:{}", text(&self.file_name), self.line_number)
    }
}

#[derive(Clone, Message)]
pub struct LegacyEvent {
    #[prost(uint64, tag = "1")]
    pub name_iid: u64,
    #[prost(int32, tag = "2")]
    pub phase: i32,
    #[prost(int64, optional, tag = "3")]
    pub duration_us: Option<i64>,
    #[prost(uint64, optional, tag = "6")]
    pub unscoped_id: Option<u64>,
    #[prost(bytes = "vec", tag = "7")]
    pub id_scope: Vec<u8>,
    #[prost(uint64, tag = "8")]
    pub bind_id: u64,
    #[prost(uint64, optional, tag = "10")]
    pub local_id: Option<u64>,
    #[prost(uint64, optional, tag = "11")]
    pub global_id: Option<u64>,
    #[prost(bool, tag = "12")]
    pub bind_to_enclosing: bool,
    /// None, in, out or both.
    #[prost(uint32, tag = "13")]
    pub flow_direction: u32,
    #[prost(int32, optional, tag = "18")]
    pub pid_override: Option<i32>,
    #[prost(int32, optional, tag = "19")]
    pub tid_override: Option<i32>,
}

#[derive(Message)]
pub struct TracePacketDefaults {
    #[prost(message, required, tag = "11")]
    pub track_event_defaults: TrackEventDefaults,
    #[prost(uint32, tag = "58")]
    pub timestamp_clock_id: u32,
}

#[derive(Message)]
pub struct TrackEventDefaults {
    #[prost(uint64, optional, tag = "11")]
    pub track_uuid: Option<u64>,
    #[prost(uint64, repeated, tag = "31")]
    pub extra_counter_track_uuids: Vec<u64>,
    #[prost(uint64, repeated, tag = "45")]
    pub extra_double_counter_track_uuids: Vec<u64>,
}

#[derive(Message)]
pub struct ClockSnapshot {
    #[prost(message, repeated, tag = "1")]
    pub clocks: Vec<Clock>,
    #[prost(uint32, optional, tag = "2")]
    pub primary_trace_clock: Option<u32>,
}

#[derive(Message)]
pub struct Clock {
    #[prost(uint32, tag = "1")]
    pub clock_id: u32,
    #[prost(uint64, tag = "2")]
    pub timestamp: u64,
    #[prost(bool, tag = "3")]
    pub is_incremental: bool,
    #[prost(uint64, tag = "4")]
    pub unit_multiplier_ns: u64,
}

#[derive(Message)]
pub struct ProcessTree {
    #[prost(message, repeated, tag = "1")]
    pub processes: Vec<TreeProcess>,
    #[prost(message, repeated, tag = "2")]
    pub threads: Vec<TreeThread>,
}

#[derive(Message)]
pub struct TreeProcess {
    #[prost(int32, tag = "1")]
    pub pid: i32,
    #[prost(bytes = "vec", repeated, tag = "3")]
    pub cmdline: Vec<Vec<u8>>,
}

#[derive(Message)]
pub struct TreeThread {
    #[prost(int32, tag = "1")]
    pub tid: i32,
    #[prost(bytes = "vec", tag = "2")]
    pub name: Vec<u8>,
    #[prost(int32, tag = "3")]
    pub tgid: i32,
}

#[derive(Message)]
pub struct TraceStats {
    #[prost(message, repeated, tag = "1")]
    pub buffer_stats: Vec<BufferStats>,
    #[prost(uint64, tag = "8")]
    pub chunks_discarded: u64,
    #[prost(uint64, tag = "10")]
    pub invalid_packets: u64,
    #[prost(int32, tag = "15")]
    pub final_flush_outcome: i32,
}

impl TraceStats {
    pub const FINAL_FLUSH_FAILED: i32 = 2;
}

#[derive(Message)]
pub struct BufferStats {
    #[prost(uint64, tag = "3")]
    pub chunks_overwritten: u64,
    #[prost(uint64, tag = "6")]
    pub patches_failed: u64,
    #[prost(uint64, tag = "9")]
    pub abi_violations: u64,
    #[prost(uint64, tag = "18")]
    pub chunks_discarded: u64,
    #[prost(uint64, tag = "19")]
    pub trace_writer_packet_loss: u64,
    #[prost(uint64, tag = "22")]
    pub oversized_packets_dropped: u64,
}
