//! What the tools that write traces mean by their categories, rows and keys.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::store::{Lane, Span};
use crate::gpu::Class;
use crate::model::{Args, Catalog, DeviceStream, Name, Ns, Role, Thread};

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
    pub fn role_of(self, span: &Span, catalog: &Catalog) -> Role {
        self.role(catalog[span.name].role, span.correlation().is_some())
    }

    /// The role of one range on the row. `of_name` is that of its name, or of its category.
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

/// The number in `/device:GPU:0`, which TensorFlow may put a host before and a pid after.
fn xla_device(thread: &Thread) -> Option<i64> {
    let (kind, number) = thread.process_name.split_once("/device:")?.1.split_once(':')?;
    leading_number(number).filter(|_| matches!(kind, "GPU" | "TPU"))
}

fn leading_number(text: &str) -> Option<i64> {
    text.split(|digit: char| !digit.is_ascii_digit()).next()?.parse().ok()
}

fn rows(catalog: &Catalog) -> Vec<Row> {
    // Where categories tell the work, as in our own exports, they are right whatever the rows are called.
    if catalog.names.iter().any(|name| name.role == Role::Device) {
        return vec![Row::Plain; catalog.threads.len()];
    }
    let is_xla = catalog.threads.iter().any(|thread| xla_device(thread).is_some());
    let is_ascend = catalog.threads.iter().any(|thread| thread.process_name == "Ascend Hardware");
    let row = |thread: &Thread| match (xla_device(thread), thread.process_name.as_str()) {
        (Some(_), _) | (_, "Ascend Hardware") if thread.name.starts_with("Stream") => Row::Stream,
        // A TPU has no streams.
        (Some(_), process) if process.contains(":TPU:") && thread.name == "XLA Ops" => Row::Stream,
        (Some(_), _) => Row::Derived,
        (_, "Overlap Analysis" | "HCCL" | "Communication") if is_ascend => Row::Derived,
        _ if is_xla => Row::XlaHost,
        _ => Row::Plain,
    };
    catalog.threads.iter().map(row).collect()
}

