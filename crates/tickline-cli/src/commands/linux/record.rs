use std::ffi::OsString;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::time::Duration;

use anyhow::{Context, anyhow};
use tickline::IfExists;
use tickline_analysis::overview;
use tickline_analysis::roofline::Peaks;
use tickline_analysis::summary::{self, Options};
use tickline_core::{Prepared, variables};
use tickline_format::entry::Entry;
use tickline_format::layout::{LEDGER, MARKER};
use tickline_query::terminal::warn;
use tickline_query::values::wrong_usage;
use tickline_query::{terminal, values};
use tickline_sampler::Settings;

use crate::commands::{reading, watch};
use crate::hooks::{self, Hooks, Wishes};
use crate::launch::attach::Target;
use crate::launch::library::Library;
use crate::launch::log::{LauncherLog, exit_of};
use crate::launch::salvage;
use crate::launch::sampling::{self, Rate};
use crate::launch::signals::{self, Relay};

/// Where `execvp` looks without a `PATH`.
const DEFAULT_SEARCH_PATH: &str = "/bin:/usr/bin";

#[derive(clap::Args, Default)]
pub struct Arguments {
    /// The recording's folder [default: a new run-N.tickline]
    #[arg(short, long, value_name = "DIR")]
    pub output: Option<PathBuf>,
    /// Add to the recording in DIR
    #[arg(long, requires = "output", conflicts_with = "force")]
    pub append: bool,
    /// Replace the recording in DIR. Nothing else is ever replaced
    #[arg(long, requires = "output")]
    pub force: bool,
    /// What a thread does when events come faster than they can be written [default: wait]
    #[arg(long, value_parser = ["wait", "drop"])]
    pub on_full: Option<String>,
    /// How far each process's buffer may grow, besides 8 KiB a thread [default: 4MiB]
    #[arg(long, value_name = "SIZE", value_parser = values::size)]
    pub buffer_size: Option<u64>,
    /// Keep the folder within this size, at least 1MB, by shedding the oldest events
    #[arg(long, value_name = "SIZE", value_parser = max_size)]
    pub max_size: Option<u64>,
    /// Keep only the ranges and samples from this long after the launch, such as 10s
    #[arg(long, value_name = "TIME", value_parser = values::duration)]
    pub delay: Option<Duration>,
    /// Keep only those that begin within this time after the delay. The program runs on
    #[arg(long, value_name = "TIME", value_parser = values::duration)]
    pub duration: Option<Duration>,
    /// Keep only these steps: 10:20 is steps 10 to 19, counted from 0. An optimizer's step ends a step
    #[arg(long, value_name = "FROM:TO", value_parser = values::steps)]
    pub steps: Option<std::ops::Range<u64>>,
    /// Also record the input shapes of PyTorch's operators, for their FLOP and `summary --by shape`
    #[arg(long)]
    pub shapes: bool,
    /// Also record a range for each PyTorch module, named by its path in the model
    #[arg(long)]
    pub modules: bool,
    /// Also record the line of your code that called each PyTorch operator, for `summary --by line`
    #[arg(long)]
    pub lines: bool,
    /// Also record PyTorch's allocations, with their operators and lines, for `tickline memory`
    #[arg(long)]
    pub memory: bool,
    /// Print the step time, the heaviest lines and the memory every few seconds while the program runs
    #[arg(long)]
    pub watch: bool,
    #[command(flatten)]
    pub rate: Rate,
    /// Sample this running process and its children instead, until Ctrl-C or the end of --duration
    #[arg(long, conflicts_with_all = ["command", "on_full", "buffer_size", "steps", "shapes", "modules", "lines", "memory", "no_gpu"])]
    pub pid: Option<u32>,
    /// Where perf's events are refused, get running threads' native stacks from a preloaded signal handler
    #[arg(long, conflicts_with = "pid")]
    pub sample_signal: bool,
    /// Record no CUDA or OpenCL work, and leave CUPTI to another tool
    #[arg(long)]
    pub no_gpu: bool,
    /// Print no table at the end
    #[arg(short, long)]
    pub quiet: bool,
    /// The program and its arguments
    #[arg(required_unless_present = "pid", trailing_var_arg = true, value_name = "CMD")]
    pub command: Vec<OsString>,
}

pub fn run(arguments: Arguments) -> anyhow::Result<u8> {
    match arguments.pid {
        Some(pid) => attach(pid, &arguments).map(|()| 0),
        None => record(&arguments).map(signals::end_like),
    }
}

