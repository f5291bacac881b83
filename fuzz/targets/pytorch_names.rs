//! The suffixes of PyTorch's NVTX names. Splitting one must lose nothing.

#![no_main]

#[path = "../../crates/tickline-inject/src/pytorch/names.rs"]
mod names;

use tickline::Value;

const SEED: &[u8] = b"aten::mul, seq = 1, op_id = 4, sizes = [[2, 3], []], input_op_ids = [(1,0)]";

/// What is left of `suffix` after this field.
fn after<'a>(suffix: &'a [u8], key: &str, value: &Value<'_>) -> &'a [u8] {
    let marker = format!(", {} = ", if key == "shape" { "sizes" } else { key });
    let rest = suffix.strip_prefix(marker.as_bytes()).expect("fields come in the name's order");
    let is_its = |&length: &usize| {
        let number = str::from_utf8(&rest[..length]).ok().and_then(|digits| digits.parse::<i64>().ok());
        *value == Value::from(&rest[..length]) || number.is_some_and(|number| *value == number.into())
    };
    &rest[(0..=rest.len()).rfind(is_its).expect("the value is in the name")..]
}

libfuzzer_sys::fuzz_target!(init: tickline_fuzz::write_seeds([SEED.into()].into_iter()), |name: &[u8]| {
    let Some((operator, fields)) = names::split(name) else { return };
    let suffix = name.strip_prefix(operator).expect("the operator begins the name");
    assert_eq!(fields.iter().fold(suffix, |suffix, (key, value)| after(suffix, key, value)), b"");
    assert!(!fields.is_empty() && names::split(operator).is_none());
});
