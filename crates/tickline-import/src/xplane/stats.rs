//! `XStat`: a named value of an event, of its kind or of a plane.

use std::borrow::Cow;

use foldhash::HashMap;
use serde_json::Value as Json;

use crate::protobuf::Value::{Bytes, Number};
use crate::protobuf::{Fields, Malformed, Value, text};

/// The names of a plane's stats by their ids. A text that recurs is among them too.
pub type Names = HashMap<u64, String>;

#[derive(Clone, Copy)]
pub struct Stat<'a> {
    pub id: u64,
    /// With the number of its field, which tells its type.
    value: Option<(u32, Value<'a>)>,
}

impl<'a> Stat<'a> {
    #[inline(always)]
    pub fn decode(message: &'a [u8]) -> Result<Self, Malformed> {
        let (mut fields, mut stat) = (Fields(message), Self { id: 0, value: None });
        while let Some(field) = fields.next()? {
            match field {
                (1, Number(id)) => stat.id = id,
                value => stat.value = Some(value),
            }
        }
        Ok(stat)
    }

    pub fn integer(self, names: &Names) -> Option<u64> {
        match self.value? {
            (3 | 4, Number(number)) => Some(number),
            _ => self.text(names)?.parse().ok(),
        }
    }

    pub fn text(self, names: &'a Names) -> Option<Cow<'a, str>> {
        match self.value? {
            (5, Bytes(bytes)) => Some(text(bytes)),
            (7, Number(id)) => names.get(&id).map(Into::into),
            _ => None,
        }
    }

    pub fn bytes(self) -> Option<&'a [u8]> {
        if let (6, Bytes(bytes)) = self.value? { Some(bytes) } else { None }
    }

    pub fn json(self, names: &Names) -> Option<Json> {
        Some(match self.value? {
            (2, Number(bits)) => f64::from_bits(bits).into(),
            (3, Number(number)) => number.into(),
            (4, Number(number)) => number.cast_signed().into(),
            (6 | 8, Bytes(bytes)) => format!("<{} bytes>", bytes.len()).into(),
            _ => self.text(names)?.into(),
        })
    }
}
