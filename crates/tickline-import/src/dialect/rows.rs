//! What the tools that write traces mean by their categories and rows.

use std::collections::BTreeMap;

use tickline_trace::model::{Args, Catalog, DeviceStream, Name, Role, Thread, ThreadId};
use tickline_trace::table::{Draft, Flows, Meaning, Span, StatedLaunches, StepSpan};

use super::metadata::integer;
use super::shared_names::{self, Uses};
use super::{npu, steps};

/// What a row's name says of the ranges on it. XLA and Ascend traces have no categories to say it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Row {
    /// It says nothing.
    Plain,
    /// A host thread in an XLA trace, whose ranges with a correlation id are runtime calls.
    XlaHost,
    Stream,
    /// A device's work over again, by module, scope or source line.
    Derived,
}

impl Row {
    /// The role of one range on the row. `of_name` is that of its category.
    fn role(self, of_name: Role, is_correlated: bool) -> Role {
        match self {
            Self::Plain => of_name,
            Self::XlaHost if is_correlated => Role::Runtime,
            Self::XlaHost => Role::Host,
            Self::Stream => Role::Device,
            Self::Derived => Role::DeviceRange,
        }
    }
}

/// What the ranges mean in a trace whose rows were classified.
pub struct Rows<'a> {
    pub step_numbers: &'a BTreeMap<u32, u32>,
}

impl Meaning for Rows<'_> {
    fn steps(&self, catalog: &Catalog, lanes: &[Vec<Span>]) -> Vec<StepSpan> {
        steps::find(catalog, lanes, self.step_numbers)
    }

    fn launches(&self, flows: &Flows, lanes: &[Vec<Span>], catalog: &Catalog) -> StatedLaunches {
        npu::launches(flows, lanes, catalog)
    }
}

/// The number in `/device:GPU:0`, which TensorFlow may put a host before and a pid after.
pub fn xla_device(process: &str) -> Option<i64> {
    let (kind, number) = process.split_once("/device:")?.1.split_once(':')?;
    leading_number(number).filter(|_| matches!(kind, "GPU" | "TPU"))
}

/// None if the process is no device of XLA's.
pub fn xla_row(process: &str, name: &str) -> Option<Row> {
    // A TPU has no streams.
    let is_work = name.starts_with("Stream") || (process.contains(":TPU:") && name == "XLA Ops");
    xla_device(process).map(|_| if is_work { Row::Stream } else { Row::Derived })
}

fn leading_number(text: &str) -> Option<i64> {
    text.split(|digit: char| !digit.is_ascii_digit()).next()?.parse().ok()
}

fn rows(catalog: &Catalog) -> Vec<Row> {
    // Where categories tell the work, as in our own exports, they are right whatever the rows are called.
    if catalog.names.iter().any(|name| name.role == Role::Device) {
        return vec![Row::Plain; catalog.threads.len()];
    }
    let is_xla = catalog.threads.iter().any(|thread| xla_device(&thread.process_name).is_some());
    let is_ascend = catalog.threads.iter().any(|thread| thread.process_name == "Ascend Hardware");
    let row =
        |thread: &Thread| match (xla_row(&thread.process_name, &thread.name), thread.process_name.as_str()) {
            (Some(row), _) => row,
            (_, "Ascend Hardware") if thread.name.starts_with("Stream") => Row::Stream,
            (_, "Overlap Analysis" | "HCCL" | "Communication") if is_ascend => Row::Derived,
            _ if is_xla => Row::XlaHost,
            _ => Row::Plain,
        };
    catalog.threads.iter().map(row).collect()
}

/// The role that a category gives, whatever the tool.
pub fn role_of_category(category: &str) -> Option<Role> {
    match category {
        "kernel" | "gpu_memcpy" | "gpu_memset" | "gpu_graph" | "Kernel" | "Memcpy" | "Memset" => {
            Some(Role::Device)
        }
        "cuda_sync" | "gpu_user_annotation" => Some(Role::DeviceRange),
        "cuda_runtime"
        | "cuda_driver"
        | "Runtime"
        | "hsa_runtime"
        | "opencl_runtime"
        | "xpu_runtime"
        | "xpu_driver"
        | "mtia_runtime"
        | "privateuse1_runtime"
        | "privateuse1_driver" => Some(Role::Runtime),
        _ => None,
    }
}

