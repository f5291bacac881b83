//! PyTorch makes each NVTX name unique: `aten::mul, seq = 1, op_id = 4, sizes = [[2, 3]], input_op_ids = [...]`.
//! The suffix becomes arguments, so that an operator has one row.

use memchr::memmem;
use tickline::Value;

/// In the order in which PyTorch writes them, with the keys that they get.
const FIELDS: [(&[u8], &str); 4] = [
    (b", seq = ", "seq"),
    (b", op_id = ", "op_id"),
    (b", sizes = ", "shape"),
    (b", input_op_ids = ", "input_op_ids"),
];

pub type Fields<'a> = arrayvec::ArrayVec<(&'static str, Value<'a>), { FIELDS.len() }>;

/// The operator's name and the fields of its suffix, if `name` has one.
pub fn split(name: &[u8]) -> Option<(&[u8], Fields<'_>)> {
    let starts_field = |&at: &usize| FIELDS[..2].iter().any(|(marker, _)| name[at..].starts_with(marker));
    let (operator, mut rest) = name.split_at(memchr::memchr_iter(b',', name).find(starts_field)?);
    let mut fields = Fields::new();
    for (index, (marker, key)) in FIELDS.into_iter().enumerate() {
        let Some(tail) = rest.strip_prefix(marker) else { continue };
        let next_field =
            FIELDS[index + 1..].iter().filter_map(|(marker, _)| memmem::find(tail, marker)).min();
        let text;
        (text, rest) = tail.split_at(next_field.unwrap_or(tail.len()));
        let value =
            if index < 2 { str::from_utf8(text).ok()?.parse::<i64>().ok()?.into() } else { text.into() };
        fields.push((key, value));
    }
    Some((operator, fields))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_the_suffix_becomes_arguments() {
        let (operator, fields) =
            split(b"aten::mul, seq = 1, op_id = 4, sizes = [[2, 3], []], input_op_ids = [(1,0)]").unwrap();
        assert_eq!(operator, b"aten::mul");
        let expected: [(_, Value); 4] = [
            ("seq", 1.into()),
            ("op_id", 4.into()),
            ("shape", "[[2, 3], []]".into()),
            ("input_op_ids", "[(1,0)]".into()),
        ];
        assert_eq!(fields[..], expected);
        assert_eq!(
            split(b"f<a, b>, op_id = 7").unwrap(),
            (&b"f<a, b>"[..], [("op_id", 7.into())].into_iter().collect())
        );
        assert_eq!(split(b"aten::add, seq = 2, sizes = [[1]]").unwrap().0, b"aten::add");
    }

    #[test]
    fn a_name_that_only_looks_similar_is_left_whole() {
        for name in ["plain", "a, b", "read, seq = first", "x, op_id = 3 of 4", "x, sizes = [1]", ", seq = "]
        {
            assert_eq!(split(name.as_bytes()), None, "{name}");
        }
    }
}
