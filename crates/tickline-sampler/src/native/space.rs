//! Where one process has its code, as libraries come and go.

use std::sync::Arc;

use super::binary::{Binaries, Binary, head_of};
use super::origin;
use super::unwind::Site;
use crate::os::maps::{Mapping, mappings_of};
use crate::os::memory::ProcessMemory;
use crate::os::resources::thread_cpu_ns;

/// After a reading of the mappings that found no new binary, the next waits this many times as long as it took.
const PAUSE_FACTOR: u64 = 200;
/// A binary seldom takes the place of generated code.
const GENERATED_PAUSE_NS: u64 = 1_000_000_000;
/// How long a binary is trusted not to have been unloaded for another: the user's, and any other.
const TRUST_NS: (u64, u64) = (2_000_000, 200_000_000);
const MOST_PARTS: usize = 16;

struct Region {
    code: Mapping,
    /// The neighbouring mappings of its file. There are none for generated code.
    parts: Vec<Mapping>,
    /// With its bias.
    binary: Option<(Arc<Binary>, u64)>,
    trusted_until_ns: u64,
}

impl Region {
    fn open(&mut self, memory: &ProcessMemory, binaries: &mut Binaries, now_ns: u64) -> &(Arc<Binary>, u64) {
        self.binary.get_or_insert_with(|| {
            let binary = binaries.get(&self.code, &self.parts, memory);
            let bias = binary.bias_in(&self.code);
            self.trusted_until_ns = now_ns + TRUST_NS.0;
            (binary, bias)
        })
    }

    fn is_stale(&mut self, memory: &ProcessMemory, now_ns: u64) -> bool {
        let Some((binary, _)) = self
            .binary
            .as_ref()
            .filter(|(binary, _)| binary.may_be_unloaded && now_ns > self.trusted_until_ns)
        else {
            return false;
        };
        self.trusted_until_ns = now_ns + if binary.label.is_users { TRUST_NS.0 } else { TRUST_NS.1 };
        self.binary.take_if(|(binary, _)| !binary.begins_with(&head_of(&self.parts, memory))).is_some()
    }
}

#[derive(Default)]
pub struct Space {
    /// By address.
    regions: Vec<Region>,
    read_ns: u64,
    pause_ns: u64,
}

impl Space {
    /// Reads the mappings if they never were, while the process is still there.
    pub fn prepare(&mut self, memory: &ProcessMemory, binaries: &mut Binaries, now_ns: u64) {
        if self.read_ns == 0 {
            self.read(memory, binaries, now_ns);
        }
    }

    pub fn locate(
        &mut self,
        address: u64,
        memory: &ProcessMemory,
        binaries: &mut Binaries,
        now_ns: u64,
    ) -> Option<Site<Binary>> {
        let pause_ns = self.pause_ns;
        let pause_ns = match self.region_of(address) {
            None => pause_ns,
            Some(region) if region.parts.is_empty() => GENERATED_PAUSE_NS.max(pause_ns),
            Some(region) => {
                if region.is_stale(memory, now_ns) {
                    0
                } else {
                    u64::MAX
                }
            }
        };
        if now_ns > self.read_ns.saturating_add(pause_ns) {
            self.read(memory, binaries, now_ns);
        }
        let region = self.region_of(address)?;
        if region.parts.is_empty() {
            return Some(Site::Generated);
        }
        let (binary, bias) = region.open(memory, binaries, now_ns);
        Some(Site::Binary(binary.clone(), address.wrapping_sub(*bias)))
    }

    fn region_of(&mut self, address: u64) -> Option<&mut Region> {
        let index = self.regions.partition_point(|region| region.code.addresses.end <= address);
        self.regions.get_mut(index).filter(|region| region.code.addresses.contains(&address))
    }

    fn read(&mut self, memory: &ProcessMemory, binaries: &mut Binaries, now_ns: u64) {
        let (began_ns, mappings) = (thread_cpu_ns(), mappings_of(memory.pid()));
        (self.read_ns, self.pause_ns) = (now_ns, (thread_cpu_ns() - began_ns) * PAUSE_FACTOR);
        let mut regions = Vec::new();
        for (index, code) in mappings.iter().enumerate().filter(|(_, mapping)| mapping.is_executable) {
            let known = self.region_of(code.addresses.start);
            let known = known
                .filter(|known| (known.code.file, &known.code.addresses) == (code.file, &code.addresses));
            let (is_new, binary) = (known.is_none(), known.and_then(|known| known.binary.take()));
            let mut region =
                Region { code: code.clone(), parts: parts_of(&mappings, index), binary, trusted_until_ns: 0 };
            if is_new && !region.parts.is_empty() {
                self.pause_ns = 0;
                // The user may rebuild it before it first shows in a stack.
                if origin::is_users_file(&code.path, memory.pid()) {
                    region.open(memory, binaries, now_ns);
                }
            }
            regions.push(region);
        }
        // A process that has ended has none, but its last samples are still to be unwound.
        if !regions.is_empty() {
            self.regions = regions;
        }
    }
}

/// The mappings of one loading of the file that `mappings[index]` is of.
fn parts_of(mappings: &[Mapping], index: usize) -> Vec<Mapping> {
    let code = &mappings[index];
    if code.file.1 == 0 {
        return Vec::from_iter((code.path == "[vdso]").then(|| code.clone()));
    }
    let is_part = |mapping: &&Mapping| mapping.file == code.file;
    let before = mappings[..index].iter().rev().take(MOST_PARTS).filter(is_part);
    let mut parts = vec![code.clone()];
    for part in before {
        if parts[0].offset > 0 {
            parts.insert(0, part.clone());
        }
    }
    parts.extend(mappings[index + 1..].iter().take(MOST_PARTS).filter(is_part).cloned());
    parts
}
