//! A damaged recording gives its intact part and says so.

use std::fs;
use std::io::Cursor;

use tempfile::TempDir;
use tickline::range;
use tickline_format::{block, ring};
use tickline_trace::model::Error;

use crate::support::*;

/// `outer` lasts 30 ms, around three blocks of ten 1 ms `inner`.
fn three_blocks(script: &Script) {
    let _outer = range!("outer");
    for _ in 0..3 {
        for _ in 0..10 {
            let _inner = range!("inner");
            script.pass_ms(1);
        }
        script.recording.flush().unwrap();
    }
}

/// A copy of a fixture. A recording made here would carry the names of every other test.
fn sample(state: &str) -> TempDir {
    copy_of(crate::fixture::folder(tickline_format::VERSION, state))
}

#[test]
fn a_segment_cut_at_any_byte_gives_its_intact_part() {
    let folder = sample("finished");
    let (path, whole) = (&files(&folder, "seg")[0], summarize(&folder));
    let (bytes, mut kept_before) = (fs::read(path).unwrap(), 0);
    for length in 0..bytes.len() {
        fs::write(path, &bytes[..length]).unwrap();
        let summary = summarize(&folder);
        assert!(
            !summary.health.complete && has_note(&summary.health, "cut short"),
            "{length}: {:?}",
            summary.health
        );
        assert!((kept_before..=whole.ranges).contains(&summary.ranges), "{length}");
        kept_before = summary.ranges;
    }
    assert_eq!(kept_before, whole.ranges);
}

#[test]
fn any_changed_byte_of_a_segment_is_noticed_and_invents_no_range() {
    let folder = sample("finished");
    let (path, whole) = (&files(&folder, "seg")[0], summarize(&folder));
    let bytes = fs::read(path).unwrap();
    for at in 0..bytes.len() {
        let mut changed = bytes.clone();
        changed[at] ^= 0x10;
        fs::write(path, changed).unwrap();
        let summary = summarize(&folder);
        assert!(!summary.health.complete && summary.ranges <= whole.ranges, "{at}: {:?}", summary.health);
    }
}

#[test]
fn a_cut_or_scrambled_ring_never_stops_the_reader() {
    let folder = sample("killed");
    let (path, mut random) = (&files(&folder, "ring")[0], fastrand::Rng::with_seed(3));
    let bytes = fs::read(path).unwrap();
    for length in (0..bytes.len()).step_by(509) {
        fs::write(path, &bytes[..length]).unwrap();
        assert!(!summarize(&folder).health.complete, "{length}");
    }
    let used: Vec<usize> = (0..bytes.len()).filter(|&at| bytes[at & !7..][..8] != [0; 8]).collect();
    for _ in 0..2000 {
        let mut changed = bytes.clone();
        (0..4).for_each(|_| {
            changed[used[random.usize(..used.len())]] = random.choice([0, 1, 0x80, 0xff]).unwrap()
        });
        fs::write(path, changed).unwrap();
        assert!(summarize(&folder).ops.iter().all(|row| row.figures.min_s >= 0.0));
        events(&folder);
    }
}

#[test]
fn no_lost_page_or_changed_bit_of_a_ring_changes_a_figure_unnoticed() {
    let mut killed = None;
    scripted(|script| {
        script.pass_and_sync(1);
        for _ in 0..1500 {
            let _work = range!("work");
            script.pass_ms(1);
        }
        killed = Some(copy_of(script.recording.folder()));
    });
    let (folder, mut random) = (killed.unwrap(), fastrand::Rng::with_seed(14));
    let (path, whole) = (&files(&folder, "ring")[0], row(&summarize(&folder), "work"));
    let mapped = fs::read(path).unwrap();
    let packed = ring::snapshot(&mut Cursor::new(&mapped)).unwrap().pack().unwrap();
    for bytes in [mapped, packed] {
        let is_noticed_or_harmless = |changed: &[u8]| {
            fs::write(path, changed).unwrap();
            let summary = summarize(&folder);
            !summary.health.complete || row(&summary, "work") == whole
        };
        assert!(is_noticed_or_harmless(&bytes) && summarize(&folder).health.complete);
        for page in (0..bytes.len()).step_by(4096) {
            let mut changed = bytes.clone();
            changed[page..bytes.len().min(page + 4096)].fill(0);
            assert!(is_noticed_or_harmless(&changed), "the page at {page}");
        }
        let headers = (0..40).chain(16_384..bytes.len().min(16_448)).flat_map(|at| [(at, 0), (at, 3)]);
        let anywhere: Vec<_> = (0..200).map(|_| (random.usize(..bytes.len()), random.u8(..8))).collect();
        for (at, bit) in headers.chain(anywhere) {
            let mut changed = bytes.clone();
            changed[at] ^= 1 << bit;
            assert!(is_noticed_or_harmless(&changed), "bit {bit} of byte {at}");
        }
    }
}

