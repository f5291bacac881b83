//! The numbers in one record of any kind.

use jiter::{Jiter, JiterError, Peek};

use crate::rocprof::integer;

#[derive(Clone, Copy)]
pub enum Field {
    Kind,
    Operation,
    Thread,
    Correlation,
    Start,
    End,
    Stream,
    Queue,
    Kernel,
    Agent,
    Source,
    Target,
    Bytes,
    /// Each of these two is followed by the other two dimensions.
    Grid,
    Group = Self::Grid as isize + 3,
}

#[derive(Default)]
pub struct Record([Option<i64>; Field::Group as usize + 3]);

enum Member {
    Number(Field),
    /// The dispatch, whose members count as the record's.
    Dispatch,
    Other,
}

#[inline]
fn member(key: &[u8]) -> Member {
    Member::Number(match key {
        b"kind" => Field::Kind,
        b"operation" => Field::Operation,
        b"thread_id" => Field::Thread,
        b"correlation_id" => Field::Correlation,
        b"start_timestamp" => Field::Start,
        b"end_timestamp" => Field::End,
        b"stream_id" => Field::Stream,
        b"queue_id" => Field::Queue,
        b"kernel_id" => Field::Kernel,
        b"agent_id" => Field::Agent,
        b"src_agent_id" => Field::Source,
        b"dst_agent_id" => Field::Target,
        b"bytes" => Field::Bytes,
        b"grid_size" => Field::Grid,
        b"workgroup_size" => Field::Group,
        b"dispatch_info" => return Member::Dispatch,
        _ => return Member::Other,
    })
}

#[inline]
fn number(jiter: &mut Jiter<'_>, peek: Peek) -> Result<Option<i64>, JiterError> {
    if peek.is_num() {
        jiter.known_number_bytes(peek).map(integer)
    } else {
        jiter.known_skip(peek).map(|()| None)
    }
}

impl Record {
    #[inline]
    pub fn get(&self, field: Field) -> Option<i64> {
        self.0[field as usize]
    }

    pub fn size(&self, field: Field) -> [Option<i64>; 3] {
        std::array::from_fn(|axis| self.0[field as usize + axis])
    }

    #[inline]
    pub fn read(jiter: &mut Jiter<'_>) -> Result<Self, JiterError> {
        let mut record = Self::default();
        record.add_members(jiter, true).map(|()| record)
    }

    fn add_members(&mut self, jiter: &mut Jiter<'_>, is_outermost: bool) -> Result<(), JiterError> {
        let mut next = jiter.next_object_bytes()?.map(member);
        while let Some(found) = next {
            match (found, jiter.peek()?) {
                (Member::Number(field), Peek::Object) => self.add_parts(jiter, field)?,
                (Member::Number(field), peek) => self.0[field as usize] = number(jiter, peek)?,
                (Member::Dispatch, Peek::Object) if is_outermost => self.add_members(jiter, false)?,
                (_, peek) => jiter.known_skip(peek)?,
            }
            next = jiter.next_key_bytes()?.map(member);
        }
        Ok(())
    }

    /// An id is wrapped in an object, and a size has one with three numbers.
    #[inline]
    fn add_parts(&mut self, jiter: &mut Jiter<'_>, field: Field) -> Result<(), JiterError> {
        let offset = |key: &[u8]| match (key, field) {
            (b"handle" | b"internal", _) => Some(0),
            (&[axis @ b'x'..=b'z'], Field::Grid | Field::Group) => Some(usize::from(axis - b'x')),
            _ => None,
        };
        let mut next = jiter.next_object_bytes()?.map(offset);
        while let Some(found) = next {
            let peek = jiter.peek()?;
            let value = number(jiter, peek)?;
            found.into_iter().for_each(|offset| self.0[field as usize + offset] = value);
            next = jiter.next_key_bytes()?.map(offset);
        }
        Ok(())
    }
}
