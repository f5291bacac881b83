//! The files of one run of rocprofv3 that only their names show to belong together.

use std::collections::HashSet;

use tickline_trace::model::health::Health;

use super::folder::Entry;
use crate::rocprof::{csv, results_of};

/// Any CSV file stands for all of its run. The timeline for Perfetto has other names for the same events.
pub fn keep_one_of_each(entries: &mut Vec<Entry>, health: &mut Health) {
    let (mut in_csv, mut in_others) = (HashSet::new(), HashSet::new());
    entries.retain(|entry| {
        let Entry::File(source) = entry else { return true };
        in_others.extend(results_of(source, &["json", "json.gz", "db"]));
        csv::run_of(source).is_none_or(|run| in_csv.insert(run))
    });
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