fn attach(pid: u32, arguments: &Arguments) -> anyhow::Result<()> {
    if arguments.rate.is_off() {
        return Err(wrong_usage("--pid records only samples, so --sample-rate cannot be 0"));
    }
    let (target, max_size) = (Target::find(pid)?, max_size_of(arguments)?);
    let (shown, Prepared { folder, .. }) = prepare_folder_within(max_size, arguments)?;
    if arguments.duration.is_none() && !arguments.quiet {
        warn(&format!("sampling process {pid} until it ends; press Ctrl-C to stop sooner"));
    }
    let settings = |start_ns| {
        let window = sampling::window(start_ns, arguments.delay, arguments.duration);
        Some(Settings { window, ..arguments.rate.settings(&folder, start_ns)? })
    };
    watch::during(arguments.watch.then_some(&folder), || target.sample(&folder, settings))?;
    if arguments.quiet { Ok(()) } else { print_table(&shown) }
}

fn record(arguments: &Arguments) -> anyhow::Result<ExitStatus> {
    // First, while this is the only thread and before a write can raise SIGXFSZ.
    let mut relay = Relay::new(&arguments.command).context("cannot take over signals")?;
    hooks::options::leave_outer_recording();
    let program = &arguments.command[0];
    // Before --force can delete anything.
    let search_path = std::env::var_os("PATH").unwrap_or_else(|| DEFAULT_SEARCH_PATH.into());
    which::which_in(program, Some(search_path), ".").map_err(|_| {
        anyhow!("cannot run {}: there is no such program, or it is not executable", program.display())
    })?;
    let max_size = max_size_of(arguments)?;
    let mut notes = Vec::new();
    // Before the folder is ours, since another run sees that it is in use only once the log has begun.
    let library = Library::unpack().inspect_err(|error| {
        notes.push(format!("only a program's own Tickline ranges were recorded: {error:#}"))
    });
    let (shown, Prepared { folder, job_start_ns }) = prepare_folder_within(max_size, arguments)?;
    let mut command = command(arguments, &folder);
    if let Ok(library) = &library {
        let wishes = Wishes {
            shapes: arguments.shapes,
            modules: arguments.modules,
            lines: arguments.lines,
            memory: arguments.memory,
            no_gpu: arguments.no_gpu,
            give_way: false,
        };
        let hooks = Hooks::new(library.path(), wishes);
        command.envs(hooks.variables);
        notes.extend(hooks.notes);
        let preloaded = arguments.sample_signal.then(|| arguments.rate.preload_signal(library, &mut command));
        notes.extend(
            preloaded.and_then(Result::err).map(|error| format!("--sample-signal was left out: {error:#}")),
        );
    }
    notes.iter().for_each(|note| warn(note));
    let of_options = option_notes(arguments).map(|text| Entry::note("recorded_with_option", text));
    let notes = notes.into_iter().map(|text| Entry::note("hook_left_out", text)).chain(of_options);

    let start = tickline_core::clock::sync_point();
    let job_start_ns = job_start_ns.unwrap_or(start.wall_ns);
    pass_window(&mut command, arguments, job_start_ns);
    hooks::options::list_in(&mut command);
    let mut log = LauncherLog::begin(&folder, &arguments.command, start, notes)?;
    log.direct_warnings(&mut command);
    let mut child = relay.spawn(&mut command).map_err(|error| {
        log.discard();
        remove_if_unused(&folder);
        anyhow!("cannot run {}: {error}", program.display())
    })?;
    relay.release_descriptors();
    let settings = arguments.rate.settings(&folder, start.monotonic_ns).map(|settings| Settings {
        window: sampling::window(
            start.monotonic_ns.saturating_add_signed(job_start_ns.saturating_sub(start.wall_ns)),
            arguments.delay,
            arguments.duration,
        ),
        heritage: sampling::heritage(&command),
        is_scheduled: arguments.steps.is_some() || std::env::var_os(variables::SCHEDULE).is_some(),
        ..settings
    });
    let pid = child.id();
    let (ended, sampled) = sampling::during(pid, settings, || {
        watch::during(arguments.watch.then_some(&folder), || {
            relay.wait(&mut child).map(|status| (status, exit_of(pid, status)))
        })
    });
    let (status, exit) = ended.context("cannot wait for the program")?;
    // From here on, nothing may change the exit status that the program has earned.
    let problems = [log.end(Some(exit), &sampled), sampled, salvage::bring_in_rings(&folder)];
    drop(relay);
    let table = (!arguments.quiet).then(|| print_table(&shown));
    problems.into_iter().chain(table).filter_map(Result::err).for_each(|error| warn(&format!("{error:#}")));
    Ok(status)
}

/// What a reader should know of the options that left something out.
fn option_notes(arguments: &Arguments) -> impl Iterator<Item = String> {
    let time = |option, time| format!("{option} {}", humantime::format_duration(time));
    let options = [
        arguments.delay.map(|delay| time("--delay", delay)),
        arguments.duration.map(|duration| time("--duration", duration)),
        (arguments.no_gpu || tickline_core::gpu_is_off())
            .then(|| "--no-gpu, so there are no kernels or copies".into()),
        arguments.steps.as_ref().map(|steps| match steps.end {
            u64::MAX => format!("--steps {}:", steps.start),
            end => format!("--steps {}:{end}", steps.start),
        }),
    ];
    options.into_iter().flatten().map(|option| format!("recorded with {option}"))
}

