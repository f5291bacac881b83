//! Short rounds, each beside a probe that tells whether the core was shared meanwhile. `shared_core.py` sorts them.

use std::arch::asm;

use serde_json::{Value, json};

use crate::measure::{counter, floor};

const COUNT: u64 = 2000;

/// Independent additions, which go as fast as the core issues them. `shared_core.cpp` has the same.
fn probe(count: u64) {
    for _ in 0..count {
        // SAFETY: it changes only the registers that it names.
        unsafe {
            asm!(".rept 8", "add {0}, 1", "add {1}, 1", "add {2}, 1", "add {3}, 1", ".endr",
                out(reg) _, out(reg) _, out(reg) _, out(reg) _, options(nomem, nostack));
        }
    }
}

/// For each round, the ticks of the probe, the floor, each of `bodies` and the probe again.
pub fn of(rounds: u64, bodies: &[fn(u64)]) -> Value {
    let ticks = |body: &fn(u64)| {
        let start = counter();
        body(COUNT);
        counter() - start
    };
    let all = [&[probe, floor], bodies, &[probe]].concat();
    (0..rounds).map(|_| json!(all.iter().map(ticks).collect::<Vec<_>>())).collect()
}