#[test]
fn a_ring_of_format_1_that_contradicts_itself_is_not_complete() {
    let folder = copy_of(crate::fixture::folder(1, "killed"));
    let path = &files(&folder, "ring")[0];
    let mut bytes = fs::read(path).unwrap();
    let chunks = ring::snapshot(&mut Cursor::new(&bytes)).unwrap().chunks;
    let words = &chunks.iter().find(|chunk| chunk.place.lane != ring::META_LANE).unwrap().words;
    let last_end = words.iter().rfind(|&&word| (1..100).contains(&(word >> 32))).unwrap().to_le_bytes();
    let at = (0..bytes.len()).step_by(8).rfind(|&at| bytes[at..].starts_with(&last_end)).unwrap();
    bytes[at + 5] ^= 0x40;
    fs::write(path, bytes).unwrap();
    assert!(!summarize(&folder).health.complete);
}

#[test]
fn a_range_that_spans_a_damaged_block_is_still_timed() {
    let folder = scripted(three_blocks);
    let path = &files(&folder, "seg")[0];
    let mut bytes = fs::read(path).unwrap();
    let is_events = |at: &usize| bytes[*at..].starts_with(b"TLBK\x02");
    for lost in (0..bytes.len()).filter(is_events).take(2).collect::<Vec<_>>() {
        bytes[lost] ^= 1;
        fs::write(path, &bytes).unwrap();
        bytes[lost] ^= 1;
        let summary = summarize(&folder);
        assert_eq!((row(&summary, "outer").1, row(&summary, "inner").0), (30.0, 20));
        assert!(has_note(&summary.health, "damaged or missing were skipped: 1") && !summary.health.complete);
    }
}

#[test]
fn a_write_that_a_kill_cut_short_is_no_loss() {
    let folder = sample("killed");
    let (path, whole) = (&files(&folder, "seg")[0], summarize(&folder));
    let mut bytes = fs::read(path).unwrap();
    block::append(&mut bytes, block::kind::EVENTS, 99, &[], &[7; 100]);
    fs::write(path, &bytes[..bytes.len() - 50]).unwrap();
    let summary = summarize(&folder);
    assert_eq!((summary.ranges, summary.health.complete), (whole.ranges, true));
}

#[test]
fn blocks_of_unknown_kinds_are_skipped_and_counted() {
    let folder = sample("finished");
    let (path, whole) = (&files(&folder, "seg")[0], summarize(&folder));
    let mut bytes = fs::read(path).unwrap();
    let next_sequence = bytes.windows(4).filter(|window| window == b"TLBK").count() as u32;
    block::append(&mut bytes, 77, next_sequence, b"head", b"body");
    fs::write(path, bytes).unwrap();
    let summary = summarize(&folder);
    assert_eq!((summary.ranges, summary.health.complete), (whole.ranges, true));
    assert!(has_note(&summary.health, "from a later Tickline were skipped: 1"));
}

#[test]
fn a_later_format_is_refused_by_name() {
    let folder = sample("killed");
    let [segment, ring] = ["seg", "ring"].map(|extension| files(&folder, extension).remove(0));
    let mut later = b"TICKLINE\x63\0\0\0".to_vec();
    later.extend(b"whatever format 99 has here");
    fs::write(&segment, later).unwrap();
    let error = open(&folder).err().unwrap();
    assert!(matches!(error, Error::FormatTooNew { found: 99, .. }) && error.to_string().contains("upgrade"));

    fs::remove_file(segment).unwrap();
    fs::write(ring, [&b"TICKRING\x63"[..], &[0; 8183]].concat()).unwrap();
    assert!(matches!(open(&folder), Err(Error::FormatTooNew { found: 99, .. })));
}

#[test]
fn a_damaged_version_is_not_taken_for_a_later_format() {
    for extension in ["seg", "ring"] {
        let folder = sample("killed");
        let path = &files(&folder, extension)[0];
        let mut bytes = fs::read(path).unwrap();
        bytes[8] = 99;
        fs::write(path, bytes).unwrap();
        let summary = summarize(&folder);
        assert!(summary.ranges > 0 && !summary.health.intact, "{extension}");
    }
}

#[test]
fn a_chunk_that_was_copied_before_its_words_came_changes_no_time() {
    let mut copy = None;
    scripted(|script| {
        {
            let _work = range!("work");
            script.pass_ms(2);
        }
        script.pass_and_sync(8);
        copy = Some(copy_of(script.recording.folder()));
    });
    let folder = copy.unwrap();
    let path = &files(&folder, "ring")[0];
    let mut ring = ring::snapshot(&mut fs::File::open(path).unwrap()).unwrap();
    // The thread has filled the chunk, the drain has written it, and the thread has done the same in the next.
    let stale = ring.chunks.iter_mut().find(|chunk| chunk.place.lane != ring::META_LANE).unwrap();
    let (words, mut place) = (std::mem::take(&mut stale.words), stale.place);
    (place.position, place.base_tick) = (place.position + words.len() as u64, place.base_tick + 4_000_000);
    ring.chunks.push(ring::ChunkCopy { place, words });
    fs::write(path, ring.pack().unwrap()).unwrap();
    let summary = summarize(&folder);
    assert_eq!((row(&summary, "work"), summary.health.intact), ((2, 4.0, 4.0, 4.0), true));
}
