//! Model-checks the chunk hand-over: the recorder's own `pool.rs`, built on loom's atomics.

// The model is the same everywhere, and loom's coroutines do not run under Wine.
#![cfg(not(windows))]

use loom::sync::atomic::{self, AtomicU64, Ordering};
use loom::sync::{Arc, Mutex};
use loom::thread;
use tickline_format::ring::{self, Place, chunk};

#[allow(dead_code)]
#[path = "../src/recorder/pool.rs"]
mod pool;

struct Chunks(Vec<Vec<AtomicU64>>);

impl pool::Memory for Chunks {
    fn chunk(&self, index: usize) -> &[AtomicU64] {
        &self.0[index]
    }
}

type Pool = pool::Pool<Chunks>;

fn pool(chunks: usize) -> Arc<Pool> {
    let chunk = |_| (0..chunk::RECORDS + 2).map(|_| AtomicU64::new(0)).collect();
    let pool = Pool::new(Chunks((0..chunks).map(chunk).collect()), chunks);
    pool.add(chunks);
    Arc::new(pool)
}

fn check(model: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(3);
    builder.check(model);
}

/// Every word says where it belongs, so a stale or misplaced one shows.
fn word(lane: u64, position: u64) -> u64 {
    100 * lane + position
}

/// Fills and seals up to `chunks` chunks, and gives the words that found room.
fn write(pool: &Pool, lane: u64, chunks: u64) -> Vec<u64> {
    let mut stored = Vec::new();
    for _ in 0..chunks {
        let position = stored.len() as u64;
        let Some(index) = pool.claim(Place { lane, position, ..Place::default() }) else { continue };
        for value in [word(lane, position), word(lane, position + 1)] {
            pool.append(index, &[&[value]]);
            stored.push(value);
        }
        pool.seal(index, false);
    }
    stored
}

/// One pass of a drain, which extends each lane's words and then frees what it has in full.
fn drain(pool: &Pool, written: &mut [Vec<u64>; 3]) {
    for claimed in pool.survey() {
        let words = &mut written[claimed.place.lane as usize];
        if claimed.place.position <= words.len() as u64 {
            words.extend(
                pool.read(&claimed, words.len() as u64).iter().map(|word| word.load(Ordering::Relaxed)),
            );
            if claimed.sealed {
                pool.free(claimed.index);
            }
        }
    }
}

#[test]
fn the_drain_gets_each_word_once_and_in_order_while_chunks_are_reused() {
    for chunks in [1, 2] {
        check(move || {
            let (pool, mut written) = (pool(chunks), Default::default());
            let writer = thread::spawn({
                let pool = pool.clone();
                move || write(&pool, 1, 2)
            });
            drain(&pool, &mut written);
            let stored = writer.join().unwrap();
            drain(&pool, &mut written);
            assert_eq!(written[1], stored);
        });
    }
}

#[test]
fn a_survey_gives_nothing_that_follows_a_chunk_whose_seal_it_missed() {
    check(|| {
        let pool = pool(3);
        let [old, new, other] = [(1, 0), (1, 1), (2, 0)].map(|(lane, position)| {
            let index = pool.claim(Place { lane, position, ..Place::default() }).unwrap();
            pool.append(index, &[&[word(lane, position)]]);
            index
        });
        let surveyed = || pool.survey().iter().map(|claimed| claimed.index).collect::<Vec<_>>();
        assert_eq!(surveyed(), [old, other]);
        pool.seal(old, false);
        assert_eq!(surveyed(), [old, new, other]);
    });
}

#[test]
fn two_threads_never_claim_the_same_chunk() {
    check(|| {
        let (pool, mut written) = (pool(2), Default::default());
        let other = thread::spawn({
            let pool = pool.clone();
            move || write(&pool, 2, 1)
        });
        let stored = [write(&pool, 1, 1), other.join().unwrap()];
        drain(&pool, &mut written);
        assert_eq!(stored, [[100, 101], [200, 201]]);
        assert_eq!(written[1..], stored);
    });
}

#[test]
fn another_process_finds_a_stored_word_in_its_copy_or_in_the_segment_and_never_a_mixture() {
    check(|| {
        let (pool, segment) = (pool(1), Arc::new(Mutex::new(Vec::new())));
        write(&pool, 1, 1);
        let recorder = thread::spawn({
            let (pool, segment) = (pool.clone(), segment.clone());
            move || {
                let claimed = pool.survey()[0];
                segment
                    .lock()
                    .unwrap()
                    .extend(pool.read(&claimed, 0).iter().map(|word| word.load(Ordering::Relaxed)));
                pool.free(claimed.index);
                write(&pool, 2, 1);
            }
        });
        let copy = ring::copy_chunk(tickline_format::VERSION.into(), |first, words| {
            let source = &pool::Memory::chunk(pool.memory(), 0)[first..];
            words.iter_mut().zip(source).for_each(|(word, atomic)| *word = atomic.load(Ordering::Relaxed));
            // As in `ring::snapshot`.
            atomic::fence(Ordering::Acquire);
            Ok::<(), ()>(())
        });
        let copy = match copy.unwrap() {
            ring::Slot::Used(copy) => Some(copy),
            ring::Slot::Free => None,
            other => panic!("{other:?}"),
        };
        if let Some(copy) = &copy {
            let expected: Vec<_> = (0..copy.words.len() as u64).map(|at| word(copy.place.lane, at)).collect();
            assert_eq!(copy.words, expected);
        }
        let copied = copy.is_some_and(|copy| copy.words == [100, 101]);
        assert!(copied || *segment.lock().unwrap() == [100, 101]);
        recorder.join().unwrap();
    });
}
