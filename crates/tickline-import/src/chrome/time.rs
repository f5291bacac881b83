//! Decimal microseconds to nanoseconds, with no float in between.
//!
//! A range's end is its start plus its duration, rounded only after they are added. Rounding never changes
//! the order of two times, so ranges that touch or nest in the file still do.

use tickline_trace::model::Ns;
use tickline_trace::table::TIME_LIMIT;

use crate::digits;

const FRACTION_DIGITS: i64 = 18;
const ONE_NS: u64 = 10u64.pow(FRACTION_DIGITS as u32);

/// A time to 18 decimals of a nanosecond.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exact {
    floor: Ns,
    fraction: u64,
}

impl Exact {
    /// Reads microseconds. Gives nothing for what is no number or is past [`TIME_LIMIT`].
    #[inline(always)]
    pub fn parse(text: &[u8]) -> Option<Self> {
        if let Some(time) = Self::parse_plain(text) { Some(time) } else { Self::parse_any(text) }
    }

    /// Nearly all times are unsigned whole nanoseconds.
    #[inline(always)]
    fn parse_plain(text: &[u8]) -> Option<Self> {
        let (whole, ns) = match text {
            [whole @ .., b'.', _, _, _] => (whole, digits::parse(&text[whole.len() + 1..])?),
            [whole @ .., b'.', _, _] => (whole, digits::parse(&text[whole.len() + 1..])? * 10),
            [whole @ .., b'.', _] => (whole, digits::parse(&text[whole.len() + 1..])? * 100),
            whole => (whole, 0),
        };
        let floor = Ns::try_from(digits::parse(whole)? * 1000 + ns).ok()?;
        (floor < TIME_LIMIT).then_some(Self { floor, fraction: 0 })
    }

    #[inline(never)]
    fn parse_any(text: &[u8]) -> Option<Self> {
        let text = str::from_utf8(text).ok()?.trim();
        let (negative, text) = text.strip_prefix('-').map_or((false, text), |rest| (true, rest));
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let (whole, decimals) = mantissa.split_once(['.', ',']).unwrap_or((mantissa, ""));
        if whole.is_empty() && decimals.is_empty() {
            return None;
        }
        // The power of ten, in nanoseconds, of the digit before the next.
        let mut power = whole.len() as i64 + i64::from(exponent.parse::<i32>().ok()?) + 3;
        let (mut floor, mut fraction): (Ns, u64) = (0, 0);
        for digit in whole.chars().chain(decimals.chars()) {
            let digit = digit.to_digit(10)?;
            power -= 1;
            if digit > 0 && power >= 0 {
                let unit = Ns::checked_pow(10, power.try_into().ok()?)?;
                floor = floor.checked_add(unit.checked_mul(digit.into())?)?;
            } else if (-FRACTION_DIGITS..0).contains(&power) {
                fraction += u64::from(digit) * 10u64.pow((FRACTION_DIGITS + power) as u32);
            }
        }
        (floor < TIME_LIMIT - 1).then(|| match (negative, fraction) {
            (false, _) => Self { floor, fraction },
            (true, 0) => Self { floor: -floor, fraction },
            (true, _) => Self { floor: -floor - 1, fraction: ONE_NS - fraction },
        })
    }

    pub fn is_negative(self) -> bool {
        self.floor < 0
    }

    /// The nearest nanosecond.
    pub fn rounded(self) -> Ns {
        self.floor + Ns::from(self.fraction >= ONE_NS / 2)
    }

    /// The nanosecond nearest to `duration` later, unless that is past [`TIME_LIMIT`].
    pub fn rounded_after(self, duration: Self) -> Option<Ns> {
        let carried = (self.fraction + duration.fraction + ONE_NS / 2) / ONE_NS;
        (self.floor + duration.floor).checked_add(carried as Ns).filter(|end| end.abs() < TIME_LIMIT)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ns(text: &str) -> Option<Ns> {
        Exact::parse(text.as_bytes()).map(Exact::rounded)
    }

    #[test]
    fn every_spelling_of_a_time_gives_its_nanoseconds() {
        assert_eq!(ns("1704161511420306.491"), Some(1_704_161_511_420_306_491));
        assert_eq!(ns("1.704161511420306491e15"), Some(1_704_161_511_420_306_491));
        assert_eq!(ns("66122627.67999998"), Some(66_122_627_680));
        assert_eq!(
            ["12", "12.", ".5", "1E+3", "25e-4", "-1.0004", "-1.0006", "0e999", "1e-999"].map(ns),
            [12_000, 12_000, 500, 1_000_000, 3, -1000, -1001, 0, 0].map(Some)
        );
    }

    #[test]
    fn what_is_no_time_or_too_large_gives_nothing() {
        let texts = ["", ".", "-", "e5", "1.2.3", "NaN", "1e999", "1e99999999999", "999999999999999999"];
        assert_eq!(texts.map(ns), [None; 9]);
    }

    #[test]
    fn an_end_is_rounded_after_the_addition() {
        let exact = |text: &str| Exact::parse(text.as_bytes()).unwrap();
        assert_eq!(exact("0.0004").rounded_after(exact("0.0004")), Some(1));
        assert_eq!(exact("0.0006").rounded_after(exact("0.0006")), Some(1));
        assert_eq!(exact("4e15").rounded_after(exact("4e15")), None);
    }
}
