//! A range for each full garbage collection. Python calls this directly, since Dynamo would see a frame of ours.

#![allow(unsafe_code)]

use std::sync::atomic::{AtomicU64, Ordering};

use tickline::Domain;
use tickline_core::{CallSite, Token};

use super::cpython::{Object, Raw};

static COLLECTION: CallSite = CallSite::new(Domain::new("python"), "garbage collection", "", 0);
const OLDEST_GENERATION: usize = 2;

/// An interpreter runs one collection at a time, on one thread.
static RUNNING: AtomicU64 = AtomicU64::new(0);

/// # Safety
/// It is called as one of `gc.callbacks`, with the interpreter's lock.
#[unsafe(no_mangle)]
unsafe extern "C" fn tickline_private_on_collection(phase: Raw, details: Raw) {
    tickline_core::end(Token::from_bits(RUNNING.swap(0, Ordering::Relaxed)));
    // SAFETY: the caller's promise.
    let Some((phase, details)) = (unsafe { Object::borrow(phase).zip(Object::borrow(details)) }) else {
        return;
    };
    if phase.text() == Some(b"start")
        && details.item(c"generation").is_some_and(|number| number.as_address() == OLDEST_GENERATION)
        && let Some(listener) = tickline_core::listener()
    {
        RUNNING.store(listener.range(COLLECTION.site(), None, &[]).to_bits(), Ordering::Relaxed);
    }
}
