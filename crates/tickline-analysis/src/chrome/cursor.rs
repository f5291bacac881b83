//! Steps over the tokens of an event.
//!
//! Nearly all of a trace is short plain strings and numbers, and a call into the parser for each takes longer
//! than finding its end. So those are stepped over here, eight bytes at a time, and every other value is left
//! to the parser. Where the text is no JSON the cursor only stops: the parser then says why.

use jiter::Jiter;

/// A value's text without its quotes, so that `7` and `"7"` are the same. It is empty if there is no value.
pub type Raw<'a> = &'a [u8];

const EACH_BYTE: u64 = u64::MAX / 255;

/// The top bit of each byte of `word` that is below `limit`. Only the lowest bit set is sure to be right.
#[inline(always)]
fn bytes_below(word: u64, limit: u8) -> u64 {
    word.wrapping_sub(EACH_BYTE * u64::from(limit)) & !word & (EACH_BYTE << 7)
}

#[inline(always)]
fn bytes_equal(word: u64, byte: u8) -> u64 {
    bytes_below(word ^ (EACH_BYTE * u64::from(byte)), 1)
}

/// As [`bytes_below`], for the bytes that are no digit.
#[inline(always)]
fn non_digits(word: u64) -> u64 {
    let values = word ^ (EACH_BYTE * u64::from(b'0'));
    (values.wrapping_add(EACH_BYTE * (128 - 10)) | values) & (EACH_BYTE << 7)
}

/// The first byte from `at` on that `marks` marks, unless it is among the last few.
#[inline(always)]
fn find(text: &[u8], mut at: usize, marks: impl Fn(u64) -> u64) -> Option<usize> {
    loop {
        let found = marks(u64::from_le_bytes(*text.get(at..)?.first_chunk()?));
        if found != 0 {
            return Some(at + found.trailing_zeros() as usize / 8);
        }
        at += 8;
    }
}

pub struct Cursor<'a> {
    pub text: &'a [u8],
    pub at: usize,
}

impl<'a> Cursor<'a> {
    /// The next byte that is no white space.
    #[inline(always)]
    pub fn peek(&mut self) -> Option<u8> {
        loop {
            let byte = *self.text.get(self.at)?;
            if byte > b' ' || !matches!(byte, b' ' | b'\n' | b'\r' | b'\t') {
                return Some(byte);
            }
            self.at += 1;
        }
    }

    #[inline(always)]
    fn take(&mut self, byte: u8) -> Option<()> {
        (self.peek()? == byte).then(|| self.at += 1)
    }

    /// Goes through an object. `member` gets each key, and steps over its value. Says whether there was any.
    #[inline(always)]
    pub fn object(&mut self, mut member: impl FnMut(Raw<'a>, &mut Self) -> Option<()>) -> Option<bool> {
        self.take(b'{')?;
        if self.take(b'}').is_some() {
            return Some(false);
        }
        loop {
            if self.peek()? != b'"' {
                return None;
            }
            let key = self.string()?;
            self.take(b':')?;
            member(key, self)?;
            if self.take(b',').is_none() {
                return self.take(b'}').map(|()| true);
            }
        }
    }

    #[inline(always)]
    pub fn value(&mut self) -> Option<Raw<'a>> {
        let first = self.peek()?;
        if first == b'"' {
            return self.string();
        }
        let start = self.at;
        self.at = self.plain_number_end(first).or_else(|| end_of_any(self.text, start))?;
        Some(if first == b'n' { &[] } else { &self.text[start..self.at] })
    }

    #[inline(always)]
    fn string(&mut self) -> Option<Raw<'a>> {
        let start = self.at + 1;
        let special = |word| bytes_equal(word, b'"') | bytes_equal(word, b'\\') | bytes_below(word, b' ');
        self.at = match find(self.text, start, special) {
            Some(end) if self.text[end] == b'"' => end + 1,
            _ => end_of_any(self.text, self.at)?,
        };
        Some(&self.text[start..self.at - 1])
    }

    /// Where a number with no sign and no exponent ends, if that is what comes next.
    #[inline(always)]
    fn plain_number_end(&self, first: u8) -> Option<usize> {
        let mut end = find(self.text, self.at, non_digits)?;
        if end == self.at || (first == b'0' && end > self.at + 1) {
            return None;
        }
        if self.text[end] == b'.' {
            end = find(self.text, end + 1, non_digits).filter(|&after| after > end + 1)?;
        }
        (!self.text[end].eq_ignore_ascii_case(&b'e')).then_some(end)
    }
}

#[inline(never)]
fn end_of_any(text: &[u8], start: usize) -> Option<usize> {
    let mut jiter = Jiter::new(&text[start..]);
    jiter.next_skip().ok().map(|()| start + jiter.current_index())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cursor_takes_just_the_objects_that_the_parser_takes() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut valid = 0;
        for _ in 0..100_000 {
            let mut text =
                br#"{"a": 1234567890.125, "long enough": "b\"c", "":0,"n":[null]}, {"more": 1}"#.to_vec();
            for _ in 0..rng.usize(1..3) {
                let at = rng.usize(1..text.len());
                text[at] = if rng.bool() { rng.u8(..) } else { *rng.choice(b"\"\\{},:0.eE- \n").unwrap() };
            }
            let mut cursor = Cursor { text: &text, at: 0 };
            let end = cursor.object(|_, cursor| cursor.value().map(drop)).map(|_| cursor.at);
            assert_eq!(end, end_of_any(&text, 0), "{}", text.escape_ascii());
            valid += usize::from(end.is_some());
        }
        assert!(valid > 10_000);
    }
}
