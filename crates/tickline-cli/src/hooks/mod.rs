//! The environment that has an unmodified program load `libtickline.so` and record.

pub mod options;

use std::env;
use std::ffi::OsString;
use std::path::Path;

use tickline_core::variables;

/// Variables that name the one tool that a library talks to, and what that tool gets.
const SINGLE_TOOL: [(&str, &str); 2] =
    [("NVTX_INJECTION64_PATH", "NVTX ranges"), ("INTEL_LIBITTNOTIFY64", "ITT tasks")];

/// `shapes`, `modules`, `lines` and `memory`, with commas between.
const PYTORCH: &str = "TICKLINE_PYTORCH";

/// What the hooks are to do.
#[derive(Clone, Copy, Default)]
pub struct Wishes {
    /// Record the input shapes of PyTorch's operators.
    pub shapes: bool,
    /// Record a range for each of PyTorch's modules.
    pub modules: bool,
    /// Record the user's line that called each of PyTorch's operators.
    pub lines: bool,
    /// Record PyTorch's allocations.
    pub memory: bool,
    /// Leave CUPTI and OpenCL alone.
    pub no_gpu: bool,
    /// Leave a hook to another tool that has it already.
    pub give_way: bool,
}

/// What to set, and what the recording's health should say of it.
#[derive(Default)]
pub struct Hooks {
    /// Names and values.
    pub variables: Vec<(&'static str, OsString)>,
    /// Sentences.
    pub notes: Vec<String>,
}

impl Hooks {
    /// For the library at this absolute path, on top of this process's environment.
    pub fn new(library: &Path, wishes: Wishes) -> Self {
        let mut hooks = Self::default();
        hooks.variables.push((variables::LIBRARY, library.into()));
        if cfg!(not(target_os = "linux")) {
            return hooks;
        }
        for (variable, events) in SINGLE_TOOL {
            hooks.claim(variable, events, library, wishes.give_way);
        }
        if wishes.no_gpu || tickline_core::gpu_is_off() {
            hooks.variables.push((variables::GPU, "off".into()));
        } else {
            // Taking it from Nsight or a debugger would break them.
            hooks.claim("CUDA_INJECTION64_PATH", "CUDA's kernels and calls", library, true);
            // The first is nearest to the driver, so the user's layers see only what the program does.
            hooks.prepend("OPENCL_LAYERS", "OpenCL's commands", library);
        }
        hooks.prepend("PYTHONPATH", "PyTorch operators", &library.with_file_name("_startup"));
        let extras = [
            wishes.shapes.then_some("shapes"),
            wishes.modules.then_some("modules"),
            wishes.lines.then_some("lines"),
            wishes.memory.then_some("memory"),
        ];
        hooks.variables.push((PYTORCH, extras.into_iter().flatten().collect::<Vec<_>>().join(",").into()));
        hooks
    }

    fn claim(&mut self, variable: &'static str, events: &str, library: &Path, give_way: bool) {
        let is_ours = |path: &OsString| Path::new(path).file_name() == library.file_name();
        let taken = env::var_os(variable).is_some_and(|other| !other.is_empty() && !is_ours(&other));
        if taken && give_way {
            return self.notes.push(format!("{events} were not recorded, as {variable} names another tool"));
        }
        self.notes.extend(
            taken.then(|| format!("{variable} named another tool, which got no {events} in this run")),
        );
        self.variables.push((variable, library.into()));
    }

    /// Puts `path` at the front of a list of paths, and keeps the user's own.
    fn prepend(&mut self, variable: &'static str, events: &str, path: &Path) {
        let theirs = env::var_os(variable).filter(|list| !list.is_empty());
        // An outer launcher may have another copy of the library, which would record everything again.
        let is_ours = |other: &Path| other == path || other.ends_with("libtickline.so");
        let others = theirs.iter().flat_map(env::split_paths).filter(|other| !is_ours(other));
        match env::join_paths([path.into()].into_iter().chain(others)) {
            Ok(list) => self.variables.push((variable, list)),
            Err(_) => self.notes.push(format!(
                "{events} were not recorded, as {variable} cannot hold {}, which has a colon in it",
                path.display()
            )),
        }
    }
}
