//! Fits the samples to the exact times that they divide, and lists them as trees. Nothing here recurses.

use std::collections::VecDeque;

use foldhash::HashMap;
use tickline_trace::model::{Interner, Total};

use super::{Call, CallKind, SampledCalls, Times, Unranged};
use crate::common::sampled::{Estimate, fit, nanoseconds};
use crate::summary::{OUTSIDE, STILL_OPEN, Summary};

/// What the time of the threads that is in no range's figures is listed under.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Root {
    /// These two are of the threads that count in the shares, and are exact.
    Outside,
    StillOpen,
    /// The threads by which the wall time is told, where they have no ranges.
    Main,
    /// Without the waits of idle ones.
    Others,
}

impl Root {
    const ALL: [Self; 4] = [Self::Outside, Self::StillOpen, Self::Main, Self::Others];

    pub fn name(self) -> &'static str {
        [OUTSIDE, STILL_OPEN, "(main thread)", "(other threads)"][self as usize]
    }
}

pub struct Branch<'a> {
    /// Its place among the branches, which is before this one's.
    pub parent: Option<usize>,
    pub call: &'a Call,
    pub total: Estimate,
    pub own: Total,
}

/// The calls that some time divides into.
pub struct Division<'a> {
    /// The sum of the branches' own times.
    pub whole: Estimate,
    pub branches: Vec<Branch<'a>>,
}

fn fitted(times: &Times, exact: Total) -> Vec<(u32, Estimate)> {
    let mut leaves = Vec::from_iter(times.iter().map(|(&path, &time)| (path, time)));
    leaves.retain(|(_, time)| time.ns > 0);
    fit(leaves.iter_mut().map(|(_, time)| time), exact);
    leaves
}

impl SampledCalls {
    /// The paths of ranges that have samples.
    pub fn ranges(&self) -> impl Iterator<Item = u32> {
        self.under_ranges.keys().copied()
    }

    /// What the self time of one of [`Self::ranges`] divides into.
    pub fn under_range(&self, range: u32, self_ns: Total) -> Division<'_> {
        let mut division = self.tree(fitted(&self.under_ranges[&range], self_ns));
        // The callers that all samples share lie around the range. The user's innermost one says where that is.
        let all = &division.branches;
        let shared =
            all.iter().take_while(|of| of.total.ns == division.whole.ns && of.call.state.is_none()).count();
        let of_user = all[..shared].iter().rposition(|of| of.call.kind == CallKind::User);
        let around = of_user.unwrap_or(shared.saturating_sub(1));
        division.branches.drain(..around);
        division
            .branches
            .iter_mut()
            .for_each(|of| of.parent = of.parent.and_then(|at| at.checked_sub(around)));
        division
    }

    /// The rest of the threads' time, each part with its length if that is exact. `summary` is of the same traces.
    pub fn unranged(&self, summary: &Summary) -> Vec<(Root, Option<Total>, Division<'_>)> {
        let mut threads = HashMap::<_, VecDeque<&Unranged>>::default();
        self.threads.iter().for_each(|of| threads.entry(of.thread.each_ref()).or_default().push_back(of));
        let (mut leaves, mut exact) = (Root::ALL.map(|_| Vec::new()), [0; 2]);
        for (index, row) in summary.threads.iter().enumerate() {
            let times = [row.outside_s, row.open_s].map(nanoseconds);
            if row.in_shares {
                exact = [exact[0] + times[0], exact[1] + times[1]];
            }
            let key = [&row.process, &row.program, &row.pid, &row.tid];
            let Some(of) = threads.get_mut(&key).and_then(VecDeque::pop_front) else { continue };
            for (root, sampled) in [(Root::Outside, &of.outside), (Root::StillOpen, &of.in_open_ranges)] {
                let mut more = fitted(sampled, times[root as usize]);
                let root = match (row.in_shares, summary.sampled.leading.contains(&index)) {
                    (true, _) => root,
                    (false, true) => Root::Main,
                    (false, false) => Root::Others,
                };
                let has_waits = root != Root::Others || !row.is_idle();
                more.retain(|&(path, _)| has_waits || self.call(path).state.is_none_or(|of| of.is_active()));
                leaves[root as usize].extend(more);
            }
        }
        let part = |(root, leaves): (Root, _)| (root, exact.get(root as usize).copied(), self.tree(leaves));
        let parts = Root::ALL.into_iter().zip(leaves).map(part);
        parts.filter(|(_, exact, division)| exact.unwrap_or(division.whole.ns) > 0).collect()
    }

    fn tree(&self, leaves: Vec<(u32, Estimate)>) -> Division<'_> {
        let (mut branches, mut whole) = (Interner::<u32, Branch<'_>>::default(), Estimate::default());
        for (leaf, time) in leaves.into_iter().filter(|(_, time)| time.ns > 0) {
            let outwards = std::iter::successors(Some(leaf), |&path| self.parent(path));
            for path in
                Vec::from_iter(outwards.take_while(|path| !branches.contains_key(path))).into_iter().rev()
            {
                let parent = self.parent(path).and_then(|parent| branches.get_index_of(&parent));
                branches.insert(
                    path,
                    Branch { parent, call: self.call(path), total: Estimate::default(), own: 0 },
                );
            }
            let branch = &mut branches[&leaf];
            branch.total += time;
            branch.own += time.ns;
            whole += time;
        }
        let mut branches = Vec::from_iter(branches.into_values());
        for index in (0..branches.len()).rev() {
            let Branch { parent, total, .. } = branches[index];
            parent.into_iter().for_each(|parent| branches[parent].total += total);
        }
        Division { whole, branches }
    }
}
