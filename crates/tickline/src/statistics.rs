//! Order statistics, which assume nothing about the shape of the times.

/// Times, in rising order.
pub struct Sorted(Vec<f64>);

impl Sorted {
    pub fn of(times: impl IntoIterator<Item = f64>) -> Self {
        let mut times: Vec<f64> = times.into_iter().collect();
        times.sort_unstable_by(f64::total_cmp);
        Self(times)
    }

    /// Interpolated between neighbours. There must be a sample.
    pub fn quantile(&self, fraction: f64) -> f64 {
        let place = fraction * (self.0.len() - 1) as f64;
        let (below, above) = (self.0[place.floor() as usize], self.0[place.ceil() as usize]);
        below + (above - below) * place.fract()
    }

    /// The two samples that hold the true median between them 95 times in 100. It takes six samples.
    pub fn median_interval(&self) -> Option<(f64, f64)> {
        let outside = outer_ranks(self.0.len())?;
        Some((self.0[outside], self.0[self.0.len() - 1 - outside]))
    }

    /// Half the width of that interval, as a share of the median.
    pub fn noise_pct(&self) -> Option<f64> {
        let (low, high) = self.median_interval()?;
        Some(if low == high { 0.0 } else { 50.0 * (high - low) / self.quantile(0.5) })
            .filter(|pct| pct.is_finite())
    }

    /// It divides by one less than the count, and so takes two samples.
    pub fn stddev(&self) -> Option<f64> {
        let count = self.0.len() as f64;
        let mean = self.0.iter().sum::<f64>() / count;
        let squares: f64 = self.0.iter().map(|time| (time - mean).powi(2)).sum();
        (count > 1.0).then(|| (squares / (count - 1.0)).sqrt())
    }

    /// The relative change of the median, if the two are clearly apart.
    pub fn change_to(&self, later: &Self) -> Option<f64> {
        let span = |times: &Self| {
            times
                .median_interval()
                .or_else(|| (times.0.len() >= 3).then(|| (times.quantile(0.0), times.quantile(1.0))))
        };
        let (early, late) = (span(self)?, span(later)?);
        (early.1 < late.0 || late.1 < early.0).then(|| later.quantile(0.5) / self.quantile(0.5) - 1.0)
    }
}

/// How many samples lie outside the interval at each end, by the normal approximation of the binomial.
fn outer_ranks(count: usize) -> Option<usize> {
    let count = count as f64;
    (((count + 1.0) / 2.0 - 0.98 * count.sqrt()) as usize).checked_sub(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_interval_covers_the_median_at_least_95_times_in_100_and_is_at_most_a_rank_too_wide() {
        assert_eq!([1, 5, 6, 10].map(outer_ranks), [None, None, Some(0), Some(1)]);
        for count in 6..=1000 {
            // The chance that at most `below` samples are below the true median, or as few above.
            let misses = |below: usize| {
                let ways = (0..=below).scan(0.5_f64.powi(count as i32), |chance, k| {
                    Some(std::mem::replace(chance, *chance * (count - k) as f64 / (k + 1) as f64))
                });
                2.0 * ways.sum::<f64>()
            };
            let outside = outer_ranks(count).unwrap();
            assert!(misses(outside) <= 0.0501 && misses(outside + 2) > 0.05, "{count}");
        }
    }
}
