//! Finds the ranges that stand for steps of the whole process.

use std::collections::BTreeMap;

use super::store::Span;
use crate::model::{Catalog, Role, Step, ThreadId, number_epochs};

/// A step's range.
pub struct StepSpan {
    pub thread: ThreadId,
    /// Its place in its lane.
    pub index: usize,
    pub step: Step,
}

/// In order of thread and place. `numbers` are the `step_num` arguments of JAX and TensorFlow, by event.
pub fn find(catalog: &Catalog, lanes: &[Vec<Span>], numbers: &BTreeMap<u32, u32>) -> Vec<StepSpan> {
    let mut spans = numbered_spans(catalog, lanes, numbers);
    let mut processes = BTreeMap::<&str, Vec<(ThreadId, &mut Step)>>::new();
    for span in &mut spans {
        processes.entry(&catalog[span.thread].pid).or_default().push((span.thread, &mut span.step));
    }
    for mut steps in processes.into_values() {
        steps.sort_by_key(|(_, step)| (step.start, step.number));
        number_epochs(steps);
    }
    spans
}

fn numbered_spans(catalog: &Catalog, lanes: &[Vec<Span>], numbers: &BTreeMap<u32, u32>) -> Vec<StepSpan> {
    let numbered = |number_of: &dyn Fn(ThreadId, &Span) -> Option<u64>| {
        let mut found = Vec::new();
        for (thread, spans) in (0..).map(ThreadId).zip(lanes) {
            for (index, span) in spans.iter().enumerate().filter(|(_, span)| span.end != Span::OPEN) {
                let step = |number| Step { epoch: 0, number, start: span.start, end: span.end };
                found.extend(number_of(thread, span).map(|number| StepSpan {
                    thread,
                    index,
                    step: step(number),
                }));
            }
        }
        found
    };
    let in_name: Vec<Option<u64>> = (catalog.names.iter())
        .map(|name| name.name.strip_prefix("ProfilerStep#").filter(|_| name.role == Role::Host)?.parse().ok())
        .collect();
    let on_host = numbered(&|thread, span| {
        let as_argument = || numbers.get(&span.event).filter(|_| catalog[thread].stream.is_none());
        in_name[span.name.0 as usize].or_else(|| as_argument().map(|&number| number.into()))
    });
    if !on_host.is_empty() {
        return on_host;
    }
    // MindSpore and XLA give steps a row, and their numbers as names.
    numbered(&|thread, span| {
        (catalog[thread].name == "Steps").then(|| catalog[span.name].name.parse().ok())?
    })
}

/// The steps in order. Ranges of one number that overlap, on several threads or devices, are one step.
pub fn merged(spans: &[StepSpan]) -> Vec<Step> {
    let mut steps: Vec<Step> = spans.iter().map(|span| span.step).collect();
    steps.sort_by_key(|step| (step.id(), step.start));
    steps.dedup_by(|next, step| {
        let is_same = next.id() == step.id() && next.start <= step.end;
        if is_same {
            step.end = step.end.max(next.end);
        }
        is_same
    });
    steps.sort_by_key(|step| step.start);
    steps
}
