//! What kind of work a kernel is, and a shorter name for it.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::model::NameId;
use crate::trace::{Body, Trace};

/// What device work does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Class {
    /// Any kernel of no other class.
    Compute,
    /// A kernel of NCCL, RCCL or HCCL.
    Communication,
    /// A copy or fill.
    Memory,
    /// A wait, or a device range that stands in for unknown work.
    Other,
}

impl Class {
    /// The class of the work with this name: what `trace` says it is, or else what the name suggests.
    pub fn in_trace(trace: &Trace, id: NameId) -> Self {
        let name = &trace.catalog[id];
        let stated = match (name.category.as_str(), &trace.body) {
            ("kernel" | "Kernel", _) => Some(Self::Compute),
            ("gpu_memcpy" | "gpu_memset" | "Memcpy" | "Memset", _) => Some(Self::Memory),
            _ if name.brackets_work() => Some(Self::Other),
            (_, Body::Imported(events)) => events.stated_class(id),
            _ => None,
        };
        match (stated, Self::of(&name.name)) {
            // To the driver, a collective is a kernel like any other.
            (Some(Self::Compute), Self::Communication) => Self::Communication,
            (stated, by_name) => stated.unwrap_or(by_name),
        }
    }

    /// What the name alone suggests: HolisticTraceAnalysis's rule, with AMD's and Ascend's names.
    pub fn of(name: &str) -> Self {
        let starts_with_any = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
        let is_dma = name.strip_prefix("dma").is_some_and(|rest| !rest.starts_with(char::is_lowercase));
        if is_collective(name) || name.starts_with("hcom_") {
            Self::Communication
        } else if is_dma || starts_with_any(&["Memcpy", "Memset", "MEMCPY_ASYNC", "MEMSET_ASYNC"]) {
            Self::Memory
        } else if name.contains("Memcpy")
            || name.contains("Sync")
            || starts_with_any(&["EVENT_WAIT", "EVENT_RECORD", "NOTIFY_WAIT", "NOTIFY_RECORD"])
        {
            Self::Other
        } else {
            Self::Compute
        }
    }
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("it is valid")
}

/// Whether it is a kernel of NCCL or RCCL, however the trace spells it.
pub fn is_collective(name: &str) -> bool {
    static LIBRARY: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(void |_Z\d+)?(n|r|ms)ccl.*[Kk]ernel"));
    LIBRARY.is_match(name)
}

/// Whether a kernel of the class compute probably moves data between devices.
pub fn may_communicate(name: &str) -> bool {
    static WORDS: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?i-u)all_?reduce|all_?gather|reduce_?scatter|all_?to_?all|cross_device"));
    WORDS.is_match(name)
}

pub fn demangle(name: &str) -> Cow<'_, str> {
    // ROCm names a kernel after its descriptor.
    let name = name.strip_suffix(".kd").unwrap_or(name);
    let symbol = name.starts_with("_Z").then(|| cpp_demangle::Symbol::new(name).ok()).flatten();
    symbol.and_then(|symbol| symbol.demangle().ok()).map_or(name.into(), Cow::Owned)
}

/// What stands between the return type and the parameters, if `name` is a function's signature.
fn function_of(name: &str) -> Option<&str> {
    let mut depth = 0;
    let mut outside_brackets = name.char_indices().rev().filter(|&(_, character)| {
        depth += i64::from(matches!(character, ')' | '>')) - i64::from(matches!(character, '(' | '<'));
        depth == 0
    });
    let (end, _) = outside_brackets.next().filter(|&(_, character)| character == '(')?;
    let start = outside_brackets.find(|&(_, character)| character == ' ').map_or(0, |(space, _)| space + 1);
    // A copy's ` (Pinned to Device)` follows a space, and is no list of parameters.
    Some(&name[start..end]).filter(|function| !function.is_empty())
}

/// `name` demangled, without its return type, its parameters and its template arguments' namespaces.
pub fn short_name(name: &str) -> String {
    static NAMESPACES: LazyLock<Regex> = LazyLock::new(|| pattern(r"([<, (])(?:[A-Za-z0-9_]+::)+"));
    let name = demangle(name).replace("(anonymous namespace)::", "");
    let name = function_of(&name).unwrap_or(name.trim_start_matches("void "));
    let (function, arguments) = name.split_at(name.find('<').unwrap_or(name.len()));
    function.to_owned() + &NAMESPACES.replace_all(arguments, "$1").replace(" >", ">")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn classes_go_by_name() {
        let names =
            ["ncclDevKernel_AllGather", "Memset (Device)", "dma_in", "doMemcpy", "Stream Sync", "nccl"];
        let expected = [Class::Communication, Class::Memory, Class::Memory, Class::Other, Class::Other];
        assert_eq!(names.map(Class::of)[..], [&expected[..], &[Class::Compute]].concat());
    }

    #[test]
    fn rccl_kernels_are_collectives_in_every_spelling() {
        let names =
            ["void rcclGenericKernel<2>(ncclDevComm*)", "rccl_main_kernel", "_Z21ncclDevKernel_Genericv"];
        assert_eq!(names.map(is_collective), [true; 3]);
        assert!(!is_collective("void reduce_kernel<ncclFloat>()"));
    }

    #[test]
    fn short_names_keep_what_tells_kernels_apart() {
        let cases = [
            ("_ZN2at6native4fillIfEEvPT_i.kd", "at::native::fill<float>"),
            (
                "void at::(anonymous namespace)::map<4, at::Add<c10::Half> >(int, f(int))",
                "at::map<4, Add<Half>>",
            ),
            ("Memcpy HtoD (Pageable -> Device)", "Memcpy HtoD (Pageable -> Device)"),
            ("std::enable_if<(8) == 0, void>::type vllm::norm<8>(float*)", "vllm::norm<8>"),
            ("Memcpy (Pinned)", "Memcpy (Pinned)"),
            ("_Znot a symbol", "_Znot a symbol"),
            ("(odd))", "(odd))"),
        ];
        for (name, short) in cases {
            assert_eq!(short_name(name), short);
        }
    }
}
