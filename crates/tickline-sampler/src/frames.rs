//! A stack as it is read. The writer numbers it, and names its native frames.

use std::sync::Arc;

pub use tickline_format::samples::{Function, Language, MAX_FRAMES, Origin};

#[derive(Clone)]
pub enum Frame {
    /// A function and its line, or 0. The writer knows a function by its address, so readers keep theirs.
    Named(Arc<Function>, u32),
}

/// Outermost first, and no more than [`MAX_FRAMES`].
pub type Stack = Arc<[Frame]>;

pub fn function(name: &str, file: &str, language: Language, origin: Origin) -> Arc<Function> {
    Arc::new(Function {
        name: name.into(),
        file: file.into(),
        language: language.into(),
        origin: origin.into(),
    })
}
