//! Memory that ran out, or keeps growing.

use tickline_trace::model::wording::{percent, quoted};

use super::{DeviceMemory, Holder};
use crate::common::finding::{self, Finding, FindingKind};
use crate::common::sampled::file_name;
use crate::text::units::{counted, size};

/// Growth is a finding from this share of the peak.
const NOTABLE_GROWTH: f64 = 0.1;

/// A kill may be for want of memory if this much is in use, and the peak was reached this shortly before.
const LEAST_FOR_KILL_BYTES: u64 = 64 << 20;
const JUST_BEFORE_S: f64 = 5.0;

pub fn of(devices: &[DeviceMemory]) -> Vec<Finding> {
    let named = |device: &DeviceMemory| match devices.iter().any(|other| other.process != device.process) {
        true => format!("{} of {}", quoted(&device.device), device.process),
        false => quoted(&device.device),
    };
    // Ranks mostly do the same, so the fullest speaks for all.
    let first = |find: fn(&DeviceMemory, &str) -> Option<Finding>| {
        devices.iter().find_map(|device| find(device, "").and_then(|_| find(device, &named(device))))
    };
    let mut findings =
        Vec::from_iter([first(failure).or_else(|| first(kill)), first(growth)].into_iter().flatten());
    finding::order(&mut findings);
    findings
}

fn place(name: &str, location: Option<&String>) -> String {
    location.map_or(quoted(name), |location| format!("{} at {}", quoted(name), quoted(file_name(location))))
}

/// Adds the largest of `holders` to `text`, with its place.
fn with_holder(kind: FindingKind, text: String, holders: &[Holder]) -> Finding {
    let Some(Holder { name, location, bytes, count }) = holders.first() else {
        return Finding::new(kind, text, None);
    };
    let share = percent(*bytes as f64, holders.iter().map(|holder| holder.bytes as f64).sum());
    let tensors = count.map(|count| format!("{} from ", counted(count, "tensor"))).unwrap_or_default();
    let text = format!(
        "{text} {share} of that, {}, is {tensors}{}.",
        size(*bytes as f64),
        place(name, location.as_ref())
    );
    Finding::new(kind, text, location.clone())
}

fn failure(device: &DeviceMemory, name: &str) -> Option<Finding> {
    let failure = device.failure.as_ref().filter(|failure| !failure.survived)?;
    let [wanted, used] = [failure.requested_bytes, failure.allocated_bytes].map(|bytes| size(bytes as f64));
    let text = format!(
        "{name} ran out of memory when {} asked for {wanted}, with {used} in use.",
        place(&failure.name, failure.location.as_ref())
    );
    Some(match failure.requested_bytes > failure.allocated_bytes {
        true => Finding::new(FindingKind::OutOfMemory, text, failure.location.clone()),
        false => with_holder(FindingKind::OutOfMemory, text, &failure.holders),
    })
}

/// Nothing tells who sent the signal, so this speaks only of a host that was filling up.
fn kill(device: &DeviceMemory, name: &str) -> Option<Finding> {
    let is_at_peak = device.end_bytes >= LEAST_FOR_KILL_BYTES.max(device.peak_bytes / 10 * 9);
    let is_rising = device
        .steps
        .iter()
        .map(|step| step.peak_bytes)
        .min()
        .is_none_or(|usual| device.end_bytes / 2 > usual);
    let is_filling = is_at_peak && is_rising && device.curve.last()?.time_s - device.peak_s < JUST_BEFORE_S;
    let text = format!(
        "The process was killed at about its peak, with {} of tensors on {name}.",
        size(device.peak_bytes as f64)
    );
    (device.killed && device.reserved_bytes.is_none() && is_filling)
        .then(|| with_holder(FindingKind::OutOfMemory, text, &device.at_peak))
}

fn growth(device: &DeviceMemory, name: &str) -> Option<Finding> {
    let growth = device.growth.as_ref()?;
    let gained = growth.bytes_per_step * growth.step_count as f64;
    let text = format!(
        "Tensors on {name} grow by {} a step, which made {} in the last {}.",
        size(growth.bytes_per_step),
        size(gained),
        counted(growth.step_count, "step")
    );
    (gained >= NOTABLE_GROWTH * device.peak_bytes as f64)
        .then(|| with_holder(FindingKind::MemoryGrowth, text, &growth.holders))
}
