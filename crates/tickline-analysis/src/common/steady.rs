//! The steps that a program settles into, apart from its start-up, warm-up and exit.

use std::ops::Range;

use statrs::statistics::{Data, Median};

/// A step is still warming up if it takes more than this times the later steps' median.
const WARM_FACTOR: f64 = 1.25;

/// A compiler or a graph capture may strike again after a quick step or two.
const WARM_STEPS_IN_A_ROW: usize = 3;

/// Which of these steps are steady. None are if there are fewer than three.
///
/// The first may hold the start-up and the last the exit. Warm-up takes at most half of those between.
pub(crate) fn steady_steps(durations_s: &[f64]) -> Range<usize> {
    let [_, between @ .., _] = durations_s else { return 0..0 };
    1 + warm_up_count(between)..1 + between.len()
}

/// How many of these steps are warm-up. That is at most half of them.
pub(crate) fn warm_up_count(durations_s: &[f64]) -> usize {
    let half = durations_s.len() / 2;
    let limit_s = WARM_FACTOR * Data::new(durations_s[half..].to_vec()).median();
    let are_quick = |steps: &[f64]| steps.iter().all(|&step| step <= limit_s);
    // Where every other step is slow, waiting for several quick ones would take them all for warm-up.
    let ever_settles =
        half < WARM_STEPS_IN_A_ROW || durations_s[half..].windows(WARM_STEPS_IN_A_ROW).any(are_quick);
    let in_a_row = if ever_settles { WARM_STEPS_IN_A_ROW } else { 1 };
    (0..half)
        .find(|&first| are_quick(&durations_s[first..durations_s.len().min(first + in_a_row)]))
        .unwrap_or(half)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn warm_up_lasts_until_three_steps_in_a_row_are_quick_and_takes_at_most_half() {
        let with_start = |start: &[f64]| steady_steps(&[start, &[1.0; 20][start.len()..]].concat());
        assert_eq!(with_start(&[]), 1..19);
        assert_eq!(with_start(&[90.0, 4.0, 1.3, 1.2]), 3..19);
        assert_eq!(with_start(&[90.0, 1.0, 1.0, 30.0]), 4..19);
        assert_eq!(with_start(&[90.0, 1.0, 1.0, 1.0, 30.0]), 1..19);
        assert_eq!(with_start(&[2.0; 12]), 10..19);
    }

    #[test]
    fn a_slow_step_that_keeps_coming_is_no_warm_up() {
        assert_eq!(warm_up_count(&[&[9.0][..], &[1.0, 1.0, 3.0].repeat(10)].concat()), 1);
    }

    #[test]
    fn it_takes_three_steps_to_have_a_steady_one() {
        assert_eq!([0, 1, 2, 3].map(|count| steady_steps(&vec![1.0; count]).len()), [0, 0, 0, 1]);
    }
}
