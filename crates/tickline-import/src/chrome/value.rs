//! Decodes the text that is kept: names, shapes, arguments and what a file has beside its events.

use jiter::{Jiter, Peek};
use serde_json::Value;
use tickline_trace::model::Args;

use super::cursor::Raw;

/// A decoded value takes some forty times the memory of its shortest text.
pub const MAX_VALUES: usize = 1_000_000;

/// The text that `raw` spells. Bytes that are no UTF-8 become U+FFFD.
pub fn text(raw: Raw<'_>) -> String {
    let text = String::from_utf8_lossy(raw);
    let unescaped = text.contains('\\').then(|| serde_json::from_str(&format!("\"{text}\"")).ok());
    unescaped.flatten().unwrap_or_else(|| text.into_owned())
}

#[inline(always)]
pub fn number<T: std::str::FromStr>(raw: Raw<'_>) -> Option<T> {
    if raw.is_empty() { None } else { str::from_utf8(raw).ok()?.parse().ok() }
}

/// The value that `json` spells, if it is one and has at most [`MAX_VALUES`] parts.
pub fn decode(json: &[u8]) -> Option<Value> {
    let json = String::from_utf8_lossy(json);
    let mut jiter = Jiter::new(json.as_bytes());
    let (peek, mut allowed) = (jiter.peek().ok()?, MAX_VALUES);
    next_value(&mut jiter, peek, &mut allowed)
}

/// The members of the object that `json` spells.
pub fn members(json: &[u8]) -> Args {
    match decode(json) {
        Some(Value::Object(members)) => members,
        _ => Args::new(),
    }
}

/// Unlike serde_json, this takes every value that passed the first parse, whose limit bounds the recursion.
fn next_value(jiter: &mut Jiter<'_>, peek: Peek, allowed: &mut usize) -> Option<Value> {
    *allowed = allowed.checked_sub(1)?;
    Some(match peek {
        Peek::Null => jiter.known_null().map(|()| Value::Null).ok()?,
        Peek::True | Peek::False => jiter.known_bool(peek).ok()?.into(),
        Peek::String => jiter.known_str().ok()?.into(),
        Peek::Array => {
            let (mut values, mut next) = (Vec::new(), jiter.known_array().ok()?);
            while let Some(peek) = next {
                values.push(next_value(jiter, peek, allowed)?);
                next = jiter.array_step().ok()?;
            }
            values.into()
        }
        Peek::Object => {
            let (mut members, mut next) = (Args::new(), jiter.known_object().ok()?.map(String::from));
            while let Some(key) = next {
                let peek = jiter.peek().ok()?;
                members.insert(key, next_value(jiter, peek, allowed)?);
                next = jiter.next_key().ok()?.map(String::from);
            }
            members.into()
        }
        _ => {
            let digits = jiter.known_number_bytes(peek).ok()?;
            // The standard library rounds floats correctly, so that they are written again as they were.
            let float = || number::<f64>(digits).filter(|float| float.is_finite()).map(Value::from);
            let integer =
                number::<i64>(digits).map(Value::from).or_else(|| number::<u64>(digits).map(Value::from));
            integer.or_else(float).unwrap_or_else(|| text(digits).into())
        }
    })
}
