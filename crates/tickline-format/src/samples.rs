//! What a sampler's stream holds: definitions, and each thread's samples.
//!
//! Functions and stacks are numbered within a segment, and processes and threads within the stream. Times are
//! microseconds of the monotonic clock.

#![allow(missing_docs, reason = "the fields whose names do not say enough are explained")]

use std::io::{self, Read};

use prost::{Enumeration, Message};

use crate::entry::Process;

/// A sampler cuts its blocks far below this, so a damaged one cannot ask for much memory.
const MOST_DEFINITION_BYTES: u64 = 64 << 20;
const STATE_BITS: u32 = 3;

/// The most frames in one stack.
pub const MAX_FRAMES: usize = 2048;

/// What a thread was doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Enumeration)]
#[repr(i32)]
pub enum State {
    Running = 0,
    /// It was waiting for a core.
    Runnable = 1,
    Sleep = 2,
    Io = 3,
    /// It was waiting for a mutex, a condition or another thread's end.
    Lock = 4,
    Gil = 5,
    OtherWait = 6,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Enumeration)]
#[repr(i32)]
pub enum Language {
    Native = 0,
    Python = 1,
}

/// Whose code a function is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Enumeration)]
#[repr(i32)]
pub enum Origin {
    /// The standard library, the system or an installed package.
    Library = 0,
    User = 1,
    /// Python's import machinery.
    Import = 2,
    /// No function, but a word for frames that could not be told.
    Gap = 3,
    /// No function, but the kernel's work as the process ends.
    Exit = 4,
}

#[derive(Clone, PartialEq, Eq, Hash, Message)]
pub struct Function {
    #[prost(string, tag = "1")]
    pub name: String,
    /// The source file or, where that is not known, the binary.
    #[prost(string, tag = "2")]
    pub file: String,
    #[prost(enumeration = "Language", tag = "3")]
    pub language: i32,
    #[prost(enumeration = "Origin", tag = "4")]
    pub origin: i32,
}

/// A process while it executes one program. A later one with the same number replaces it.
#[derive(Clone, PartialEq, Message)]
pub struct SampledProcess {
    #[prost(uint32, tag = "1")]
    pub number: u32,
    #[prost(message, required, tag = "2")]
    pub process: Process,
    #[prost(uint64, tag = "3")]
    pub began_us: u64,
    /// It is the process that was launched or attached to.
    #[prost(bool, tag = "4")]
    pub is_root: bool,
}

/// A later one with the same number replaces it.
#[derive(Clone, PartialEq, Message)]
pub struct SampledThread {
    #[prost(uint32, tag = "1")]
    pub number: u32,
    /// The number of its process.
    #[prost(uint32, tag = "2")]
    pub process: u32,
    /// As its own process sees it.
    #[prost(uint32, tag = "3")]
    pub tid: u32,
    #[prost(string, tag = "4")]
    pub name: String,
    #[prost(uint64, tag = "5")]
    pub began_us: u64,
    /// When it was last seen, once it is gone.
    #[prost(uint64, optional, tag = "6")]
    pub ended_us: Option<u64>,
}

/// What the blocks of samples that follow refer to.
#[derive(Clone, PartialEq, Message)]
pub struct Definitions {
    /// How many functions the segment has defined before these.
    #[prost(uint32, tag = "1")]
    pub earlier_functions: u32,
    #[prost(message, repeated, tag = "2")]
    pub functions: Vec<Function>,
    /// How many stacks it has. They count from 1, and stack 0 is empty.
    #[prost(uint32, tag = "3")]
    pub earlier_stacks: u32,
    /// Three numbers for each new stack: how far back the stack of its callers is, and its innermost function
    /// and line. Line 0 is unknown.
    #[prost(uint32, repeated, tag = "4")]
    pub stacks: Vec<u32>,
    #[prost(message, repeated, tag = "5")]
    pub processes: Vec<SampledProcess>,
    #[prost(message, repeated, tag = "6")]
    pub threads: Vec<SampledThread>,
    /// All samples up to this time are in earlier blocks.
    #[prost(uint64, tag = "7")]
    pub until_us: u64,
}

impl Definitions {
    /// The body of its block.
    pub fn to_bytes(&self) -> io::Result<Vec<u8>> {
        zstd::bulk::compress(&self.encode_to_vec(), 1)
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let (decoder, mut plain) = (zstd::Decoder::with_buffer(bytes).ok()?, Vec::new());
        decoder.take(MOST_DEFINITION_BYTES).read_to_end(&mut plain).ok()?;
        Self::decode(&plain[..]).ok()
    }
}

/// The head of a block of one thread's samples.
#[derive(Clone, Copy, PartialEq, Message)]
pub struct SamplesHead {
    #[prost(uint32, tag = "1")]
    pub thread: u32,
    /// When the time that the first sample stands for begins.
    #[prost(uint64, tag = "2")]
    pub from_us: u64,
}

/// One look at a thread. It stands for the time since the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sample {
    pub at_us: u64,
    pub state: State,
    pub stack: u32,
}

#[derive(Clone, PartialEq, Message)]
struct Body {
    #[prost(uint64, repeated, tag = "1")]
    steps_us: Vec<u64>,
    /// The state in the low bits. Above them the stack plus 1, or 0 for that of the sample before.
    #[prost(uint64, repeated, tag = "2")]
    sights: Vec<u64>,
}

impl SamplesHead {
    pub fn to_bytes(&self) -> Vec<u8> {
        self.encode_to_vec()
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        Self::decode(bytes).ok()
    }

    /// The body that holds `samples`, which are in order.
    pub fn encode_body(&self, samples: &[Sample]) -> Vec<u8> {
        let (mut body, mut at_us, mut stack) = (Body::default(), self.from_us, None);
        for sample in samples {
            body.steps_us.push(sample.at_us.saturating_sub(at_us));
            at_us = at_us.max(sample.at_us);
            let is_same = stack.replace(sample.stack) == Some(sample.stack);
            let named = if is_same { 0 } else { u64::from(sample.stack) + 1 };
            body.sights.push(named << STATE_BITS | sample.state as u64);
        }
        body.encode_to_vec()
    }

    /// A state that this build does not know reads as [`State::OtherWait`].
    pub fn decode_body(&self, bytes: &[u8]) -> Option<Vec<Sample>> {
        let body = Body::decode(bytes).ok().filter(|body| body.steps_us.len() == body.sights.len())?;
        let (mut at_us, mut stack) = (self.from_us, 0);
        let sample = |(step_us, sight): (u64, u64)| {
            at_us = at_us.checked_add(step_us)?;
            stack = (sight >> STATE_BITS).checked_sub(1).map_or(Ok(stack), u32::try_from).ok()?;
            let state = State::try_from((sight % (1 << STATE_BITS)) as i32).unwrap_or(State::OtherWait);
            Some(Sample { at_us, state, stack })
        };
        body.steps_us.into_iter().zip(body.sights).map(sample).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn samples_read_back_as_they_were_written() {
        let (mut random, mut at_us) = (fastrand::Rng::with_seed(1), 5_000_000);
        let head = SamplesHead { thread: 3, from_us: at_us };
        let mut sample = || {
            at_us += random.u64(0..20_000);
            let stack = *random.choice(&[0, 1, 1, 70_000, u32::MAX]).unwrap();
            Sample { at_us, state: State::try_from(random.i32(0..7)).unwrap(), stack }
        };
        let samples: Vec<_> = (0..500).map(|_| sample()).collect();
        assert_eq!(head.decode_body(&head.encode_body(&samples)), Some(samples));
    }
}
