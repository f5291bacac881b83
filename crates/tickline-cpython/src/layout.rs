//! Where each version has the fields that a stack is read from, on 64-bit Linux.
//!
//! From 3.13 the runtime begins with a table of most of them. The sampler's tests compare all
//! with each version's headers.

use crate::word;

/// How much of the runtime [`Layout::new`] wants.
pub const TABLE_BYTES: usize = 1024;
/// No frame's or code object's fields lie beyond these.
pub const MOST_FRAME_BYTES: usize = 128;
pub const MOST_CODE_BYTES: usize = 256;
/// The GIL's structure is no larger, and what follows it is nothing to wait on.
pub const GIL_BYTES: u64 = 224;
pub const KNOWN_VERSIONS: &str = "CPython 3.10 to 3.15";

#[derive(Clone, Copy, Debug)]
pub struct Layout {
    /// 11 for 3.11.
    pub minor: u8,
    /// In the runtime.
    pub first_interpreter: usize,
    /// In the runtime before 3.12, and then in each interpreter.
    pub gil: usize,
    pub next_interpreter: usize,
    pub first_thread: usize,
    pub thread: ThreadFields,
    pub frame: FrameFields,
    pub code: CodeFields,
    pub object: ObjectFields,
}

#[derive(Clone, Copy, Debug)]
pub struct ThreadFields {
    pub next: usize,
    pub pthread: usize,
    /// Only where it is right after a fork.
    pub native_id: Option<usize>,
    /// In the thread's state, but in its C frame in 3.11 and 3.12.
    pub current_frame: usize,
    /// Before 3.13, each call of the evaluation loop links a `CFrame` on the C stack to the thread's state.
    pub c_frame: usize,
    pub previous_c_frame: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct FrameFields {
    pub previous: usize,
    pub code: usize,
    /// A pointer, but an index in 3.10.
    pub instruction: usize,
    /// Who owns it, but its state in 3.10.
    pub owner: usize,
    /// From 3.11 to 3.13, an `int` that is negative unless the evaluation loop has left the frame.
    pub stack_top: Option<usize>,
    /// In 3.11, whether C called it.
    pub is_entry: Option<usize>,
    /// From free-threaded 3.14, which thread's copy of the bytecode it runs.
    pub copy_index: Option<usize>,
    pub locals: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct CodeFields {
    pub file: usize,
    /// The qualified one from 3.11.
    pub name: usize,
    pub line_table: usize,
    pub first_line: usize,
    /// The bytecode itself, but a pointer to its `bytes` in 3.10.
    pub bytecode: usize,
    /// The array that [`FrameFields::copy_index`] is an index of.
    pub copies: Option<usize>,
}

#[derive(Clone, Copy, Debug)]
pub struct ObjectFields {
    /// The size of what all objects begin with. It ends with the type, and a length follows it.
    pub head: usize,
    /// Where an ASCII string's characters are.
    pub ascii: usize,
    /// The lowest bit of a string's kind, which "compact" and "ASCII" follow.
    pub kind_bit: u32,
}

const PYTHON_3_10: Layout = Layout {
    minor: 10,
    first_interpreter: 32,
    gil: 352,
    next_interpreter: 0,
    first_thread: 8,
    thread: ThreadFields {
        next: 8,
        pthread: 176,
        native_id: None,
        current_frame: 24,
        c_frame: 48,
        previous_c_frame: 8,
    },
    frame: FrameFields {
        previous: 24,
        code: 32,
        instruction: 96,
        owner: 108,
        stack_top: None,
        is_entry: None,
        copy_index: None,
        locals: 352,
    },
    code: CodeFields { file: 104, name: 112, line_table: 120, first_line: 40, bytecode: 48, copies: None },
    object: ObjectFields { head: 16, ascii: 48, kind_bit: 2 },
};

const PYTHON_3_11: Layout = Layout {
    minor: 11,
    first_interpreter: 40,
    gil: 360,
    next_interpreter: 0,
    first_thread: 16,
    thread: ThreadFields {
        next: 8,
        pthread: 152,
        native_id: Some(160),
        current_frame: 8,
        c_frame: 56,
        previous_c_frame: 16,
    },
    frame: FrameFields {
        previous: 48,
        code: 32,
        instruction: 56,
        owner: 69,
        stack_top: Some(64),
        is_entry: Some(68),
        copy_index: None,
        locals: 72,
    },
    code: CodeFields { file: 112, name: 128, line_table: 136, first_line: 72, bytecode: 184, copies: None },
    ..PYTHON_3_10
};

const PYTHON_3_12: Layout = Layout {
    minor: 12,
    gil: 1040,
    first_thread: 72,
    thread: ThreadFields {
        pthread: 136,
        native_id: Some(144),
        current_frame: 0,
        previous_c_frame: 8,
        ..PYTHON_3_11.thread
    },
    frame: FrameFields { previous: 8, code: 0, owner: 70, is_entry: None, ..PYTHON_3_11.frame },
    code: CodeFields { first_line: 68, bytecode: 192, ..PYTHON_3_11.code },
    object: ObjectFields { ascii: 40, ..PYTHON_3_11.object },
    ..PYTHON_3_11
};

/// What stands for `Py_Version` in 3.10, which has none.
pub const VERSION_3_10: u64 = 0x030a_00f0;

/// `PY_VERSION_HEX` as Python prints it.
pub fn version_text(version: u64) -> String {
    let [.., major, minor, micro, release] = version.to_be_bytes();
    match ["a", "b", "rc"].get(usize::from(release >> 4).wrapping_sub(10)) {
        Some(level) => format!("{major}.{minor}.{micro}{level}{}", release & 15),
        None => format!("{major}.{minor}.{micro}"),
    }
}

impl Layout {
    /// `version` is `PY_VERSION_HEX`, and `runtime` the start of `_PyRuntime`. None if it is not known.
    pub fn new(version: u64, runtime: &[u8]) -> Option<Self> {
        // Structures still change in alphas and betas.
        if version >> 24 != 3 || version & 0xf0 < 0xc0 {
            return None;
        }
        match (version >> 16) as u8 {
            10 => Some(PYTHON_3_10),
            11 if version >> 8 & 0xff < 2 => {
                Some(Self { thread: ThreadFields { native_id: None, ..PYTHON_3_11.thread }, ..PYTHON_3_11 })
            }
            11 => Some(PYTHON_3_11),
            12 => Some(PYTHON_3_12),
            minor @ 13..=15 if Self::version_in(runtime) == Some(version) => Self::from_table(minor, runtime),
            _ => None,
        }
    }

    /// The version that a runtime of 3.13 or later states.
    pub fn version_in(runtime: &[u8]) -> Option<u64> {
        runtime.starts_with(b"xdebugpy").then(|| word(runtime, 8))
    }

    /// `_Py_DebugOffsets` is a group of words for each structure: its size, and then its fields.
    fn from_table(minor: u8, table: &[u8]) -> Option<Self> {
        let (interpreter, thread, frame, code, object, bytes, text) = match minor {
            13 => (6, 19, 28, 34, 44, 64, 67),
            14 => (6, 22, 31, 39, 50, 74, 77),
            _ => (6, 22, 39, 47, 58, 86, 89),
        };
        let entry = |index: usize| word(table, index * 8) as usize;
        let field = |group, index| Some(entry(group + index)).filter(|&offset| offset < entry(group));
        let (is_free_threaded, head) = (entry(2) != 0, entry(object));
        let has_copies = is_free_threaded && minor >= 14;
        let ids = if minor >= 15 { 8 } else { 5 };
        let instruction = field(frame, 3)?;
        let layout = Self {
            minor,
            first_interpreter: field(3, 2)?,
            gil: field(interpreter, if minor >= 14 { 10 } else { 9 })?,
            next_interpreter: field(interpreter, 2)?,
            first_thread: field(interpreter, 3)?,
            thread: ThreadFields {
                next: field(thread, 2)?,
                pthread: field(thread, ids)?,
                native_id: Some(field(thread, ids + 1)?),
                current_frame: field(thread, 4)?,
                c_frame: 0,
                previous_c_frame: 0,
            },
            frame: FrameFields {
                previous: field(frame, 1)?,
                code: field(frame, 2)?,
                instruction,
                owner: field(frame, 5)?,
                stack_top: (minor == 13).then_some(instruction.wrapping_add(8)),
                is_entry: None,
                copy_index: if has_copies { Some(field(frame, 7)?) } else { None },
                locals: field(frame, 4)?,
            },
            code: CodeFields {
                file: field(code, 1)?,
                name: field(code, 3)?,
                line_table: field(code, 4)?,
                first_line: field(code, 5)?,
                bytecode: field(code, 9)?,
                copies: if has_copies { Some(field(code, 10)?) } else { None },
            },
            object: ObjectFields { head, ascii: entry(text + 3), kind_bit: if has_copies { 8 } else { 2 } },
        };
        // A table with other groups than we know would not have these where we look.
        let is_as_known = head == if is_free_threaded { 32 } else { 16 }
            && [entry(object + 1), entry(bytes + 1), entry(bytes + 2)] == [head - 8, head, head + 16]
            && [entry(text + 1), entry(text + 2), entry(text + 3)] == [head + 16, head, head + 24]
            && (64..=MOST_FRAME_BYTES).contains(&entry(frame))
            && (128..=MOST_CODE_BYTES).contains(&entry(code))
            && entry(thread) <= 4096
            && layout.code.first_line >= head;
        is_as_known.then_some(layout)
    }

    /// Whether [`ThreadFields::current_frame`] is in the thread's C frame.
    #[inline(always)]
    pub fn has_frame_in_c_frame(&self) -> bool {
        matches!(self.minor, 11 | 12)
    }

    /// Where a compact string's characters are. Any other has a pointer where those beyond ASCII would be.
    pub fn text_start(&self, is_ascii: bool) -> usize {
        let more = if self.minor >= 12 { 16 } else { 24 };
        self.object.ascii + if is_ascii { 0 } else { more }
    }

    /// Whether a frame with this owner only marks a call of the evaluation loop.
    #[inline(always)]
    pub fn is_marker(&self, owner: u8) -> bool {
        self.minor >= 12 && owner >= 3
    }
}

/// The code object that a frame's field refers to. From 3.14 its low bits are flags.
#[inline(always)]
pub fn untagged(reference: u64) -> u64 {
    reference & !3
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_releases_that_are_known_have_a_layout() {
        let is_known = |version: u64| {
            let table = [*b"xdebugpy", version.to_ne_bytes()].concat();
            (version_text(version), Layout::new(version, &table).is_some())
        };
        let expected = [
            (0x0309_12f0, "3.9.18", false),
            (0x030c_00b1, "3.12.0b1", false),
            (0x030c_00c2, "3.12.0rc2", true),
            (0x030d_01f0, "3.13.1", false),
            (0x0310_00f0, "3.16.0", false),
            (0x040b_00f0, "4.11.0", false),
        ];
        for (version, text, known) in expected {
            assert_eq!(is_known(version), (text.into(), known));
        }
    }
}
