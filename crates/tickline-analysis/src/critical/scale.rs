//! A change of durations, as in `gemm=0.5`.

use std::str::FromStr;

use regex::Regex;
use serde::{Deserialize, Serialize};
use tickline_trace::model::Role;
use tickline_trace::model::symbols::short_name;

use super::build::Named;

/// A time that grows by more than this no longer fits a result.
const LARGEST_FACTOR: f64 = 1e6;

#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Scale {
    pub names: Regex,
    pub factor: f64,
}

impl Scale {
    /// A kernel also goes by the name that tables give it.
    pub(super) fn matches(&self, name: &Named) -> bool {
        self.names.is_match(&name.name)
            || (name.role == Role::Device && self.names.is_match(&short_name(&name.name)))
    }
}

impl FromStr for Scale {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let advice = "write a pattern and a factor from 0 to a million, like gemm=0.5";
        let (names, factor) = text.rsplit_once('=').ok_or(advice)?;
        let factor = factor
            .trim()
            .parse()
            .ok()
            .filter(|factor| (0.0..=LARGEST_FACTOR).contains(factor))
            .ok_or(advice)?;
        Ok(Self { names: names.parse().map_err(|error: regex::Error| error.to_string())?, factor })
    }
}

impl TryFrom<String> for Scale {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Scale> for String {
    fn from(scale: Scale) -> Self {
        format!("{}={}", scale.names, scale.factor)
    }
}