fn max_size(text: &str) -> Result<u64, String> {
    tickline_core::check_limit(values::size(text)?).map_err(|error| error.to_string())
}

fn max_size_of(arguments: &Arguments) -> anyhow::Result<Option<u64>> {
    if arguments.max_size.is_some() {
        return Ok(arguments.max_size);
    }
    let text = std::env::var(variables::MAX_SIZE).ok().filter(|text| !text.is_empty());
    let refuse = |why| wrong_usage(&format!("{}: {why}", variables::MAX_SIZE));
    text.map(|text| max_size(&text).map_err(refuse)).transpose()
}

fn prepare_folder_within(
    max_size: Option<u64>,
    arguments: &Arguments,
) -> anyhow::Result<(PathBuf, Prepared)> {
    // Before anything is replaced.
    if let Some((folder, bytes)) = arguments.output.as_ref().zip(max_size) {
        tickline_core::check_limit_in(folder, bytes)?;
    }
    let (shown, prepared) = prepare_folder(arguments)?;
    if let Some(bytes) = max_size {
        tickline_core::limit_folder(&prepared.folder, bytes)
            .inspect_err(|_| remove_if_unused(&prepared.folder))?;
    }
    Ok((shown, prepared))
}

/// Also gives the folder as the user knows it.
fn prepare_folder(arguments: &Arguments) -> anyhow::Result<(PathBuf, Prepared)> {
    use tickline::Error::{Exists, NotARecording};
    let Some(folder) = &arguments.output else {
        let numbered = (1..).map(tickline_core::numbered_folder);
        let mut tries =
            numbered.map(|name| Ok((name.clone(), tickline_core::prepare_unnamed_folder(&name)?)));
        let settled = tries.find(|tried| !matches!(tried, Err(Exists { .. } | NotARecording { .. })));
        return settled
            .context("no folder name is free")?
            .map_err(|error| anyhow!("{error}; name another with -o"));
    };
    let if_exists = match (arguments.append, arguments.force) {
        (true, _) => IfExists::Append,
        (_, true) => IfExists::Replace,
        _ => IfExists::Refuse,
    };
    match tickline_core::prepare_folder(folder, if_exists) {
        Err(Exists { .. }) => Err(anyhow!(
            "{} already holds a recording; use --append, --force or another -o",
            folder.display()
        )),
        prepared => Ok((folder.clone(), prepared?)),
    }
}

fn command(arguments: &Arguments, folder: &Path) -> Command {
    let mut command = Command::new(&arguments.command[0]);
    command.args(&arguments.command[1..]).env(variables::OUTPUT, folder);
    command.envs(arguments.on_full.as_ref().map(|choice| (variables::ON_FULL, choice)));
    command.envs(arguments.buffer_size.map(|bytes| (variables::BUFFER_SIZE, bytes.to_string())));
    let schedule = |steps: &std::ops::Range<u64>| {
        tickline_core::schedule_text(tickline::Schedule::new(steps.start, steps.end - steps.start).repeat(1))
    };
    command.envs(arguments.steps.as_ref().map(|steps| (variables::SCHEDULE, schedule(steps))));
    command
}

/// The window counts from the launch. All ranks of a job take that of the first, so that they have one window.
fn pass_window(command: &mut Command, arguments: &Arguments, start_unix_ns: i64) {
    let until = arguments.duration.map(|duration| arguments.delay.unwrap_or_default() + duration);
    for (name, offset) in [(variables::FROM_UNIX_NS, arguments.delay), (variables::UNTIL_UNIX_NS, until)] {
        match offset {
            Some(offset) => {
                command.env(name, start_unix_ns.saturating_add(offset.as_nanos() as i64).to_string())
            }
            None => command.env_remove(name),
        };
    }
}

/// A command that could not start leaves no folder in the way of the next try.
fn remove_if_unused(folder: &Path) {
    let is_bare = |file: fs::DirEntry| file.file_name() == MARKER || file.file_name() == LEDGER;
    if fs::read_dir(folder).is_ok_and(|files| files.flatten().all(is_bare)) {
        let _ = fs::remove_file(folder.join(LEDGER));
        let _ = fs::remove_file(folder.join(MARKER)).and_then(|()| fs::remove_dir(folder));
    }
}

fn print_table(folder: &Path) -> anyhow::Result<()> {
    let options = Options::default();
    let peaks = Peaks { measured: tickline_query::cache::measured_peaks(), ..Peaks::default() };
    let overview = overview::Options(Options { peaks, ..Options::default() });
    let summary = tickline_query::run(&reading::open(&[folder.into()])?, &overview)?;
    let table = summary::text::render(&summary, &options, None, terminal::width(io::stderr()));
    let folder = tickline_analysis::text::fitting::printable(&folder.to_string_lossy());
    Ok(write!(io::stderr(), "\n{table}Recorded in {folder}; `tickline summary` reads it again.\n")?)
}
