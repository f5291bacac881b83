//! Finds the launches of Ascend's work, which has no correlation id but a flow from its operator.

use tickline_trace::model::sink::Point;
use tickline_trace::model::{Catalog, Role};
use tickline_trace::table::{Call, Flows, Span, StatedLaunches};

/// The category of `torch_to_npu`. `HostToDevice` flows start on the runtime's rows, which have no operators.
pub const FLOW: &str = "async_npu";

/// How many ranges back the start of a flow looks for one around it. Ascend puts it at its operator's start.
const MAX_SEARCH: usize = 1024;

/// Sets the ids that are made here apart from those in a file.
const MADE_ID: u64 = 1 << 63;

/// The operators that flows lead from.
pub fn launches(flows: &Flows, lanes: &[Vec<Span>], catalog: &Catalog) -> StatedLaunches {
    let arrows = flows.arrows.iter().filter(|flow| catalog[flow.from.name].category == FLOW);
    arrows
        .filter_map(|flow| Some(((flow.to.thread, flow.to.time), operator_at(flow.from, lanes, catalog)?)))
        .collect()
}

/// The innermost range around a point, if it is an operator.
fn operator_at(Point { thread, time, .. }: Point, lanes: &[Vec<Span>], catalog: &Catalog) -> Option<Call> {
    let spans = &lanes[thread.0 as usize];
    let begun = spans[..spans.partition_point(|span| span.start <= time)].iter().enumerate();
    let (key, span) = begun.rev().take(MAX_SEARCH).find(|(_, span)| span.end > time || span.start == time)?;
    let (key, &Span { name, start, end, .. }) = (key as u64, span);
    let correlation = MADE_ID | u64::from(thread.0) << 32 | key;
    let is_operator = catalog[name].role == Role::Host && end != Span::OPEN;
    is_operator.then_some(Call { correlation, key, name, thread, start, end })
}
