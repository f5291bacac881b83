//! The wall time, each thread's time outside any range, and whose such time counts in the shares.
//!
//! A pool's threads and a loader's workers idle for most of their lives, and nobody waits for that. So of each
//! rank, one thread at a time counts: the one that leads the process that makes the steps or lives longest.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tickline_trace::Trace;
use tickline_trace::model::life::{Activities, Activity};
use tickline_trace::model::spans::{Spans, clipped};
use tickline_trace::model::{Interner, NameId, Ns, Role, Thread, ThreadId, Total, seconds};

use super::sampled;
use super::states::States;

/// A first thread that was last sampled this many periods before its process's end has ended before it.
const EARLY_PERIODS: Ns = 8;

/// A host thread, in the window and while it was being recorded.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Thread")]
pub struct ThreadRow {
    /// Its name, or its id if it has none.
    pub name: String,
    /// Its rank, process or file.
    pub process: String,
    /// The name of its process's program, or nothing.
    pub program: String,
    /// Its process's id, as the source gives it.
    pub pid: String,
    /// Its own id, likewise.
    pub tid: String,
    /// Whether it is its process's first thread.
    pub main: bool,
    /// The self time of its ranges, `open_s` and `outside_s` together.
    pub wall_s: f64,
    /// Its time in no scoped range.
    pub outside_s: f64,
    /// The self time of its ranges that are still open.
    pub open_s: f64,
    /// Whether these two count in the shares.
    pub in_shares: bool,
    /// What it was doing.
    #[serde(flatten)]
    pub states: States,
}

impl ThreadRow {
    /// Whether it hardly ever ran, as a pool's spare threads do. Their waits would add up to many times the run.
    pub fn is_idle(&self) -> bool {
        const LEAST_SHARE: f64 = 0.02;
        let States { running_s, states_error_s, .. } = self.states;
        running_s
            .zip(states_error_s)
            .is_none_or(|(running_s, error_s)| running_s - error_s < LEAST_SHARE * self.wall_s)
    }

    /// What `--by thread` calls it.
    pub fn label(&self) -> String {
        Thread { name: self.name.clone(), tid: self.tid.clone(), ..Thread::default() }.label()
    }
}

/// A recording or file, and the label of a rank or merged trace in it.
type Member = (String, Option<String>);

/// The thread that stands for a process.
#[derive(Clone, Serialize, Deserialize)]
struct Leader {
    member: Member,
    /// Its place among the rows.
    row: usize,
    life: Range<Ns>,
    has_steps: bool,
}

/// What is kept of some traces.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Threads {
    rows: Vec<ThreadRow>,
    leaders: Vec<Leader>,
    /// By rank, when its commands ran.
    runs: Vec<(Option<u32>, Range<Ns>)>,
    /// The same by the processes that have only samples, which know nothing of a program's pauses.
    sampled_runs: Vec<(Option<u32>, Range<Ns>)>,
}

/// A host thread of one trace.
struct Seen<'a> {
    /// None if the trace does not have it.
    id: Option<ThreadId>,
    thread: &'a Thread,
    activity: &'a Activity,
    /// The time in the host's ranges.
    busy_ns: Ns,
}

/// The host threads by pid, the busiest process first.
fn processes<'a>(
    trace: &'a Trace,
    activities: &'a Activities,
    not_of_host: &[Option<Ns>],
) -> Vec<Vec<Seen<'a>>> {
    let mut processes = Interner::<&str, Vec<Seen>>::default();
    for (((thread, activity), &aside_ns), id) in
        trace.catalog.threads.iter().zip(&activities.threads).zip(not_of_host).zip((0..).map(ThreadId))
    {
        let busy_ns = activity.in_ranges_ns() - aside_ns.unwrap_or(0);
        // Other tools also give rows to counters, and to spans that only sum or wrap other ranges.
        let is_of_host = |name: NameId| trace.catalog[name].role.section() == Role::Host;
        let is_only_host = aside_ns.is_none() && activity.next.is_none_or(is_of_host);
        let is_sampled = trace
            .sampling()
            .is_some_and(|sampling| matches!(sampling.threads.get(id.0 as usize), Some(Some(_))));
        let is_thread =
            trace.life().is_some() || is_sampled || (activity.has_ranges && (busy_ns > 0 || is_only_host));
        if thread.stream.is_none() && is_thread {
            processes.entry(&thread.pid).or_default().push(Seen { id: Some(id), thread, activity, busy_ns });
        }
    }
    let mut processes: Vec<_> = processes.into_values().collect();
    processes.sort_by_cached_key(|threads| {
        Reverse(threads.iter().map(|seen| Total::from(seen.busy_ns)).sum::<Total>())
    });
    processes
}

