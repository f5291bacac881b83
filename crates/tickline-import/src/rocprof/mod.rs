//! What AMD's rocprofv3 writes: JSON, CSV files or a rocpd database.
//!
//! All three hold the same records, which `records` names as Kineto does on ROCm.

pub mod csv;
pub mod json;
mod records;
pub mod rocpd;

/// A whole number that is not negative. Handles use all 64 bits.
#[inline]
fn integer(digits: &[u8]) -> Option<i64> {
    let add = |number: u64, byte: &u8| {
        let digit = byte.is_ascii_digit().then(|| byte - b'0')?;
        number.checked_mul(10)?.checked_add(digit.into())
    };
    digits.first()?;
    digits.iter().try_fold(0, add).map(u64::cast_signed)
}
