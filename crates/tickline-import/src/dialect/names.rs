//! What a name stands for, by the spellings of PyTorch, oneDNN, NCCL, gloo, MPI and the devices' runtimes.

use std::sync::LazyLock;

use regex::Regex;
use tickline_trace::model::{Class, Collective, CollectivePart, Facts, Kind, LaunchKind, Name, Peers, Role};

use super::{costs, details, phases};

pub fn facts(name: &Name) -> Facts {
    let (kind, is_work) = (kind(name), name.role == Role::Device);
    let (class, collective) = (class(name, kind), collective(name));
    Facts {
        kind,
        is_step: name.name.starts_with(super::STEP),
        class,
        may_communicate: is_work && class == Class::Compute && may_communicate(&name.name),
        is_pageable: is_work && name.name.contains("Pageable"),
        is_fill: is_work && name.name.starts_with("Memset"),
        interface: interface(&name.name),
        collective,
        stage: phases::stage(name, kind, collective.is_some()),
        compiled: phases::compiled(name),
        wait: phases::device_wait(name),
        drains_device: name.role == Role::Runtime && super::waits::is_for_device(&name.name),
        orders_streams: name.role == Role::Runtime && name.name.contains("StreamWaitEvent"),
        sends: collective.and_then(|_| sends(&name.name)),
        may_wait: name.role == Role::Host && may_wait(&name.name),
        formula: costs::formula(name),
        uses_tf32: is_work && uses_tf32(&name.name),
    }
}

fn kind(name: &Name) -> Kind {
    if let Some(kind) = details::kind(name) {
        return kind;
    }
    let is_pytorchs = || ["torch/", "<", "nn.Module: "].iter().any(|prefix| name.name.starts_with(prefix));
    match name.category.as_str() {
        "cpu_op" | "Operator" => Kind::Operator,
        "python" if name.name == "garbage collection" => Kind::GarbageCollection,
        "python_function" if name.name == "Python GC" => Kind::GarbageCollection,
        "python_function" if !is_pytorchs() => Kind::UsersCall,
        "python_function" => Kind::PythonCall,
        // JAX's Python tracer.
        "" if name.name.starts_with('$') => Kind::PythonCall,
        "" if name.name == super::XLA_TASK => Kind::PoolTask,
        "osrt" => Kind::SystemCall,
        "operator" => Kind::ScopedOperator,
        "gpu_user_annotation" => Kind::Bracket,
        _ if name.name.starts_with("enumerate(DataLoader)#_SingleProcess") => Kind::OwnLoader,
        "overhead" if name.name == "torch.profiler has CUPTI" => Kind::DevicesUnwatched,
        "overhead" => Kind::Overhead,
        "dnnl::primitive::execute" => Kind::PrimitiveRun,
        category if category.starts_with("dnnl::") => Kind::PrimitiveSetUp,
        _ if super::rows::is_profile(name) => Kind::Profile,
        _ => Kind::Other,
    }
}

/// What the trace says that the work is, or else what its name suggests.
fn class(name: &Name, kind: Kind) -> Class {
    let stated = match name.category.as_str() {
        "kernel" | "Kernel" => Some(Class::Compute),
        "gpu_memcpy" | "gpu_memset" | "Memcpy" | "Memset" => Some(Class::Memory),
        _ if kind == Kind::Bracket => Some(Class::Other),
        _ => name.stated_class,
    };
    match (stated, class_by_name(&name.name)) {
        // To the driver, a collective is a kernel like any other.
        (Some(Class::Compute), Class::Communication) => Class::Communication,
        (stated, by_name) => stated.unwrap_or(by_name),
    }
}

/// HolisticTraceAnalysis's rule, with AMD's and Ascend's names.
fn class_by_name(name: &str) -> Class {
    let starts_with_any = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
    let is_dma = name.strip_prefix("dma").is_some_and(|rest| !rest.starts_with(char::is_lowercase));
    if is_collective(name) || name.starts_with("hcom_") {
        Class::Communication
    } else if is_dma || starts_with_any(&["Memcpy", "Memset", "MEMCPY_ASYNC", "MEMSET_ASYNC"]) {
        Class::Memory
    } else if name.contains("Memcpy")
        || name.contains("Sync")
        || starts_with_any(&["EVENT_WAIT", "EVENT_RECORD", "NOTIFY_WAIT", "NOTIFY_RECORD"])
    {
        Class::Other
    } else {
        Class::Compute
    }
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
fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("it is valid")
}

/// Whether it is a kernel of NCCL or RCCL, however the trace spells it.
fn is_collective(name: &str) -> bool {
    static LIBRARY: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(void |_Z\d+)?(n|r|ms)ccl.*[Kk]ernel"));
    // Most traces have none, and need not wait for the pattern to compile.
    name.contains("ccl") && LIBRARY.is_match(name)
}

