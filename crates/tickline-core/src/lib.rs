//! The recorder and the clock, for Tickline's own crates. Programs use what the crate `tickline` takes from here.

#![allow(missing_docs, reason = "the crate is internal")]

pub mod abi;
pub mod clock;
mod companion;
mod error;
mod events;
mod folder;
mod job;
pub mod os;
mod recorder;
pub mod recording;
mod schedule;
mod size_limit;

pub use companion::{Companion, Hooks};
pub use error::Error;
pub use events::args::{Arg, Value};
pub use events::*;
pub use folder::{
    IfExists, Prepared, check_limit, check_limit_in, limit as limit_folder, numbered as numbered_folder,
    prepare as prepare_folder, prepare_unnamed as prepare_unnamed_folder,
};
pub use job::rank_in;
pub use os::apart::is_drain;
pub use os::clocks::monotonic_ns;
pub use os::mapping::is_safe_in as can_map_in;
pub use os::memory::has_room_for;
pub use os::process::host_name;
pub use os::signal_mask::{SavedErrno, Shield};
pub use os::thread::{Background, id as thread_id};
pub use os::warnings::warn;
#[cfg(target_os = "linux")]
pub use os::{process::image_of, warnings::UNRECORDED};
pub use recorder::cursor::Token;
pub use recorder::elsewhere::{ThreadKey, end_from_elsewhere, forget, this_thread};
pub use recorder::names::{CallSite, Domain, Known, MAX_DYNAMIC_NAMES, MAX_TEXT_BYTES, Site};
pub use recorder::observers::collector::{COLLECTOR, Collector};
pub use recorder::observers::{MAX_PATH_DEPTH, collector, hook};
pub use recorder::output::Output;
pub use recorder::resident::sample_resident_memory;
pub use recorder::stack::{pop_in, pop_slowly, push_with, try_pop};
pub use recorder::thread::{add_overhead, end, finish, tally};
pub use recorder::{OnFull, describe_process, gpu_is_off, variables};
pub use recording::{has_recording, still_maps, without_forks};
pub use schedule::{Schedule, text as schedule_text};
pub use size_limit::tidy as tidy_limited_folder;
pub use tickline_format::entry::Tally;

pub const ENABLED: bool = !cfg!(feature = "disable");
