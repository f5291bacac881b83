//! What a change would gain, each by a replay of its own.

use tickline_trace::model::symbols::short_name;
use tickline_trace::model::wording::{NOTABLE, duration, percent, quoted};
use tickline_trace::model::{Role, seconds};

use super::CriticalOp;
use super::graph::{Edge, Gap};
use super::join::Whole;
use crate::common::finding::{self, Finding, FindingKind as Kind};
use crate::roofline::SHORT_CALL_S;
use crate::text::units::count;

/// Fewer are not worth fusing.
const FEWEST_SHORT_KERNELS: u64 = 20;
const MOST_NAMED: usize = 2;

impl Whole {
    fn gain_s(&self, factor: impl Fn(&Edge, u32) -> f64) -> f64 {
        (self.real.length_ns - self.schedule.replay(factor).length_ns) / 1e9
    }

    /// The most that fusing gains, if that is notable: the short kernels, their launches and their operators would be gone.
    pub fn fusing(&self) -> Option<Finding> {
        let is_gone =
            |edge: &Edge, name: u32| edge.is_for_short_kernel && self.names[name as usize].goes_with_kernel;
        let gain_s = (self.short_kernels >= FEWEST_SHORT_KERNELS)
            .then(|| self.gain_s(|edge, name| (!is_gone(edge, name)).into()))?;
        let span_s = seconds(self.span_ns);
        let (parts, whole) = match self.step_count as u64 {
            steps @ 1.. if seconds(self.steps_ns) > 0.8 * span_s => {
                (steps, format!("a {} step", duration(seconds(self.steps_ns) / steps as f64)))
            }
            _ => (1, duration(span_s)),
        };
        let text = format!(
            "Fusing the {} kernels that take under {} would save at most {} of {whole}.",
            count(self.short_kernels / parts),
            duration(SHORT_CALL_S),
            duration(gain_s / parts as f64)
        );
        (gain_s >= NOTABLE / 2.0 * span_s)
            .then(|| Finding { gain_s: Some(gain_s), ..Finding::new(Kind::SmallKernels, text, None) })
    }

    /// `ops` are longest first.
    pub fn findings(&self, ops: &[CriticalOp]) -> Vec<Finding> {
        let span = (seconds(self.span_ns), "the span");
        let place = |op: &CriticalOp| self.names.get_index_of(&(op.name.clone(), op.category.clone()));
        let notable =
            ops.iter().filter(|op| op.critical_s >= NOTABLE * span.0).filter_map(|op| Some((op, place(op)?)));
        let named = notable
            .filter(|&(_, at)| at >= Gap::NAMES.len() && !self.names[at].is_collective)
            .take(MOST_NAMED);
        let halved = |(op, at): (&CriticalOp, usize)| {
            let name = quoted(&if op.role == Role::Device { short_name(&op.name) } else { op.name.clone() });
            let text = format!("{name} is {} of the critical path.", percent(op.critical_s, span.0));
            let gain_s = self.gain_s(|_, name| if name as usize == at { 0.5 } else { 1.0 });
            Finding::new(Kind::CriticalPath, text, None).saving("Halving it", gain_s, span)
        };
        let mut findings = Vec::from_iter(named.map(halved).chain(self.fusing()));
        let collectives = ops.iter().filter(|op| place(op).is_some_and(|at| self.names[at].is_collective));
        let exposed_s = collectives.map(|op| op.critical_s).sum();
        if exposed_s > NOTABLE / 2.0 * span.0 {
            let text = format!("Collectives are {} of the critical path.", percent(exposed_s, span.0));
            let gain_s = self.gain_s(|_, name| (!self.names[name as usize].is_collective).into());
            findings.push(Finding::new(Kind::Communication, text, None).saving(
                "Hiding them behind other work",
                gain_s,
                span,
            ));
        }
        finding::order(&mut findings);
        findings
    }
}