fn may_communicate(name: &str) -> bool {
    static WORDS: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i-u)all_?reduce|all_?gather|reduce_?scatter|all_?to_?all|cross_device"));
    WORDS.is_match(name)
}

fn sends(name: &str) -> Option<bool> {
    let [sends, receives] = ["send", "recv"].map(|word| name.to_ascii_lowercase().contains(word));
    (sends != receives).then_some(sends)
}

fn may_wait(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    ["wait", "join", "barrier", "sync", "recv", "acquire", "result", "run_backward"]
        .iter()
        .any(|word| name.contains(word))
}

/// CUTLASS names such a kernel after its instruction, whose shape is 16 by 8 by 8 on single precision.
fn uses_tf32(kernel: &str) -> bool {
    kernel.contains("tf32") || (kernel.contains("tensorop_s1688") && !kernel.contains("f16"))
}

fn interface(call: &str) -> LaunchKind {
    match () {
        () if call.contains("GraphLaunch") => LaunchKind::Graph,
        () if call.starts_with("cuda") => LaunchKind::Runtime,
        () if call.starts_with("cu") => LaunchKind::Driver,
        () if call.starts_with("hip") => LaunchKind::Hip,
        () if call.starts_with("clEnqueue") => LaunchKind::Opencl,
        () => LaunchKind::Other,
    }
}

/// Those that wait for other ranks. `MPI_Ibarrier` and its like return at once.
fn mpi_peers(call: &str) -> Option<Peers> {
    let call = call.strip_prefix("MPI_")?;
    let starts_with_any = |prefixes: &[&str]| prefixes.iter().any(|prefix| call.starts_with(prefix));
    match () {
        () if call.ends_with("_init") || call == "Reduce_local" => None,
        () if starts_with_any(&["Allgather", "Allreduce", "Alltoall", "Barrier", "Bcast", "Exscan"])
            || starts_with_any(&["Gather", "Reduce", "Scan", "Scatter"]) =>
        {
            Some(Peers::WholeGroup)
        }
        () => starts_with_any(&["Send", "Ssend", "Recv", "Mrecv"]).then_some(Peers::Two),
    }
}

fn collective(Name { name, category, role, .. }: &Name) -> Option<Collective> {
    // Older releases of Nsight Systems have these as NVTX ranges of the domain `MPI`.
    if category.eq_ignore_ascii_case("mpi") {
        return mpi_peers(name).map(|peers| Collective { part: CollectivePart::OnHost, peers });
    }
    if *role == Role::Device {
        // An all-to-all runs as sends and receives too.
        let peers = if name.contains("SendRecv") { Peers::Unknown } else { Peers::WholeGroup };
        return is_collective(name).then_some(Collective { part: CollectivePart::Kernel, peers });
    }
    let (part, operation) = match name.split_once(':').filter(|_| role.section() == Role::Host)? {
        ("gloo", operation) => (CollectivePart::OnHost, operation),
        ("nccl", operation) => (CollectivePart::Request, operation),
        _ => return None,
    };
    let peers = match operation {
        // A batch of sends and receives has this name, like a batch of anything else.
        "coalesced" => Peers::Unknown,
        _ if operation.starts_with("send") || operation.starts_with("recv") => Peers::Two,
        _ => Peers::WholeGroup,
    };
    Some(Collective { part, peers })
}

/// Of `nccl:send 0->1` or `nccl:recv 1<-0`.
pub fn partners(name: &str) -> Option<[u32; 2]> {
    let (_, ranks) = name.split_once(' ')?;
    let (from, to) =
        ranks.split_once("->").or_else(|| ranks.split_once("<-").map(|(to, from)| (from, to)))?;
    Some([from.parse().ok()?, to.parse().ok()?])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn classes_go_by_name() {
        let names =
            ["ncclDevKernel_AllGather", "Memset (Device)", "dma_in", "doMemcpy", "Stream Sync", "nccl"];
        let expected = [Class::Communication, Class::Memory, Class::Memory, Class::Other, Class::Other];
        assert_eq!(names.map(class_by_name)[..], [&expected[..], &[Class::Compute]].concat());
    }

    #[test]
    fn rccl_kernels_are_collectives_in_every_spelling() {
        let names =
            ["void rcclGenericKernel<2>(ncclDevComm*)", "rccl_main_kernel", "_Z21ncclDevKernel_Genericv"];
        assert_eq!(names.map(is_collective), [true; 3]);
        assert!(!is_collective("void reduce_kernel<ncclFloat>()"));
    }
}
