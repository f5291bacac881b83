//! The code under test, as the loop sees it.

use std::hint::black_box;

use crate::timer::Error;

/// What a benchmark repeats.
pub trait Body {
    /// Whether each repetition needs [`Self::prepare`], which rules out batches.
    fn has_setup(&self) -> bool {
        false
    }

    /// Comes before each [`Self::repeat`], untimed.
    fn prepare(&mut self) -> Result<(), Error> {
        Ok(())
    }

    /// What is timed.
    fn repeat(&mut self, repetitions: u64) -> Result<(), Error>;
}

pub struct Plain<F>(pub F);

impl<R, F: FnMut() -> Result<R, Error>> Body for Plain<F> {
    fn repeat(&mut self, repetitions: u64) -> Result<(), Error> {
        (0..repetitions).try_for_each(|_| (self.0)().map(|output| _ = black_box(output)))
    }
}

pub struct WithSetup<S, F, I, R> {
    setup: S,
    body: F,
    input: Option<I>,
    output: Option<R>,
}

impl<S, F, I, R> WithSetup<S, F, I, R> {
    pub fn new(setup: S, body: F) -> Self {
        Self { setup, body, input: None, output: None }
    }
}

impl<S: FnMut() -> I, F: FnMut(I) -> R, I, R> Body for WithSetup<S, F, I, R> {
    fn has_setup(&self) -> bool {
        true
    }

    fn prepare(&mut self) -> Result<(), Error> {
        self.output = None;
        self.input = Some((self.setup)());
        Ok(())
    }

    fn repeat(&mut self, _: u64) -> Result<(), Error> {
        self.output = black_box(black_box(self.input.take()).map(&mut self.body));
        Ok(())
    }
}
