//! Knows which of the interpreters' thread states are which thread's.
//!
//! A new state goes to the head of its list. So the lists are read again only once a head has changed, or a
//! state that was waiting for its thread has got it.

use foldhash::{HashMap, HashSet};
use tickline_cpython::layout::{GIL_BYTES, Layout};
use tickline_cpython::{at, word};

use super::copies::Plan;
use crate::os::memory::Memory;
use crate::os::python::TID_IN_PTHREAD;

const MOST_INTERPRETERS: usize = 1024;
const MOST_STATES: usize = 16_384;
const MOST_STATES_OF_A_THREAD: usize = 16;
/// States that go and come at the same addresses can hide a change, though not for longer than this.
const MOST_CHECKS: usize = 100;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ThreadState {
    pub address: u64,
    pub pthread: u64,
}

pub struct Threads {
    layout: Layout,
    runtime: u64,
    by_tid: HashMap<u32, Vec<(ThreadState, Plan)>>,
    gils: Vec<u64>,
    /// Addresses, and the words that were there when the lists were read.
    watched: Vec<(u64, [u8; 8])>,
    checks_left: usize,
}

impl Threads {
    pub fn new(layout: Layout, runtime: u64) -> Self {
        let (by_tid, gils, watched) = Default::default();
        Self { layout, runtime, by_tid, gils, watched, checks_left: 0 }
    }

    pub fn is_gil(&self, address: u64) -> bool {
        self.gils.iter().any(|&gil| address.wrapping_sub(gil) < GIL_BYTES)
    }

    pub fn states_of(
        &mut self,
        memory: &impl Memory,
        tid: u32,
    ) -> impl Iterator<Item = (ThreadState, &mut Plan)> {
        if self.checks_left == 0 || !self.is_unchanged(memory) {
            let earlier = std::mem::take(&mut self.by_tid).into_values().flatten();
            let is_read = self.read_lists(memory, &mut earlier.collect()).is_some();
            self.checks_left = if is_read { MOST_CHECKS + 10 * self.by_tid.len() } else { 1 };
        }
        self.checks_left -= 1;
        self.by_tid.get_mut(&tid).into_iter().flatten().map(|(state, plan)| (*state, plan))
    }

    fn is_unchanged(&self, memory: &impl Memory) -> bool {
        let mut found = self.watched.clone();
        let mut pieces: Vec<_> =
            found.iter_mut().map(|(address, bytes)| (*address, &mut bytes[..])).collect();
        memory.read_all(&mut pieces) && found == self.watched
    }

    fn watch(&mut self, memory: &impl Memory, address: u64) -> Option<u64> {
        let bytes = memory.array(address)?;
        self.watched.push((address, bytes));
        Some(u64::from_ne_bytes(bytes))
    }

    fn read_lists(&mut self, memory: &impl Memory, plans: &mut HashMap<ThreadState, Plan>) -> Option<()> {
        let (layout, mut seen) = (self.layout, HashSet::default());
        self.watched.clear();
        self.gils.clear();
        let mut interpreter = self.watch(memory, at(self.runtime, layout.first_interpreter))?;
        while interpreter != 0 {
            (self.gils.len() < MOST_INTERPRETERS && seen.insert(interpreter)).then_some(())?;
            self.gils.push(at(if layout.minor < 12 { self.runtime } else { interpreter }, layout.gil));
            let head = self.watch(memory, at(interpreter, layout.first_thread))?;
            self.read_states(memory, head, &mut seen, plans)?;
            interpreter = self.watch(memory, at(interpreter, layout.next_interpreter))?;
        }
        Some(())
    }

    fn read_states(
        &mut self,
        memory: &impl Memory,
        head: u64,
        seen: &mut HashSet<u64>,
        plans: &mut HashMap<ThreadState, Plan>,
    ) -> Option<()> {
        let (fields, mut address) = (self.layout.thread, head);
        let id = fields.native_id.unwrap_or(fields.pthread);
        let mut bytes = vec![0; id.max(fields.pthread).max(fields.next) + 8];
        let mut last_with_pthread = HashMap::default();
        while address != 0 {
            (seen.len() < MOST_STATES && seen.insert(address) && memory.read(address, &mut bytes))
                .then_some(())?;
            let state = ThreadState { address, pthread: word(&bytes, fields.pthread) };
            let field = |offset| (at(address, offset), word(&bytes, offset).to_ne_bytes());
            // Until its thread starts, a state has no id or, before 3.12, that of the thread that made it.
            self.watched.extend(last_with_pthread.insert(state.pthread, field(id)));
            self.watched.extend((address == head || word(&bytes, id) == 0).then(|| field(id)));
            self.watched.extend((address == head).then(|| field(fields.next)));
            let in_pthread = |&offset: &usize| {
                let place = at(state.pthread, offset);
                memory.array(place).map(|bytes| (place, bytes))
            };
            let ids: Vec<(u64, [u8; 8])> = match fields.native_id {
                Some(offset) => vec![field(offset)],
                None => TID_IN_PTHREAD.iter().filter_map(in_pthread).collect(),
            };
            // A new thread may get the addresses of one that has ended.
            self.watched.extend(ids.iter().filter(|_| address == head && fields.native_id.is_none()));
            for (_, id) in ids {
                let states = self.by_tid.entry(u64::from_ne_bytes(id) as u32).or_default();
                if states.len() < MOST_STATES_OF_A_THREAD {
                    states.push((state, plans.remove(&state).unwrap_or_default()));
                }
            }
            address = word(&bytes, fields.next);
        }
        Some(())
    }
}
