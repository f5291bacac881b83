//! Times a body in rounds that alternate with the floor, so that both see the same machine.

use std::hint::black_box;
use std::time::Instant;

use cpu_time::{ProcessTime, ThreadTime};
use serde_json::{Value, json};

#[inline(always)]
pub fn counter() -> u64 {
    // SAFETY: every x86-64 processor has the instruction, and it touches no memory.
    unsafe { std::arch::x86_64::_rdtsc() }
}

/// The least that timing a range can cost: two bare clock reads.
#[inline(never)]
pub fn floor(count: u64) {
    for _ in 0..count {
        black_box(counter());
        black_box(counter());
    }
}

/// Nanoseconds of wall time, of this thread's CPU and of the whole process's.
fn cost(body: impl FnOnce()) -> [f64; 3] {
    let (process, thread, wall) = (ProcessTime::now(), ThreadTime::now(), Instant::now());
    body();
    [wall.elapsed(), thread.elapsed(), process.elapsed()].map(|time| time.as_nanos() as f64)
}

/// The mean nanoseconds of one repetition of `body` and of the floor, over `rounds` rounds of `count`.
pub fn against_floor(rounds: u64, count: u64, mut body: impl FnMut(u64)) -> Value {
    let mut sums = [[0.0; 3]; 2];
    for _ in 0..rounds {
        for (sum, round) in sums.iter_mut().zip([cost(|| floor(count)), cost(|| body(count))]) {
            sum.iter_mut().zip(round).for_each(|(sum, ns)| *sum += ns / (rounds * count) as f64);
        }
    }
    let [floor, body] =
        sums.map(|[wall, thread, process]| json!({ "wall": wall, "thread": thread, "process": process }));
    json!({ "floor": floor, "body": body })
}
