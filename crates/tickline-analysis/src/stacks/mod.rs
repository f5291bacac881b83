//! Where each thread stands: its state, its open ranges and its stack, at the end of a trace or of its window.

mod collect;
pub(crate) mod text;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tickline_trace::Trace;
use tickline_trace::model::health::Health;
use tickline_trace::model::samples::{Language, State};
use tickline_trace::model::{Error, Interner, Needs, Ns, Window};

use crate::common::SCHEMA;
use crate::common::analysis::{Analysis, Command};

/// A process that ended this long before the last one of its rank is of no interest.
const LONG_GONE_NS: Ns = 2_000_000_000;

/// Where each thread stands.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[schemars(extend("main" = "threads"))]
pub struct Stacks {
    pub schema: u32,
    /// By rank, each process's first thread before its others.
    pub threads: Vec<ThreadStack>,
    pub health: Health,
}

impl Stacks {
    /// The threads that stand at the same place, the most telling first.
    pub fn by_place(&self) -> Vec<Vec<&ThreadStack>> {
        let mut groups = Interner::<_, Vec<&ThreadStack>>::default();
        for thread in &self.threads {
            let state = thread.state.map(|state| if state.is_active() { State::Running } else { state });
            let ranges: Vec<_> = thread.ranges.iter().map(|range| &range.name).collect();
            groups.entry((state, thread.ended, ranges, &thread.frames)).or_default().push(thread);
        }
        let mut groups: Vec<_> = groups.into_values().collect();
        // In a hung job, the few that differ are the news.
        groups.sort_by_key(|group| {
            let is_users = !group[0].ranges.is_empty() || group[0].frames.iter().any(|frame| frame.user);
            (!is_users, !group.iter().any(|thread| thread.main), group[0].rank.is_none(), group.len())
        });
        groups
    }
}

/// A thread, when it was last seen.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ThreadStack {
    pub rank: Option<u32>,
    /// Whether it is its process's first thread.
    pub main: bool,
    pub name: String,
    /// Its rank, process or file.
    pub process: String,
    pub program: String,
    pub pid: String,
    pub tid: String,
    /// Its process has ended since.
    pub ended: bool,
    /// Null without samples.
    pub state: Option<State>,
    /// For how long every sample has had these Python frames or, without any, this stack.
    pub unchanged_s: Option<f64>,
    /// Its open ranges, innermost first.
    pub ranges: Vec<OpenRange>,
    /// Innermost first.
    pub frames: Vec<Frame>,
}

/// A range that a thread is in.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct OpenRange {
    pub name: String,
    pub category: String,
    pub so_far_s: f64,
}

/// A call on a stack.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "StackFrame")]
pub struct Frame {
    pub function: String,
    /// Its source file or, where that is not known, its binary.
    pub file: Option<String>,
    pub line: Option<u32>,
    pub language: Language,
    /// Whether it is in the user's own code.
    pub user: bool,
}

/// A process's threads, and when it was last seen.
#[derive(Serialize, Deserialize)]
pub struct Seen {
    /// Its recording, and its rank.
    member: (String, Option<u32>),
    at: Ns,
    /// It was there for as long as anything was seen.
    is_there: bool,
    pub(crate) threads: Vec<ThreadStack>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize, clap::Args)]
#[serde(default)]
pub struct Options {
    #[arg(skip)]
    pub window: Window,
}

impl Analysis for Options {
    const NAME: &str = "stacks";
    type Partial = Vec<Seen>;
    type Output = Stacks;

    fn needs(&self) -> Needs {
        collect::NEEDS
    }

    fn of(&self, trace: &Trace) -> Result<(Vec<Seen>, Health), Error> {
        let mut collector = collect::Collector::new(trace);
        let health = trace.replay(self.window, &mut collector)?;
        Ok((Vec::from_iter(collector.finish(self.window)), health))
    }

    fn merge(all: &mut Vec<Seen>, later: Vec<Seen>) {
        all.extend(later);
    }

    fn finish(&self, mut all: Vec<Seen>, health: Health) -> Result<Stacks, Error> {
        let mut latest = BTreeMap::<_, Ns>::new();
        for seen in &all {
            latest.entry(seen.member.clone()).and_modify(|at| *at = seen.at.max(*at)).or_insert(seen.at);
        }
        let living: foldhash::HashSet<_> =
            all.iter().filter(|seen| seen.is_there).map(|seen| seen.member.clone()).collect();
        // What has ended beside a process that runs on, such as a shell's last command, tells nothing.
        all.retain(|seen| {
            let is_recent = seen.at >= latest[&seen.member].saturating_sub(LONG_GONE_NS);
            seen.is_there || is_recent && !living.contains(&seen.member)
        });
        all.sort_by_key(|seen| (seen.member.1.is_none(), seen.member.1));
        Ok(Stacks {
            schema: SCHEMA,
            threads: all.into_iter().flat_map(|seen| seen.threads).collect(),
            health,
        })
    }
}

impl Command for Options {
    const ABOUT: &str =
        "Show each thread's state, open ranges and stack, as of a running, hung or killed program";

    fn window(&mut self) -> &mut Window {
        &mut self.window
    }

    fn keep_top(stacks: &mut Stacks, top: Option<usize>) {
        stacks.threads.truncate(top.unwrap_or(usize::MAX));
    }

    fn text(&self, stacks: &Stacks, top: Option<usize>, width: usize) -> String {
        text::render(stacks, top, width)
    }
}
