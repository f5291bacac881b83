//! Tells the traces that we cannot read from the files that are no traces, by their names and first bytes.

use std::io::Read;
use std::path::{Path, PathBuf};

use jiter::Jiter;
use memchr::memmem;

use crate::source::Source;

/// SQLite has its tables' names this far in.
const HEAD_BYTES: u64 = 64 << 10;

const COMPRESSIONS: [&str; 9] = [".gz", ".zst", ".zstd", ".xz", ".lzma", ".bz2", ".lz4", ".br", ".z"];
/// The endings of a file that is still being written or copied.
const UNFINISHED: [&str; 10] = [
    ".tmp",
    ".temp",
    ".part",
    ".partial",
    ".filepart",
    ".crdownload",
    ".download",
    ".incomplete",
    ".inprogress",
    ".gstmp",
];
const ARCHIVES: [&str; 5] = [".tar", ".tgz", ".txz", ".zip", ".7z"];

/// The first bytes of xz, bzip2 and LZ4.
const UNREAD_COMPRESSIONS: [&[u8]; 3] = [b"\xfd7zXZ\0", b"BZh", b"\x04\x22\x4d\x18"];

/// The ends of the names of protobuf traces, which are read if their content agrees.
const PROTOBUFS: [&str; 6] =
    [".xplane.pb", ".pftrace", ".perfetto", ".perfetto-trace", ".perfetto_trace", "trace.pb"];

/// Other profilers' formats, by the ends of their names.
const BY_NAME: [(&str, &[&str]); 10] = [
    ("Nsight", &[".nsys-rep", ".qdrep", ".qdstrm", ".ncu-rep"]),
    ("nvprof", &[".nvvp", ".nvprof"]),
    ("rocprof", &[".rpd", "_results.db", "_api_trace.csv", "_kernel_trace.csv", "_copy_trace.csv"]),
    ("V8", &[".cpuprofile"]),
    ("speedscope", &[".speedscope.json"]),
    ("pprof or cProfile", &[".pprof", ".prof", ".pstats"]),
    ("Tracy", &[".tracy"]),
    ("Score-P", &[".otf2"]),
    ("Windows or .NET", &[".etl", ".nettrace"]),
    ("Java Flight Recorder", &[".jfr"]),
];

/// Other profilers' formats, by how they start and what they have soon after.
const BY_CONTENT: [(&str, &str, &str); 6] = [
    ("nvprof", "SQLite format 3", "CUPTI_ACTIVITY_KIND"),
    ("rocprof", "SQLite format 3", "rocpd_"),
    ("perf", "PERFILE2", ""),
    ("ftrace", "# tracer:", ""),
    ("speedscope", "{", "speedscope.app/file-format-schema"),
    ("the Firefox Profiler", "{", "\"preprocessedProfileVersion\""),
];

/// A file's name in lower case, without the endings of compressions and of a file that is being written.
fn inner_name(path: &Path) -> Option<String> {
    let name = path.file_name()?.to_string_lossy().to_lowercase();
    let mut inner = name.as_str();
    while let Some(rest) =
        COMPRESSIONS.iter().chain(&UNFINISHED).find_map(|ending| inner.strip_suffix(ending))
    {
        inner = rest.trim_end_matches('_');
    }
    // macOS keeps the attributes of `NAME` in `._NAME`.
    (!name.starts_with("._")).then(|| inner.into())
}

pub fn is_named_as_json(path: &Path) -> bool {
    inner_name(path).is_some_and(|name| name.ends_with(".json"))
}

fn profiler_by_name(name: &str) -> Option<&'static str> {
    let has_name = |(_, endings): &(_, &[&str])| endings.iter().any(|ending| name.ends_with(ending));
    BY_NAME.into_iter().find(has_name).map(|(profiler, _)| profiler)
}

fn is_named_as_protobuf(name: &str) -> bool {
    PROTOBUFS.iter().any(|ending| name.ends_with(ending))
}

