//! A confidence interval for the change of a time, from pairs of runs that were made back to back.
//!
//! A pair gives `(new - base) / (new + base)`. Drift that both runs share cancels. With the order of the two
//! left to chance, equal commands give values that are symmetric about zero however skewed their times are.
//! Near zero it is half the log of the ratio, but it is bounded, and defined when a run lacks the range.

use statrs::distribution::{ContinuousCDF, Normal, StudentsT};
use statrs::statistics::Statistics;

use crate::common::sampled::DEVIATIONS;

pub const CONFIDENCE_PCT: f64 = 95.0;

/// The percentage of pairs trimmed from each end, and the chance of error that this trimming may spend.
/// Plain means are the most precise under even noise, and trimmed ones when a few runs were disturbed.
/// The chances add up to less than 5%, so the narrowest interval may be chosen after seeing them all.
const TRIMMINGS: [(usize, f64); 3] = [(0, 0.04), (10, 0.003), (20, 0.002)];

/// Percentages of the base. An upper end may be infinite.
pub struct Interval {
    pub change_pct: f64,
    pub low_pct: f64,
    pub high_pct: f64,
    /// The pairs that were not trimmed.
    pub kept: Vec<usize>,
}

pub struct Estimator {
    /// For each trimming, the pairs cut from each end and the half width in standard errors.
    trimmings: Vec<(usize, f64)>,
    /// The half width in standard errors where those are known beforehand.
    known: f64,
}

fn percent(contrast: f64) -> f64 {
    let contrast = contrast.clamp(-1.0, 1.0);
    200.0 * contrast / (1.0 - contrast)
}

impl Estimator {
    /// For `intervals` intervals that must all hold at once (Bonferroni), each from two or more `pairs`.
    pub fn new(pairs: usize, intervals: usize) -> Self {
        let trimming = |(percent, error): (usize, f64)| {
            let cut = pairs * percent / 100;
            let student = StudentsT::new(0.0, 1.0, (pairs - 2 * cut - 1) as f64).expect("two pairs are left");
            (cut, -student.inverse_cdf(error / 2.0 / intervals.max(1) as f64))
        };
        let known = -Normal::standard().inverse_cdf(TRIMMINGS[0].1 / 2.0 / intervals.max(1) as f64);
        Self { trimmings: TRIMMINGS.map(trimming).into(), known }
    }

    /// The half width that sampling alone causes. A few runs may by chance agree better than that.
    fn least_half_width(&self, pairs: &[[f64; 2]], errors: &[[f64; 2]]) -> f64 {
        let variance = |([base, new], [of_base, of_new]): (&[f64; 2], &[f64; 2])| {
            (2.0 * (new * of_base).hypot(base * of_new)
                / DEVIATIONS
                / (base + new).powi(2).max(f64::MIN_POSITIVE))
            .powi(2)
        };
        self.known * pairs.iter().zip(errors).map(variance).sum::<f64>().sqrt() / pairs.len() as f64
    }

    /// The narrowest interval of a trimmed mean (Tukey and McLaughlin), which is Student's if none is cut.
    /// `errors` are those of sampled times, and empty for exact ones.
    pub fn interval(&self, pairs: &[[f64; 2]], errors: &[[f64; 2]]) -> Interval {
        let contrast = |index: usize| match pairs[index] {
            [0.0, 0.0] => 0.0,
            [base, new] => (new - base) / (new + base),
        };
        let mut order: Vec<usize> = (0..pairs.len()).collect();
        order.sort_by(|&a, &b| contrast(a).total_cmp(&contrast(b)));
        let sorted: Vec<f64> = order.iter().map(|&index| contrast(index)).collect();
        let half_width = |&(cut, errors): &(usize, f64)| {
            let (all, kept) = (sorted.len() as f64, (sorted.len() - 2 * cut) as f64);
            let winsorised =
                sorted.iter().map(|value| value.clamp(sorted[cut], sorted[sorted.len() - 1 - cut]));
            (cut, errors * (winsorised.population_variance() * all / (kept * (kept - 1.0))).sqrt())
        };
        // Trimming could cut away the very runs that have a range which comes and goes.
        let usable = if pairs.as_flattened().contains(&0.0) { 1 } else { self.trimmings.len() };
        let widths = self.trimmings[..usable].iter().map(half_width);
        let (cut, half_width) = widths.min_by(|a, b| a.1.total_cmp(&b.1)).expect("there is a trimming");
        let half_width = half_width.max(self.least_half_width(pairs, errors));
        let kept = cut..sorted.len() - cut;
        let centre = sorted[kept.clone()].mean();
        Interval {
            change_pct: percent(centre),
            low_pct: percent(centre - half_width),
            high_pct: percent(centre + half_width),
            kept: order[kept].into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_untrimmed_interval_is_students() {
        // The contrasts are 0.1, 0.2 and 0.3. With 2 degrees of freedom, t at 98% is 4.8487.
        let interval = Estimator::new(3, 1).interval(&[[9.0, 11.0], [8.0, 12.0], [7.0, 13.0]], &[]);
        let half_width = 4.848_732 * 0.1 / 3_f64.sqrt();
        let expected = [50.0, percent(0.2 - half_width), percent(0.2 + half_width)];
        for (found, expected) in
            [interval.change_pct, interval.low_pct, interval.high_pct].iter().zip(expected)
        {
            assert!((found - expected).abs() < 1e-3, "{found} is not {expected}");
        }
    }

    #[test]
    fn runs_that_agree_by_chance_do_not_hide_the_error_of_sampling() {
        let (estimator, pairs) = (Estimator::new(4, 1), [[1.0, 1.1]; 4]);
        assert!(estimator.interval(&pairs, &[]).low_pct > 9.9);
        // Each time has a deviation of a tenth, so the mean of four differences has one of about 7%.
        let sampled = estimator.interval(&pairs, &[[0.196, 0.196]; 4]);
        assert!((-5.5..-3.5).contains(&sampled.low_pct) && (25.0..28.0).contains(&sampled.high_pct));
    }

    #[test]
    fn the_far_tails_of_few_runs_and_many_ranges_are_right() {
        // With one degree of freedom the distribution is Cauchy's.
        let expected = 1.0 / (std::f64::consts::PI * 0.02 / 100_000.0).tan();
        assert!((Estimator::new(2, 100_000).trimmings[0].1 / expected - 1.0).abs() < 1e-3);
    }
}
