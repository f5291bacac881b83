//! Credits device time to the host ranges that are open as its launch begins, during one replay.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::ops::Range;

use super::Stack;
use super::launches::{Call, Launches};
use crate::model::sink::{DeviceWork, Launch, Sink};
use crate::model::{Catalog, Kind, Name, NameId, Ns, Role, ThreadId};

/// What a range gets of the launches inside it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Claim {
    Nothing,
    Inclusive,
    /// The innermost such range has launched the work itself.
    Own,
}

impl Claim {
    fn of(name: &Name) -> Self {
        match name.role {
            // The profiler's own records, such as a wait for a buffer, launch nothing.
            _ if name.facts.kind == Kind::Overhead => Self::Nothing,
            Role::Host => Self::Own,
            Role::Runtime | Role::Wrapper => Self::Inclusive,
            Role::Device | Role::DeviceRange => Self::Nothing,
        }
    }
}

/// The claim of each name.
pub struct Claims(Vec<Claim>);

impl Claims {
    pub fn new(catalog: &Catalog) -> Self {
        Self(catalog.names.iter().map(Claim::of).collect())
    }

    /// Credits the work of the call with `key`, which has just begun on `stack`, and gives its operator.
    pub fn credit<Frame>(&self, stack: &mut Stack<Frame>, key: u64, device_ns: Ns) -> Option<NameId> {
        let claim = |name: NameId| self.0[name.0 as usize];
        stack.launch(device_ns, |name| claim(name) != Claim::Nothing, |name| claim(name) == Claim::Own);
        // Where a flow tells the launch, the call is the operator itself.
        if let Some(operator) = stack.innermost_operator() {
            operator.self_device_ns += device_ns;
            return Some(operator.name);
        }
        if let Some(call) = stack.innermost(key) {
            call.self_device_ns += device_ns;
        }
        None
    }
}

/// The starts of a process's launches in order, each with the device time of all up to it.
type RunningTotals = Vec<(Ns, Ns)>;

pub struct Attribution<'a> {
    launches: &'a Launches,
    catalog: &'a Catalog,
    window: Range<Ns>,
    claims: Claims,
    /// By launch, the time of its work in the window.
    device_ns: Vec<Ns>,
    /// By launch.
    operators: Vec<Option<NameId>>,
    /// By pid.
    totals: OnceCell<BTreeMap<&'a str, RunningTotals>>,
}

/// The part of some work that lies in `window`.
pub fn cut(work: Range<Ns>, window: &Range<Ns>) -> Option<Range<Ns>> {
    let is_inside = work.start < window.end && (work.end > window.start || work.start >= window.start);
    (is_inside && !window.is_empty()).then(|| work.start.max(window.start)..work.end.min(window.end))
}

impl<'a> Attribution<'a> {
    pub fn new(launches: &'a Launches, catalog: &'a Catalog, window: Range<Ns>) -> Self {
        let mut device_ns = vec![0; launches.calls.len()];
        for (work, &launch) in launches.work.iter().zip(&launches.launch_of) {
            if let Some((launch, time)) = launch.zip(cut(work.start..work.end, &window)) {
                device_ns[launch as usize] += time.end - time.start;
            }
        }
        let (claims, operators) = (Claims::new(catalog), vec![None; device_ns.len()]);
        Self { launches, catalog, window, claims, device_ns, operators, totals: OnceCell::new() }
    }

    /// The call of launch `id` has just begun on `stack`.
    pub fn launch<Frame>(&mut self, stack: &mut Stack<Frame>, id: usize) {
        let (device_ns, key) = (self.device_ns[id], self.launches.calls[id].key);
        self.operators[id] = self.claims.credit(stack, key, device_ns);
    }

    /// The device time that all threads of `thread`'s process launched in `span`, which is what a step has.
    pub fn launched_in(&self, thread: ThreadId, span: Range<Ns>) -> Ns {
        let totals = self.totals.get_or_init(|| self.running_totals());
        let Some(totals) = totals.get(self.catalog[thread].pid.as_str()) else { return 0 };
        let before = |time| {
            totals[..totals.partition_point(|&(start, _)| start < time)].last().map_or(0, |last| last.1)
        };
        before(span.end) - before(span.start)
    }

    fn running_totals(&self) -> BTreeMap<&'a str, RunningTotals> {
        let mut processes = BTreeMap::<_, RunningTotals>::new();
        for (call, &device_ns) in self.launches.calls.iter().zip(&self.device_ns) {
            processes
                .entry(self.catalog[call.thread].pid.as_str())
                .or_default()
                .push((call.start, device_ns));
        }
        for totals in processes.values_mut() {
            totals.sort();
            (1..totals.len()).for_each(|index| totals[index].1 += totals[index - 1].1);
        }
        processes
    }

    /// Tells `sink` of all work in the window. Its launches must have been replayed.
    pub fn report(&self, sink: &mut impl Sink) {
        for (work, &id) in self.launches.work.iter().zip(&self.launches.launch_of) {
            let Some(Range { start, end }) = cut(work.start..work.end, &self.window) else { continue };
            let launch = id.map(|id| {
                let Call { name, thread, start, end, .. } = self.launches.calls[id as usize];
                Launch {
                    id: id.into(),
                    name,
                    thread,
                    start,
                    end,
                    location: None,
                    operator: self.operators[id as usize],
                }
            });
            let (name, thread, correlation) = (work.name, work.thread, work.correlation.unwrap_or(0));
            sink.device_work(DeviceWork { name, thread, start, end, correlation, launch });
        }
    }
}
