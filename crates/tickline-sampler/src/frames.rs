//! A stack as it is read. The writer numbers it, and names its native frames.

use std::sync::{Arc, LazyLock};

pub use tickline_format::samples::{Function, Language, MAX_FRAMES, Origin};

/// How the functions of CPython's garbage collector begin.
const COLLECTORS: [&str; 2] = ["gc_collect", "_PyGC_Collect"];

pub static UNKNOWN_CALLERS: LazyLock<Arc<Function>> = LazyLock::new(|| gap("(unknown callers)"));
static COLLECTION: LazyLock<Arc<Function>> =
    LazyLock::new(|| function("(garbage collection)", "", Language::Native, Origin::Library));

/// A function and its line, or 0.
pub type Place = (Arc<Function>, u32);

/// A binary, whose addresses may be slow to name.
pub trait Code: Send + Sync {
    /// Adds the function at `address`, and then those that were inlined into it there.
    fn name(&self, address: u64, places: &mut Vec<Place>);
}

#[derive(Clone)]
pub enum Frame {
    /// A function and its line, or 0. The writer knows a function by its address, so readers keep theirs.
    Named(Arc<Function>, u32),
    Native(Arc<dyn Code>, u64),
    /// A native frame of Python's interpreter, which is shown only if it collects garbage.
    Interpreter(Arc<dyn Code>, u64),
}

/// Outermost first. No more than [`MAX_FRAMES`] of them are named.
pub type Stack = Arc<[Frame]>;

pub fn function(name: &str, file: &str, language: Language, origin: Origin) -> Arc<Function> {
    Arc::new(Function {
        name: name.into(),
        file: file.into(),
        language: language.into(),
        origin: origin.into(),
    })
}

/// A word for native frames that could not be told.
pub fn gap(name: &str) -> Arc<Function> {
    function(name, "", Language::Native, Origin::Gap)
}

/// The stack as it is shown: outermost first, and no more than [`MAX_FRAMES`]. This may read large files.
pub fn places_of(frames: &[Frame]) -> Vec<Place> {
    let mut places = Vec::with_capacity(frames.len());
    for frame in frames {
        let known = places.len();
        match frame {
            Frame::Named(function, line) => places.push((function.clone(), *line)),
            Frame::Native(code, address) => code.name(*address, &mut places),
            Frame::Interpreter(code, address) => {
                code.name(*address, &mut places);
                let collects = |place: Place| COLLECTORS.iter().any(|name| place.0.name.starts_with(name));
                let is_collecting = places.drain(known..).any(collects);
                places.extend(is_collecting.then(|| (COLLECTION.clone(), 0)));
            }
        }
    }
    // Several frames of a binary without names say no more than one.
    let is_nameless = |function: &Function| function.file.rsplit('/').next() == Some(&function.name[..]);
    places.dedup_by(|(inner, _), (outer, _)| {
        Arc::ptr_eq(inner, outer) && (Arc::ptr_eq(inner, &COLLECTION) || is_nameless(inner))
    });
    shorten(places)
}

/// Leaves out the outermost native frames that are too many, but none of Python's.
fn shorten(mut places: Vec<Place>) -> Vec<Place> {
    let Some(mut excess) = places.len().checked_sub(MAX_FRAMES + 1).map(|more| more + 2) else {
        return places;
    };
    let is_native = |place: &Place| place.0.language == i32::from(Language::Native);
    let first = places.iter().position(is_native).unwrap_or(0);
    places.retain(|place| {
        let is_dropped = excess > 0 && is_native(place);
        excess -= usize::from(is_dropped);
        !is_dropped
    });
    if excess == 0 {
        places.insert(first, (UNKNOWN_CALLERS.clone(), 0));
    }
    places
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each address has as many frames as it says.
    struct Inlined;

    impl Code for Inlined {
        fn name(&self, address: u64, places: &mut Vec<Place>) {
            let inlined = function("inlined", "a.c", Language::Native, Origin::Library);
            places.extend((1..=address as u32).map(|line| (inlined.clone(), line)));
        }
    }

    #[test]
    fn a_stack_that_is_too_deep_loses_only_its_outermost_native_frames() {
        let python = Frame::Named(function("step", "a.py", Language::Python, Origin::User), 7);
        let places = places_of(&[python, Frame::Native(Arc::new(Inlined), 3000)]);
        let shown = [0, 1, MAX_FRAMES - 1].map(|index| (&places[index].0.name[..], places[index].1));
        assert_eq!(
            (places.len(), shown),
            (MAX_FRAMES, [("step", 7), ("(unknown callers)", 0), ("inlined", 3000)])
        );
    }
}
