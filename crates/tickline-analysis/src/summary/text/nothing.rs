//! Why a summary has no rows.

use tickline_trace::model::Window;
use tickline_trace::model::health::{Ending, ProcessHealth};

use super::Tables;

impl Tables<'_> {
    pub(super) fn explain_nothing(&mut self) {
        let health = &self.summary.health;
        let any = |is: fn(&ProcessHealth) -> bool| health.processes.iter().any(is);
        let imported = any(|process| process.clock.is_none() && process.ended == Ending::Unknown);
        let lines: &[&str] = match () {
            () if self.options.filter.is_some() && self.summary.ranges > 0 => &["No name matches --filter."],
            () if self.options.filter.is_some() && self.summary.sampled.sample_rate_hz.is_some() => &[
                "No name matches --filter. It looks at ranges and at where samples end; --tree without it shows their callers.",
            ],
            () if self.options.window != Window::default() => {
                &["No range lies in that window. --from and --to count from the trace's start."]
            }
            () if imported => &["The trace has no ranges."],
            () if !health.complete => &["No ranges could be read; the notes below say why."],
            () if any(|process| {
                process.signal.is_some() || process.exit_code.is_some_and(|code| code != 0)
            }) =>
            {
                &["No ranges were recorded: the program failed before it finished one."]
            }
            () if any(|process| process.clock.is_some()) => &[
                "No ranges were recorded, although the program reached Tickline.",
                "Check that it was not paused, and that it ran past --delay and had ranges within --duration.",
            ],
            () => &[
                "No ranges were recorded: nothing came from PyTorch, CUDA, OpenCL, NVTX, ITT or Tickline.",
                "Mark what to time: `with nvtx.annotate(\"load\")` in Python (pip install nvtx), `nvtx3::scoped_range` in C++ or `tickline::range!` in Rust.",
                "If it has ranges, check that they are switched on: no NVTX_DISABLE, TICKLINE_DISABLE or `disable` feature.",
                "PyTorch is not seen under `python -I`, `-E` or `-S`, or if a script replaces PYTHONPATH.",
                "sudo, ssh and containers drop TICKLINE_OUTPUT and NVTX_INJECTION64_PATH; run `tickline record` inside them.",
                "`tickline doctor` checks this machine, and `tickline demo` shows a run that works.",
            ],
        };
        match lines {
            [only] => self.page.paragraph(only),
            _ => self.page.list(lines[0], &lines[1..]),
        }
        if !imported && health.complete && self.options.filter.is_none() {
            self.page.paragraph(match self.summary.sampled.sample_rate_hz {
                Some(_) => "There are too few samples for a table of lines; a longer run or a higher --sample-rate gives more.",
                None => "There are no samples either: sampling was off, or the program ended before the first was due.",
            });
        }
    }
}
