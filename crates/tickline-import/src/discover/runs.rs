//! The files of one run of rocprofv3 that only their names show to belong together.

use std::collections::HashSet;

use tickline_trace::model::health::Health;

use super::folder::Entry;
use crate::rocprof::{csv, results_of};

/// Any CSV file stands for all of its run. The timeline for Perfetto has other names for the same events.
pub fn keep_one_of_each(entries: &mut Vec<Entry>, health: &mut Health) {
    let (mut in_csv, mut in_others, mut renamed) = (HashSet::new(), HashSet::new(), 0);
    entries.retain(|entry| {
        let Entry::File(source) = entry else { return true };
        in_others.extend(results_of(source, &["json", "json.gz", "db"]));
        let run = csv::run_of(source);
        let is_csv = source.path().extension().is_some_and(|ending| ending.eq_ignore_ascii_case("csv"));
        renamed += usize::from(run.is_none() && is_csv);
        run.is_none_or(|run| in_csv.insert(run))
    });
    if renamed > 1 {
        let text = "rocprofv3's CSV files were read as separate runs, since only their names tell those of one: \
            PREFIX_kernel_trace.csv, PREFIX_hip_api_trace.csv and so on";
        health.note("files_not_joined", text);
    }
    entries.retain(|entry| {
        let Entry::File(source) = entry else { return true };
        let is_read = |run| in_csv.contains(&run) || in_others.contains(&run);
        let is_repeat = results_of(source, &["pftrace"]).is_some_and(is_read);
        if is_repeat {
            let text =
                format!("{} was skipped as another form of a run that was read", source.path().display());
            health.note("duplicate_trace", text);
        }
        !is_repeat
    });
}
