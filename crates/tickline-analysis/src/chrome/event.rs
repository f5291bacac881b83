//! Finds the fields of one event in its text, and decodes none of them.

use jiter::{Jiter, JiterError, Peek};

/// A value's text without its quotes, so that `7` and `"7"` are the same. It is empty if there is no value.
pub type Raw<'a> = &'a [u8];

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
    pub step: Raw<'a>,
}

#[inline(always)]
pub fn raw<'a>(jiter: &mut Jiter<'a>) -> Result<Raw<'a>, JiterError> {
    let peek = jiter.peek()?;
    let start = jiter.current_index();
    if peek == Peek::String {
        jiter.known_bytes()?;
        let quoted = jiter.slice_to_current(start);
        return Ok(&quoted[1..quoted.len() - 1]);
    }
    if peek.is_num() {
        jiter.known_number_bytes(peek)?;
    } else {
        jiter.known_skip(peek)?;
    }
    Ok(if peek == Peek::Null { &[] } else { jiter.slice_to_current(start) })
}

/// Whether an event is likely to have `key` as its first.
pub fn is_event_key(key: &[u8]) -> bool {
    matches!(key, b"ph" | b"name" | b"cat" | b"pid" | b"tid" | b"ts" | b"dur" | b"args" | b"id")
}

impl<'a> Fields<'a> {
    /// Reads the object that `jiter` is at. Says whether it has any key.
    #[inline(always)]
    pub fn read(&mut self, jiter: &mut Jiter<'a>) -> Result<bool, JiterError> {
        let mut next = jiter.next_object_bytes()?;
        let has_keys = next.is_some();
        while let Some(key) = next {
            match key {
                b"args" => self.read_args(jiter)?,
                b"id2" => self.read_scoped_id(jiter)?,
                b"bp" => self.binds_enclosing = raw(jiter)? == b"e",
                b"flow_in" => self.flow_in = raw(jiter)? == b"true",
                b"flow_out" => self.flow_out = raw(jiter)? == b"true",
                _ => {
                    let field = match key {
                        b"ph" => &mut self.phase,
                        b"name" => &mut self.name,
                        b"cat" => &mut self.category,
                        b"pid" => &mut self.pid,
                        b"tid" => &mut self.tid,
                        b"ts" => &mut self.ts,
                        b"dur" => &mut self.dur,
                        b"id" => &mut self.id,
                        b"scope" => &mut self.scope,
                        b"bind_id" => &mut self.bind_id,
                        _ => &mut Raw::default(),
                    };
                    *field = raw(jiter)?;
                }
            }
            next = jiter.next_key_bytes()?;
        }
        Ok(has_keys)
    }

    #[inline(always)]
    fn read_args(&mut self, jiter: &mut Jiter<'a>) -> Result<(), JiterError> {
        if jiter.peek()? != Peek::Object {
            // Chrome writes "__stripped__" in place of arguments that are private.
            return jiter.next_skip();
        }
        let start = jiter.current_index();
        let mut next = jiter.next_object_bytes()?;
        let has_keys = next.is_some();
        while let Some(key) = next {
            let field = match key {
                b"correlation" | b"correlation_id" => &mut self.correlation,
                b"device" => &mut self.device,
                b"Input Dims" | b"Input dims" | b"shape" => &mut self.shape,
                b"step_num" => &mut self.step,
                _ => &mut Raw::default(),
            };
            *field = raw(jiter)?;
            next = jiter.next_key_bytes()?;
        }
        if has_keys {
            self.args = jiter.slice_to_current(start);
        }
        Ok(())
    }

    fn read_scoped_id(&mut self, jiter: &mut Jiter<'a>) -> Result<(), JiterError> {
        if jiter.peek()? != Peek::Object {
            return jiter.next_skip();
        }
        let mut next = jiter.next_object_bytes()?;
        while let Some(key) = next {
            self.id_is_local = key == b"local";
            self.id = raw(jiter)?;
            next = jiter.next_key_bytes()?;
        }
        Ok(())
    }
}
