//! The open ranges of one thread that have a cost. Only the outermost is counted.
//!
//! Under `vmap` or `jvp` that one has the shapes of a single sample, and the true work is in the calls inside it.

use tickline_trace::model::NameId;
use tickline_trace::model::cost::Cost;

/// Each of PyTorch's transforms adds about two levels.
const DEEPEST: usize = 32;

#[derive(Clone, Copy)]
struct Level {
    serial: u64,
    name: NameId,
    cost: Cost,
    /// The FLOP and the bytes of the calls inside it that are of its kind.
    inner: [u64; 2],
}

impl Level {
    /// A batch at least doubles the work. The parts into which an operator splits its own come to about as much.
    fn true_cost(&self) -> Cost {
        let (Self { cost, inner: [flop, bytes], .. }, exceeds) =
            (*self, |inner: u64, own: u64| inner.saturating_sub(own) > own / 2);
        match (cost.flop, cost.bytes) {
            (Some(own), _) if exceeds(flop, own) => {
                Cost { flop: Some(flop), bytes: cost.bytes.and(Some(bytes)), ..cost }
            }
            (None, Some(own)) if exceeds(bytes, own) => Cost { bytes: Some(bytes), ..cost },
            _ => cost,
        }
    }
}

#[derive(Clone, Default)]
pub struct Nest {
    levels: Vec<Level>,
    calls_device: bool,
}

impl Nest {
    pub fn begin(&mut self, serial: u64, name: NameId, cost: Cost) {
        self.levels.extend((self.levels.len() < DEEPEST).then_some(Level {
            serial,
            name,
            cost,
            inner: [0; 2],
        }));
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.levels.is_empty()
    }

    /// If the range was the outermost, gives its cost and whether it has called a device's runtime.
    pub fn end(&mut self, serial: u64, is_runtime_call: bool) -> Option<(Cost, bool)> {
        self.calls_device |= is_runtime_call;
        let depth = self.levels.iter().rposition(|level| level.serial == serial)?;
        let (name, cost) = (self.levels[depth].name, self.levels[depth].true_cost());
        self.levels.truncate(depth);
        let Some(outer) = self.levels.last_mut() else {
            return Some((cost, std::mem::take(&mut self.calls_device)));
        };
        if outer.name == name || outer.cost.flop.and(cost.flop).is_some() {
            for (sum, more) in outer.inner.iter_mut().zip([cost.flop, cost.bytes]) {
                *sum = sum.saturating_add(more.unwrap_or(0));
            }
        }
        None
    }
}
