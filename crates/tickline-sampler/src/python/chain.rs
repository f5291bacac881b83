//! Follows one thread's frames while it runs on.
//!
//! One copy of them may mix moments, and show a stack that never was. So several are walked, and only what they
//! agree on from the root is kept. A frame that has been left stays in memory, and is told by its own marks.

use tickline_cpython::layout::{Layout, MOST_FRAME_BYTES, untagged};
use tickline_cpython::{at, int, word};

use super::copies::{Copier, Copies, Plan};
use super::threads::ThreadState;
use crate::frames::MAX_FRAMES;
use crate::os::memory::Memory;

/// Each follows the last within microseconds, so it sees the same part of the program.
const ATTEMPTS: usize = 8;
/// This many are given to copying frames that are in new places.
const PATIENT_ATTEMPTS: usize = 2;
/// Before 3.13.
const MOST_STATE_BYTES: u64 = 360;
const OWNED_BY_GENERATOR: u8 = 1;
/// 3.10's `FRAME_EXECUTING`.
const EXECUTING: u8 = 0;

/// Words of memory that stay as they are until a thread's innermost frame goes to another instruction.
#[derive(Clone, Copy, Default)]
pub struct Position([(u64, u64); 4]);

impl Position {
    /// False also if the innermost frame was not known. This is one system call.
    pub fn holds(&self, memory: &impl Memory) -> bool {
        let (mut found, known) = ([[0; 8]; 4], self.0.iter().filter(|(address, _)| *address != 0));
        let mut pieces: Vec<_> =
            known.clone().zip(&mut found).map(|(&(address, _), bytes)| (address, &mut bytes[..])).collect();
        !pieces.is_empty()
            && memory.read_all(&mut pieces)
            && known.zip(found).all(|(&(_, value), bytes)| value.to_ne_bytes() == bytes)
    }
}

/// A frame.
#[derive(Clone, Copy)]
pub struct Link {
    pub address: u64,
    pub code: u64,
    /// A pointer, but an index in 3.10.
    pub instruction: u64,
    pub copy_index: u32,
    /// If C called it, an address in that call's frame on the C stack, or 0.
    pub entry: Option<u64>,
    is_generator: bool,
    /// The evaluation loop is in it, so it has called no Python function but through C.
    is_evaluated: bool,
    has_ended: bool,
    is_timely: bool,
}

#[derive(Default)]
pub struct Chain {
    /// Outermost first.
    pub links: Vec<Link>,
    /// The last link is the innermost frame.
    pub is_whole: bool,
    /// There were more frames outside these.
    pub is_cut: bool,
    pub position: Position,
    /// Before 3.12, the C frames of the evaluation loop's calls, outermost first.
    c_frames: Vec<u64>,
    is_timely: bool,
    /// Its root is what a call leaves behind as it ends, though a thread may also begin like that.
    is_suspect: bool,
}

impl Chain {
    pub fn is_empty(&self) -> bool {
        self.is_whole && self.links.is_empty()
    }

    /// Where it begins on the C stack.
    pub fn c_address(&self) -> u64 {
        self.links.first().and_then(|link| link.entry).unwrap_or(0)
    }

    /// Ends it before the first frame that was not under its caller when it was copied.
    fn keep_live(&mut self) {
        let is_live = |(index, link): &(usize, &Link)| {
            let is_called = link.entry.is_some() || *index == 0 || !self.links[index - 1].is_evaluated;
            link.is_timely && !link.has_ended && is_called
        };
        let live = self.links.iter().enumerate().take_while(is_live).count();
        self.is_whole = live == self.links.len();
        self.links.truncate(live);
    }