/// The role that a category gives, whatever the tool.
pub fn role_of_category(category: &str) -> Option<Role> {
    match category {
        "kernel" | "gpu_memcpy" | "gpu_memset" | "Kernel" | "Memcpy" | "Memset" => Some(Role::Device),
        "cuda_sync" | "gpu_user_annotation" => Some(Role::DeviceRange),
        "cuda_runtime"
        | "cuda_driver"
        | "Runtime"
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
pub fn classify(catalog: &mut Catalog, lanes: &[Lane], metadata: &Args) -> Vec<Row> {
    let is_clang = metadata.contains_key("beginningOfTime")
        || catalog.threads.iter().any(|thread| thread.process_name.starts_with("clang"));
    let is_kineto = catalog.threads.iter().any(|thread| matches!(thread.pid.as_str(), "Spans" | "Traces"));
    catalog.names.iter_mut().for_each(|name| name.role = role_of_name(name, is_kineto, is_clang));
    let rows = rows(catalog);
    // A name has one role. Where its ranges differ, work counts for most, and an annotation for least.
    let weight =
        |role| [Role::DeviceRange, Role::Host, Role::Runtime, Role::Device].iter().position(|&of| of == role);
    let mut roles = vec![None; catalog.names.len()];
    for ((thread, lane), &row) in catalog.threads.iter_mut().zip(lanes).zip(&rows) {
        let (mut has_work, mut has_only_annotations) = (false, !lane.spans.is_empty());
        for span in &lane.spans {
            let role = row.role(catalog.names[span.name.0 as usize].role, span.correlation().is_some());
            has_work |= role == Role::Device;
            has_only_annotations &= role == Role::DeviceRange;
            catalog.names[span.name.0 as usize].also_annotates |= role == Role::DeviceRange;
            let known = &mut roles[span.name.0 as usize];
            if *known != Some(role) && known.is_none_or(|known| weight(known) < weight(role)) {
                *known = Some(role);
            }
        }
        thread.stream = (has_work || has_only_annotations).then(|| stream(thread, lane, row, metadata));
    }
    for (name, role) in catalog.names.iter_mut().zip(roles) {
        name.role = role.unwrap_or(name.role);
        name.also_annotates &= name.role.section() == Role::Host;
    }
    rows
}

fn stream(thread: &Thread, lane: &Lane, row: Row, metadata: &Args) -> DeviceStream {
    let (device, stream) = if row == Row::Plain {
        let device = lane.device.map(i64::from).or_else(|| thread.pid.parse().ok());
        (
            device.or_else(|| leading_number(thread.pid.strip_prefix("GPU ")?)),
            thread.tid.trim_start_matches("stream ").into(),
        )
    } else {
        let number = thread
            .name
            .strip_prefix("Stream")
            .and_then(|rest| leading_number(rest.trim_start_matches([' ', '#'])));
        (xla_device(thread), number.map_or_else(|| thread.name.clone(), |number| number.to_string()))
    };
    let device = device.unwrap_or(0);
    let devices =
        ["deviceProperties", "computeProperties"].into_iter().find_map(|key| metadata.get(key)?.as_array());
    let properties =
        devices.into_iter().flatten().find(|properties| integer(&properties["id"]) == Some(device));
    let device_name =
        properties.and_then(|properties| properties["name"].as_str()).unwrap_or_default().into();
    DeviceStream { device, device_name, stream }
}

/// A whole number, also one in quotes or with a point.
fn integer(value: &Value) -> Option<i64> {
    value.as_i64().or_else(|| value.as_str()?.parse().ok()).or_else(|| Some(value.as_f64()? as i64))
}

/// The Unix time that the file counts from, if it says.
pub fn base_time(metadata: &Args) -> Option<Ns> {
    let in_microseconds = || Some(integer(metadata.get("beginningOfTime")?)?.saturating_mul(1000));
    metadata.get("baseTimeNanoseconds").and_then(integer).or_else(in_microseconds)
}

/// The rank that the file gives, or else its name.
pub fn rank(metadata: &Args, path: &Path) -> Option<u32> {
    static IN_NAME: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i-u)(?:^|[-_. ])rank[-_]?([0-9]+)(?:$|[-_. ])").expect("the pattern is valid")
    });
    let stated = metadata.get("distributedInfo").and_then(|info| integer(info.get("rank")?)?.try_into().ok());
    stated.or_else(|| IN_NAME.captures(path.file_name()?.to_str()?)?[1].parse().ok())
}

/// The class of one of Ascend's `Task Type`s. It calls most work `Other`, which tells nothing.
#[cold]
pub fn ascend_class(task: &[u8]) -> Option<Class> {
    let task = task.strip_prefix(b"KERNEL_").unwrap_or(task);
    let starts_with_any =
        |prefixes: &[&str]| prefixes.iter().any(|prefix| task.starts_with(prefix.as_bytes()));
    match () {
        () if starts_with_any(&["AI_", "AICORE", "AICPU", "AIVEC", "MIX_AI"]) => Some(Class::Compute),
        () if starts_with_any(&["HCCL", "COMMUNICATION"]) => Some(Class::Communication),
        () if starts_with_any(&["MEMCPY", "MEMSET", "SDMA"]) => Some(Class::Memory),
        () if starts_with_any(&["EVENT_", "NOTIFY_"]) => Some(Class::Other),
        () => None,
    }
}

/// The note that counts the traces without shapes, with the remedy where one is known.
pub fn no_shapes_note(catalog: &Catalog) -> &'static str {
    if catalog.names.iter().any(|name| matches!(name.category.as_str(), "cpu_op" | "Operator")) {
        "traces that hold no input shapes (PyTorch writes them with record_shapes=True)"
    } else {
        "traces that hold no input shapes"
    }
}
