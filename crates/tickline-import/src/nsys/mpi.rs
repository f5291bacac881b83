//! MPI's calls, with the ranks and the communicators.

use std::collections::BTreeMap;

use foldhash::HashMap;
use serde_json::{Value, json};
use tickline_trace::model::{Error, Ns};

use super::{Export, process_of, thread_of};
use crate::gather::Event;
use crate::source::Texts;

const COLLECTIVES: &str = "MPI_COLLECTIVES_EVENTS";
const TABLES: [&str; 4] = [COLLECTIVES, "MPI_P2P_EVENTS", "MPI_START_WAIT_EVENTS", "MPI_OTHER_EVENTS"];

/// By rank, handle and the time at which it was made, each communicator as the arguments of its collectives.
type Communicators = BTreeMap<(Option<i64>, Option<i64>, Ns), Value>;

/// Also gives the number of ranks, if it is known.
fn communicators(export: &mut Export<'_>) -> Result<(Communicators, Option<i64>), Error> {
    let (mut all, mut world_size) = (Communicators::new(), None);
    let columns = ["rank", "commHandle", "timestamp", "size", "groupRoot", "groupRootUid"];
    export.database.each("MPI_COMMUNICATORS", &columns, |row| {
        let [rank, handle, time, size, root, number] = row.integers();
        // All members know one by its first rank and that rank's number for it. PyTorch calls the world `0`.
        let name = root.zip(number).map_or("0".into(), |(root, number)| format!("{root}.{number}"));
        world_size = world_size.max(size.filter(|_| root.is_none()));
        let made = time.map_or(Ns::MIN, |time| time.saturating_sub(export.shift));
        all.insert((rank, handle, made), json!({ "Process Group Name": name, "Group size": size }));
    })?;
    Ok((all, world_size))
}

pub fn read(export: &mut Export<'_>, strings: &Texts) -> Result<(), Error> {
    let mut ranks = HashMap::default();
    export.database.each("MPI_RANKS", &["globalTid", "rank"], |row| {
        ranks.extend(row.integer(0).map(process_of).zip(row.integer(1)));
    })?;
    let (communicators, world_size) = communicators(export)?;
    for table in TABLES {
        // A call that names several requests or peers has a row for each.
        let repeats = match ["start", "globalTid"].iter().all(|column| export.database.has(table, column)) {
            true => format!(
                "(SELECT start = t.start AND globalTid = t.globalTid FROM {table} WHERE _rowid_ = t._rowid_ - 1)"
            ),
            false => "(0)".into(),
        };
        let columns =
            ["start", "end", "globalTid", "textId", &repeats, "commHandle", "size", "remoteRank", "tag"];
        export.read(table, &columns, |batch, event, row| {
            let [_, _, thread, name, repeats, handle] = row.integers();
            if repeats == Some(1) {
                return;
            }
            let label = batch.label_of(name, || (strings.get(name), "mpi"));
            let args = (batch.needs.args || (batch.needs.details && table == COLLECTIVES)).then(|| {
                let rank = thread.and_then(|thread| ranks.get(&process_of(thread)).copied());
                let earlier = (rank, handle, Ns::MIN)..=(rank, handle, event.start.unwrap_or(0));
                let mut args =
                    communicators.range(earlier).next_back().map_or(json!({}), |(_, args)| args.clone());
                for (column, key) in (6..).zip(["bytes", "peer", "tag"]) {
                    args[key] = row.value(column);
                }
                args
            });
            let event = Event { place: thread.map(thread_of), end: event.end.or(Event::NEVER), ..event };
            batch.add_detailed(label, event, args, None);
        })?;
    }
    for (pid, process) in &mut export.gathered.processes {
        process.rank = ranks.get(pid).and_then(|&rank| rank.try_into().ok());
        process.world_size = process.rank.and(world_size);
    }
    Ok(())
}