/// Whether it is Kineto's range around all that it profiled.
pub fn is_profile(name: &Name) -> bool {
    name.category == "Trace" && name.name.starts_with("PyTorch Profiler")
}

fn role_of_name(name: &Name, is_kineto: bool, is_clang: bool) -> Role {
    match name.category.as_str() {
        "Trace" if is_kineto || is_profile(name) => Role::Wrapper,
        "" if is_clang && name.name.starts_with("Total ") => Role::Wrapper,
        category => role_of_category(category).unwrap_or(Role::Host),
    }
}

/// Gives each name its role and each device's row its stream, and says what kind each row is.
pub fn classify(draft: &mut Draft, metadata: &Args) -> Vec<Row> {
    let Draft { catalog, lanes, shelved, devices, .. } = draft;
    let is_clang = metadata.contains_key("beginningOfTime")
        || catalog.threads.iter().any(|thread| thread.process_name.starts_with("clang"));
    let is_kineto = catalog.threads.iter().any(|thread| matches!(thread.pid.as_str(), "Spans" | "Traces"));
    catalog.names.iter_mut().for_each(|name| name.role = role_of_name(name, is_kineto, is_clang));
    let (rows, mut uses) = (rows(catalog), vec![Uses::default(); catalog.names.len()]);
    for (index, (thread, &row)) in catalog.threads.iter_mut().zip(&rows).enumerate() {
        let mut spans = shelved.ranges(ThreadId(index as u32), &lanes[index]).peekable();
        let (mut has_work, mut has_only_annotations) = (false, spans.peek().is_some());
        for span in spans {
            let role = row.role(catalog.names[span.name.0 as usize].role, span.correlation().is_some());
            has_work |= role == Role::Device;
            has_only_annotations &= role == Role::DeviceRange;
            uses[span.name.0 as usize].add(role);
        }
        thread.stream =
            (has_work || has_only_annotations).then(|| stream(thread, devices[index], row, metadata));
    }
    if let Some([on_host, derived]) = shared_names::set_apart(&mut catalog.names, &uses) {
        for (thread, row) in (0..).map(ThreadId).zip(&rows).filter(|(_, row)| **row != Row::Stream) {
            draft.rename(thread, if *row == Row::Derived { &derived } else { &on_host });
        }
    }
    rows
}

fn stream(thread: &Thread, device: Option<i32>, row: Row, metadata: &Args) -> DeviceStream {
    let (device, stream) = if row == Row::Plain {
        let device = device.map(i64::from).or_else(|| thread.pid.parse().ok());
        (
            device.or_else(|| leading_number(thread.pid.strip_prefix("GPU ")?)),
            thread.tid.trim_start_matches("stream ").into(),
        )
    } else {
        let number = thread
            .name
            .strip_prefix("Stream")
            .and_then(|rest| leading_number(rest.trim_start_matches([' ', '#'])));
        (
            xla_device(&thread.process_name),
            number.map_or_else(|| thread.name.clone(), |number| number.to_string()),
        )
    };
    let device = device.unwrap_or(0);
    let devices =
        ["deviceProperties", "computeProperties"].into_iter().find_map(|key| metadata.get(key)?.as_array());
    let listed = || devices.into_iter().flatten();
    // ROCm numbers its rows apart from this list, which is no matter if all are of one model.
    let any = || listed().next().filter(|first| listed().all(|other| other["name"] == first["name"]));
    let properties = listed().find(|properties| integer(&properties["id"]) == Some(device)).or_else(any);
    let device_name =
        properties.and_then(|properties| properties["name"].as_str()).unwrap_or_default().into();
    DeviceStream { device, device_name, stream }
}
