//! What the export says of the machine, and of its processes, threads and devices.

use foldhash::HashMap;
use tickline_trace::model::Error;

use super::{Export, process_of, thread_of};
use crate::gather::{Lane, Pid, RANK_VARIABLES};
use crate::source::Texts;

pub fn read_clock(export: &mut Export<'_>) -> Result<(), Error> {
    let Export { database, gathered, shift } = export;
    database.each("TARGET_INFO_SESSION_START_TIME", &["utcEpochNs"], |row| {
        gathered.base = row.integer(0).unwrap_or(0);
    })?;
    for table in ["META_DATA_EXPORT", "EXPORT_META_DATA"] {
        database.each(table, &["name", "value"], |row| {
            if row.bytes(0) == Some(b"EXPORT_PARAM_TIME_NORMALIZE") && row.bytes(1) == Some(b"true") {
                *shift = gathered.base;
            }
        })?;
    }
    Ok(())
}

/// Only the processes that have events are kept. The tables list all that the machine ran.
pub fn read_names(export: &mut Export<'_>, strings: &Texts) -> Result<(), Error> {
    let (database, processes) = (&mut export.database, &mut export.gathered.processes);
    database.each("PROCESSES", &["globalPid", "name"], |row| {
        if let Some(process) = row.integer(0).and_then(|id| processes.get_mut(&process_of(id))) {
            process.command = Vec::from_iter(row.text(1));
        }
    })?;
    let mut names = Vec::new();
    database
        .each("ThreadNames", &["priority", "globalTid", "nameId"], |row| names.push(row.integers::<3>()))?;
    // The name that a program gave has a lower number than the system's.
    names.sort_by_key(|&[priority, ..]| priority);
    for [_, thread, name] in names {
        if let Some(((pid, lane), name)) = thread.map(thread_of).zip(strings.text(name))
            && let Some(process) = processes.get_mut(&pid)
        {
            process.lane_names.entry(lane).or_insert(name);
        }
    }
    database.each(
        "TARGET_INFO_NVTX_CUDA_STREAM",
        &["hwId", "vmId", "processId", "deviceId", "streamId", "name"],
        |row| {
            let [machine, guest, pid, device, stream] = row.integers().map(Option::unwrap_or_default);
            if let Some(process) = processes.get_mut(&Pid { host: machine << 8 | guest, pid }) {
                process.lane_names.extend(row.text(5).map(|name| (Lane::Stream { device, stream }, name)));
            }
        },
    )?;
    database.each("TARGET_INFO_SYSTEM_ENV", &["name", "value"], |row| {
        if row.bytes(0) == Some(b"Hostname") {
            processes.values_mut().for_each(|process| process.host = row.text(1));
        }
    })?;
    read_devices(export)?;
    read_rank(export)
}

fn read_devices(export: &mut Export<'_>) -> Result<(), Error> {
    let (mut by_id, mut by_number, mut seen) = (HashMap::default(), HashMap::default(), HashMap::default());
    export.database.each("TARGET_INFO_GPU", &["id", "cuDevice", "name"], |row| {
        let [id, number] = row.integers();
        by_id.extend(id.zip(row.text(2)));
        by_number.extend(number.or(id).zip(row.text(2)));
    })?;
    // Each process numbers the devices that it sees for itself.
    export.database.each("TARGET_INFO_CUDA_DEVICE", &["pid", "cudaId", "gpuId"], |row| {
        if let [Some(pid), Some(number), Some(id)] = row.integers() {
            seen.entry(pid)
                .or_insert_with(Vec::new)
                .extend(by_id.get(&id).map(|name| (number, name.clone())));
        }
    })?;
    for (pid, process) in &mut export.gathered.processes {
        process
            .devices
            .extend(by_number.clone().into_iter().chain(seen.remove(&pid.pid).unwrap_or_default()));
    }
    Ok(())
}

/// A launcher that runs `nsys` for each rank leaves the rank in the environment of its command.
fn read_rank(export: &mut Export<'_>) -> Result<(), Error> {
    let mut found = [None; RANK_VARIABLES.len()];
    export.database.each("META_DATA_CAPTURE", &["name", "value"], |row| {
        if row.bytes(0).is_some_and(|name| name.ends_with(b":ENVIRONMENT_VARIABLE"))
            && let Some((name, value)) = row.text(1).unwrap_or_default().split_once('=')
            && let Some(place) = RANK_VARIABLES.iter().position(|&rank| rank == name)
        {
            found[place] = value.trim_matches('"').parse().ok();
        }
    })?;
    export.gathered.rank = found.into_iter().flatten().next();
    Ok(())
}
