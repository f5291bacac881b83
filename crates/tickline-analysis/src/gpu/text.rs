//! The device figures as tables: devices, streams, idle time, launches and kernels.

use tickline_trace::model::{Class, Window};

use super::{Activity, Device, Gpu, HostRange, Kernel, Stream};
use crate::text::page::{DEFAULT_ROWS, Page, optional, times};
use crate::text::shorten::fit_all;
use crate::text::table::{self, Column};
use crate::text::units::{amount, count, counted, duration, share, size};

/// `top` is the most rows of each table.
pub fn render(gpu: &Gpu, window: Window, top: Option<usize>, width: usize) -> String {
    let mut page = Page::new(top, width);
    if gpu.devices.is_empty() {
        page.paragraph(if window == Window::default() {
            "No device work: the trace has nothing that Tickline recognises as a kernel, copy, fill or \
             device range. `tickline summary` shows what it does have."
        } else {
            "No device work lies in that window. --from and --to count from the trace's start."
        });
    }
    devices(&mut page, gpu);
    streams(&mut page, gpu);
    idle_causes(&mut page, gpu);
    host_ranges(&mut page, gpu);
    launches(&mut page, gpu);
    kernels(&mut page, gpu);
    transfers(&mut page, gpu);
    device_ranges(&mut page, gpu);
    page.finish(&gpu.findings, &gpu.health)
}

/// Names each device by as much of its trace and number as tells it from the others.
fn labeller(gpu: &Gpu) -> impl Fn(&Device) -> String {
    let shares_a_trace = |pair: &[Device]| pair[0].process == pair[1].process;
    let one_trace = gpu.devices.windows(2).all(shares_a_trace);
    let one_each = !gpu.devices.windows(2).any(shares_a_trace);
    move |device| match () {
        () if one_trace => device.device.to_string(),
        () if one_each => device.process.clone(),
        () => format!("{} of {}", device.device, device.process),
    }
}

fn classes<T>(rows: &[T], activity: impl Fn(&T) -> &Activity) -> Vec<Column> {
    let time = |row: &T| activity(row).time;
    let mut columns = vec![
        times("compute", rows, |row| time(row).compute_s),
        times("comm", rows, |row| time(row).communication_s),
        times("memory", rows, |row| time(row).memory_s),
    ];
    if rows.iter().any(|row| time(row).other_s > 0.0) {
        columns.push(times("other", rows, |row| time(row).other_s));
    }
    columns.push(times("idle", rows, |row| time(row).idle_s));
    columns
}

fn devices(page: &mut Page, gpu: &Gpu) {
    let Some(first) = gpu.devices.first() else { return };
    let is_one_model = !first.name.is_empty() && gpu.devices.iter().all(|device| device.name == first.name);
    let model = if is_one_model { format!(", {}", first.name) } else { String::new() };
    let communicates = gpu.time.communication_s > 0.0;
    let overlap = if communicates { "; overlap: % of comm" } else { "" };
    let title =
        format!("{}{model} (idle: % of the span{overlap})", counted(gpu.devices.len() as u64, "device"));
    page.table_of_first(page.member_rows(), &title, &gpu.devices, |rows| {
        let time = |row: &Device| row.activity.time;
        let mut columns = vec![Column::text("device", rows.iter().map(labeller(gpu)))];
        columns.push(times("span", rows, |row| time(row).span_s));
        columns.extend(classes(rows, |row| &row.activity));
        columns.push(Column::figures(
            "idle %",
            rows.iter().map(|row| share(time(row).idle_s, time(row).span_s)),
        ));
        if communicates {
            columns
                .push(optional("overlap %", rows, |row| Some(format!("{:.1}", time(row).comm_overlap_pct?))));
        }
        columns
    });
}

fn streams(page: &mut Page, gpu: &Gpu) {
    let mut streams: Vec<(&Device, &Stream)> = gpu
        .devices
        .iter()
        .flat_map(|device| device.streams.iter().map(move |stream| (device, stream)))
        .collect();
    let busy = |stream: &Stream| stream.activity.time.compute_s + stream.activity.time.non_compute_s;
    streams.sort_by(|a, b| busy(b.1).total_cmp(&busy(a.1)));
    page.table("Streams, busiest first", &streams, |rows| {
        let mut columns = Vec::new();
        if gpu.devices.len() > 1 {
            columns.push(Column::text("device", rows.iter().map(|row| row.0).map(labeller(gpu))));
        }
        columns.push(Column::text("stream", rows.iter().map(|row| row.1.stream.clone())));
        columns.push(Column::figures("count", rows.iter().map(|row| count(row.1.activity.count))));
        columns.extend(classes(rows, |row| &row.1.activity));
        columns.push(optional("max queue", rows, |row| row.1.activity.launch.max_queue_depth.map(count)));
        columns
    });
}

fn idle_causes(page: &mut Page, gpu: &Gpu) {
    let idle = gpu.device_idle;
    if idle.total_s() == 0.0 {
        return;
    }
    page.table_of_first(page.member_rows(), "Idle time by cause", &gpu.devices, |rows| {
        let mut columns = vec![
            Column::text("device", rows.iter().map(labeller(gpu))),
            times("idle", rows, |row| row.activity.time.idle_s),
            times("waiting for host", rows, |row| row.activity.idle.host_s),
            times("work queued", rows, |row| row.activity.idle.queued_s),
        ];
        if idle.unknown_s > 0.0 {
            columns.push(times("no launch", rows, |row| row.activity.idle.unknown_s));
        }
        if idle.finished_s > 0.0 {
            columns.push(times("finished", rows, |row| row.activity.idle.finished_s));
        }
        columns
    });
}

