//! What torch.distributed knows: the process's rank, and a collective's group and number.
//!
//! A gloo collective's group is that of the thread that runs it, and PyTorch tells the name of an NCCL collective's.
//! All ranks of a group make the same calls in the same order.

#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::ffi::c_char;
use std::sync::{Arc, Mutex, OnceLock};

use tickline_core::Arg;

use super::abi::{Communications, Message, Operator, Torch};
use crate::{c_names, registry};

struct Group {
    name: Vec<u8>,
    ranks: Vec<u8>,
    /// Zero if the ranks are not known.
    size: u64,
    world_size: u64,
    /// How many calls of each name have begun, if all were seen. It is locked only inside [`GROUPS`].
    calls: Option<Mutex<BTreeMap<Vec<u8>, u64>>>,
}

struct Groups {
    by_thread: BTreeMap<u32, Arc<Group>>,
    by_name: BTreeMap<Vec<u8>, Arc<Group>>,
}

static GROUPS: Mutex<Groups> = Mutex::new(Groups { by_thread: BTreeMap::new(), by_name: BTreeMap::new() });
static COMMUNICATIONS: OnceLock<Communications> = OnceLock::new();

/// One call of a collective.
pub struct Call {
    group: Arc<Group>,
    number: Option<u64>,
    message: Option<Message>,
}

impl Call {
    /// Counts it, also if it is not recorded, since another rank may record it.
    ///
    /// # Safety
    /// This is the start callback of `operator`.
    #[inline(always)]
    pub unsafe fn of(torch: &Torch, operator: Operator) -> Option<Self> {
        // SAFETY: the caller's promise.
        unsafe { (torch.is_async)(operator).then(|| Self::count(c_names::bytes((torch.name)(operator))))? }
    }

    #[cold]
    fn count(name: &[u8]) -> Option<Self> {
        registry::locked(&GROUPS, |groups| {
            let (group, message) = if name.starts_with(b"nccl:") {
                // SAFETY: the call that PyTorch describes goes on while we are called from it.
                let (group, message) = unsafe { COMMUNICATIONS.get()?.current()? };
                (groups.by_name.get(group)?, Some(message))
            } else {
                (groups.by_thread.get(&tickline_core::thread_id())?, None)
            };
            let calls = group.calls.as_ref().and_then(|calls| calls.lock().ok());
            let number =
                calls.map(|mut calls| *calls.entry(name.into()).and_modify(|last| *last += 1).or_default());
            Some(Self { group: group.clone(), number, message })
        })
    }

    /// Where torch.profiler has a key for NCCL's kernels, it is that one.
    pub fn args(&self) -> impl Iterator<Item = Arg<'_>> {
        let Group { name, ranks, size, world_size, .. } = &*self.group;
        let members = [
            ("Process Group Ranks", ranks[..].into()),
            ("Group size", (*size).into()),
            ("World size", (*world_size).into()),
        ];
        let message = self.message.and_then(|Message { elements: [taken, given], element_type }| {
            Some([
                ("In msg nelems", taken.into()),
                ("Out msg nelems", given.into()),
                ("dtype", element_type?.into()),
            ])
        });
        [("Process Group Name", name[..].into())]
            .into_iter()
            .chain(members.into_iter().filter(|_| *size > 0))
            .chain(self.number.map(|number| ("Call number", number.into())))
            .chain(message.into_iter().flatten())
    }
}

/// Says which group `threads` work for or, without any, which one PyTorch calls `key`, and whether it has yet to make a
/// call. An empty name means that the threads' group is not known.
///
/// # Safety
/// There are `thread_count` threads, and the texts are terminated.
#[unsafe(no_mangle)]
unsafe extern "C" fn tickline_private_set_process_group(
    threads: *const u32,
    thread_count: usize,
    key: *const c_char,
    name: *const c_char,
    ranks: *const c_char,
    size: u64,
    world_size: u64,
    is_unused: bool,
) {
    // SAFETY: the caller's promise.
    let (threads, [key, name, ranks]) = unsafe {
        (
            std::slice::from_raw_parts(threads, thread_count),
            [key, name, ranks].map(|text| c_names::bytes(text).to_vec()),
        )
    };
    let group = Arc::new(Group { name, ranks, size, world_size, calls: is_unused.then(Mutex::default) });
    registry::locked(&GROUPS, |Groups { by_thread, by_name }| {
        by_name.extend(threads.is_empty().then(|| (key, group.clone())));
        by_thread.retain(|thread, _| !threads.contains(thread));
        by_thread.extend(threads.iter().filter(|_| !group.name.is_empty()).map(|&id| (id, group.clone())));
        Some(())
    });
}

/// Has NCCL's collectives get their groups.
///
/// # Safety
/// As for [`Communications::find`].
#[unsafe(no_mangle)]
unsafe extern "C" fn tickline_private_find_communications() {
    // SAFETY: the caller's promise.
    _ = unsafe { Communications::find() }.map(|found| COMMUNICATIONS.set(found));
}

#[unsafe(no_mangle)]
extern "C" fn tickline_private_set_rank(rank: u32) {
    tickline_core::set_rank(rank);
}
