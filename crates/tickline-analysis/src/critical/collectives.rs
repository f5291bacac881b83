//! The collectives that run on the host, as work with a launch.

use std::ops::Range;

use tickline_trace::model::sink::{DeviceWork, Launch};
use tickline_trace::model::{Ns, ThreadId};

use super::survey::{Quiet, Survey, WAKING_NS, ends_with};

/// How many of the main thread's quiet stretches are looked at for one collective.
const MOST_TRIED: usize = 64;

/// A worker may wake the thread that waits for it, and lose its core before it has closed its range.
fn true_end(work: &DeviceWork, stretches: &[(Range<Ns>, Quiet)]) -> Ns {
    let earlier = stretches[..stretches.partition_point(|(time, _)| time.start < work.end)].iter().rev();
    let near = earlier.take(MOST_TRIED).take_while(|(time, _)| time.end >= work.end - WAKING_NS);
    match near.max_by_key(|(time, _)| time.end - time.start) {
        Some((wait, quiet))
            if *quiet != Quiet::InLeaf && wait.end > work.start && ends_with(wait, work.end) =>
        {
            wait.end.min(work.end)
        }
        _ => work.end,
    }
}

/// Gives each the call that started it.
pub fn launched(survey: &mut Survey<'_>, main: Option<ThreadId>) -> Vec<DeviceWork> {
    survey.requests.sort_by_key(|request| request.start);
    let launched = |&(work, is_scoped): &(DeviceWork, bool)| {
        let DeviceWork { name, start, .. } = work;
        let at_once =
            |thread| Launch { id: 0, name, thread, start, end: start, operator: None, location: None };
        let request =
            survey.requests[..survey.requests.partition_point(|request| request.start <= start)].last();
        let is_own = is_scoped && Some(work.thread) == main;
        let waiter = main.filter(|&main| main != work.thread);
        let end = waiter.map_or(work.end, |main| true_end(&work, &survey.threads[main.0 as usize].stretches));
        DeviceWork { end, launch: request.copied().filter(|_| !is_own).or(main.map(at_once)), ..work }
    };
    survey.collectives.iter().map(launched).collect()
}
