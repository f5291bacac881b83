//! What recording PyTorch costs beyond its ranges, which the recorder counts itself.
//!
//! PyTorch's work to call us lies outside our callbacks, where it cannot be timed as it happens. So
//! `_pytorch/cost.py` times it once, in a tight loop, and each operator is charged that price. In a real model it
//! is several times as much, since the caches are cold. That shows in our own work, which is timed now and then.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use tickline::internal;

use super::abi::Input;

static OPERATOR_NS: AtomicU32 = AtomicU32::new(0);
static TENSOR_NS: AtomicU32 = AtomicU32::new(0);
static LIST_NS: AtomicU32 = AtomicU32::new(0);
static NODE_NS: AtomicU32 = AtomicU32::new(0);
/// Releases number their tags differently.
static LIST_TAG: AtomicU32 = AtomicU32::new(u32::MAX);

/// A prime, so that the operators of a loop take turns.
const TIMED_ONE_IN: u32 = 127;
/// What cold caches cost an operator, as a multiple of what they cost our look-up. It is fitted to small models.
const COLD_FACTOR: u64 = 4;
/// Longer than any of our work. Beyond it the thread has waited, which one sample must not multiply.
const LONGEST_LAP_NS: u64 = 2_000;

/// What PyTorch takes to call us about an operator, and to hand over one tensor and one list.
#[unsafe(no_mangle)]
#[allow(unsafe_code)]
extern "C" fn tickline_private_set_pytorch_prices(operator_ns: u32, tensor_ns: u32, list_ns: u32) {
    for (price, ns) in [(&OPERATOR_NS, operator_ns), (&TENSOR_NS, tensor_ns), (&LIST_NS, list_ns)] {
        price.store(ns, Ordering::Relaxed);
    }
}

/// What autograd takes to put the name of a node together, which it does only for a callback.
#[unsafe(no_mangle)]
#[allow(unsafe_code)]
extern "C" fn tickline_private_set_autograd_price(node_ns: u32) {
    NODE_NS.store(node_ns, Ordering::Relaxed);
}

/// Learns how to tell a list, from inputs that are tensors and lists.
pub fn recognise_lists(inputs: &[Input]) {
    if let Some(list) = inputs.iter().find(|input| input.tensor().is_none()) {
        LIST_TAG.store(list.tag, Ordering::Relaxed);
    }
}

/// What PyTorch takes to call us with these inputs, while the caches are warm.
#[inline(always)]
pub fn price_ns(inputs: &[Input]) -> u64 {
    let of_input = |input: &Input| match input.tensor() {
        Some(_) => TENSOR_NS.load(Ordering::Relaxed),
        None if input.tag == LIST_TAG.load(Ordering::Relaxed) => LIST_NS.load(Ordering::Relaxed),
        None => 0,
    };
    inputs.iter().map(of_input).chain([OPERATOR_NS.load(Ordering::Relaxed)]).map(u64::from).sum()
}

/// One thread's calls since the last that was timed.
#[derive(Clone, Copy, Default)]
pub struct Account {
    calls: u32,
    owed_ns: u64,
}

impl Account {
    pub const NEW: Self = Self { calls: 0, owed_ns: 0 };

    /// Counts a call, and now and then has it timed for all since the last time.
    #[inline(always)]
    pub fn count(&mut self, price_ns: u64) -> Option<Sample> {
        (self.calls, self.owed_ns) = (self.calls + 1, self.owed_ns + price_ns);
        (self.calls == TIMED_ONE_IN).then(|| Sample::start(std::mem::take(self).owed_ns))
    }
}

pub struct Sample {
    owed_ns: u64,
    /// What reading the clock takes.
    reading: Duration,
    last: Instant,
}

impl Sample {
    #[inline(always)]
    fn start(owed_ns: u64) -> Self {
        // The first reading brings the clock's own code into the cache.
        let [_, first, last] = [Instant::now(), Instant::now(), Instant::now()];
        Self { owed_ns, reading: last - first, last }
    }

    /// The time since the start or the last lap.
    #[inline(always)]
    fn lap_ns(&mut self) -> u64 {
        let before = std::mem::replace(&mut self.last, Instant::now());
        ((self.last - before).saturating_sub(self.reading).as_nanos() as u64).min(LONGEST_LAP_NS)
    }

    /// Charges each call for the work since the last lap.
    #[inline(always)]
    pub fn charge_lap(&mut self) {
        self.owed_ns += u64::from(TIMED_ONE_IN) * self.lap_ns();
    }

    /// Charges each call for cold caches, by how much quicker `work` is the second time. There is no branch between
    /// the readings, since a mispredicted one would count as cold.
    #[inline(always)]
    pub fn charge_cold_caches(&mut self, work: impl Fn()) {
        let before = Instant::now();
        work();
        let between = Instant::now();
        work();
        self.last = Instant::now();
        let lost_ns = (between - before).saturating_sub(self.last - between).as_nanos() as u64;
        self.owed_ns += u64::from(TIMED_ONE_IN) * COLD_FACTOR * lost_ns.min(LONGEST_LAP_NS);
    }

    /// Charges each call for autograd's work, if the one that is timed is about a node.
    pub fn charge_name(&mut self, name: &[u8]) {
        if name.starts_with(b"autograd::engine::evaluate_function") {
            self.owed_ns += u64::from(TIMED_ONE_IN) * u64::from(NODE_NS.load(Ordering::Relaxed));
        }
    }

    pub fn pay(self) {
        internal::add_overhead(self.owed_ns);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_price_is_owed_once_by_the_next_sample() {
        let (mut account, calls) = (Account::NEW, 3 * u64::from(TIMED_ONE_IN));
        let samples = (0..calls + 5).filter_map(|price_ns| account.count(price_ns));
        assert_eq!(samples.map(|sample| sample.owed_ns).sum::<u64>(), (0..calls).sum::<u64>());
    }
}
