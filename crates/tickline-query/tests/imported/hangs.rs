//! Jobs that are stuck, as an export of their recordings shows them.

use serde_json::{Value, json};
use tickline_analysis::ranks::Options;

use crate::support::{folder_of, open, range, with};

/// A group's name and ranks, and a collective's name.
type Call = (&'static str, &'static str, u32, &'static str);

const ALL: Call = ("0", "[0, 1, 2, 3, 4, 5, 6, ..., 11]", 12, "gloo:all_reduce");
const ODD: Call = ("1", "[1, 3, 5]", 3, "gloo:all_reduce");

/// Each of twelve ranks makes three calls, and then is in the one that `last` gives it for `open_ms`.
/// Rank 0's returns at the very end, as it does when another rank is killed first.
fn stuck(open_ms: u64, last: impl Fn(u32) -> Option<(Call, u64)>) -> Value {
    let file = |rank: u32| {
        let edge = |phase, ts, ((group, ranks, size, name), number): (Call, u64)| {
            let args = json!({"Process Group Name": group, "Process Group Ranks": ranks, "Group size": size, "World size": 12, "Call number": number});
            with(range(name, "user_annotation", ts, 0), json!({"ph": phase, "id": ts / 1000, "args": args}))
        };
        let mut events = Vec::from_iter((0..3).flat_map(|call| {
            [("b", 0), ("e", 100)].map(|(phase, at)| edge(phase, 1000 * call + at, (ALL, call)))
        }));
        events.extend(last(rank).map(|call| edge("b", 5000, call)));
        events.extend(
            last(rank)
                .filter(|_| rank == 0)
                .map(|call| with(edge("e", 5000, call), json!({"ts": 5000 + 1000 * open_ms}))),
        );
        events.push(range("last", "", 5000 + 1000 * open_ms, 0));
        (format!("rank{rank}.json"), json!({"traceEvents": events}).to_string())
    };
    let files = Vec::from_iter((0..12).map(file));
    let folder = folder_of(&Vec::from_iter(files.iter().map(|(name, text)| (&**name, text.as_bytes()))));
    json!(tickline_query::run(&open(folder.path()).unwrap(), &Options::default()).unwrap().stuck)
}

#[test]
fn a_call_is_stuck_only_once_it_has_lasted() {
    let last = |rank| (rank != 9).then_some((ALL, 3));
    assert!(stuck(50, last).is_null());
    let found = stuck(5000, last);
    assert_eq!([&found["index"], &found["missing_ranks"]], [&json!(3), &json!([9])]);
    assert_eq!(found["waiting_ranks"].as_array().unwrap().len(), 11);
}

#[test]
fn the_root_is_the_call_whose_missing_rank_waits_for_nobody() {
    let found =
        stuck(5000, |rank| (rank != 5).then_some(if [1, 3].contains(&rank) { (ODD, 0) } else { (ALL, 3) }));
    assert_eq!(
        [&found["group"], &found["waiting_ranks"], &found["missing_ranks"]],
        [&json!("1 [1, 3, 5]"), &json!([1, 3]), &json!([5])]
    );
}

#[test]
fn the_few_that_entered_another_collective_are_the_missing_ones() {
    let found = stuck(5000, |rank| {
        Some(if rank == 4 { ((ALL.0, ALL.1, ALL.2, "gloo:barrier"), 0) } else { (ALL, 3) })
    });
    assert_eq!(
        [&found["missing_ranks"], &found["places"][0]["waits_in"]],
        [&json!([4]), &json!("gloo:barrier")]
    );
}
