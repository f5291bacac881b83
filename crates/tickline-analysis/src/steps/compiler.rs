//! Gathers the compilations, the graph breaks and the calls of compiled code.

use std::ops::Range;

use foldhash::HashMap;
use tickline_trace::Trace;
use tickline_trace::model::sink::Open;
use tickline_trace::model::{Interner, Kind, NameId, Ns, Step, ThreadId, seconds, step_at};

use super::{Compilation, CompiledCode, Compiler, CompilerPhase, GraphBreak};

/// What a compilation does outside its named phases.
const OWN_PHASE: &str = "tracing";

/// A range of the compiler that has begun.
struct Begun {
    serial: u64,
    is_whole: bool,
    inner_ns: Ns,
    phases: Interner<String, Ns>,
}

#[derive(Default)]
struct OfThread {
    begun: Vec<Begun>,
    /// The time of its outermost ranges of the compiler so far.
    compiling_ns: Ns,
}

pub struct Gatherer<'a> {
    trace: &'a Trace,
    threads: HashMap<ThreadId, OfThread>,
    compilations: Vec<(Ns, Compilation)>,
    graph_breaks: Interner<GraphBreak>,
    compiled: Interner<NameId, (u64, Ns)>,
}

impl<'a> Gatherer<'a> {
    pub fn new(trace: &'a Trace) -> Self {
        let (graph_breaks, compiled) = Default::default();
        Self { trace, threads: HashMap::default(), compilations: Vec::new(), graph_breaks, compiled }
    }

    /// For how long the thread has compiled so far.
    pub fn compiling_ns(&self, thread: ThreadId) -> Ns {
        self.threads.get(&thread).map_or(0, |its| its.compiling_ns)
    }

    pub fn begin(&mut self, thread: ThreadId, serial: u64, is_whole: bool) {
        let begun = Begun { serial, is_whole, inner_ns: 0, phases: Interner::default() };
        self.threads.entry(thread).or_default().begun.push(begun);
    }

    pub fn end<Frame>(&mut self, thread: ThreadId, range: &Open<Frame>, time: Range<Ns>, finished: bool) {
        let (name, its) = (&self.trace.catalog[range.name], self.threads.entry(thread).or_default());
        let told = (self.trace.dialect.compiling)(name, range.args.as_deref());
        if name.facts.kind == Kind::GraphBreak {
            self.graph_breaks.insert(GraphBreak { location: told.location, reason: told.reason }, ());
            return;
        }
        let Some(mut begun) =
            std::iter::from_fn(|| its.begun.pop()).find(|begun| begun.serial == range.serial)
        else {
            return;
        };
        let own_ns = time.end - time.start - begun.inner_ns;
        *its.begun.last_mut().map_or(&mut its.compiling_ns, |parent| &mut parent.inner_ns) +=
            time.end - time.start;
        if !begun.is_whole {
            begun.phases.entry(told.subject).and_modify(|sum| *sum += own_ns).or_insert(own_ns);
            for (phase, time) in begun.phases {
                its.begun
                    .last_mut()
                    .into_iter()
                    .for_each(|parent| *parent.phases.entry(phase.clone()).or_default() += time);
            }
            return;
        }
        if told.is_refused {
            return;
        }
        begun.phases.insert(OWN_PHASE.into(), own_ns);
        begun.phases.sort_unstable_by(|a, of_a, b, of_b| (of_b, a).cmp(&(of_a, b)));
        let phase =
            |(name, &time): (&String, &Ns)| CompilerPhase { name: name.clone(), duration_s: seconds(time) };
        let compilation = Compilation {
            function: told.subject,
            location: told.location,
            id: told.id,
            rank: self.trace.rank,
            step: None,
            start_s: seconds(time.start.saturating_sub(self.trace.origin)),
            duration_s: seconds(begun.phases.values().sum::<Ns>()),
            finished,
            guard: told.reason,
            phases: begun.phases.iter().map(phase).collect(),
        };
        self.compilations.push((time.start, compilation));
    }

    pub fn add_call(&mut self, name: NameId, time_ns: Ns) {
        let (count, total) = self.compiled.entry(name).or_default();
        (*count, *total) = (*count + 1, total.saturating_add(time_ns));
    }

    /// Also gives when each compilation began.
    pub fn finish(self, steps: &[Step]) -> (Compiler, Vec<Ns>) {
        let place = |(start, compilation)| {
            (
                Compilation { step: step_at(steps, start).map(|index| steps[index].number), ..compilation },
                start,
            )
        };
        let (compilations, starts) = self.compilations.into_iter().map(place).unzip();
        let code = |(name, (count, total)): (NameId, (u64, Ns))| {
            let name = &self.trace.catalog[name];
            Some(CompiledCode {
                name: name.name.clone(),
                kind: name.facts.compiled?,
                count,
                total_s: seconds(total),
            })
        };
        let compiled = self.compiled.into_iter().filter_map(code).collect();
        (Compiler { compilations, graph_breaks: self.graph_breaks.into_keys().collect(), compiled }, starts)
    }
}
