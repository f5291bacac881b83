//! The highest use in each stretch of time, in a bounded number of stretches.

use tickline_trace::model::{Ns, seconds};

use super::MemoryPoint;

const MOST_POINTS: usize = 512;

pub struct Curve {
    start: Ns,
    width_ns: u64,
    highest: Vec<u64>,
    current: u64,
}

impl Curve {
    pub fn new(start: Ns, bytes: u64) -> Self {
        Self { start, width_ns: 1000, highest: vec![bytes], current: bytes }
    }

    pub fn set(&mut self, time: Ns, bytes: u64) {
        let since_ns = time.max(self.start).abs_diff(self.start);
        while since_ns / self.width_ns >= MOST_POINTS as u64 {
            self.highest = self.highest.chunks(2).map(|pair| pair[0].max(pair[pair.len() - 1])).collect();
            self.width_ns *= 2;
        }
        let place = (since_ns / self.width_ns) as usize;
        self.highest.resize(self.highest.len().max(place + 1), self.current);
        (self.highest[place], self.current) = (self.highest[place].max(bytes), bytes);
    }

    pub fn points(mut self, origin: Ns, end: Ns) -> Vec<MemoryPoint> {
        self.set(end, self.current);
        let first_s = seconds(self.start.saturating_sub(origin));
        let point = |(place, bytes)| MemoryPoint {
            time_s: first_s + f64::from(place) * seconds(self.width_ns),
            bytes,
        };
        (0_u32..).zip(self.highest).map(point).collect()
    }
}
