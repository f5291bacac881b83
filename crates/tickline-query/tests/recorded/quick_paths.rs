//! The quickest ways to write and to read give what the general ones do.

use std::io::Cursor;
use std::time::Duration;

use serde_json::{Value, json};
use tickline::Range;
use tickline_analysis::summary::Options;
use tickline_format::block::{self, EventsHead};
use tickline_format::segment::{Found, Reader};
use tickline_trace::model::Window;

use crate::support::*;

/// Mostly nests of different names, with all that interrupts one now and then.
fn nests(script: &Script, random: &mut fastrand::Rng) {
    let (names, mut open) = ([3, 60, 200][random.usize(..3)], Vec::new());
    script.pass_and_sync(1);
    for _ in 0..4000 {
        let name = random.u32(..names).to_string();
        script.clock.advance(Duration::from_nanos(random.u64(..2) * random.u64(..5000)));
        match random.u32(..400) {
            0 => script.recording.flush().unwrap(),
            1 => tickline::pause(),
            2..20 => tickline::resume(),
            20..24 => tickline::mark("mark"),
            24..28 if !open.is_empty() => drop(open.remove(random.usize(..open.len()))),
            28..32 => open.iter().for_each(|range: &Range| range.arg("number", 1)),
            32..60 => open.last_mut().into_iter().for_each(|range| range.next(&name)),
            60..232 => open.push(Range::new(&name)),
            _ => drop(open.pop()),
        }
    }
    tickline::resume();
    std::mem::forget(open);
}

#[test]
fn nests_add_up_to_the_same_summary_as_their_begins_and_ends() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..20 {
        let folder = scripted(|script| nests(script, &mut random));
        let [from, to] = [1_000_000..3_000_000, 3_000_000..7_000_000].map(|times| Some(random.i64(times)));
        for (from, to) in [(None, None), (from, None), (None, to), (from, to)] {
            // A tree needs every begin and end.
            let [quick, general] = [false, true].map(|tree| {
                let window = Window { from, to, ..Window::default() };
                let summary = json!(summarize_with(&folder, Options { tree, window, ..Options::default() }));
                ["ops", "threads", "open", "health"].map(|key| summary[key].clone())
            });
            assert!(quick[0].as_array().is_some_and(|rows| !rows.is_empty()));
            assert_eq!(quick, general);
        }
    }
}

#[test]
fn arguments_of_any_length_are_kept_wherever_a_chunk_ends() {
    let (mut random, mut written, mut unfinished) = (fastrand::Rng::with_seed(1), Vec::new(), Vec::new());
    let read = |folder: &std::path::Path| -> Vec<Value> {
        let (events, health) = events(folder);
        assert!(health.complete, "{health:?}");
        events.into_iter().map(|event| event.args).collect()
    };
    let folder = record_with(tickline::Recording::builder(), |recording| {
        for number in 0..5000 {
            let text: String =
                (0..random.usize(..4096) >> random.u32(..10)).map(|_| random.alphabetic()).collect();
            tickline::range!("range"; number = number, text = &text).end();
            written.push(json!({"number": number, "text": text}));
        }
        unfinished = read(copy_of(recording.folder()).path());
    });
    assert!(read(folder.path()) == written && unfinished == written);
}

#[test]
fn a_damaged_block_among_those_that_are_read_ahead_loses_only_its_own_ranges() {
    let folder = record_with(tickline::Recording::builder(), |_| {
        (0..2_000_000).for_each(|_| tickline::range!("range").end());
    });
    assert_eq!(summarize(&folder).ranges, 2_000_000);
    let path = &files(&folder, "seg")[0];
    let mut bytes = std::fs::read(path).unwrap();
    let (mut reader, mut blocks) = (Reader::new(Cursor::new(&bytes)).unwrap(), Vec::new());
    while let Some(Found::Block(found)) = reader.scan().unwrap() {
        let head = EventsHead::from_bytes(&found.head).filter(|_| found.kind == Some(block::kind::EVENTS));
        blocks.extend(head.map(|head| (found.end() as usize - 1, head)));
    }
    // Only what follows a large block is read ahead.
    let pair = blocks.windows(2).max_by_key(|pair| pair[0].1.words.min(pair[1].1.words)).unwrap();
    let (last_byte, EventsHead { ranges, .. }) = pair[1];
    bytes[last_byte] ^= 1;
    std::fs::write(path, bytes).unwrap();
    let summary = summarize(&folder);
    assert_eq!(summary.ranges, 2_000_000 - ranges);
    assert!(has_note(&summary.health, "damaged or missing were skipped: 1") && !summary.health.complete);
}
