//! The steps for a terminal.

use tickline_trace::model::wording::{list, percent, quoted};

use super::{Compilation, Compiler, Steps};
use crate::common::loops::FoundBy;
use crate::common::sampled::file_name;
use crate::text::page::{DEFAULT_ROWS, Page, optional, times};
use crate::text::table::Column;
use crate::text::units::{count, counted, duration, estimate, share};

const FEW_ROWS: usize = 5;
const NAMED_PHASES: usize = 4;

pub fn render(steps: &Steps, top: Option<usize>, width: usize) -> String {
    let mut page = Page::new(top, width);
    page.findings(&steps.findings);
    if usual_step(&mut page, steps).is_none() {
        page.paragraph(
            "No whole step was found. An optimizer's step or `tickline.next_step()` marks one, and so do ranges or \
             operators that repeat at least four times.",
        );
    }
    if steps.ranks.len() > 1 {
        page.table_of_first(page.member_rows(), "By rank", &steps.ranks, |rows| {
            vec![
                Column::text("process", rows.iter().map(|row| row.process.clone())),
                Column::figures("steps", rows.iter().map(|row| count(row.steady_count))),
                times("median", rows, |row| row.median_s),
                times("mean", rows, |row| row.mean_s),
                times("data", rows, |row| row.phases.data_s),
                times("comm", rows, |row| row.phases.communication_s),
                times("other", rows, |row| row.phases.other_s),
            ]
        });
    }
    page.table("Slow steps (extra: beyond the median)", &steps.slow, |rows| {
        vec![
            Column::figures("step", rows.iter().map(|row| row.id().to_string())),
            times("time", rows, |row| row.duration_s),
            times("extra", rows, |row| row.extra_s),
            Column::text("cause", rows.iter().map(|row| row.reason.cause.clone())),
        ]
    });
    if let Some(drift) = &steps.drift {
        let (early, late) = (duration(drift.early_s), duration(drift.late_s));
        page.paragraph(&format!(
            "Steps drift from {early} in the first third to {late} in the last: {}.",
            drift.reason.cause
        ));
    }
    page.table(
        "Waits for the device (idle: for how long it then had no work)",
        &steps.device_waits,
        |rows| {
            vec![
                Column::text("call", rows.iter().map(|row| row.name.clone())),
                Column::text("place", rows.iter().map(|row| short(row.location.as_ref()))),
                Column::figures("count", rows.iter().map(|row| count(row.count))),
                times("waited", rows, |row| row.wait_s),
                times("idle", rows, |row| row.idle_s),
            ]
        },
    );
    compiler(&mut page, &steps.compiler);
    page.finish(&[], &steps.health)
}

fn short(location: Option<&String>) -> String {
    location.map_or("-", |location| file_name(location)).into()
}