fn mentions_tracing(name: &str) -> bool {
    ["trace", "profil", "timeline", "tickline"].iter().any(|word| name.contains(word))
}

/// Whether the name is reason enough to look inside.
pub fn is_named_as_trace(path: &Path) -> bool {
    inner_name(path).is_some_and(|name| {
        name.contains(".json")
            || mentions_tracing(&name)
            || profiler_by_name(&name).is_some()
            || is_named_as_protobuf(&name)
    })
}

/// What kind of trace the file is, if it is one or may well hold one. It is known to be none that we read.
pub fn describe(path: &Path) -> Option<String> {
    let (name, mut head) = (inner_name(path)?, Vec::new());
    // What precedes damage will do.
    let _ = Source::open(path).ok()?.text(&|_| {}).ok()?.take(HEAD_BYTES).read_to_end(&mut head);
    // This also makes ASCII of UTF-16.
    let text: Vec<u8> = head.iter().copied().filter(|byte| (1..128).contains(byte)).collect();
    let (text, has) = (text.trim_ascii_start(), |part: &str| memmem::find(&text, part.as_bytes()).is_some());

    let by_content =
        BY_CONTENT.into_iter().find(|(_, start, part)| text.starts_with(start.as_bytes()) && has(part));
    if let Some(profiler) = profiler_by_name(&name).or(by_content.map(|(profiler, ..)| profiler)) {
        return Some(format!("is in a format of {profiler}"));
    }
    if matches!(text, [b'{' | b'[', ..]) && (has("raceEvents\"") || (has("\"ph\"") && has("\"ts\""))) {
        return Some("has trace events, but not as one JSON array in UTF-8 (JSON lines need `jq -s`)".into());
    }
    if name.ends_with(".pt.trace.json") || has_trace_header(text) {
        return Some("has the name or the header of a trace, but no `traceEvents`".into());
    }
    if is_named_as_protobuf(&name) {
        return Some(
            "has the name of a trace, but starts with neither an XPlane nor a packet of Perfetto".into(),
        );
    }
    let archived = ARCHIVES.iter().any(|ending| name.ends_with(ending));
    if archived && (mentions_tracing(&name) || has(".json") || has(".seg")) {
        return Some("is an archive that may hold traces, so unpack it".into());
    }
    // With no other ending, nothing says that it is something else.
    let ending = name.rsplit_once('.').map(|(_, ending)| ending);
    let may_be_json = ending.is_none_or(|ending| ending.contains("json") || ending == "trace");
    (may_be_json && UNREAD_COMPRESSIONS.iter().any(|magic| head.starts_with(magic)))
        .then(|| "is compressed with neither gzip nor zstd, so unpack it".into())
}

/// Whether `text` starts an object with keys that only the writers of traces use.
fn has_trace_header(text: &[u8]) -> bool {
    let (mut jiter, mut keys) = (Jiter::new(text), Vec::new());
    let mut next = jiter.next_object().ok().flatten().map(String::from);
    while let Some(key) = next {
        keys.push(key);
        next = jiter.next_skip().ok().and_then(|()| jiter.next_key().ok().flatten().map(String::from));
    }
    let has_any = |wanted: &[&str]| keys.iter().any(|key| wanted.contains(&key.as_str()));
    has_any(&["distributedInfo", "baseTimeNanoseconds", "displayTimeUnit"])
        || (has_any(&["schemaVersion"]) && has_any(&["deviceProperties", "computeProperties", "traceName"]))
}

/// The names under which the same tool puts the same events beside `path` in a form that we read.
pub fn readable_twins(path: &Path) -> impl Iterator<Item = PathBuf> {
    const TWINS: [(&str, &str); 2] = [(".nsys-rep", ".sqlite"), (".qdrep", ".sqlite")];
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    TWINS
        .into_iter()
        .filter_map(move |(own, twin)| Some(path.with_file_name(name.strip_suffix(own)?.to_owned() + twin)))
}
