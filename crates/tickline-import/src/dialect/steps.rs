//! Finds the ranges that stand for steps of the whole process.

use std::collections::BTreeMap;

use tickline_trace::model::{Catalog, Role};
use tickline_trace::table::{Span, StepSpan, step_spans};

/// `numbers` are the `step_num` arguments of JAX and TensorFlow, by event.
pub fn find(catalog: &Catalog, lanes: &[Vec<Span>], numbers: &BTreeMap<u32, u32>) -> Vec<StepSpan> {
    let in_name: Vec<Option<u64>> = (catalog.names.iter())
        .map(|name| name.name.strip_prefix(super::STEP).filter(|_| name.role == Role::Host)?.parse().ok())
        .collect();
    let on_host = step_spans(catalog, lanes, |thread, span| {
        let as_argument = || numbers.get(&span.event).filter(|_| catalog[thread].stream.is_none());
        in_name[span.name.0 as usize].or_else(|| as_argument().map(|&number| number.into()))
    });
    if !on_host.is_empty() {
        return on_host;
    }
    step_spans(catalog, lanes, |thread, span| {
        (catalog[thread].name == super::STEPS_ROW).then(|| catalog[span.name].name.parse().ok())?
    })
}
