//! SQLite databases that are packed, damaged, still being written or hostile.

use std::fs;

use rusqlite::Connection;

use crate::nsys::{SCHEMA, export};
use crate::support::{File, figures, folder_of, gzip, has_note, summary_of, zstd};

const PAGE: usize = 4096;
/// Enough for several stretches.
const RANGES: u64 = 40_000;

/// The bytes of a database that `sql` makes.
pub fn database(sql: &str) -> Vec<u8> {
    let file = File::of("");
    Connection::open(&file.path).unwrap().execute_batch(&format!("PRAGMA synchronous = OFF; {sql}")).unwrap();
    fs::read(&file.path).unwrap()
}

fn many_ranges() -> Vec<u8> {
    export(&format!(
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {RANGES})
         INSERT INTO NVTX_EVENTS (start, end, eventType, globalTid, text) SELECT 10 * i, 10 * i + 7, 59, 1, 'work' FROM n"
    ))
}

#[test]
fn a_database_is_read_whatever_its_name_and_compression_and_nothing_is_left_beside_it() {
    let plain = many_ranges();
    for bytes in [gzip(&plain), zstd(&plain), plain] {
        let folder = folder_of(&[(if cfg!(unix) { "odd ?#%20 name" } else { "odd #%20 name" }, &bytes)]);
        let summary = summary_of(&folder);
        assert_eq!((figures(&summary, "work").count, summary.health.complete), (RANGES, true));
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}

#[test]
fn a_cut_or_damaged_database_gives_its_whole_rows_and_is_incomplete() {
    let whole = many_ranges();
    let (middle, mut holed) = (whole.len() / 2 / PAGE * PAGE, whole.clone());
    holed[middle..middle + PAGE].fill(0);
    let packed = gzip(&whole);
    let cases =
        [(&whole[..middle], 3), (&whole[..middle + 4000], 3), (&packed[..packed.len() / 2], 3), (&holed, 9)];
    for (bytes, least_tenths) in cases {
        let summary = File::of(bytes).summary();
        let work = figures(&summary, "work");
        assert!((RANGES * least_tenths / 10..RANGES).contains(&work.count), "{}", work.count);
        assert_eq!((work.total_s * 1e9).round() as u64, 7 * work.count);
        assert!(!summary.health.complete && summary.health.codes.contains(&"database_damaged".into()));
    }
    assert!(File::of(&whole[..200]).error().contains("SQLite database that is cut off or damaged"));
}

#[test]
fn a_damaged_rowid_loses_no_row_unnoticed() {
    let whole = many_ranges();
    let pages = |kind: u8| Vec::from_iter((1..whole.len() / PAGE).filter(|page| whole[page * PAGE] == kind));
    let cell = |page: usize, head: usize, index: usize| {
        let at = page * PAGE + head + 2 * index;
        page * PAGE + usize::from(u16::from_be_bytes([whole[at], whole[at + 1]]))
    };
    // A leaf's cell has a length before its rowid, and an interior one the number of a child.
    let leaves = pages(13).into_iter().rev().step_by(40).take(6).map(|page| cell(page, 8, 5) + 1);
    let keys = [3, 70, 140, 210].map(|index| cell(pages(5)[0], 12, index) + 4);
    for (at, byte) in leaves.chain(keys).flat_map(|at| [(at, 0xff), (at, 0x80)]) {
        let mut bytes = whole.clone();
        bytes[at] = byte;
        let summary = File::of(bytes).summary();
        let count = figures(&summary, "work").count;
        assert!(count == RANGES || count < RANGES && !summary.health.complete, "{count} with {byte} at {at}");
    }
}

#[test]
fn pages_that_lead_in_a_circle_or_twice_to_the_same_rows_give_no_row_twice() {
    let whole = many_ranges();
    let root = (1..whole.len() / PAGE).find(|page| whole[page * PAGE] == 5).unwrap();
    for target in [root, root + 20] {
        let mut bytes = whole.clone();
        // An interior page has the number of its last child here.
        bytes[root * PAGE + 8..][..4].copy_from_slice(&(target as u32 + 1).to_be_bytes());
        let summary = File::of(bytes).summary();
        assert!(figures(&summary, "work").count < RANGES && !summary.health.complete);
    }
}

#[test]
fn the_changes_in_a_write_ahead_log_are_read_and_the_log_is_left_as_it_is() {
    let file = File::of("");
    let writer = Connection::open(&file.path).unwrap();
    let range =
        "INSERT INTO NVTX_EVENTS (start, end, eventType, globalTid, text) VALUES (1, 2, 59, 1, 'late')";
    writer.execute_batch(&format!("PRAGMA journal_mode = WAL; {SCHEMA} {range}")).unwrap();
    let log = || fs::read(file.path.with_extension("json-wal")).unwrap();
    let (before, summary) = (log(), file.summary());
    assert_eq!((figures(&summary, "late").count, summary.health.complete), (1, true));
    assert!(log() == before && has_note(&summary.health, "json-wal were read too"));
    drop(writer);
    assert_eq!(figures(&file.summary(), "late").count, 1);
    assert_eq!(fs::read_dir(file.path.parent().unwrap()).unwrap().count(), 1);
}

#[test]
fn none_of_a_databases_own_sql_runs() {
    let summary = File::of(database(
        "CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value TEXT);
         CREATE VIEW OSRT_API AS WITH RECURSIVE n(start) AS (SELECT 1 UNION ALL SELECT start FROM n) SELECT * FROM n;
         CREATE TABLE NVTX_EVENTS (start, end, globalTid, text AS ('computed'));
         INSERT INTO NVTX_EVENTS VALUES (1, 2, 1);",
    ))
    .summary();
    assert_eq!(Vec::from_iter(summary.ops.iter().map(|row| row.name.as_str())), ["(unnamed)"]);
    assert!(!summary.health.complete && has_note(&summary.health, "OSRT_API"));
}

#[test]
fn a_database_of_another_program_is_an_error_alone_and_skipped_in_a_folder() {
    let other = database("CREATE TABLE people (name)");
    assert!(File::of(&other).error().contains("the tables of neither Nsight Systems nor rocprofv3"));
    let summary = summary_of(&folder_of(&[("people.db", &other), ("run.sqlite", &export(""))]));
    assert!(summary.health.complete && has_note(&summary.health, "people.db"));
}

#[test]
fn a_database_that_is_cut_before_its_tables_leaves_a_folder_incomplete() {
    let tables = String::from_iter((0..200).map(|number| format!("CREATE TABLE ENUM_{number} (id, name);")));
    let whole = database(&format!("{tables} {SCHEMA}"));
    for length in [200, 30_000] {
        let summary = summary_of(&folder_of(&[("a.sqlite", &export("")), ("b.sqlite", &whole[..length])]));
        assert!(!summary.health.complete && has_note(&summary.health, "b.sqlite"), "{length}");
    }
}
