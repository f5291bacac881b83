//! A few sentences on what stands out in the device figures.

use tickline_trace::model::wording::{NOTABLE, duration, list, percent, quoted};
use tickline_trace::model::{Class, Facts, Role};

use super::{Device, Gpu, HostRange, Kernel};
use crate::roofline::SHORT_CALL_S;

type ByName = std::collections::BTreeMap<String, Facts>;

pub fn of(gpu: &Gpu, facts: &ByName) -> Vec<String> {
    let span_s = sum(gpu, |device| device.activity.time.span_s);
    if span_s == 0.0 {
        return Vec::new();
    }
    let findings = [
        Some(idleness(gpu, span_s)),
        one_long_gap(gpu, span_s),
        starvation(gpu, span_s, facts),
        short_kernels(gpu, span_s),
        imbalance(gpu),
        exposed_communication(gpu, span_s),
        copies(gpu, span_s, facts),
        heaviest_kernel(gpu),
        disguised_communication(gpu, facts),
    ];
    findings.into_iter().flatten().collect()
}

fn sum(gpu: &Gpu, figure: impl Fn(&Device) -> f64) -> f64 {
    gpu.devices.iter().map(figure).sum()
}

fn base(gpu: &Gpu) -> &'static str {
    if gpu.devices.len() > 1 { "the devices' summed spans" } else { "the span" }
}

fn idleness(gpu: &Gpu, span_s: f64) -> String {
    let (idle, idle_s) = (gpu.device_idle, gpu.device_idle.total_s());
    let (subject, base) = match gpu.devices.len() {
        1 => ("The device was".into(), "the span"),
        several => (format!("The {several} devices were"), "their summed spans"),
    };
    if idle_s < NOTABLE * span_s {
        return format!("{subject} busy for {} of {base}.", percent(span_s - idle_s, span_s));
    }
    let unknown = match gpu.kernels.is_empty() {
        true => "lay between device ranges",
        false => "lay before work whose launch is not in the trace",
    };
    let causes = [
        (idle.host_s, "was spent waiting for the host"),
        (idle.queued_s, "lay before work that was already queued, which a faster host would not shorten"),
        (idle.unknown_s, unknown),
        (idle.finished_s, "came after a device's last work"),
    ];
    let (cause_s, cause) = causes.into_iter().fold(causes[0], |a, b| if b.0 > a.0 { b } else { a });
    let (idle_share, cause_share) = (percent(idle_s, span_s), percent(cause_s, idle_s));
    format!("{subject} idle for {idle_share} of {base}; {cause_share} of that {cause}.")
}

fn one_long_gap(gpu: &Gpu, span_s: f64) -> Option<String> {
    let gaps = gpu.devices.iter().filter_map(|device| device.longest_gap.as_ref());
    let (gap, idle_s) =
        (gaps.max_by(|a, b| a.duration_s.total_cmp(&b.duration_s))?, gpu.device_idle.total_s());
    (idle_s >= NOTABLE * span_s && gap.duration_s > idle_s / 3.0).then(|| {
        format!(
            "{} of the idle time is one gap of {}, which begins {} into the trace and ends with {}.",
            percent(gap.duration_s, idle_s),
            duration(gap.duration_s),
            duration(gap.start_s),
            quoted(&gap.before)
        )
    })
}

fn starvation(gpu: &Gpu, span_s: f64, facts: &ByName) -> Option<String> {
    let host_s = gpu.device_idle.host_s;
    if host_s < NOTABLE * span_s {
        return None;
    }
    let describe = |range: &HostRange, part_s| {
        let name = range.name.as_deref().map_or("code outside any range".into(), quoted);
        format!("{name} ({})", percent(part_s, host_s))
    };
    let worst_s = gpu.host_ranges.first()?.self_s;
    let worst = gpu.host_ranges.iter().take(3).filter(|range| range.self_s >= NOTABLE * worst_s);
    let worst: Vec<String> = worst.map(|range| describe(range, range.self_s)).collect();
    // Where the waits are spread over many small operators, the range around them says more.
    let is_step = |range: &HostRange| {
        range.name.as_ref().and_then(|name| facts.get(name)).is_some_and(|facts| facts.is_step)
    };
    let around = (gpu.host_ranges.iter())
        .filter(|range| worst_s < host_s / 3.0 && range.inclusive_s > host_s / 3.0 && !is_step(range))
        .min_by(|a, b| a.inclusive_s.total_cmp(&b.inclusive_s))
        .map(|range| {
            format!(" Much of it lies at some depth inside {}.", describe(range, range.inclusive_s))
        });
    Some(format!(
        "The {} of waiting for the host is led by {}.{}",
        duration(host_s),
        list(&worst),
        around.unwrap_or_default()
    ))
}

