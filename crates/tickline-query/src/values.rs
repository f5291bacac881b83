//! Times, sizes and steps as users type them.

use std::time::Duration;

use bytesize::ByteSize;

/// `1.5s`, `200ms` or `2m 30s`.
pub fn duration(text: &str) -> Result<Duration, String> {
    const LONGEST: Duration = Duration::from_secs(100 * 365 * 86_400);
    match humantime::parse_duration(text) {
        Ok(duration) if duration <= LONGEST => Ok(duration),
        Ok(_) => Err("it is longer than 100 years".into()),
        Err(error) => Err(format!("{error}; write a time like 1.5s or 200ms")),
    }
}

pub fn positive_duration(text: &str) -> Result<Duration, String> {
    Some(duration(text)?).filter(|time| !time.is_zero()).ok_or("it must be longer than zero".into())
}

/// `8MB` or `512KiB`, in bytes.
pub fn size(text: &str) -> Result<u64, String> {
    text.parse::<ByteSize>().map(|size| size.0).map_err(|_| "write a size like 8MB or 512KiB".into())
}

/// `5` or `2.5%`.
pub fn percent(text: &str) -> Result<f64, String> {
    let number = text.trim().trim_end_matches('%').parse().ok();
    number
        .filter(|number| (0.0..f64::INFINITY).contains(number))
        .ok_or("write a percentage like 5 or 2.5%".into())
}

/// `10:20`, `10:`, `:20` or `10`.
pub fn steps(text: &str) -> Result<std::ops::Range<u64>, String> {
    let number = |text: &str, if_empty| match text.trim() {
        "" => Ok(if_empty),
        digits => digits.parse().map_err(|_| "write steps like 10:20, 10: or :20"),
    };
    let steps = match text.split_once(':') {
        Some((from, to)) => number(from, 0)?..number(to, u64::MAX)?,
        None => number(text, u64::MAX).map(|only: u64| only..only.saturating_add(1))?,
    };
    if steps.is_empty() { Err("that is no step; 10:20 is steps 10 to 19".into()) } else { Ok(steps) }
}

/// An error that exits with status 2.
pub fn wrong_usage(message: &str) -> anyhow::Error {
    clap::Error::raw(clap::error::ErrorKind::ValueValidation, format!("{message}\n")).into()
}