fn first_seen(activity: &Activity) -> Ns {
    activity.span.as_ref().map_or(Ns::MAX, |span| span.start)
}

fn extent(threads: &[Seen]) -> Option<Range<Ns>> {
    let spans = threads.iter().filter_map(|seen| seen.activity.span.clone());
    spans.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
}

impl Threads {
    /// `not_of_host` is each thread's self time in ranges that are not the host's. This also gives each thread's row.
    pub fn of(
        trace: &Trace,
        activities: &Activities,
        not_of_host: &[Option<Ns>],
        samples: Option<&sampled::Collector>,
    ) -> (Self, Vec<Option<usize>>) {
        let (window, whole) = (&activities.window, Spans::of(activities.extent.clone()));
        let (watched, run, end, run_end) = match trace.life() {
            Some(life) => (&life.watched, &life.run, life.end, life.run_end),
            None => (&whole, &whole, Ns::MIN, Ns::MIN),
        };
        let until = |end: Ns| clipped(&(Ns::MIN..end.max(activities.extent.end)), window);
        let runs = run.iter().map(|span| (trace.rank, clipped(&span, &until(run_end))));
        let (mut all, mut rows) = (Self::default(), vec![None; trace.catalog.threads.len()]);
        let is_alone = trace.has_only_samples();
        *if is_alone { &mut all.sampled_runs } else { &mut all.runs } = runs.collect();

        let start = watched.iter().next().map_or(Ns::MAX, |span| span.start);
        let life = clipped(&(start..Ns::MAX), &until(end));
        let (unseen_main, no_ranges);
        let mut processes = processes(trace, activities, not_of_host);
        if trace.life().is_some()
            && let Some(threads) = processes.first_mut()
            && threads.iter().all(|seen| seen.thread.tid != seen.thread.pid)
        {
            let other = threads[0].thread;
            unseen_main =
                Thread { tid: other.pid.clone(), name: other.process_name.clone(), ..other.clone() };
            no_ranges = Activity::default();
            threads.insert(0, Seen { id: None, thread: &unseen_main, activity: &no_ranges, busy_ns: 0 });
        }
        if trace.life().is_some() {
            processes
                .iter_mut()
                .for_each(|threads| threads.sort_by_key(|seen| seen.thread.tid != seen.thread.pid));
        }
        // A file of one process is a look at it while it runs. Of several, any may have come and gone.
        let is_real = |threads: &[Seen]| !threads[0].thread.is_profilers;
        let is_alone = processes.iter().filter(|threads| is_real(threads)).count() == 1;
        for threads in &processes {
            let life = if is_alone && is_real(threads) { Some(life.clone()) } else { extent(threads) };
            for (row, seen) in (all.rows.len()..).zip(threads) {
                seen.id.into_iter().for_each(|id| rows[id.0 as usize] = Some(row));
            }
            all.add_process(trace, threads, &life.unwrap_or(0..0), watched, samples);
        }
        (all, rows)
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    fn add_process(
        &mut self,
        trace: &Trace,
        threads: &[Seen],
        life: &Range<Ns>,
        watched: &Spans,
        samples: Option<&sampled::Collector>,
    ) {
        let places = || 0..threads.len();
        let age = |&place: &usize| {
            let Seen { thread, activity, .. } = threads[place];
            (thread.tid != thread.pid, activity.first_begin.unwrap_or(Ns::MAX))
        };
        let main = places().min_by_key(age);
        let leader = (places().filter(|&place| threads[place].activity.has_ranges))
            .filter(|&place| !threads[place].thread.is_profilers)
            .min_by_key(|&place| {
                (threads[place].thread.tid != threads[place].thread.pid, Reverse(threads[place].busy_ns))
            });
        for (place, &Seen { id, thread, activity, busy_ns }) in threads.iter().enumerate() {
            let main = Some(place) == main;
            let sampling = trace.sampling().zip(id);
            let sampled = sampling.and_then(|(sampling, id)| sampling.threads.get(id.0 as usize)?.clone());
            let period_ns = sampling.map_or(0, |(sampling, _)| sampling.period_ns);
            let with_ranges = |seen: &Range<Ns>| {
                let last = activity.span.as_ref().map_or(Ns::MIN, |span| span.end);
                clipped(&(seen.start.min(first_seen(activity))..seen.end.max(last)), life)
            };
            let known = trace.life().and_then(|life| life.threads.get(&thread.tid));
            let own_life = match (known.filter(|_| activity.has_ranges || sampled.is_none()), &sampled) {
                // It called `pthread_exit`, or executed a program that recorded nothing.
                (_, Some(seen)) if main && seen.end < life.end.saturating_sub(EARLY_PERIODS * period_ns) => {
                    life.start..with_ranges(seen).end
                }
                _ if main || (Some(place) == leader && trace.life().is_none()) => life.clone(),
                (Some(known), _) => clipped(&(known.start.min(first_seen(activity))..known.end), life),
                (None, Some(seen)) => with_ranges(seen),
                (None, None) => activity.span.clone().unwrap_or(0..0),
            };
            let outside_ns =
                activity.outside_ns(&own_life, watched).saturating_add(activity.in_ranges_ns() - busy_ns);
            if Some(place) == leader {
                let source = trace.path();
                let has_steps = trace.life().is_some() && !trace.steps.is_empty();
                let is_apart = trace.rank.is_some() || trace.life().is_none();
                let member = (source.clone(), is_apart.then(|| trace.label.clone()));
                self.leaders.push(Leader { member, row: self.rows.len(), life: life.clone(), has_steps });
            }
            let wall = Total::from(busy_ns) + Total::from(outside_ns);
            let states = samples.zip(id).and_then(|(samples, id)| samples.states_of(id));
            self.rows.push(ThreadRow {
                name: if thread.name.is_empty() { &thread.tid } else { &thread.name }.clone(),
                process: trace.label.clone(),
                program: thread.process_name.clone(),
                pid: thread.pid.clone(),
                tid: thread.tid.clone(),
                main,
                wall_s: seconds(wall),
                outside_s: seconds(outside_ns),
                open_s: seconds(activity.open_ns),
                in_shares: false,
                states: states.map(|states| States::of(states, wall, period_ns)).unwrap_or_default(),
            });
        }
    }

    pub fn merge(&mut self, other: Self) {
        let before = self.rows.len();
        self.leaders
            .extend(other.leaders.into_iter().map(|leader| Leader { row: before + leader.row, ..leader }));
        self.rows.extend(other.rows);
        self.runs.extend(other.runs);
        self.sampled_runs.extend(other.sampled_runs);
    }

    /// That of the rank that ran longest, since the clocks of different hosts need not agree.
    pub fn wall_s(&self) -> Option<f64> {
        let mut ranks = BTreeMap::<_, Vec<Range<Ns>>>::new();
        let runs = if self.runs.is_empty() { &self.sampled_runs } else { &self.runs };
        runs.iter().for_each(|(rank, span)| ranks.entry(rank).or_default().push(span.clone()));
        let length = |spans| Spans::from_iter(spans).length_in(&(Ns::MIN..Ns::MAX));
        ranks.into_values().map(length).max().map(seconds)
    }

    pub fn rows(mut self) -> Vec<ThreadRow> {
        let length = |leader: &Leader| leader.life.end.abs_diff(leader.life.start);
        self.leaders.sort_by(|a, b| (&a.member, length(b)).cmp(&(&b.member, length(a))));
        for leaders in self.leaders.chunk_by(|a, b| a.member == b.member) {
            let stepping: Spans =
                leaders.iter().filter(|leader| leader.has_steps).map(|leader| leader.life.clone()).collect();
            // By start, the ends of the lives that count.
            let mut taken: BTreeMap<Ns, Ns> = stepping.iter().map(|life| (life.start, life.end)).collect();
            for Leader { row, life, has_steps, .. } in leaders {
                let middle = life.start.midpoint(life.end);
                let is_beside = taken.range(..=middle).next_back().is_some_and(|(_, &end)| middle <= end);
                if !is_beside {
                    taken.insert(life.start, life.end);
                }
                self.rows[*row].in_shares = *has_steps || !is_beside;
            }
        }
        self.rows
    }
}
