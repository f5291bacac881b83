//! Looks less often at the idle threads of a pool.
//!
//! Samples are fair only while their rate does not follow what they show. So a thread that wakes keeps its slow
//! rate, and gets the full one back only after so much work that the change is a small part of it.

/// A thread is idle once it has not run for this many periods.
pub const IDLE_PERIODS: u64 = 50;
/// It is then looked at in one of so many rounds.
pub const ROUNDS: u32 = 4;
const MOVES_UNTIL_BUSY: u32 = 25;

/// Its methods give the number of rounds to skip.
#[derive(Default)]
pub struct Stride {
    moves_until_busy: u32,
}

impl Stride {
    pub fn after_rest(&mut self, rested_periods: u64, is_in_pool: bool) -> u32 {
        if is_in_pool && rested_periods > IDLE_PERIODS {
            self.moves_until_busy = MOVES_UNTIL_BUSY;
        }
        self.rounds_to_skip()
    }

    pub fn after_move(&mut self) -> u32 {
        self.moves_until_busy = self.moves_until_busy.saturating_sub(1);
        self.rounds_to_skip()
    }

    fn rounds_to_skip(&self) -> u32 {
        if self.moves_until_busy > 0 { ROUNDS - 1 } else { 0 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What samples give to a call of `call` periods between long waits, over what it takes.
    fn sampled_share(call: f64, is_busy: bool, random: &mut fastrand::Rng) -> f64 {
        const CALLS: u32 = 20_000;
        let (mut stride, mut now, mut moved, mut given, mut skipped) = (Stride::default(), 0.0, 0.0, 0.0, 0);
        for _ in 0..CALLS {
            let start = now + 60.0 + 40.0 * random.f64();
            while now < start + call {
                let before = now;
                now += f64::from(skipped + 1) * (0.75 + random.f64() / 2.0);
                let is_inside = (start..start + call).contains(&now);
                given += if is_inside { now - before } else { 0.0 };
                skipped = if (is_inside && is_busy) || (now >= start && (before < start || !is_inside)) {
                    moved = now;
                    stride.after_move()
                } else {
                    // A call that blocks for long is idle too.
                    stride.after_rest((now - moved) as u64, true)
                };
            }
        }
        given / (call * f64::from(CALLS))
    }

    #[test]
    fn calls_of_any_length_between_long_waits_get_their_time() {
        let mut random = fastrand::Rng::with_seed(1);
        for (call, is_busy) in
            [0.5, 2.0, 5.0, 30.0, 110.0].into_iter().flat_map(|it| [(it, false), (it, true)])
        {
            let share = sampled_share(call, is_busy, &mut random);
            assert!((share - 1.0).abs() < 0.04, "{share} of {call} periods");
        }
    }
}
