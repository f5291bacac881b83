//! Finds the fields of one event in its text, and decodes none of them.

use super::cursor::{Cursor, Raw};

#[derive(Default)]
pub struct Fields<'a> {
    pub phase: Raw<'a>,
    pub name: Raw<'a>,
    pub category: Raw<'a>,
    pub pid: Raw<'a>,
    pub tid: Raw<'a>,
    pub ts: Raw<'a>,
    pub dur: Raw<'a>,
    pub id: Raw<'a>,
    /// The id only holds within the process.
    pub id_is_local: bool,
    pub scope: Raw<'a>,
    /// A flow ends at the range around it, and not at the next one.
    pub binds_enclosing: bool,
    pub bind_id: Raw<'a>,
    pub flow_in: bool,
    pub flow_out: bool,
    /// All arguments, unless there are none.
    pub args: Raw<'a>,
    pub correlation: Raw<'a>,
    pub device: Raw<'a>,
    pub shape: Raw<'a>,
    /// The arguments have a record of each input, with its shape inside.
    pub describes_inputs: bool,
    pub step: Raw<'a>,
}

/// Whether an event is likely to have `key` as its first.
pub fn is_event_key(key: &[u8]) -> bool {
    matches!(key, b"ph" | b"name" | b"cat" | b"pid" | b"tid" | b"ts" | b"dur" | b"args" | b"id")
}

impl<'a> Fields<'a> {
    /// Reads the object that `cursor` is at, if it is one. Says whether it has any key.
    #[inline(always)]
    pub fn read(&mut self, cursor: &mut Cursor<'a>) -> Option<bool> {
        cursor.object(
            #[inline(always)]
            |key, cursor| {
                // Chrome writes "__stripped__" in place of arguments that are private.
                match key {
                    b"args" if cursor.peek()? == b'{' => self.read_args(cursor),
                    b"id2" if cursor.peek()? == b'{' => self.read_scoped_id(cursor),
                    _ => cursor.value().map(|value| self.set(key, value)),
                }
            },
        )
    }

    #[inline(always)]
    fn set(&mut self, key: Raw<'_>, value: Raw<'a>) {
        match key {
            b"ph" => self.phase = value,
            b"name" => self.name = value,
            b"cat" => self.category = value,
            b"pid" => self.pid = whole(value),
            b"tid" => self.tid = whole(value),
            b"ts" => self.ts = value,
            b"dur" => self.dur = value,
            b"id" => self.id = whole(value),
            b"scope" => self.scope = value,
            b"bp" => self.binds_enclosing = value == b"e",
            b"bind_id" => self.bind_id = value,
            b"flow_in" => self.flow_in = value == b"true",
            b"flow_out" => self.flow_out = value == b"true",
            _ => {}
        }
    }

    #[inline(always)]
    fn read_args(&mut self, cursor: &mut Cursor<'a>) -> Option<()> {
        let start = cursor.at;
        let has_keys = cursor.object(
            #[inline(always)]
            |key, cursor| {
                let value = cursor.value()?;
                match key {
                    b"correlation" | b"correlation_id" => self.correlation = whole(value),
                    b"device" => self.device = whole(value),
                    b"Input Dims" | b"Input dims" | b"shape" => self.shape = value,
                    b"input_0" | b"input_type_shape" => self.describes_inputs = true,
                    b"step_num" => self.step = whole(value),
                    _ => {}
                }
                Some(())
            },
        )?;
        self.args = if has_keys { &cursor.text[start..cursor.at] } else { &[] };
        Some(())
    }

    fn read_scoped_id(&mut self, cursor: &mut Cursor<'a>) -> Option<()> {
        let read = cursor.object(|key, cursor| {
            (self.id, self.id_is_local) = (cursor.value()?, key == b"local");
            Some(())
        });
        read.map(drop)
    }
}

/// An id without the `.0` that it gets from passing through a data frame.
#[inline(always)]
pub fn whole(id: Raw<'_>) -> Raw<'_> {
    id.strip_suffix(b".0")
        .filter(|digits| digits.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'-')))
        .unwrap_or(id)
}
