//! What recording PyTorch costs beyond its ranges, which the recorder counts itself.
//!
//! PyTorch's work to call us lies outside our callbacks, where it cannot be timed as it happens. So
//! `_pytorch/cost.py` has it timed once, in a rehearsal. In a real model the same work is up to several times
//! slower, since the caches are cold or the core is shared. Our look-up of the operator's name slows down with it.
//! So that is timed now and then, in the rehearsal too, and what it has lost since tells what PyTorch has.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use tickline::clock::{self, Timestamp};

use super::abi::{Input, Value};
use crate::registry;

static OPERATOR_NS: AtomicU32 = AtomicU32::new(0);
static TENSOR_NS: AtomicU32 = AtomicU32::new(0);
static LIST_NS: AtomicU32 = AtomicU32::new(0);
static NODE_NS: AtomicU32 = AtomicU32::new(0);
static DEMANGLING_NS: AtomicU32 = AtomicU32::new(0);

static REHEARSED_LOOK_UPS: Mutex<Vec<u64>> = Mutex::new(Vec::new());
/// What a look-up took when the prices were found.
static USUAL_LOOK_UP_NS: AtomicU64 = AtomicU64::new(0);

/// Between two samples lie this many calls and up to 63 more, so that a loop's operators take turns.
const FEWEST_CALLS: u32 = 96;
/// What a call loses for each nanosecond that the look-up does. Both figures are fitted to small models.
const LOSS_FACTOR: u64 = 4;
/// What a look-up loses beyond this counts a quarter, since it then waits for data that PyTorch's side does not read.
const COLD_CODE_NS: u64 = 300;
/// Beyond it the thread has waited, which one sample must not multiply.
const LONGEST_LAP_NS: u64 = 2_000;

/// Ends a rehearsal. The prices are what PyTorch takes to call us about an operator, to hand over a tensor and a
/// list, and to put together and demangle the name of an autograd node, which it does only for a callback.
#[unsafe(no_mangle)]
#[allow(unsafe_code)]
extern "C" fn tickline_private_set_pytorch_prices(
    operator_ns: u32,
    tensor_ns: u32,
    list_ns: u32,
    node_ns: u32,
    demangling_ns: u32,
) {
    OPERATOR_NS.store(operator_ns, Ordering::Relaxed);
    TENSOR_NS.store(tensor_ns, Ordering::Relaxed);
    LIST_NS.store(list_ns, Ordering::Relaxed);
    NODE_NS.store(node_ns, Ordering::Relaxed);
    DEMANGLING_NS.store(demangling_ns, Ordering::Relaxed);
    let mut laps =
        registry::locked(&REHEARSED_LOOK_UPS, |laps| Some(std::mem::take(laps))).unwrap_or_default();
    laps.sort_unstable();
    // One that nothing disturbed.
    USUAL_LOOK_UP_NS.store(laps.get(laps.len() / 4).copied().unwrap_or(0), Ordering::Relaxed);
}

/// What PyTorch took in the rehearsal to call us about an operator with these inputs.
fn operator_price_ns(inputs: &[Input]) -> u64 {
    let of_input = |input: &Input| match input.tensor() {
        Some(_) => TENSOR_NS.load(Ordering::Relaxed),
        None if matches!(input.value(), Value::List(_)) => LIST_NS.load(Ordering::Relaxed),
        None => 0,
    };
    inputs.iter().map(of_input).chain([OPERATOR_NS.load(Ordering::Relaxed)]).map(u64::from).sum()
}

fn name_price_ns(name: &[u8]) -> u64 {
    let of_node = name.strip_prefix(b"autograd::engine::evaluate_function: ");
    let is_demangled = of_node.unwrap_or(name).starts_with(b"torch::autograd::");
    let price = |is_due: bool, ns: &AtomicU32| u64::from(is_due) * u64::from(ns.load(Ordering::Relaxed));
    price(of_node.is_some(), &NODE_NS) + price(is_demangled, &DEMANGLING_NS)
}

/// `price_ns` at a time when a look-up takes `look_up_ns`. It stays as it is if there was no rehearsal.
fn adjusted_ns(price_ns: u64, look_up_ns: u64, usual_ns: u64) -> u64 {
    if usual_ns == 0 {
        return price_ns;
    }
    let for_code_ns = look_up_ns.min(usual_ns + COLD_CODE_NS);
    (price_ns + LOSS_FACTOR * for_code_ns + look_up_ns - for_code_ns).saturating_sub(LOSS_FACTOR * usual_ns)
}