fn usual_step(page: &mut Page, steps: &Steps) -> Option<()> {
    let (mean_s, bounds) = (steps.mean_s?, steps.bounds?);
    let how = match (steps.found_by?, steps.found_at.as_deref().map(quoted).unwrap_or_default()) {
        (FoundBy::Marks, _) => "as an optimizer, a profiler or the program marked them".into(),
        (FoundBy::Range, name) => format!("one for each range called {name}"),
        (FoundBy::Pattern, name) => format!("found by operators that repeat, from one {name} to the next"),
    };
    let warm_up = match steps.warmup_count {
        0 => "None is warm-up".into(),
        1 => format!("The first is warm-up ({})", duration(steps.warmup_s)),
        several => format!("The first {several} are warm-up ({})", duration(steps.warmup_s)),
    };
    let [median, mean, stddev, min, max] =
        [steps.median_s?, mean_s, steps.stddev_s?, steps.min_s?, steps.max_s?].map(duration);
    let spread =
        if steps.steady_count > 1 { format!(" ± {stddev}, from {min} to {max}") } else { String::new() };
    page.paragraph(&format!(
        "{}, {how}. {warm_up}. A steady step has a median of {median} and a mean of {mean}{spread}.",
        counted(steps.warmup_count + steps.steady_count, "step")
    ));
    let phases = Vec::from_iter(steps.phases?.each().filter(|&(_, time_s)| time_s > 0.0));
    page.table_of_first(
        usize::MAX,
        "A mean steady step, on the thread that runs the loop",
        &phases,
        |rows| {
            vec![
                Column::text("phase", rows.iter().map(|row| row.0.label().into())),
                times("time", rows, |row| row.1),
                Column::figures("%", rows.iter().map(|row| share(row.1, mean_s))),
            ]
        },
    );
    let mut held = Vec::from_iter(bounds.each().filter(|&(_, time_s)| time_s >= 0.005 * mean_s));
    held.sort_unstable_by(|a, b| b.1.total_cmp(&a.1));
    let held = Vec::from_iter(
        held.iter().map(|(bound, time_s)| format!("{} ({})", bound.label(), percent(*time_s, mean_s))),
    );
    let (first, others) = held.split_first()?;
    let rest = if others.is_empty() { String::new() } else { format!(" The rest goes to {}.", list(others)) };
    page.paragraph(&format!("The step is bound by {first}.{rest}"));
    let heavy = &steps.lines[..steps.lines.partition_point(|line| line.wall_s >= 0.01 * mean_s)];
    page.table_of_first(page.rows(FEW_ROWS), "Your lines in such a step (~ is sampled)", heavy, |rows| {
        vec![
            Column::text("place", rows.iter().map(|row| row.name.clone())),
            Column::figures("phase", rows.iter().map(|row| row.phase.label().into())),
            Column::figures("state", rows.iter().map(|row| row.state.label().into())),
            Column::figures("time", rows.iter().map(|row| estimate(row.wall_s))),
            times("±", rows, |row| row.error_s),
            Column::figures("%", rows.iter().map(|row| share(row.wall_s, mean_s))),
        ]
    });
    Some(())
}

fn compiler(page: &mut Page, Compiler { compilations, graph_breaks, compiled }: &Compiler) {
    let described = |its: &Compilation| {
        let phases = its
            .phases
            .iter()
            .take(NAMED_PHASES)
            .filter(|phase| phase.duration_s >= 0.01 * its.duration_s)
            .map(|phase| format!("{} {}", phase.name, duration(phase.duration_s)));
        let optional = [
            its.location.as_ref().map(|location| format!(" ({})", file_name(location))),
            its.rank.map(|rank| format!(" on rank {rank}")),
            its.step.map(|step| format!(" in step {step}")),
            Some(format!(
                " {} {}: {}.",
                if its.finished { "took" } else { "has so far taken" },
                duration(its.duration_s),
                Vec::from_iter(phases).join(", ")
            )),
            its.guard.as_ref().map(|guard| format!(" This guard had failed: {guard}")),
        ];
        quoted(&its.function) + &String::from_iter(optional.into_iter().flatten())
    };
    let total = duration(compilations.iter().map(|its| its.duration_s).sum());
    let title = format!("{}, {total} in all", counted(compilations.len() as u64, "compilation"));
    page.list_of_first(
        page.rows(2 * DEFAULT_ROWS),
        &title,
        &Vec::from_iter(compilations.iter().map(described)),
    );
    let breaks = graph_breaks.iter().map(|its| {
        format!("{}: {}", short(its.location.as_ref()), its.reason.as_deref().unwrap_or_default())
    });
    page.list_of_first(page.rows(DEFAULT_ROWS), "Graph breaks", &Vec::from_iter(breaks));
    page.table("Compiled regions and kernels", compiled, |rows| {
        vec![
            Column::text("name", rows.iter().map(|row| row.name.clone())),
            Column::figures("count", rows.iter().map(|row| count(row.count))),
            times("total", rows, |row| row.total_s),
            optional("mean", rows, |row| Some(duration(row.total_s / row.count as f64))),
        ]
    });
}
