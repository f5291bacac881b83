//! Numbers one segment's functions and stacks.

use std::sync::Arc;

use foldhash::HashMap;
use tickline_format::samples::Definitions;

use crate::frames::{Frame, Function, places_of};

#[derive(Default)]
pub struct Tables {
    /// Each function is kept, so that no other can get its address.
    by_address: HashMap<usize, (u32, Arc<Function>)>,
    functions: HashMap<Arc<Function>, u32>,
    /// By callers, function and line.
    stacks: HashMap<[u32; 3], u32>,
    /// What has been numbered since it was last taken.
    new: Definitions,
}

impl Tables {
    pub fn number(&mut self, frames: &[Frame]) -> u32 {
        places_of(frames).iter().fold(0, |callers, (function, line)| self.push(callers, function, *line))
    }

    fn push(&mut self, callers: u32, function: &Arc<Function>, line: u32) -> u32 {
        let (function, next) = (self.function(function), self.stacks.len() as u32 + 1);
        *self.stacks.entry([callers, function, line]).or_insert_with(|| {
            self.new.stacks.extend([next - callers, function, line]);
            next
        })
    }

    fn function(&mut self, function: &Arc<Function>) -> u32 {
        let by_content = || {
            let next = self.functions.len() as u32;
            let number = *self.functions.entry(function.clone()).or_insert(next);
            self.new.functions.extend((number == next).then(|| Function::clone(function)));
            (number, function.clone())
        };
        self.by_address.entry(Arc::as_ptr(function).addr()).or_insert_with(by_content).0
    }

    /// How much memory they take, roughly.
    pub fn entries(&self) -> usize {
        self.by_address.len() + self.stacks.len()
    }

    pub fn take_new(&mut self) -> Definitions {
        let (earlier_functions, earlier_stacks) = (self.functions.len() as u32, self.stacks.len() as u32);
        std::mem::replace(
            &mut self.new,
            Definitions { earlier_functions, earlier_stacks, ..Definitions::default() },
        )
    }
}
