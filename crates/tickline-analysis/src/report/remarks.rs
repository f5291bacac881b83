//! What stands out in the figures, without being a cause.

use tickline_trace::model::samples::State;
use tickline_trace::model::wording::{NOTABLE, duration, list, percent, quoted};
use tickline_trace::model::{Role, seconds};

use super::counters::Counters;
use crate::steps::Steps;
use crate::summary::{PartKind, Row, Summary};

/// How many times its median a call takes to stand out.
const OUTLYING_CALL: f64 = 10.0;

pub fn not_finite(counters: &Counters) -> Vec<String> {
    let remark = |(name, count, first)| {
        let (name, first) = (quoted(name), duration(seconds(first)));
        format!("{name} is first NaN or infinite {first} into the trace; the chart leaves out {count} such.")
    };
    counters.not_finite().take(3).map(remark).collect()
}

pub fn usual_step(steps: &Steps) -> Option<String> {
    let ([mean, median], bound) = ([steps.mean_s?, steps.median_s?].map(duration), steps.bound_by?.label());
    Some(format!("A mean steady step takes {mean}, and is bound by {bound}. The median is {median}."))
}

/// The share of the wall time that a sampled time is, if it is notable and twice its error.
fn notable_share(summary: &Summary, time_s: f64, error_s: f64) -> Option<String> {
    let wall_s = summary.wall_s?;
    (time_s >= NOTABLE * wall_s && time_s > 2.0 * error_s)
        .then(|| format!("~{} ({} of the wall time)", duration(time_s), percent(time_s, wall_s)))
}

/// None if a finding has named it.
pub fn heaviest_line(summary: &Summary) -> Option<String> {
    let line = summary.sampled.wall_parts.iter().find(|part| part.kind == PartKind::Line)?;
    let is_named =
        line.location.is_some() && summary.findings.iter().any(|its| its.location == line.location);
    let time = notable_share(summary, line.wall_s, line.error_s?).filter(|_| !is_named)?;
    let calls = line.calls.as_ref().map(|calls| format!(", mostly in {}", quoted(calls))).unwrap_or_default();
    Some(format!("The heaviest line is {} with {time}{calls}.", quoted(&line.name)))
}

pub fn waiting(summary: &Summary) -> Option<String> {
    let longest = summary.sampled.wall_states.iter().find(|part| part.state != State::Running)?;
    let time = notable_share(summary, longest.wall_s, longest.error_s)?;
    let what = match longest.state {
        State::Running | State::Runnable => "waits for a core",
        State::Sleep => "sleeps",
        State::Io => "waits for I/O",
        State::Lock => "waits for locks or other threads",
        State::Gil => "waits for the GIL",
        State::OtherWait => "is in other waits",
    };
    Some(format!("The main thread {what} for {time}."))
}

/// The scoped host ranges, longest self time first.
fn host_rows(summary: &Summary) -> impl Iterator<Item = (&Row, f64)> {
    let on_host = summary.ops.iter().filter(|row| row.role.section() == Role::Host);
    let mut rows: Vec<_> = on_host.filter_map(|row| Some((row, row.figures.self_s?))).collect();
    rows.sort_by(|a, b| b.1.total_cmp(&a.1));
    rows.into_iter().filter(|&(_, self_s)| self_s > 0.0)
}

pub fn heaviest(summary: &Summary) -> Option<String> {
    let (_, most_s) = host_rows(summary).next()?;
    let leaders: Vec<String> = (host_rows(summary).take(3).filter(|&(_, self_s)| self_s >= NOTABLE * most_s))
        .map(|(row, self_s)| format!("{} ({})", quoted(&row.name), percent(self_s, summary.host_base_s())))
        .collect();
    let all = duration(summary.host_base_s());
    Some(match most_s >= NOTABLE / 10.0 * summary.host_s {
        true => format!("Of the host's {all}, the most self time is in {}.", list(&leaders)),
        false => "The host's self time is spread thin: no name has 1% of it.".into(),
    })
}

pub fn outside(summary: &Summary) -> Option<String> {
    (summary.host_s > 0.0 && summary.outside_s >= NOTABLE * summary.host_base_s()).then(|| {
        let (time, share) = (duration(summary.outside_s), percent(summary.outside_s, summary.host_base_s()));
        format!("{time} ({share}) is outside any range.")
    })
}

pub fn outlier(summary: &Summary) -> Option<String> {
    let is_notable = |row: &Row, self_s: f64| {
        let figures = &row.figures;
        self_s >= NOTABLE * summary.host_s
            && figures.count >= 5
            && figures.max_s >= (OUTLYING_CALL * figures.p50_s).max(figures.total_s / 3.0)
    };
    let (Row { name, figures, .. }, _) = host_rows(summary).find(|&(row, self_s)| is_notable(row, self_s))?;
    Some(format!(
        "One of the {} calls of {} took {}, which is {} of their total; the median is {}.",
        figures.count,
        quoted(name),
        duration(figures.max_s),
        percent(figures.max_s, figures.total_s),
        duration(figures.p50_s)
    ))
}

pub fn still_open(summary: &Summary) -> Option<String> {
    let longest = summary.open.iter().max_by(|a, b| a.so_far_s.total_cmp(&b.so_far_s))?;
    let (name, so_far) = (quoted(&longest.name), duration(longest.so_far_s));
    Some(match summary.open.len() {
        1 => format!("{name} was still open at the end, after {so_far}, and is in no statistic."),
        all => format!(
            "{all} ranges were still open at the end and are in no statistic; the longest is {name} ({so_far})."
        ),
    })
}

pub fn overhead(summary: &Summary) -> Option<String> {
    let overhead_s = summary.health.overhead_s?;
    (summary.host_s > 0.0 && overhead_s >= NOTABLE * summary.host_s).then(|| {
        let (overhead, all) = (duration(overhead_s), duration(summary.host_s));
        format!("Recording added about {overhead} to the threads, against {all} in ranges, so short ranges look too long.")
    })
}
