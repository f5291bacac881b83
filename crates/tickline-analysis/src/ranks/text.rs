//! A comparison of ranks as tables: the ranks, their collectives and their operators.

use tickline_trace::model::Role;

use super::{Basis, Operator, Rank, Ranks};
use crate::text::page::{Page, optional, times};
use crate::text::table::Column;
use crate::text::units::{count, counted, duration};

/// `top` is the most rows of each table.
pub fn render(result: &Ranks, top: Option<usize>, width: usize) -> String {
    let mut page = Page::new(top, width);
    if result.ranks.is_empty() {
        page.paragraph("No ranks: no process was recorded.");
    }
    if let Some(stuck) = &result.stuck {
        crate::hangs::text::add_to(&mut page, stuck);
        page.paragraph("What follows is of the calls before that.");
    }
    ranks(&mut page, result);
    collectives(&mut page, result);
    if result.ranks.len() > 1 {
        operators(&mut page, result, Role::Host, "Host ranges");
        operators(&mut page, result, Role::Device, "Kernels and copies");
    }
    page.finish(&result.findings[usize::from(result.stuck.is_some())..], &result.health)
}

fn ranks(page: &mut Page, result: &Ranks) {
    let mut rows: Vec<&Rank> = result.ranks.iter().collect();
    let has = |basis| result.ranks.iter().any(|rank| rank.basis == basis);
    let is_mixed = has(Basis::Host) && has(Basis::Device);
    let measured = match () {
        () if is_mixed => "on the device, or with * on the host",
        () if has(Basis::Host) => "on the host",
        () => "on the device",
    };
    let mut title = format!("{}, {measured}", counted(rows.len() as u64, "rank"));
    if result.attempt_count > 1 {
        title += &format!(", in attempt {}", result.attempt);
    }
    if rows.len() > page.member_rows() {
        rows.sort_by(|a, b| b.caused_wait_s.total_cmp(&a.caused_wait_s));
        title += ", the most waited for first";
    }
    let any_matched = !result.arrivals.is_empty();
    if any_matched {
        title += " (last: calls it came last to; caused: the waits for it)";
    }
    page.table_of_first(page.member_rows(), &title, &rows, |rows| {
        let label = |row: &&Rank| {
            format!("{}{}", if is_mixed && row.basis == Basis::Host { "*" } else { "" }, row.rank)
        };
        let mut columns = vec![
            Column::figures("rank", rows.iter().map(label)),
            Column::figures("steps", rows.iter().map(|row| count(row.step_count))),
            optional("step", rows, |row| row.mean_step_s.map(duration)),
            times("span", rows, |row| row.span_s),
            times("compute", rows, |row| row.compute_s),
            times("comm", rows, |row| row.communication_s),
            times("idle", rows, |row| row.idle_s),
        ];
        if any_matched {
            columns.push(times("waited", rows, |row| row.wait_s));
            columns.push(Column::figures("last", rows.iter().map(|row| count(row.last_count))));
            columns.push(times("caused", rows, |row| row.caused_wait_s));
        }
        columns
    });
}

fn title(name: &str, group: Option<&String>) -> String {
    group.map_or(name.into(), |group| format!("{name} in group {group}"))
}

fn collectives(page: &mut Page, result: &Ranks) {
    page.table(
        "Collectives (transfer: without waiting; waited: summed over ranks)",
        &result.collectives,
        |rows| {
            vec![
                Column::text("name", rows.iter().map(|row| title(&row.name, row.group.as_ref()))),
                Column::figures("count", rows.iter().map(|row| count(row.count))),
                times("transfer", rows, |row| row.transfer_s),
                times("waited", rows, |row| row.wait_s),
                optional("straggler", rows, |row| Some(format!("rank {}", row.straggler_rank?))),
            ]
        },
    );
    let waited_in = &result.arrivals[..result.arrivals.partition_point(|arrival| arrival.wait_s > 0.0)];
    page.table(
        "Calls with the most waiting (at: the last rank's arrival, in its own trace)",
        waited_in,
        |rows| {
            vec![
                Column::text("name", rows.iter().map(|row| title(&row.name, row.group.as_ref()))),
                Column::figures("call", rows.iter().map(|row| row.index.to_string())),
                times("transfer", rows, |row| row.transfer_s),
                times("waited", rows, |row| row.wait_s),
                optional("last", rows, |row| Some(format!("rank {}", row.last_rank?))),
                optional("at", rows, |row| row.start_s.map(duration)),
            ]
        },
    );
}

fn operators(page: &mut Page, result: &Ranks, role: Role, title: &str) {
    let rows: Vec<&Operator> = result.ops.iter().filter(|row| row.role.section() == role).collect();
    page.table(&format!("{title}: self time on a rank, most uneven first"), &rows, |rows| {
        let names = rows.iter().map(|row| row.short_name.as_ref().unwrap_or(&row.name).clone());
        let slowest =
            |row: &&Operator| (row.max_self_s > row.min_self_s).then(|| format!("rank {}", row.slowest_rank));
        vec![
            Column::text("name", names),
            times("min", rows, |row| row.min_self_s),
            times("mean", rows, |row| row.mean_self_s),
            times("max", rows, |row| row.max_self_s),
            optional("slowest", rows, slowest),
        ]
    });
}