fn short_kernels(gpu: &Gpu, span_s: f64) -> Option<String> {
    let runs = |kernel: &Kernel| kernel.durations.count as f64;
    let all: f64 = gpu.kernels.iter().map(runs).sum();
    let short: f64 =
        gpu.kernels.iter().filter(|kernel| kernel.durations.mean_s < SHORT_CALL_S).map(runs).sum();
    // Fewer launches would not close a single long gap.
    let longest_gaps_s = sum(gpu, |device| device.longest_gap.as_ref().map_or(0.0, |gap| gap.duration_s));
    let between_s = gpu.device_idle.host_s + gpu.device_idle.queued_s - longest_gaps_s;
    (all >= 100.0 && short > all / 2.0 && between_s >= 2.0 * NOTABLE * span_s).then(|| {
        format!(
            "{} of all runs are of kernels and copies that average under {}; fusing them saves launches, and `tickline critical` says how much.",
            percent(short, all),
            duration(SHORT_CALL_S)
        )
    })
}

fn imbalance(gpu: &Gpu) -> Option<String> {
    let compute = |device: &Device| device.activity.time.compute_s;
    let by_compute = |a: &&Device, b: &&Device| compute(a).total_cmp(&compute(b));
    let measured = || gpu.devices.iter().filter(|device| device.basis == Role::Device);
    let (least, most) = (measured().min_by(by_compute)?, measured().max_by(by_compute)?);
    let label = |device: &Device| match device.process == least.process && device.process == most.process {
        true => format!("device {}", device.device),
        false => format!("device {} of {}", device.device, device.process),
    };
    let is_notable = compute(most) - compute(least) > NOTABLE * most.activity.time.span_s;
    is_notable.then(|| {
        let (low, high) = (duration(compute(least)), duration(compute(most)));
        format!("Compute is uneven: from {low} on {} to {high} on {}.", label(least), label(most))
    })
}

fn exposed_communication(gpu: &Gpu, span_s: f64) -> Option<String> {
    let all_s = sum(gpu, |device| device.activity.time.communication_s);
    let overlap_s = sum(gpu, |device| device.activity.time.comm_overlap_s);
    (all_s >= NOTABLE / 2.0 * span_s).then(|| {
        format!(
            "Compute overlaps {} of {} of communication; the rest takes {} of {}.",
            percent(overlap_s, all_s),
            duration(all_s),
            percent(all_s - overlap_s, span_s),
            base(gpu)
        )
    })
}

fn copies(gpu: &Gpu, span_s: f64, facts: &ByName) -> Option<String> {
    let memory_s = sum(gpu, |device| device.activity.time.memory_s);
    let largest = gpu.kernels.iter().find(|kernel| kernel.class == Class::Memory)?;
    let advice = if facts[&largest.name].is_pageable { "; pinned host memory copies faster" } else { "" };
    (memory_s >= NOTABLE * span_s).then(|| {
        let (share, name) = (percent(memory_s, span_s), quoted(&largest.short_name));
        format!("Copies and fills take {share} of {}, led by {name}{advice}.", base(gpu))
    })
}

fn heaviest_kernel(gpu: &Gpu) -> Option<String> {
    let kernel = gpu.kernels.iter().find(|kernel| kernel.class == Class::Compute)?;
    let operator = kernel.operators.first().map(|operator| format!(", from {},", quoted(&operator.name)));
    (kernel.durations.total_s > NOTABLE * gpu.device_s).then(|| {
        let (name, share) = (quoted(&kernel.short_name), percent(kernel.durations.total_s, gpu.device_s));
        format!("{name}{} is {share} of all device work.", operator.unwrap_or_default())
    })
}

fn disguised_communication(gpu: &Gpu, facts: &ByName) -> Option<String> {
    let suspects: Vec<&Kernel> = gpu
        .kernels
        .iter()
        .filter(|kernel| kernel.class == Class::Compute && facts[&kernel.name].may_communicate)
        .collect();
    let name = quoted(&suspects.first()?.short_name);
    let total = duration(suspects.iter().map(|kernel| kernel.durations.total_s).sum());
    Some(format!("{total} of what counts as compute looks like communication, such as {name}."))
}
