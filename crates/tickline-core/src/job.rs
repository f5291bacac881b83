//! What a launcher's environment says of this process's job.

use std::env;

use tickline_format::color::stable_hash;
use tickline_format::entry::{Process, Worker};

use crate::os::process;

/// Here and below, the launcher nearest to the program comes first.
const RANKS: [&str; 6] = ["RANK", "RANK_ID", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID"];

/// For each launcher, the variables that are the same on all ranks that it starts together.
const LAUNCHES: [&[&str]; 8] = [
    &["TORCHELASTIC_RUN_ID", "MASTER_ADDR", "MASTER_PORT", "WORLD_SIZE"],
    &["PMIX_NAMESPACE"],
    &["OMPI_MCA_ess_base_jobid"],
    &["PMI_JOBID"],
    &["PMI_SIZE"],
    &["SLURM_JOB_ID", "SLURM_STEP_ID"],
    &["MASTER_ADDR", "MASTER_PORT", "WORLD_SIZE"],
    &["SLURM_JOB_ID"],
];

fn number(variable: &str) -> Option<u32> {
    env::var(variable).ok()?.trim().parse().ok()
}

/// `NAME=VALUE` for each of `variables`, if all are set.
fn settings(variables: &[&str]) -> Option<Vec<String>> {
    variables.iter().map(|name| Some(format!("{name}={}", env::var(name).ok()?))).collect()
}

/// This process's rank in its job.
pub fn rank() -> Option<u32> {
    rank_in(|name| env::var(name).ok())
}

/// The rank of a process whose environment has these values.
pub fn rank_in(value_of: impl Fn(&str) -> Option<String>) -> Option<u32> {
    RANKS.into_iter().find_map(|name| value_of(name)?.trim().parse().ok())
}

/// A process that a job's launcher started, or one of its descendants.
pub struct Member {
    pub rank: u32,
    /// Names the ranks that were started together. Some launchers use a name again.
    pub launch: String,
    /// Names the Slurm job, which outlasts its steps and its requeues.
    pub allocation: Option<String>,
    /// The process that the launcher started.
    pub worker: Process,
    pub agent: Option<Agent>,
}

/// The torchrun of one node, which outlasts its workers.
pub struct Agent {
    /// The same for all its workers, and for no others.
    pub id: u64,
    /// Names its job, whichever nodes that has. A later job may have the same name.
    pub run: String,
    /// It counts only failures of its own workers, and not restarts for the sake of other nodes.
    pub failures: u32,
    /// Its number among the job's nodes, until the next restart.
    pub node: u32,
    pub node_count: u32,
    /// Empty if it cannot be seen from here.
    pub process: Process,
}

impl Member {
    pub fn from_environment() -> Option<Self> {
        let (variable, rank) = RANKS.into_iter().find_map(|name| Some((name, number(name)?)))?;
        let launch = LAUNCHES.into_iter().find_map(settings)?;
        let inherited = [launch.clone(), settings(&[variable])?].concat();
        let mut lineage = process::lineage().peekable();
        let mut worker = lineage.next()?;
        while let Some(parent) = lineage.next_if(|parent| process::began_with(parent, &inherited)) {
            worker = parent;
        }
        // A requeued job has its old id.
        let launch = [launch, settings(&["SLURM_RESTART_COUNT"]).unwrap_or_default()].concat().join(" ");
        // The batch script's own launch is named by the job's id alone.
        let allocation = settings(&["SLURM_JOB_ID"]).map(|id| format!("any step of {}", id.concat()));
        Some(Self { rank, launch, allocation, worker, agent: Agent::from_environment(lineage.next()) })
    }

    /// As a stream describes it.
    pub fn worker(&self) -> Worker {
        Worker { launch: stable_hash(self.launch.as_bytes()), id: self.worker.id() }
    }
}

impl Agent {
    fn from_environment(parent: Option<Process>) -> Option<Self> {
        let (error_file, process) =
            (env::var("TORCHELASTIC_ERROR_FILE").unwrap_or_default(), parent.unwrap_or_default());
        // Each agent makes a log folder with a random name, which also shows inside a container.
        let logs = error_file.rsplit_once("/attempt_");
        Some(Self {
            id: logs.map_or_else(|| process.id(), |(folder, _)| stable_hash(folder.as_bytes())),
            run: settings(&["TORCHELASTIC_RUN_ID"])?.concat(),
            failures: number("TORCHELASTIC_RESTART_COUNT")?,
            node: number("GROUP_RANK").unwrap_or(0),
            node_count: number("GROUP_WORLD_SIZE").unwrap_or(1),
            process,
        })
    }
}