fn host_ranges(page: &mut Page, gpu: &Gpu) {
    let host_s = gpu.device_idle.host_s;
    let title =
        format!("What the launching thread ran meanwhile (% of {} of waiting for it)", duration(host_s));
    let rows: Vec<&HostRange> = gpu.host_ranges.iter().filter(|range| range.self_s > 0.0).collect();
    page.table(&title, &rows, |rows| {
        vec![
            Column::text(
                "range",
                rows.iter().map(|row| row.name.clone().unwrap_or("(outside any range)".into())),
            ),
            times("total", rows, |row| row.inclusive_s),
            times("self", rows, |row| row.self_s),
            Column::figures("%", rows.iter().map(|row| share(row.self_s, host_s))),
        ]
    });
}

fn launches(page: &mut Page, gpu: &Gpu) {
    let title = "Launches (delay: from the call's return to the start; queue: work waiting then)";
    page.table(title, &gpu.launches, |rows| {
        vec![
            Column::text("call", rows.iter().map(|row| row.name.clone())),
            Column::figures("calls", rows.iter().map(|row| count(row.call_count))),
            Column::figures("work", rows.iter().map(|row| count(row.queueing.count))),
            optional("mean delay", rows, |row| row.queueing.mean_delay_s.map(duration)),
            optional("max", rows, |row| row.queueing.max_delay_s.map(duration)),
            optional("mean queue", rows, |row| Some(format!("{:.1}", row.queueing.mean_queue_depth?))),
            optional("max", rows, |row| row.queueing.max_queue_depth.map(count)),
        ]
    });
}

fn launched_by(kernel: &Kernel) -> String {
    match kernel.operators.len() {
        0 => "(launch not in the trace)".into(),
        1 => kernel.operators[0].name.clone(),
        several => format!("{} +{}", kernel.operators[0].name, several - 1),
    }
}

/// Each name has a line of its own above its figures, since a C++ name does not survive half a line.
fn kernels(page: &mut Page, gpu: &Gpu) {
    let title = format!("Kernels and copies (% of {} on all streams)", duration(gpu.device_s));
    page.section(page.rows(DEFAULT_ROWS), &title, &gpu.kernels, |rows, width| {
        let class = |row: &Kernel| match row.class {
            Class::Compute => "compute".into(),
            Class::Communication => "comm".into(),
            Class::Memory => "memory".into(),
            Class::Other => "other".into(),
        };
        let columns = [
            Column::indented("    launched by", rows.iter().map(|row| (launched_by(row), 4))),
            Column::figures("class", rows.iter().map(class)),
            Column::figures("count", rows.iter().map(|row| count(row.durations.count))),
            times("total", rows, |row| row.durations.total_s),
            Column::figures("%", rows.iter().map(|row| share(row.durations.total_s, gpu.device_s))),
            times("mean", rows, |row| row.durations.mean_s),
        ];
        let names = fit_all(&rows.iter().map(|row| (row.short_name.as_str(), width)).collect::<Vec<_>>());
        let above = [String::new()].into_iter().chain(names.into_iter().map(|name| name + "\n"));
        above
            .zip(table::render(&columns, width).split_inclusive('\n'))
            .map(|(name, line)| name + line)
            .collect()
    });
}

fn transfers(page: &mut Page, gpu: &Gpu) {
    let has_waits = gpu.collectives.iter().any(|row| row.wait_s.is_some());
    let title = match has_waits {
        true => "Collectives (bytes/s leave out the wait for a later rank)",
        false => "Collectives (any wait for a later rank is in these times, unless its trace is given too)",
    };
    page.table(title, &gpu.collectives, |rows| {
        let mut columns = vec![
            Column::text("name", rows.iter().map(|row| row.name.clone())),
            optional("type", rows, |row| row.dtype.clone()),
            optional("ranks", rows, |row| Some(count(row.group_size?.into()))),
            Column::figures("count", rows.iter().map(|row| count(row.count))),
            optional("size", rows, |row| Some(size(row.bytes? as f64))),
            times("total", rows, |row| row.total_s),
        ];
        columns.extend(has_waits.then(|| optional("wait", rows, |row| row.wait_s.map(duration))));
        columns.push(optional("alg B/s", rows, |row| row.algorithm_bytes_per_s.map(amount)));
        columns.push(optional("bus B/s", rows, |row| row.bus_bytes_per_s.map(amount)));
        columns
    });
    page.table("Copies", &gpu.copies, |rows| {
        vec![
            Column::text("name", rows.iter().map(|row| row.name.clone())),
            Column::figures("count", rows.iter().map(|row| count(row.count))),
            Column::figures("size", rows.iter().map(|row| size(row.bytes as f64))),
            times("total", rows, |row| row.total_s),
            optional("bytes/s", rows, |row| row.bytes_per_s.map(amount)),
        ]
    });
}

fn device_ranges(page: &mut Page, gpu: &Gpu) {
    page.table("Device ranges (idle time inside them included)", &gpu.device_ranges, |rows| {
        vec![
            Column::text("name", rows.iter().map(|row| row.name.clone())),
            Column::figures("count", rows.iter().map(|row| count(row.durations.count))),
            times("total", rows, |row| row.durations.total_s),
            times("mean", rows, |row| row.durations.mean_s),
            times("max", rows, |row| row.durations.max_s),
        ]
    });
}
