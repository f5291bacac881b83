//! The step that a program settles into, apart from its start-up, warm-up and exit.

use std::ops::Range;

use statrs::statistics::{Data, Median, Statistics};

use crate::summary::{StepRow, Summary};

/// A step is still warming up if it takes more than this times the later steps' median.
const WARM_FACTOR: f64 = 1.25;

/// A compiler or a graph capture may strike again after a quick step or two.
const WARM_STEPS_IN_A_ROW: usize = 3;

/// Which of these steps are steady. None are if there are fewer than three.
///
/// The first may hold the start-up and the last the exit. Warm-up takes at most half of those between.
pub(crate) fn steady_steps(durations_s: &[f64]) -> Range<usize> {
    let [_, between @ .., _] = durations_s else { return 0..0 };
    let half = between.len() / 2;
    let limit_s = WARM_FACTOR * Data::new(between[half..].to_vec()).median();
    let is_warm =
        |&first: &usize| between[first..].iter().take(WARM_STEPS_IN_A_ROW).all(|&step| step <= limit_s);
    1 + (0..half).find(is_warm).unwrap_or(half)..1 + between.len()
}

/// The durations of each process's steps, where processes take turns and some have enough for a steady one.
fn runs_of(summary: &Summary) -> Vec<Vec<f64>> {
    let durations = |steps: &[StepRow]| Vec::from_iter(steps.iter().map(|step| step.duration_s));
    let runs: Vec<_> = summary.steps.chunk_by(|_, next| !next.begins_process).map(durations).collect();
    if runs.iter().all(|run| steady_steps(run).is_empty()) { vec![durations(&summary.steps)] } else { runs }
}

/// Each side's mean steady step, or zero if it has none. A median would miss one slow step in ten.
pub fn mean_steps(sides: [&Summary; 2]) -> [f64; 2] {
    let runs = sides.map(runs_of);
    let mut steady = runs.each_ref().map(|runs| Vec::from_iter(runs.iter().map(|run| steady_steps(run))));
    // Steps may differ by design, as with a growing input, so the same ones are taken where there are as many.
    let [of_base, of_new] = &mut steady;
    for (base, new) in of_base.iter_mut().zip(of_new).filter(|(base, new)| base.end == new.end) {
        base.start = base.start.max(new.start);
        new.start = base.start;
    }
    [0, 1].map(|side| {
        let steps: Vec<_> =
            runs[side].iter().zip(&steady[side]).flat_map(|(run, steps)| &run[steps.clone()]).collect();
        if steps.is_empty() { 0.0 } else { steps.mean() }
    })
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
    fn it_takes_three_steps_to_have_a_steady_one() {
        assert_eq!([0, 1, 2, 3].map(|count| steady_steps(&vec![1.0; count]).len()), [0, 0, 0, 1]);
    }
}
