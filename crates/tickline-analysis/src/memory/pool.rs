//! One device's live tensors, and who held them at a few chosen moments.
//!
//! Choosing a moment only moves a number on. An owner saves what it held when it next changes, so a new peak costs
//! nothing however many owners there are.

use foldhash::HashMap;
use tickline_trace::model::dialect::Allocation;
use tickline_trace::model::sink::Location;
use tickline_trace::model::{Interner, NameId, intern};

/// What an allocation was made in.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Owner {
    pub range: Option<NameId>,
    /// It is an operator, and so stands for all that is inside it.
    pub is_operator: bool,
    pub location: Location,
    /// The innermost call of a function of the user's.
    pub function: Option<NameId>,
}

#[derive(Clone, Copy)]
pub enum Moment {
    Peak,
    Failure,
    GrowthStart,
    GrowthEnd,
}

#[derive(Clone, Copy, Default)]
pub struct Held {
    pub bytes: u64,
    pub count: u64,
}

#[derive(Default)]
struct Holdings {
    now: Held,
    /// By moment, what it held at the choice with this number.
    saved: [(u64, Held); 4],
}

#[derive(Default)]
pub struct Pool {
    /// By address, the size and the owner's number.
    live: HashMap<u64, (u64, u32)>,
    /// `None` owns what the allocator counts beyond the tensors that were seen.
    owners: Interner<Option<Owner>, Holdings>,
    choices: [u64; 4],
    seen_bytes: u64,
    unseen_bytes: u64,
}

impl Pool {
    pub fn bytes(&self) -> u64 {
        self.seen_bytes.saturating_add(self.unseen_bytes)
    }

    fn held_by(&mut self, owner: u32) -> &mut Held {
        let Holdings { now, saved } = &mut self.owners[owner as usize];
        for (saved, choice) in saved.iter_mut().zip(self.choices).filter(|(saved, choice)| saved.0 != *choice)
        {
            *saved = (choice, *now);
        }
        now
    }

    fn release(&mut self, (bytes, owner): (u64, u32)) {
        let held = self.held_by(owner);
        (held.bytes, held.count) = (held.bytes.saturating_sub(bytes), held.count - 1);
        self.seen_bytes = self.seen_bytes.saturating_sub(bytes);
    }

    /// An address that is given out again was released unseen.
    pub fn apply(&mut self, allocation: &Allocation, owner: Owner) {
        self.live.remove(&allocation.address).into_iter().for_each(|tensor| self.release(tensor));
        if let Some(bytes) = allocation.bytes {
            let owner = intern(&mut self.owners, Some(owner), Holdings::default);
            let held = self.held_by(owner);
            (held.bytes, held.count) = (held.bytes.saturating_add(bytes), held.count + 1);
            self.seen_bytes = self.seen_bytes.saturating_add(bytes);
            self.live.insert(allocation.address, (bytes, owner));
        }
        self.set_total(allocation.allocated);
    }

    /// Takes the allocator's own word for what is in use.
    pub fn set_total(&mut self, allocated: Option<u64>) {
        let unseen_bytes = allocated.map(|bytes| bytes.saturating_sub(self.seen_bytes));
        if let Some(bytes) = unseen_bytes.filter(|&bytes| bytes != self.unseen_bytes) {
            let unseen = intern(&mut self.owners, None, Holdings::default);
            (self.held_by(unseen).bytes, self.unseen_bytes) = (bytes, bytes);
        }
    }

    /// After a time that was not recorded, any tensor may be gone.
    pub fn forget_tensors(&mut self) {
        std::mem::take(&mut self.live).into_values().for_each(|tensor| self.release(tensor));
    }

    pub fn choose(&mut self, moment: Moment) {
        self.choices[moment as usize] += 1;
    }

    /// What each owner held then, always in the same order.
    pub fn at(&self, moment: Moment) -> impl Iterator<Item = (Option<Owner>, Held)> {
        self.owners.iter().map(move |(&owner, Holdings { now, saved })| {
            let (choice, held) = saved[moment as usize];
            (owner, if choice == self.choices[moment as usize] { held } else { *now })
        })
    }
}

#[cfg(test)]
mod tests {
    use tickline_trace::model::dialect::MemoryDevice;

    use super::*;

    #[test]
    fn the_holders_at_the_peak_are_those_of_a_full_copy() {
        let (mut pool, mut random) = (Pool::default(), fastrand::Rng::with_seed(1));
        let (mut live, mut at_peak, mut peak) = (HashMap::default(), HashMap::default(), 0);
        for _ in 0..5000 {
            let (address, owner) = (random.u64(..60), random.u32(..7));
            let bytes = (!live.contains_key(&address)).then(|| random.u64(1..1000));
            match bytes {
                Some(bytes) => live.insert(address, (owner, bytes)),
                None => live.remove(&address),
            };
            let device = MemoryDevice { kind: "cpu", index: None };
            let allocation = Allocation { device, address, bytes, allocated: None, reserved: None };
            pool.apply(&allocation, Owner { range: Some(NameId(owner)), ..Owner::default() });
            if pool.bytes() > peak {
                (peak, at_peak) = (pool.bytes(), live.clone());
                pool.choose(Moment::Peak);
            }
        }
        assert_eq!(pool.at(Moment::Peak).map(|(_, held)| held.bytes).sum::<u64>(), peak);
        for (owner, held) in pool.at(Moment::Peak) {
            let its = at_peak.values().filter(|(number, _)| Some(NameId(*number)) == owner.unwrap().range);
            assert_eq!(held.bytes, its.map(|(_, bytes)| bytes).sum::<u64>());
        }
    }
}
