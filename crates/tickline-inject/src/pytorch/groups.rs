//! The process group of a gloo collective, which is that of the thread that runs it.

#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::ffi::c_char;
use std::sync::{Arc, Mutex};

use tickline::internal::{self, Arg};

use crate::{c_names, registry};

pub struct Group {
    name: Vec<u8>,
    ranks: Vec<u8>,
    size: u64,
    world_size: u64,
}

static BY_THREAD: Mutex<BTreeMap<u32, Arc<Group>>> = Mutex::new(BTreeMap::new());

impl Group {
    pub fn of_this_thread() -> Option<Arc<Self>> {
        registry::locked(&BY_THREAD, |groups| groups.get(&internal::thread_id()).cloned())
    }

    /// The first three keys are those that torch.profiler gives to NCCL's kernels.
    pub fn args(&self) -> [Arg<'_>; 4] {
        [
            ("Process Group Name", self.name[..].into()),
            ("Process Group Ranks", self.ranks[..].into()),
            ("Group size", self.size.into()),
            ("World size", self.world_size.into()),
        ]
    }
}

/// Says which group `thread` works for. A `size` of zero means that this is not known.
///
/// # Safety
/// The texts are terminated.
#[unsafe(no_mangle)]
unsafe extern "C" fn tickline_private_set_process_group(
    thread: u32,
    name: *const c_char,
    ranks: *const c_char,
    size: u64,
    world_size: u64,
) {
    // SAFETY: the caller's promise.
    let [name, ranks] = [name, ranks].map(|text| unsafe { c_names::bytes(text) }.to_vec());
    registry::locked(&BY_THREAD, |groups| match size {
        0 => groups.remove(&thread),
        _ => groups.insert(thread, Arc::new(Group { name, ranks, size, world_size })),
    });
}
