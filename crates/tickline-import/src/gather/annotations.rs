//! A program's NVTX and ROCTx ranges.
//!
//! PyTorch makes each of its own unique, as in `aten::mul, seq = 1, op_id = 4, sizes = [[2, 3]]`. Those get the
//! names and categories that torch.profiler gives them, and the rest becomes arguments.

use memchr::{memchr_iter, memmem};
use serde_json::{Value, json};

use super::{Batch, Event};

/// In the order in which PyTorch writes them, with the keys that our recordings have for them.
const FIELDS: [(&[u8], &str); 4] = [
    (b", seq = ", "seq"),
    (b", op_id = ", "op_id"),
    (b", sizes = ", "shape"),
    (b", input_op_ids = ", "input_op_ids"),
];

type Fields<'a> = [Option<&'a [u8]>; FIELDS.len()];

#[inline]
fn split(text: &[u8]) -> Option<(&[u8], Fields<'_>)> {
    let starts_field = |&at: &usize| FIELDS[..2].iter().any(|(marker, _)| text[at..].starts_with(marker));
    let (name, mut rest) = text.split_at(memchr_iter(b',', text).find(starts_field)?);
    let mut fields = Fields::default();
    for (index, (field, (marker, _))) in fields.iter_mut().zip(FIELDS).enumerate() {
        let Some(tail) = rest.strip_prefix(marker) else { continue };
        let length = match index {
            0 | 1 => tail.iter().take_while(|byte| byte.is_ascii_digit()).count().max(1),
            _ => memmem::find(tail, FIELDS[3].0).unwrap_or(tail.len()),
        };
        let value;
        (value, rest) = tail.split_at_checked(length)?;
        *field = Some(value);
    }
    rest.is_empty().then_some((name, fields))
}

/// `record_function` writes the same suffix, but never a `seq`, and people seldom use C++'s names for it.
#[inline]
fn is_operator(name: &[u8], has_seq: bool) -> bool {
    let is_qualified =
        || name.first().is_some_and(u8::is_ascii_lowercase) && name.windows(2).any(|pair| pair == b"::");
    has_seq || is_qualified() || matches!(name, b"record_param_comms" | b"detach" | b"detach_")
}

impl Batch {
    /// Adds a range or mark of `domain` that the program has called `text`.
    #[inline]
    pub fn annotate(&mut self, text: &[u8], domain: &str, event: Event, args: impl FnOnce() -> Value) {
        let Some((name, fields @ [seq, _, shape, _])) = split(text) else {
            let label = self.label(text, domain);
            return self.add(label, event, args);
        };
        let label =
            self.label(name, if is_operator(name, seq.is_some()) { "cpu_op" } else { "user_annotation" });
        let args = self.needs.args.then(|| {
            let mut args = args();
            for ((_, key), field) in FIELDS.into_iter().zip(fields) {
                let text = field.map(String::from_utf8_lossy);
                args[key] =
                    text.as_ref().and_then(|text| text.parse::<u64>().ok()).map_or(json!(text), Value::from);
            }
            args
        });
        self.add_detailed(label, event, args, shape);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_pytorchs_suffix_is_cut_off() {
        let (name, fields) =
            split(b"f<a, b>, seq = 1, op_id = 40, sizes = [[2, 3], []], input_op_ids = [(1,0)]").unwrap();
        assert_eq!(name, b"f<a, b>");
        assert_eq!(fields.map(Option::unwrap), [&b"1"[..], b"40", b"[[2, 3], []]", b"[(1,0)]"]);
        for text in ["plain", "a, b", "read, seq = first", "x, op_id = 3 of 4", "x, sizes = [1]", ", seq = "]
        {
            assert_eq!(split(text.as_bytes()), None, "{text}");
        }
    }
}
