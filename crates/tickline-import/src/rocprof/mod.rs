//! What AMD's rocprofv3 writes: JSON, CSV files or a rocpd database.
//!
//! All three hold the same records, which `records` names as Kineto does on ROCm.

pub mod csv;
pub mod json;
mod records;
pub mod rocpd;

use std::path::PathBuf;

use crate::digits;
use crate::source::Source;

/// What tells the run whose files are beside `source`, and have names that begin with `prefix`.
fn run_at(source: &Source, prefix: &str) -> Option<PathBuf> {
    Some(source.absolute_path()?.parent()?.canonicalize().ok()?.join(prefix))
}

/// The run that `source` is the results of, if its name has one of these `endings`.
pub fn results_of(source: &Source, endings: &[&str]) -> Option<PathBuf> {
    let (prefix, ending) = source.path().file_name()?.to_str()?.rsplit_once("results.")?;
    run_at(source, prefix).filter(|_| endings.contains(&ending))
}

/// A whole number that is not negative. Handles use all 64 bits.
#[inline(always)]
fn integer(text: &[u8]) -> Option<i64> {
    match text.len() {
        ..=digits::MOST => digits::parse(text).map(u64::cast_signed),
        _ => long_integer(text),
    }
}

fn long_integer(text: &[u8]) -> Option<i64> {
    let (front, rest) = text.split_at(digits::MOST);
    let digit = |byte: &u8| byte.is_ascii_digit().then(|| u64::from(byte - b'0'));
    let add = |number: u64, byte| number.checked_mul(10)?.checked_add(digit(byte)?);
    rest.iter().try_fold(digits::parse(front)?, add).map(u64::cast_signed)
}
