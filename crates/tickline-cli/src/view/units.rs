//! Numbers as people read them.

/// Three significant digits and a unit, in at most six columns for anything under 1,000 hours.
pub fn duration(seconds: f64) -> String {
    const UNITS: [(&str, f64); 5] = [("ns", 1e-9), ("us", 1e-6), ("ms", 1e-3), ("s", 1.0), ("min", 60.0)];
    if seconds == 0.0 {
        return "0".into();
    }
    let (unit, size) =
        UNITS.into_iter().find(|(_, size)| seconds.abs() / size < 999.5).unwrap_or(("h", 3600.0));
    let value = seconds / size;
    let decimals = match value.abs() {
        _ if unit == "min" || (unit == "ns" && (value - value.round()).abs() < 1e-6) => 0,
        ..9.995 => 2,
        ..99.95 => 1,
        _ => 0,
    };
    format!("{value:.decimals$}{unit}")
}

/// With commas between the thousands.
pub fn count(count: u64) -> String {
    let digits = count.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

/// `count` and `noun`, which takes an `s` unless there is one.
pub fn counted(number: u64, noun: &str) -> String {
    let ending = match number {
        1 => "",
        _ if noun.ends_with('s') => "es",
        _ => "s",
    };
    format!("{} {noun}{ending}", count(number))
}

/// `part` as a percentage of `whole`, without the sign.
pub fn share(part: f64, whole: f64) -> String {
    if whole > 0.0 { format!("{:.1}", 100.0 * part / whole) } else { "-".into() }
}

/// A value of unknown scale, to about five digits.
pub fn number(value: f64) -> String {
    match value.abs() {
        ..1e9 if value.fract() == 0.0 => format!("{value}"),
        0.01..1e5 => format!("{value:.3}"),
        _ => format!("{value:.3e}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_round_up_into_the_next_unit() {
        let shown = [0.0, 7e-9, 23.46e-9, 999.6e-9, 9.996e-6, 0.12345, 59.0, 1200.0, 90_000.0].map(duration);
        assert_eq!(shown, ["0", "7ns", "23.5ns", "1.00us", "10.0us", "123ms", "59.0s", "20min", "25.0h"]);
    }

    #[test]
    fn counts_are_grouped_and_nouns_agree() {
        assert_eq!([0, 999, 1000, 12_345_678].map(count), ["0", "999", "1,000", "12,345,678"]);
        assert_eq!([counted(1, "range"), counted(2, "process")], ["1 range", "2 processes"]);
    }
}
