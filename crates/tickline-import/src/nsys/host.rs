//! The host's calls of CUDA, of its libraries and of the operating system, and the profiler's own work.

use serde_json::Value;
use tickline_trace::model::Error;

use super::{Export, thread_of};
use crate::gather::Event;
use crate::source::Texts;

const RUNTIME: &str = "cuda_runtime";
const OVERHEAD: &str = "overhead";

/// The tables of calls, each with its category.
const TABLES: [(&str, &str); 12] = [
    ("CUPTI_ACTIVITY_KIND_RUNTIME", RUNTIME),
    ("OSRT_API", "osrt"),
    ("SYSCALL", "syscall"),
    ("CUBLAS_EVENTS", "cublas"),
    ("CUDNN_EVENTS", "cudnn"),
    ("CUDA_HOST_CALLBACK", "cuda_callback"),
    ("CUPTI_ACTIVITY_KIND_OPENACC_DATA", "openacc"),
    ("CUPTI_ACTIVITY_KIND_OPENACC_LAUNCH", "openacc"),
    ("CUPTI_ACTIVITY_KIND_OPENACC_OTHER", "openacc"),
    ("OPENGL_API", "opengl"),
    ("CUPTI_ACTIVITY_KIND_OVERHEAD", OVERHEAD),
    ("PROFILER_OVERHEAD", OVERHEAD),
];

// From `ENUM_NSYS_EVENT_CLASS`.
const DRIVER_CLASS: i64 = 1;
const OVERHEAD_CLASS: i64 = 3;
/// The rows that only say when the tracing of a library started and finished.
const NO_CALLS: [i64; 13] = [8, 9, 10, 11, 31, 32, 33, 34, 35, 36, 45, 46, 47];

/// Without the version of CUDA that a call dates from, as in `cudaMalloc_v3020`, and without `CUPTI: `.
fn plain(name: &[u8]) -> &[u8] {
    let digits = name.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
    let name = name[..name.len() - digits].strip_suffix(b"_v").filter(|_| digits >= 4).unwrap_or(name);
    name.strip_prefix(b"CUPTI: ").or(name.strip_prefix(b"CUPTI ")).unwrap_or(name)
}

pub fn read(export: &mut Export<'_>, strings: &Texts) -> Result<(), Error> {
    for (table, category) in TABLES {
        let columns = ["start", "end", "globalTid", "nameId", "eventClass", "correlationId"];
        export.read(table, &columns, |batch, event, row| {
            let [thread, name, class] = [2, 3, 4].map(|column| row.integer(column));
            if class.is_some_and(|class| NO_CALLS.contains(&class)) {
                return;
            }
            let label = batch.label_of(name, || {
                let category = match class {
                    Some(DRIVER_CLASS) if category == RUNTIME => "cuda_driver",
                    Some(OVERHEAD_CLASS) => OVERHEAD,
                    _ => category,
                };
                (strings.get(name).map(plain), category)
            });
            let correlation = if category == RUNTIME { row.integer(5) } else { None };
            batch.add(label, Event { place: thread.map(thread_of), correlation, ..event }, Value::default);
        })?;
    }
    Ok(())
}
