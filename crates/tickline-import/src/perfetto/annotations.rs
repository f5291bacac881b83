//! Debug annotations as arguments.

use prost::Message;
use serde_json::Value;
use tickline_trace::model::Args;

use super::messages::{DebugAnnotation, NestedValue, Scalar};
use super::sequence::State;
use crate::protobuf::Value::{Bytes, Number};
use crate::protobuf::{Fields, Malformed, text};

/// The key of an annotation, and its value if that is a whole number. This much is read of every one.
#[inline]
pub fn glance<'a>(
    annotation: &'a [u8],
    state: &'a State,
) -> Result<(&'a [u8], Option<Integer<'a>>), Malformed> {
    let (mut fields, mut key, mut value) = (Fields(annotation), &[][..], None);
    while let Some(field) = fields.next()? {
        match field {
            (1, Number(iid)) => key = state.keys.get(&iid).map_or(key, String::as_bytes),
            (10, Bytes(name)) => key = name,
            (3 | 4, Number(number)) => value = Some(Integer::Number(number)),
            (6, Bytes(digits)) => value = Some(Integer::Digits(digits)),
            _ => {}
        }
    }
    Ok((key, value))
}

pub enum Integer<'a> {
    Number(u64),
    /// XLA's JSON has all values as text, and so has an export of it.
    Digits(&'a [u8]),
}

impl Integer<'_> {
    pub fn get(self) -> Option<u64> {
        match self {
            Self::Number(number) => Some(number),
            Self::Digits(digits) => str::from_utf8(digits).ok()?.parse().ok(),
        }
    }
}

/// An error if it nests over a hundred deep.
pub fn member(annotation: &[u8], state: &State) -> Result<(String, Value), Malformed> {
    Ok(entry(DebugAnnotation::decode(annotation)?, state))
}

fn entry(annotation: DebugAnnotation, state: &State) -> (String, Value) {
    let DebugAnnotation { name_iid, value, name, dict_entries, array_values, is_json } = annotation;
    let json = |json: &[u8]| serde_json::from_slice(json).unwrap_or_else(|_| text(json).into());
    let value = match value {
        Some(Scalar::Bool(flag)) => flag.into(),
        Some(Scalar::Uint(number)) => number.into(),
        Some(Scalar::Int(number)) => number.into(),
        Some(Scalar::Double(number)) => number.into(),
        Some(Scalar::Text(bytes)) if !is_json => text(&bytes).into(),
        Some(Scalar::Text(bytes) | Scalar::Json(bytes)) => json(&bytes),
        Some(Scalar::Pointer(address)) => format!("{address:#x}").into(),
        Some(Scalar::Nested(value)) => nested(value),
        Some(Scalar::Interned(iid)) => state.values.get(&iid).cloned().into(),
        None if !array_values.is_empty() => {
            array_values.into_iter().map(|item| entry(item, state).1).collect()
        }
        None if dict_entries.is_empty() => Value::Null,
        None => Args::from_iter(dict_entries.into_iter().map(|member| entry(member, state))).into(),
    };
    (
        name.map(|name| text(&name).into())
            .or_else(|| state.keys.get(&name_iid).cloned())
            .unwrap_or_default(),
        value,
    )
}

fn nested(value: NestedValue) -> Value {
    match value.nested_type {
        NestedValue::DICT => {
            let keys = value.dict_keys.iter().map(|key| text(key).into());
            Args::from_iter(keys.zip(value.dict_values.into_iter().map(nested))).into()
        }
        NestedValue::ARRAY => value.array_values.into_iter().map(nested).collect(),
        _ => (value.int_value.map(Value::from).or(value.double_value.map(Value::from)))
            .or(value.bool_value.map(Value::from))
            .unwrap_or_else(|| value.string_value.as_deref().map(text).into()),
    }
}
