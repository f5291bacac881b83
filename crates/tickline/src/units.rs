//! Times and rates as text.

/// Four significant digits, with the first of `units` that the value reaches. Each is a thousandth of the
/// one before, and the first is `largest`.
fn scaled(value: f64, largest: f64, units: &[&str]) -> String {
    let size = |step: usize| largest / 1e3_f64.powi(step as i32);
    let step = (0..units.len()).find(|&step| value / size(step) >= 0.99995).unwrap_or(units.len() - 1);
    let value = value / size(step);
    let decimals = [9.9995, 99.995, 999.95].into_iter().filter(|&limit| value < limit).count();
    format!("{value:.decimals$} {}", units[step])
}

pub fn time(seconds: f64) -> String {
    scaled(seconds, 1.0, &["s", "ms", "us", "ns"])
}

fn rate(per_second: f64, unit: &str) -> String {
    scaled(per_second, 1e15, &["P", "T", "G", "M", "k", ""]) + unit + "/s"
}

/// Those of the two that are known.
pub fn throughput(bytes_per_s: Option<f64>, flops_per_s: Option<f64>) -> String {
    let rates = [(bytes_per_s, "B"), (flops_per_s, "FLOP")];
    Vec::from_iter(rates.into_iter().filter_map(|(amount, unit)| Some(rate(amount?, unit)))).join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_have_four_digits_and_round_up_into_the_next_unit() {
        let shown = [0.0, 0.31e-9, 999.96e-9, 10.02e-6, 0.12345, 4000.0].map(time);
        assert_eq!(shown, ["0.000 ns", "0.310 ns", "1.000 us", "10.02 us", "123.5 ms", "4000 s"]);
        assert_eq!([rate(12.0, "B"), rate(2.5e12, "FLOP")], ["12.00 B/s", "2.500 TFLOP/s"]);
    }
}