    /// What `other` bears out. The last frame that both have keeps its own line.
    fn confirmed_by(mut self, other: &Self) -> Self {
        let place_in = |chain: &Self, of: &Self| {
            let address = of.links.first().filter(|_| of.is_cut)?.address;
            chain.links.iter().position(|link| link.address == address)
        };
        self.links.drain(..place_in(&self, other).unwrap_or(0));
        let others = &other.links[place_in(other, &self).unwrap_or(0)..];
        let (mut agreed, mut is_at_same_call) = (0, true);
        for (ours, theirs) in self.links.iter().zip(others) {
            if !is_at_same_call || (ours.address, ours.code) != (theirs.address, theirs.code) {
                break;
            }
            (agreed, is_at_same_call) = (agreed + 1, ours.instruction == theirs.instruction);
        }
        self.is_cut |= other.is_cut;
        self.add_c_frames(self.links.len() == others.len() && agreed == others.len());
        self.is_whole &= agreed == self.links.len() && (agreed > 0 || others.is_empty());
        self.links.truncate(agreed);
        self
    }

    /// A library such as greenlet may add a C frame at the root, so they are counted from there only if need be.
    fn add_c_frames(&mut self, is_steady: bool) {
        let entries = self.links.iter_mut().filter_map(|link| link.entry.as_mut());
        let set = |(entry, address): (&mut u64, &u64)| *entry = *address;
        if is_steady && self.is_whole {
            entries.rev().zip(self.c_frames.iter().rev()).for_each(set);
        } else if !self.is_cut {
            entries.zip(&self.c_frames).for_each(set);
        }
    }
}

struct Walker<'a, 'b, M> {
    layout: &'a Layout,
    copies: &'a mut Copies<'b, M>,
    copy: usize,
    is_timely: bool,
}

impl<M: Memory> Walker<'_, '_, M> {
    fn word(&mut self, object: u64, offset: usize) -> Option<u64> {
        let mut bytes = [0; 8];
        self.is_timely &= self.copies.read(self.copy, at(object, offset), &mut bytes)?;
        Some(u64::from_ne_bytes(bytes))
    }

    /// None if the frames do not lead to a root.
    fn walk(mut self, state: ThreadState) -> Option<Chain> {
        let (layout, fields, mut chain) = (self.layout, &self.layout.frame, Chain::default());
        // The state has been freed.
        if self.word(state.address, layout.thread.pthread)? != state.pthread {
            return Some(Chain { is_whole: true, is_timely: true, ..chain });
        }
        let c_frame = if layout.minor < 13 { self.word(state.address, layout.thread.c_frame)? } else { 0 };
        let holder = if layout.has_frame_in_c_frame() { c_frame } else { state.address };
        let mut address = self.word(holder, layout.thread.current_frame)?;
        chain.position.0[0] = (at(holder, layout.thread.current_frame), address);
        if layout.has_frame_in_c_frame() {
            chain.position.0[1] = (at(state.address, layout.thread.c_frame), c_frame);
        }
        let mut buffer = [0; MOST_FRAME_BYTES];
        let bytes = &mut buffer[..=fields.owner];
        let mut landmark = 0;
        for step in 1..3 * MAX_FRAMES {
            if address == 0 || chain.links.len() > MAX_FRAMES {
                break;
            }
            // Frames of different moments may form a ring.
            (address % 8 == 0 && address != landmark).then_some(())?;
            landmark = if step.is_power_of_two() { address } else { landmark };
            let is_timely = self.copies.read(self.copy, address, bytes)?;
            self.is_timely &= is_timely;
            if !layout.is_marker(bytes[fields.owner]) {
                if chain.links.is_empty() {
                    let watched = |offset| (at(address, offset), word(bytes, offset));
                    chain.position.0[2..].copy_from_slice(&[fields.code, fields.instruction].map(watched));
                }
                chain.links.push(link(layout, address, bytes, is_timely));
            } else if let Some(called) = chain.links.last_mut() {
                called.entry.get_or_insert(address);
                called.is_timely &= is_timely;
            }
            address = word(bytes, fields.previous);
        }
        chain.links.reverse();
        chain.is_cut = address != 0;
        if chain.is_cut {
            chain.links.get(MAX_FRAMES)?;
            chain.links[0].entry.get_or_insert(0);
        }
        if let Some(root) = chain.links.first() {
            root.entry?;
        }
        let c_frames =
            if layout.minor < 12 { self.c_frames(state.address, c_frame) } else { Some(Vec::new()) };
        // A C frame that has been left holds anything, and a generator that has just yielded leads nowhere.
        chain.is_suspect = match chain.links.first() {
            Some(_) if chain.is_cut || layout.minor >= 12 => false,
            Some(root) => root.is_generator || layout.has_frame_in_c_frame() && c_frames.is_none(),
            None => layout.has_frame_in_c_frame() && c_frame.wrapping_sub(state.address) > MOST_STATE_BYTES,
        };
        chain.c_frames = c_frames.unwrap_or_default();
        chain.is_timely = self.is_timely;
        chain.keep_live();
        Some(chain)
    }

