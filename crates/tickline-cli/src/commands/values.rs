//! Times and sizes as users type them.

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
