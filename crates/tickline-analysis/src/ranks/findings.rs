//! A few sentences on what stands out between the ranks.

use std::ptr;

use tickline_trace::model::wording::{NOTABLE, duration, list, percent, quoted};

use super::{Arrival, Rank, Ranks};

pub const GUESSED_GROUPS: &str =
    "The collectives name no process group, so all this holds only if their timing showed the right one.";

/// Any two runs of the same work differ by as much.
const LEAST_UNEVEN_S: f64 = 100e-6;

/// `excesses` are the names in which the straggler has more self time than its `peers`, most first.
pub fn of(result: &Ranks, excesses: &[(String, f64)], peers: usize) -> Vec<String> {
    if result.ranks.len() < 2 {
        let alone = "There is only one rank, so nothing can be compared; give the traces of all ranks.";
        return result.ranks.iter().map(|_| alone.into()).collect();
    }
    let straggler = result.ranks.iter().find(|rank| Some(rank.rank) == result.straggler_rank);
    let findings = [
        Some(verdict(result, straggler)),
        straggler.and_then(|straggler| single_event(result, straggler)),
        straggler.and_then(|straggler| cause(straggler, excesses, peers)),
        cost_of_waiting(result),
        uneven_compute(result),
    ];
    findings.into_iter().flatten().collect()
}

pub fn other_attempts(&Ranks { attempt, attempt_count, .. }: &Ranks) -> Option<String> {
    (attempt_count > 1).then(|| {
        format!(
            "The job was started {attempt_count} times, and all this is of attempt {attempt}; \
             `tickline ranks --attempt N` shows another, from 0 to {}.",
            attempt_count - 1
        )
    })
}

fn sum(result: &Ranks, figure: impl Fn(&Rank) -> f64) -> f64 {
    result.ranks.iter().map(figure).sum()
}

fn verdict(result: &Ranks, straggler: Option<&Rank>) -> String {
    match straggler {
        Some(rank) => format!(
            "Rank {} is the straggler: it arrived last at {} of {} collectives, and caused {} of all waiting.",
            rank.rank,
            rank.last_count,
            result.arrivals.len(),
            percent(rank.caused_wait_s, sum(result, |rank| rank.wait_s))
        ),
        None if result.arrivals.is_empty() => {
            "No collective could be matched across ranks, so nothing shows who waits for whom.".into()
        }
        None => "No rank stands out as the one that the others wait for.".into(),
    }
}

/// One long wait is weaker evidence than many short ones.
fn single_event(result: &Ranks, straggler: &Rank) -> Option<String> {
    let worst = result.arrivals.iter().find(|arrival| arrival.last_rank == Some(straggler.rank))?;
    let doubt = match worst.start_s {
        Some(start_s) if worst.max_wait_s > start_s => {
            "; that wait began before the straggler's trace did, perhaps as its profiler started later"
        }
        _ if worst.index == 0 => "; the ranks may just have started tracing at different times",
        _ => "",
    };
    (result.arrivals.len() > 1 && worst.wait_s > 0.6 * straggler.caused_wait_s).then(|| {
        let share = percent(worst.wait_s.min(straggler.caused_wait_s), straggler.caused_wait_s);
        format!(
            "{share} of that comes from one call, number {} of {}{doubt}.{}",
            worst.index,
            quoted(&worst.name),
            other_waits(result, worst).unwrap_or_default()
        )
    })
}

/// Whom the others wait for in all calls but one.
fn other_waits(result: &Ranks, one: &Arrival) -> Option<String> {
    let caused = |rank: &Rank| {
        let part_s = if Some(rank.rank) == one.last_rank { one.wait_s } else { 0.0 };
        (rank.rank, rank.caused_wait_s - part_s)
    };
    let mut late: Vec<_> = result.ranks.iter().map(caused).collect();
    late.sort_by(|a, b| b.1.total_cmp(&a.1));
    let rest_s: f64 =
        result.arrivals.iter().filter(|&other| !ptr::eq(other, one)).map(|other| other.wait_s).sum();
    let named: Vec<String> = (late.into_iter().take(3).filter(|&(_, part_s)| part_s >= NOTABLE * rest_s))
        .map(|(rank, part_s)| format!("rank {rank} ({})", percent(part_s.min(rest_s), rest_s)))
        .collect();
    (rest_s > 0.0 && !named.is_empty())
        .then(|| format!(" The other {} of waiting is for {}.", duration(rest_s), list(&named)))
}

fn cause(straggler: &Rank, excesses: &[(String, f64)], peers: usize) -> Option<String> {
    let lateness_s = straggler.caused_wait_s / peers as f64;
    let named: Vec<String> =
        (excesses.iter().take(3).filter(|(_, excess_s)| *excess_s >= NOTABLE * lateness_s))
            .map(|(name, excess_s)| format!("{} (+{})", quoted(name), duration(*excess_s)))
            .collect();
    (!named.is_empty()).then(|| {
        format!("Rank {} has more self time than the others' mean in {}.", straggler.rank, list(&named))
    })
}

fn cost_of_waiting(result: &Ranks) -> Option<String> {
    let (wait_s, span_s) = (sum(result, |rank| rank.wait_s), sum(result, |rank| rank.span_s));
    let transfer_s: f64 =
        result.collectives.iter().map(|each| each.transfer_s * each.rank_count as f64).sum();
    (wait_s > 0.0 && span_s > 0.0).then(|| {
        format!(
            "Waiting is {} of the time in matched collectives, and {} of the ranks' summed spans.",
            percent(wait_s, wait_s + transfer_s),
            percent(wait_s, span_s)
        )
    })
}

fn uneven_compute(result: &Ranks) -> Option<String> {
    let by_compute = |a: &&Rank, b: &&Rank| a.compute_s.total_cmp(&b.compute_s);
    let (least, most) = (result.ranks.iter().min_by(by_compute)?, result.ranks.iter().max_by(by_compute)?);
    let least_s = (NOTABLE * most.span_s).max(LEAST_UNEVEN_S);
    (least.basis == most.basis && most.compute_s - least.compute_s > least_s).then(|| {
        let (low, high) = (duration(least.compute_s), duration(most.compute_s));
        format!("Compute is uneven: from {low} on rank {} to {high} on rank {}.", least.rank, most.rank)
    })
}
