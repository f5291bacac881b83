//! Figures and names as they stand in a finding.

use std::time::Duration;

const LONGEST_NAME: usize = 64;

/// To three significant digits.
pub fn time(seconds: f64) -> String {
    let duration = Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX);
    let decimals = match duration.as_nanos().checked_ilog10().unwrap_or(0) {
        0..3 | 11.. => 0,
        magnitude => 2 - magnitude as usize % 3,
    };
    format!("{duration:.decimals$?}").replace('µ', "u")
}

pub fn percent(part: f64, whole: f64) -> String {
    format!("{:.0}%", 100.0 * part / whole)
}

/// `name` in backticks. A long one loses its template arguments, or else its middle.
pub fn quoted(name: &str) -> String {
    let characters: Vec<char> = name.chars().collect();
    let template = characters.iter().position(|&character| character == '<').filter(|_| name.ends_with('>'));
    let text = |part: &[char]| String::from_iter(part);
    match template {
        _ if characters.len() <= LONGEST_NAME => format!("`{name}`"),
        Some(at @ 1..LONGEST_NAME) => format!("`{}<…>`", text(&characters[..at])),
        _ => {
            let half = LONGEST_NAME / 2;
            format!("`{}…{}`", text(&characters[..half]), text(&characters[characters.len() - half..]))
        }
    }
}

/// `a`, `a and b` or `a, b and c`.
pub fn list(items: &[String]) -> String {
    match items {
        [first @ .., last] if !first.is_empty() => format!("{} and {last}", first.join(", ")),
        _ => items.concat(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_have_three_digits() {
        assert_eq!(
            [7e-9, 1.234e-6, 0.04676, 0.503, 1200.0].map(time),
            ["7ns", "1.23us", "46.8ms", "503ms", "1200s"]
        );
    }
}
