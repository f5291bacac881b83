//! What the devices did, under the names and categories that Kineto gives it.

use foldhash::HashMap;
use serde_json::{Value, json};
use tickline_trace::model::Error;

use super::{Export, process_of};
use crate::gather::{Batch, Event, Lane, Pid};
use crate::source::Texts;
use crate::sqlite::Row;

const SHARED: [&str; 6] = ["start", "end", "globalPid", "deviceId", "streamId", "correlationId"];
/// The place of a table's first column of its own.
const OWN: usize = SHARED.len();
/// The stream or event of a synchronisation that has none.
const NONE: i64 = u32::MAX as i64;

/// By `ENUM_CUDA_MEMCPY_OPER`. The last three are migrations of unified memory.
const DIRECTIONS: [&str; 14] = [
    "?", "HtoD", "DtoH", "HtoA", "AtoH", "AtoA", "AtoD", "DtoA", "DtoD", "HtoH", "PtoP", "HtoD", "DtoH",
    "DtoD",
];
const FIRST_MIGRATION: i64 = 11;
/// By `ENUM_CUDA_MEM_KIND`, which is not in the order of CUPTI's.
const MEMORIES: [&str; 7] =
    ["Pageable", "Pinned", "Device", "Array", "Managed", "Device Static", "Managed Static"];

fn word(words: &[&'static str], code: Option<i64>) -> &'static str {
    code.and_then(|code| words.get(usize::try_from(code).ok()?)).unwrap_or(&"Unknown")
}

fn read_table(
    export: &mut Export<'_>,
    kind: &str,
    [own, for_args]: [&[&str]; 2],
    add: impl Fn(&mut Batch, Event, &Row<'_>) + Sync,
) -> Result<(), Error> {
    let columns = export.columns(&[&SHARED, own].concat(), for_args);
    let only = if let [&only] = Vec::from_iter(export.gathered.processes.keys())[..] {
        only
    } else {
        Pid::default()
    };
    export.read(&format!("CUPTI_ACTIVITY_KIND_{kind}"), &columns, |batch, event, row| {
        let [device, stream] = [3, 4].map(|column| row.integer(column).unwrap_or(0));
        let lane = Lane::Stream { device, stream: if stream == NONE { -1 } else { stream } };
        add(
            batch,
            Event {
                place: Some((row.integer(2).map_or(only, process_of), lane)),
                correlation: row.integer(5),
                ..event
            },
            row,
        );
    })
}

pub fn read(export: &mut Export<'_>, strings: &Texts) -> Result<(), Error> {
    #[rustfmt::skip]
    let launch = [
        "gridX", "gridY", "gridZ", "blockX", "blockY", "blockZ",
        "registersPerThread", "staticSharedMemory", "dynamicSharedMemory", "graphId", "graphNodeId",
    ];
    let has_full_names = export.database.has("CUPTI_ACTIVITY_KIND_KERNEL", "demangledName");
    let name = if has_full_names { "demangledName" } else { "shortName" };
    read_table(export, "KERNEL", [&[name], &launch], |batch, event, row| {
        let name = row.integer(OWN);
        let label = batch.label_of(name, || (strings.get(name), "kernel"));
        batch.add(label, event, || {
            let [x, y, z, width, height, depth, registers, fixed, dynamic, graph, node] =
                std::array::from_fn(|column| row.integer(OWN + 1 + column));
            json!({
                "grid": x.map(|_| [x, y, z]),
                "block": width.map(|_| [width, height, depth]),
                "registers per thread": registers,
                "shared memory": fixed.zip(dynamic).map(|(fixed, dynamic)| fixed.saturating_add(dynamic)),
                "graph id": graph,
                "graph node id": node,
            })
        });
    })?;

    read_table(
        export,
        "MEMCPY",
        [&["copyKind", "srcKind", "dstKind", "bytes"], &[]],
        |batch, event, row| {
            let codes @ [direction, from, to] = [0, 1, 2].map(|column| row.integer(OWN + column));
            let id = codes.iter().fold(0, |id, code| id << 8 | code.map_or(255, |code| code.clamp(0, 255)));
            let label = batch.label_of(Some(id), || {
                let memories = match direction >= Some(FIRST_MIGRATION) {
                    true => "Unified Memory".into(),
                    false => format!("{} -> {}", word(&MEMORIES, from), word(&MEMORIES, to)),
                };
                (Some(format!("Memcpy {} ({memories})", word(&DIRECTIONS, direction))), "gpu_memcpy")
            });
            batch.add(label, event, || json!({ "bytes": row.integer(OWN + 3) }));
        },
    )?;

    read_table(export, "MEMSET", [&["memKind"], &["bytes"]], |batch, event, row| {
        let memory = row.integer(OWN);
        let label =
            batch.label_of(memory, || (Some(format!("Memset ({})", word(&MEMORIES, memory))), "gpu_memset"));
        batch.add(label, event, || json!({ "bytes": row.integer(OWN + 1) }));
    })?;

    // Unless it is told to trace their nodes, Nsight Systems has just one record for each launch of a graph.
    read_table(export, "GRAPH_TRACE", [&["graphId"], &[]], |batch, event, row| {
        let graph = row.integer(OWN);
        let label = batch.label_of(graph, || (graph.map(|id| format!("CUDA graph {id}")), "gpu_graph"));
        batch.add(label, event, || json!({ "graph id": graph }));
    })?;

    read_waits(export)
}

fn read_waits(export: &mut Export<'_>) -> Result<(), Error> {
    // These records may name device 0 whichever was meant, so the work tells it: by its stream, or else by its process.
    let mut devices = HashMap::default();
    for (&pid, process) in &export.gathered.processes {
        for &lane in process.lanes.keys() {
            let Lane::Stream { device, stream } = lane else { continue };
            for key in [(pid, Some(stream)), (pid, None)] {
                devices
                    .entry(key)
                    .and_modify(|only: &mut Option<_>| *only = only.filter(|&it| it == device))
                    .or_insert(Some(device));
            }
        }
    }
    read_table(export, "SYNCHRONIZATION", [&["eventId"], &[]], |batch, mut event, row| {
        if let Some((pid, Lane::Stream { device, stream })) = &mut event.place {
            *device =
                [Some(*stream), None].iter().find_map(|&key| *devices.get(&(*pid, key))?).unwrap_or(*device);
        }
        // Before schema 3.17, the numbers in `syncType` are not those of its enumeration.
        let name = match [4, OWN].map(|column| row.integer(column).is_some_and(|id| id != NONE)) {
            [false, false] => "Context Sync",
            [false, true] => "Event Sync",
            [true, false] => "Stream Sync",
            [true, true] => "Stream Wait Event",
        };
        let label = batch.label(name.as_bytes(), "cuda_sync");
        batch.add(label, event, Value::default);
    })
}