/// Picks the calls of one thread that are timed.
#[derive(Clone, Copy, Default)]
pub struct Account {
    calls: u32,
    random: u32,
}

impl Account {
    pub const NEW: Self = Self { calls: 0, random: 0 };

    /// Counts a call, and now and then has it timed for all since the last time.
    #[inline(always)]
    pub fn count(&mut self) -> Option<Sample> {
        let is_plain = self.is_next_plain();
        self.count_plain();
        (!is_plain).then(|| self.sample())
    }

    /// Whether the next call is not to be timed.
    #[inline(always)]
    pub fn is_next_plain(&self) -> bool {
        self.calls + 1 < FEWEST_CALLS + (self.random >> 26)
    }

    #[inline(always)]
    pub fn count_plain(&mut self) {
        self.calls += 1;
    }

    #[inline(always)]
    fn sample(&mut self) -> Sample {
        // The high bits of a linear congruential generator have no short period.
        let next = Self { calls: 0, random: self.random.wrapping_mul(1_664_525).wrapping_add(1_013_904_223) };
        let calls = std::mem::replace(self, next).calls.into();
        // The first reading brings the clock's own code into the cache.
        let [_, before, start] = [clock::now(), clock::now(), clock::now()];
        let reading_ticks = start.ticks().saturating_sub(before.ticks());
        Sample { calls, reading_ticks, start, looked_up: start, each_ns: 0 }
    }
}

/// A call that stands for those since the last sample.
pub struct Sample {
    calls: u64,
    /// What reading the clock takes.
    reading_ticks: u64,
    start: Timestamp,
    looked_up: Timestamp,
    each_ns: u64,
}

impl Sample {
    fn lap_ns(&self, from: Timestamp, to: Timestamp) -> u64 {
        let lap = to.duration_since(tickline_core::clock::timestamp(from.ticks() + self.reading_ticks));
        (lap.as_nanos() as u64).min(LONGEST_LAP_NS)
    }

    #[inline(always)]
    pub fn end_look_up(&mut self) {
        self.looked_up = clock::now();
    }

    /// Charges our own work since the look-up, or else since the start.
    #[inline(always)]
    pub fn charge_own_work(&mut self) {
        self.each_ns += self.lap_ns(self.looked_up, clock::now());
    }

    /// Charges PyTorch's work to call us about this operator.
    pub fn charge_pytorch(&mut self, name: &[u8], inputs: &[Input]) {
        let look_up_ns = self.lap_ns(self.start, self.looked_up);
        let usual_ns = USUAL_LOOK_UP_NS.load(Ordering::Relaxed);
        self.each_ns += adjusted_ns(operator_price_ns(inputs), look_up_ns, usual_ns);
        self.each_ns += name_price_ns(name);
    }

    pub fn pay(self) {
        tickline_core::add_overhead(self.calls * self.each_ns);
    }

    /// Keeps a rehearsal's look-up, to compare later ones with.
    pub fn keep_look_up(self) {
        registry::locked(&REHEARSED_LOOK_UPS, |laps| {
            laps.push(self.lap_ns(self.start, self.looked_up));
            Some(())
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_call_is_stood_for_once_and_the_operators_of_a_loop_take_even_turns() {
        for operators in [2, 3, 8, 12, 96, 127, 128] {
            let (mut account, mut stood_for, mut by_operator) = (Account::NEW, 0, vec![0; operators]);
            for call in 0..operators * 100_000 {
                if let Some(sample) = account.count() {
                    stood_for += sample.calls;
                    by_operator[call % operators] += sample.calls;
                    assert_eq!(stood_for, call as u64 + 1);
                }
            }
            assert!(by_operator.iter().all(|calls| (85_000..115_000).contains(calls)), "{by_operator:?}");
        }
    }

    #[test]
    fn a_price_rises_and_falls_with_the_look_up() {
        assert_eq!(
            [5, 30, 40, 90, 440].map(|look_up_ns| adjusted_ns(100, look_up_ns, 40)),
            [0, 60, 100, 300, 1400]
        );
        assert_eq!(adjusted_ns(100, 90, 0), 100);
    }
}
