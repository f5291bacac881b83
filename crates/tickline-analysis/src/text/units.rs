//! Numbers as people read them.

pub use tickline_trace::model::wording::duration;

/// A duration that comes from samples.
pub fn estimate(seconds: f64) -> String {
    format!("~{}", duration(seconds))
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

/// Three digits and a metric prefix, as in `989T`.
pub fn amount(value: f64) -> String {
    let mut prefixes = ["", "k", "M", "G", "T", "P", "E"].into_iter().zip(0..);
    let (prefix, power) =
        prefixes.find(|&(_, power)| value < 999.5 * 1e3_f64.powi(power)).unwrap_or(("Z", 7));
    let scaled = value / 1e3_f64.powi(power);
    format!("{scaled:.*}{prefix}", usize::from(scaled < 9.995) + usize::from(scaled < 99.95))
}

/// A number of bytes. One that is no size stays a number.
pub fn size(bytes: f64) -> String {
    match (0.0..u64::MAX as f64).contains(&bytes) {
        true => bytesize::ByteSize(bytes as u64).display().si().to_string(),
        false => number(bytes),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_are_grouped_and_nouns_agree() {
        assert_eq!([0, 999, 1000, 12_345_678].map(count), ["0", "999", "1,000", "12,345,678"]);
        assert_eq!([counted(1, "range"), counted(2, "process")], ["1 range", "2 processes"]);
    }
}
