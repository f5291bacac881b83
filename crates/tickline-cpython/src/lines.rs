//! Decodes a code object's table of lines.

/// For each stretch of bytecode, the index of its first instruction and its line.
pub struct Lines(Box<[(u32, u32)]>);

/// Groups of six bits, lowest first. The lowest bit of all is the sign.
fn signed(bytes: &[u8]) -> i32 {
    let length = bytes.iter().take(5).take_while(|&byte| byte & 64 != 0).count() + 1;
    let value = bytes.iter().take(length).rev().fold(0, |value: u32, byte| value << 6 | u32::from(byte & 63));
    (value >> 1) as i32 * if value & 1 == 0 { 1 } else { -1 }
}

/// The number of instructions and the change of line of an entry in 3.11 and later.
fn location(entry: &[u8]) -> (u32, i32) {
    let Some((first, rest)) = entry.split_first() else { return (0, 0) };
    let change = match first >> 3 & 15 {
        form @ 10..=12 => i32::from(form) - 10,
        13 | 14 => signed(rest),
        _ => 0,
    };
    (u32::from(first & 7) + 1, change)
}

impl Lines {
    /// An instruction that the compiler gave no line, such as a loop's jump, gets that of the one before it.
    pub fn decode(minor: u8, first_line: i32, table: &[u8]) -> Self {
        let (mut stretches, mut start, mut line) = (vec![(0, first_line.max(0) as u32)], 0_u32, first_line);
        let add = |(length, change): (u32, i32)| {
            line = line.wrapping_add(change);
            if length > 0 && line > 0 && stretches.last().is_some_and(|last| last.1 != line as u32) {
                stretches.push((start, line as u32));
            }
            start = start.saturating_add(length);
        };
        if minor == 10 {
            let change = |byte: u8| if byte == 128 { 0 } else { i32::from(byte as i8) };
            let pairs = table.as_chunks().0.iter();
            pairs.map(|&[bytes, lines]| (u32::from(bytes / 2), change(lines))).for_each(add);
        } else {
            table.chunk_by(|_, next| next & 128 == 0).map(location).for_each(add);
        }
        Self(stretches.into())
    }

    /// `instruction` is negative in a frame that has not begun.
    pub fn at(&self, instruction: i64) -> u32 {
        let after = self.0.partition_point(|&(start, _)| i64::from(start) <= instruction);
        self.0[after.saturating_sub(1)].1
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.0)
    }
}
