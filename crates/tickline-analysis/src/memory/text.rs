//! The memory for a terminal.

use super::{DeviceMemory, Holder, Memory, MemoryPoint};
use crate::common::sampled::file_name;
use crate::text::page::{DEFAULT_ROWS, Page, optional};
use crate::text::table::Column;
use crate::text::units::{count, duration, share, size};

/// So many devices are shown in full.
const DETAILED_DEVICES: usize = 2;
const FEW_ROWS: usize = 5;
const CURVE_COLUMNS: usize = 60;

fn sizes<T>(header: &str, rows: &[T], bytes: impl Fn(&T) -> u64) -> Column {
    Column::figures(header, rows.iter().map(|row| size(bytes(row) as f64)))
}

pub fn render(memory: &Memory, top: Option<usize>, width: usize) -> String {
    let mut page = Page::new(top, width);
    page.findings(&memory.findings);
    if memory.devices.is_empty() {
        page.paragraph("No allocation was recorded. `tickline record --memory` records PyTorch's, and so does torch.profiler with profile_memory=True.");
    }
    page.table("Tensors (reserved: what a caching allocator held)", &memory.devices, |rows| {
        vec![
            Column::text("device", rows.iter().map(|row| row.device.clone())),
            Column::text("process", rows.iter().map(|row| row.process.clone())),
            sizes("peak", rows, |row| row.peak_bytes),
            optional("reserved", rows, |row| Some(size(row.reserved_bytes? as f64))),
            sizes("at the end", rows, |row| row.end_bytes),
            optional("growth a step", rows, |row| Some(size(row.growth.as_ref()?.bytes_per_step))),
        ]
    });
    // One that ran out is shown whatever its place.
    let mut detailed = Vec::from_iter(memory.devices.iter().find(|device| device.failure.is_some()));
    let others = memory
        .devices
        .iter()
        .filter(|device| device.failure.is_none() && device.peak_bytes >= memory.devices[0].peak_bytes / 100);
    detailed.extend(others.take(page.rows(DETAILED_DEVICES).saturating_sub(detailed.len())));
    detailed.into_iter().for_each(|device| details(&mut page, device));
    page.table_of_first(
        page.rows(FEW_ROWS),
        "Resident memory, which has all that a process keeps on the host",
        &memory.processes,
        |rows| {
            vec![
                Column::text("process", rows.iter().map(|row| row.process.clone())),
                sizes("peak", rows, |row| row.peak_resident_bytes),
                sizes("at the end", rows, |row| row.resident_bytes),
            ]
        },
    );
    page.finish(&[], &memory.health)
}

fn details(page: &mut Page, device: &DeviceMemory) {
    let name = format!("{} of {}", device.device, device.process);
    if let [first, .., last] = device.curve[..] {
        let title = format!("{name}, from {} to {}", duration(first.time_s), duration(last.time_s));
        page.section(usize::MAX, &title, &device.curve, |points, _| bars(points, device.peak_bytes) + "\n");
    }
    let step = device.peak_step.map(|step| format!(", in step {step}")).unwrap_or_default();
    let title = format!(
        "Alive at its peak of {} (at {}{step})",
        size(device.peak_bytes as f64),
        duration(device.peak_s)
    );
    holders(page, DEFAULT_ROWS, &title, &device.at_peak);
    if let Some(failure) =
        device.failure.as_ref().filter(|failure| failure.allocated_bytes != device.peak_bytes)
    {
        holders(
            page,
            DEFAULT_ROWS,
            &format!("Alive when it ran out (at {})", duration(failure.time_s)),
            &failure.holders,
        );
    }
    if let Some(growth) = &device.growth {
        holders(page, FEW_ROWS, &format!("Gained in the last {} steps", growth.step_count), &growth.holders);
    }
}

fn bars(points: &[MemoryPoint], peak_bytes: u64) -> String {
    const HEIGHTS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let bar = |points: &[MemoryPoint]| {
        let highest = points.iter().map(|point| point.bytes).max().unwrap_or(0);
        HEIGHTS[((highest as f64 / peak_bytes.max(1) as f64 * 7.0).round() as usize).min(7)]
    };
    points.chunks(points.len().div_ceil(CURVE_COLUMNS)).map(bar).collect()
}

fn holders(page: &mut Page, default_rows: usize, title: &str, holders: &[Holder]) {
    let all: f64 = holders.iter().map(|holder| holder.bytes as f64).sum();
    page.table_of_first(page.rows(default_rows), title, holders, |rows| {
        vec![
            Column::text("made by", rows.iter().map(|row| row.name.clone())),
            Column::text(
                "place",
                rows.iter().map(|row| row.location.as_deref().map_or("-", file_name).into()),
            ),
            optional("tensors", rows, |row| row.count.map(count)),
            sizes("size", rows, |row| row.bytes),
            Column::figures("%", rows.iter().map(|row| share(row.bytes as f64, all))),
        ]
    });
}
