//! Allocations and compilations, as torch.profiler and our own hooks write them.

use serde_json::Value;
use tickline_trace::model::dialect::{Allocation, Compiling, MemoryDevice};
use tickline_trace::model::{Args, Kind, Name};

use super::metadata::integer;

const COMPILER: &str = "compile";
/// torch.profiler's ranges of the compiler end in this.
const TIMED: &str = " (dynamo_timed)";

/// The first of `c10::DeviceType`. PyTorch calls AMD's devices `cuda` too.
const DEVICE_KINDS: [&str; 21] = [
    "cpu",
    "cuda",
    "mkldnn",
    "opengl",
    "opencl",
    "ideep",
    "cuda",
    "fpga",
    "maia",
    "xla",
    "vulkan",
    "metal",
    "xpu",
    "mps",
    "meta",
    "hpu",
    "ve",
    "lazy",
    "ipu",
    "mtia",
    "privateuseone",
];

/// Whether it is an allocation, a collective's range on the host or the compiler's.
#[inline]
pub fn has_details(name: &[u8], category: &[u8]) -> bool {
    let starts_with = |prefix: &[u8]| name.starts_with(prefix);
    starts_with(b"[")
        || starts_with(b"gloo:")
        || starts_with(b"nccl:")
        || category == b"mpi"
        || category == COMPILER.as_bytes()
}

pub fn kind(name: &Name) -> Option<Kind> {
    Some(match (name.category.as_str(), name.name.as_str()) {
        (_, "[memory]") => Kind::Allocation,
        (_, "[OutOfMemory]") => Kind::FailedAllocation,
        ("process", "resident_bytes") => Kind::ResidentMemory,
        (COMPILER, "graph break") => Kind::GraphBreak,
        (COMPILER, text) if text.starts_with("compile ") => Kind::Compilation,
        (COMPILER, "guards" | "backend" | "AOTAutograd" | "Inductor" | "building kernels" | "autotuning") => {
            Kind::CompilerPhase
        }
        (_, text) => match text.strip_suffix(TIMED)? {
            "_compile.compile_inner" | "_compile.<locals>.compile_inner" | "backward._backward_impl" => {
                Kind::Compilation
            }
            _ => Kind::CompilerPhase,
        },
    })
}

pub fn compiling(name: &Name, args: Option<&Args>) -> Compiling {
    let text = |key| Some(args?.get(key)?.as_str()?.to_owned());
    let subject = match name.name.strip_suffix(TIMED) {
        Some(_) if name.facts.kind == Kind::Compilation => "(unnamed)",
        Some(phase) => phase,
        None => name.name.strip_prefix("compile ").unwrap_or(&name.name),
    };
    let reason = text("guard").or_else(|| text("reason"));
    let is_refused = text("refused").is_some();
    Compiling { subject: subject.into(), id: text("id"), location: text("location"), reason, is_refused }
}

/// Our marks of the host have no device or totals, and those of its releases no size.
pub fn allocation(args: &Args) -> Option<Allocation> {
    let number = |key| args.get(key).and_then(integer);
    let size = |key| u64::try_from(number(key)?).ok();
    let kind = size("Device Type").map_or(Some(&"cpu"), |kind| DEVICE_KINDS.get(kind as usize));
    let index = number("Device Id").and_then(|index| index.try_into().ok());
    let address = args.get("Addr").and_then(Value::as_u64).or_else(|| Some(number("Addr")?.cast_unsigned()));
    address.or(size("Bytes"))?;
    Some(Allocation {
        device: MemoryDevice { kind: kind.unwrap_or(&"device"), index },
        address: address.unwrap_or(0),
        bytes: size("Bytes"),
        allocated: size("Total Allocated"),
        reserved: size("Total Reserved").filter(|&bytes| bytes > 0),
    })
}
