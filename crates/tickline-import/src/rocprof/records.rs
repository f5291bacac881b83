//! The events that rocprofv3's records stand for, whichever form they came in.

use serde_json::{Value, json};

use crate::gather::{Batch, Event, Form, Label, Lane, Pid, Place};

/// The size of a dispatch and that of its work groups, both in work items.
pub type Sizes = [[Option<i64>; 3]; 2];

/// By the start of the kind of a call.
const CATEGORIES: [(&str, &str); 6] = [
    ("HIP_", "cuda_runtime"),
    ("HSA_", "hsa_runtime"),
    ("RCCL_", "rccl"),
    ("ROCDECODE_", "rocdecode"),
    ("ROCJPEG_", "rocjpeg"),
    ("MARKER_", "roctx"),
];

pub fn is_annotation(kind: &[u8]) -> bool {
    kind.starts_with(b"MARKER_CORE")
}

/// A call of the function `operation`, or the range or mark that it made with `message`.
#[inline]
pub fn call(batch: &mut Batch, kind: &[u8], operation: &[u8], message: Option<&[u8]>, event: Event) {
    if is_annotation(kind) && operation != b"roctxGetThreadId" {
        let form = match operation {
            b"roctxProcessRangeA" | b"roctxRangeStartA" | b"roctxRangeStop" => Form::Unscoped,
            _ if event.start == event.end => Form::Mark,
            _ => Form::Scoped,
        };
        let event = Event { form, correlation: None, ..event };
        return batch.annotate(message.unwrap_or(operation), "", event, Value::default);
    }
    let category = CATEGORIES.iter().find(|(start, _)| kind.starts_with(start.as_bytes()));
    let label = batch.label(operation, category.map_or("", |(_, category)| category));
    batch.add(label, event, Value::default);
}

/// Stream 0 is the default one, but also stands for all if HIP was not watched.
#[inline]
pub fn place(pid: Pid, device: i64, stream: Option<i64>, queue: Option<i64>) -> Option<Place> {
    let lane = match (stream.unwrap_or(0), queue) {
        (0, Some(queue)) => Lane::Queue { device, queue },
        (stream, _) => Lane::Stream { device, stream },
    };
    Some((pid, lane))
}

/// The descriptor's symbol is the kernel's with this ending.
pub fn kernel_name(symbol: &[u8]) -> &[u8] {
    symbol.strip_suffix(b".kd").or(symbol.strip_suffix(b" [clone .kd]")).unwrap_or(symbol)
}

#[inline]
pub fn kernel(batch: &mut Batch, label: Label, event: Event, sizes: impl FnOnce() -> Sizes) {
    batch.add(label, event, || {
        let [global, local] = sizes().map(|size| size[0].map(|_| size));
        json!({ "global size": global, "local size": local })
    });
}

/// A copy in `direction`, such as `MEMORY_COPY_HOST_TO_DEVICE`. `devices` are its source and its target.
pub fn copy(
    batch: &mut Batch,
    direction: &[u8],
    (pid, devices, stream): (Pid, [i64; 2], Option<i64>),
    event: Event,
    bytes: Option<i64>,
) {
    let (name, end) = match direction.strip_prefix(b"MEMORY_COPY_").unwrap_or(direction) {
        b"HOST_TO_DEVICE" => ("Memcpy HtoD (Host -> Device)", 1),
        b"DEVICE_TO_HOST" => ("Memcpy DtoH (Device -> Host)", 0),
        b"DEVICE_TO_DEVICE" => ("Memcpy DtoD (Device -> Device)", 1),
        b"HOST_TO_HOST" => ("Memcpy HtoH (Host -> Host)", 1),
        _ => ("Memcpy", 1),
    };
    let label = batch.label(name.as_bytes(), "gpu_memcpy");
    let event = Event { place: place(pid, devices[end], stream, None), ..event };
    batch.add(label, event, || json!({ "bytes": bytes }));
}