    fn c_frames(&mut self, state: u64, mut address: u64) -> Option<Vec<u64>> {
        let mut found = Vec::new();
        // The last is no call's, but a part of the thread's state.
        while address.wrapping_sub(state) > MOST_STATE_BYTES && found.len() <= MAX_FRAMES {
            found.last().is_none_or(|&inner| inner < address).then(|| found.push(address))?;
            address = self.word(address, self.layout.thread.previous_c_frame)?;
        }
        found.reverse();
        Some(found)
    }
}

fn link(layout: &Layout, address: u64, bytes: &[u8], is_timely: bool) -> Link {
    let (fields, is_oldest) = (&layout.frame, layout.minor == 10);
    let (code, owner) = (untagged(word(bytes, fields.code)), bytes[fields.owner]);
    let is_entry = is_oldest || fields.is_entry.is_some_and(|offset| bytes[offset] != 0);
    Link {
        address,
        code,
        instruction: if is_oldest {
            int(bytes, fields.instruction) as u64
        } else {
            word(bytes, fields.instruction)
        },
        copy_index: fields.copy_index.map_or(0, |offset| int(bytes, offset) as u32),
        entry: is_entry.then_some(0),
        is_generator: !is_oldest && owner == OWNED_BY_GENERATOR,
        is_evaluated: fields.stack_top.is_some_and(|offset| int(bytes, offset) < 0),
        has_ended: code == 0 || is_oldest && owner != EXECUTING,
        is_timely,
    }
}

/// None if too few copies made sense.
pub fn read(
    layout: &Layout,
    memory: &impl Memory,
    state: ThreadState,
    plan: &mut Plan,
    copier: &mut Copier,
) -> Option<Chain> {
    // 3.10's frames are scattered, and are copied at moments further apart.
    let wanted = if layout.minor == 10 { 3 } else { 2 };
    let (mut walked, mut confirmed) = (Vec::new(), None::<Chain>);
    let mut has_sure_root = false;
    for attempt in 1..=ATTEMPTS {
        let mut copies = copier.copy(memory, plan, wanted);
        let chains =
            (0..wanted).map(|copy| Walker { layout, copies: &mut copies, copy, is_timely: true }.walk(state));
        walked.extend(chains.flatten().filter(|chain| {
            has_sure_root |= !chain.is_suspect && !chain.links.is_empty();
            let is_rooted = (chain.is_whole || !chain.links.is_empty())
                && (!chain.is_suspect || attempt == ATTEMPTS && !has_sure_root);
            is_rooted && (chain.is_timely || attempt > PATIENT_ATTEMPTS)
        }));
        if walked.len() >= wanted {
            confirmed = walked.drain(..).take(wanted).reduce(|first, other| first.confirmed_by(&other));
            if confirmed.as_ref().is_some_and(|chain| chain.is_whole || !chain.links.is_empty()) {
                break;
            }
        }
    }
    plan.end_sample();
    confirmed
}
