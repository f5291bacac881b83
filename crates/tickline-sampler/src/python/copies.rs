//! Copies the memory that a thread's frames have lately been in, several times in one system call.

use foldhash::HashMap;

use crate::os::memory::Memory;

/// A block is aligned, so it lies in one page.
const BLOCK: usize = 1024;
/// A block stays in the plan for this many samples, since calls that have just ended are likely to come again.
const SAMPLES_KEPT: u32 = 16;
const MOST_SPARE_BLOCKS: usize = 8;
/// No stack of as many frames as are kept needs more.
const MOST_BLOCKS: usize = 4 * crate::frames::MAX_FRAMES;

/// The blocks to copy for one thread, in order, each with the number of the last sample that needed it.
#[derive(Default)]
pub struct Plan {
    blocks: Vec<(u64, u32)>,
    sample: u32,
}

impl Plan {
    pub fn end_sample(&mut self) {
        let (now, mut ages) = (self.sample, [0; SAMPLES_KEPT as usize]);
        let age = |used: u32| now.wrapping_sub(used) as usize;
        for &(_, used) in &self.blocks {
            ages.get_mut(age(used)).into_iter().for_each(|count| *count += 1);
        }
        let spare = ages[1..].iter().scan(0, |sum, count| Some(*sum + count).inspect(|&new| *sum = new));
        let oldest = spare.take_while(|&sum| sum <= MOST_SPARE_BLOCKS).count();
        self.blocks.retain(|&(_, used)| age(used) <= oldest);
        self.sample = now.wrapping_add(1);
    }
}

/// Room for the copies, which all of a process's threads share.
#[derive(Default)]
pub struct Copier {
    bytes: Vec<u8>,
}

impl Copier {
    pub fn copy<'a, M: Memory>(
        &'a mut self,
        memory: &'a M,
        plan: &'a mut Plan,
        times: usize,
    ) -> Copies<'a, M> {
        let length = times * plan.blocks.len() * BLOCK;
        if self.bytes.len() < length {
            self.bytes.resize(length, 0);
        }
        let runs = plan.blocks.chunk_by(|low, high| low.0 + 1 == high.0);
        let mut rest = &mut self.bytes[..length];
        let mut pieces: Vec<_> = (std::iter::repeat_n(runs, times).flatten())
            .filter_map(|run| Some((run[0].0 * BLOCK as u64, rest.split_off_mut(..run.len() * BLOCK)?)))
            .collect();
        vary_order(&mut pieces, times);
        // The program has unmapped one of them.
        if !pieces.is_empty() && !memory.read_all(&mut pieces) {
            plan.blocks.clear();
        }
        Copies { memory, plan, bytes: &self.bytes, late: HashMap::default() }
    }
}

/// A loop can fall into step with the copying, and then tears all copies that have one order alike. So the order
/// is new each time, and each copy mirrors the one before.
fn vary_order<Piece>(pieces: &mut [Piece], copies: usize) {
    let seed = fastrand::u64(..);
    for (copy, pieces) in pieces.chunks_mut((pieces.len() / copies).max(1)).enumerate() {
        fastrand::Rng::with_seed(seed).shuffle(pieces);
        if copy % 2 == 1 {
            pieces.reverse();
        }
    }
}

/// Blocks that it lacked join the plan when it is dropped.
pub struct Copies<'a, M> {
    memory: &'a M,
    plan: &'a mut Plan,
    bytes: &'a [u8],
    late: HashMap<u64, Box<[u8; BLOCK]>>,
}

impl<M: Memory> Copies<'_, M> {
    /// Fills `buffer` from one copy. False if some of it had to be read just now, and so is of another moment.
    pub fn read(&mut self, copy: usize, mut address: u64, mut buffer: &mut [u8]) -> Option<bool> {
        let mut is_timely = true;
        while !buffer.is_empty() {
            let (number, start) = (address / BLOCK as u64, address as usize % BLOCK);
            let block = match self.plan.blocks.binary_search_by_key(&number, |block| block.0) {
                Ok(index) => {
                    self.plan.blocks[index].1 = self.plan.sample;
                    &self.bytes[(copy * self.plan.blocks.len() + index) * BLOCK..]
                }
                Err(_) => {
                    is_timely = false;
                    self.late_block(number)?
                }
            };
            let part = buffer.split_off_mut(..buffer.len().min(BLOCK - start))?;
            part.copy_from_slice(&block[start..][..part.len()]);
            address = address.checked_add(part.len() as u64)?;
        }
        Some(is_timely)
    }

    fn late_block(&mut self, number: u64) -> Option<&[u8]> {
        if !self.late.contains_key(&number) && self.late.len() + self.plan.blocks.len() < MOST_BLOCKS {
            self.late.insert(number, Box::new(self.memory.array(number * BLOCK as u64)?));
        }
        Some(&self.late.get(&number)?[..])
    }
}

impl<M> Drop for Copies<'_, M> {
    fn drop(&mut self) {
        if !self.late.is_empty() {
            self.plan.blocks.extend(self.late.keys().map(|&number| (number, self.plan.sample)));
            self.plan.blocks.sort_unstable();
        }
    }
}
