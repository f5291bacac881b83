//! Passes ranges on to the program's own functions.

use tickline_core::hook::{self, Side};

/// Calls `begin` and `end` with the name and the domain of each scoped range, on the range's thread, whether or not
/// anything records. This replaces any earlier hook, but a range that ends does so in the hook in which it
/// began. One that is never ended, or that a child has from a fork, has no end.
///
/// The calls nest: if an outer range ends first, those inside it are ended and begun again. Ranges that the functions
/// themselves make are ignored. The functions are kept for the life of the process.
///
/// ```
/// tickline::set_range_hook(|name, _| eprintln!("begin {name}"), |name, _| eprintln!("end {name}"));
/// drop(tickline::range!("solve"));
/// tickline::clear_range_hook();
/// ```
pub fn set_range_hook(
    begin: impl Fn(&str, &str) + Send + Sync + 'static,
    end: impl Fn(&str, &str) + Send + Sync + 'static,
) {
    hook::set(Some(Box::new(move |side, name, domain| {
        let (name, domain) = (name.to_string_lossy(), domain.to_string_lossy());
        if side == Side::Begin { begin(&name, &domain) } else { end(&name, &domain) }
    })));
}

/// Undoes [`set_range_hook`] for the ranges that begin from now on.
pub fn clear_range_hook() {
    hook::set(None);
}
