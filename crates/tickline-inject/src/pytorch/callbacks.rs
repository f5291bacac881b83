//! The functions that PyTorch calls around each operator, and those that install them.

#![allow(unsafe_code)]

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::{Mutex, OnceLock};

use tickline::Domain;
use tickline::internal::{self, Arg, Listener, Site, Tally, Token};

use super::abi::{Callback, Operator, Start, Torch, USER_SCOPE};
use super::shapes;
use crate::{c_names, registry};

/// The categories that torch.profiler has, so that `diff` can match its traces with ours.
const OPERATORS: Domain = Domain::new("cpu_op");
const ANNOTATIONS: Domain = Domain::new("user_annotation");

static TORCH: OnceLock<Option<Torch>> = OnceLock::new();

/// A thread's operators. They share a thread-local, since each one costs a call to reach.
struct Operators {
    /// A `record_function` in a generator may end before those that began inside it.
    open: Vec<(Operator, Token)>,
    recorded: u32,
}

thread_local! {
    static OF_THREAD: RefCell<Operators> = const { RefCell::new(Operators { open: Vec::new(), recorded: 0 }) };
}

/// PyTorch's work for a callback lies outside it, where nothing of ours can time it. That is worth a note
/// once a thread has recorded this many operators, which is some 10 ms of it.
const OPERATORS_WORTH_A_NOTE: u32 = 100_000;

#[cold]
fn note_unmeasured_overhead() {
    internal::note(
        "the recorder's overhead leaves out PyTorch's work to call it, which is several times as much",
    );
}

struct Shared {
    callbacks: Vec<u64>,
    /// Collectives and the like, by address. They end on any thread.
    in_flight: BTreeMap<usize, u64>,
}

fn with_shared<R>(work: impl FnOnce(&mut Shared) -> R) -> Option<R> {
    static SHARED: Mutex<Shared> = Mutex::new(Shared { callbacks: Vec::new(), in_flight: BTreeMap::new() });
    registry::locked(&SHARED, |shared| Some(work(shared)))
}

#[inline(always)]
fn with_operators<R>(work: impl FnOnce(&mut Operators) -> Option<R>) -> Option<R> {
    OF_THREAD.try_with(|operators| work(&mut *operators.try_borrow_mut().ok()?)).ok()?
}

#[inline(always)]
fn begin(torch: &Torch, operator: Operator, at: Option<(Listener, Site)>, args: &[Arg<'_>]) {
    // SAFETY: PyTorch is calling us about this operator.
    if !unsafe { (torch.is_async)(operator) } {
        with_operators(|Operators { open, recorded }| {
            *recorded += u32::from(at.is_some());
            if *recorded == OPERATORS_WORTH_A_NOTE {
                *recorded = 0;
                note_unmeasured_overhead();
            }
            open.push((
                operator,
                at.map_or(Token::NONE, |(listener, site)| listener.range(site, None, args)),
            ));
            Some(())
        });
    } else if let Some(id @ 1..) = at.map(|(listener, site)| listener.async_range(site, None, args)) {
        with_shared(|shared| shared.in_flight.insert(operator.addr(), id));
    }
}

/// Begins its operator when dropped, which happens also if PyTorch throws instead of giving shapes.
struct WithShapes<'a> {
    torch: &'a Torch,
    operator: Operator,
    at: (Listener, Site),
    text: shapes::Text,
}

impl Drop for WithShapes<'_> {
    fn drop(&mut self) {
        let shape = (!self.text.is_empty()).then(|| ("shape", self.text[..].into()));
        begin(self.torch, self.operator, Some(self.at), shape.as_slice());
    }
}

unsafe extern "C-unwind" fn start<const USER: bool, const SHAPES: bool>(
    context: *mut *const c_void,
    operator: Operator,
) -> *mut *const c_void {
    // SAFETY: PyTorch gives room for the result, and an operator that has a name and the inputs asked for.
    unsafe {
        context.write(std::ptr::null());
        let Some(Some(torch)) = TORCH.get() else { return context };
        let domain = if USER { ANNOTATIONS } else { OPERATORS };
        match internal::listener().map(|listener| (listener, c_names::site(domain, (torch.name)(operator)))) {
            Some(at) if SHAPES => {
                let mut pending = WithShapes { torch, operator, at, text: shapes::Text::new() };
                shapes::write(torch, operator, at.1, &mut pending.text);
            }
            at => begin(torch, operator, at, &[]),
        }
    }
    context
}

unsafe extern "C" fn end(operator: Operator, _: *const c_void) {
    match with_operators(|Operators { open, .. }| open.pop_if(|(innermost, _)| *innermost == operator)) {
        Some((_, token)) => internal::end(token),
        None => end_out_of_turn(operator),
    }
}

#[cold]
fn end_out_of_turn(operator: Operator) {
    let scoped = with_operators(|Operators { open, .. }| {
        Some(open.remove(open.iter().rposition(|(open, _)| *open == operator)?))
    });
    if let Some((_, token)) = scoped {
        return internal::end(token);
    }
    // SAFETY: PyTorch is calling us about this operator.
    let is_async = |torch: &Torch| unsafe { (torch.is_async)(operator) };
    match with_shared(|shared| shared.in_flight.remove(&operator.addr())).flatten() {
        Some(id) => internal::finish(id),
        None if TORCH.get().and_then(Option::as_ref).is_some_and(is_async) => {}
        None => internal::tally(Tally::UnmatchedEnds),
    }
}

/// Records operators from now on, and says whether it can.
///
/// # Safety
/// The process has loaded a PyTorch whose version was checked, and the caller holds Python's lock.
#[unsafe(no_mangle)]
unsafe extern "C" fn tickline_private_attach_to_pytorch(shapes: bool) -> bool {
    // SAFETY: the caller's promise.
    let Some(torch) = TORCH.get_or_init(|| unsafe { Torch::find() }) else { return false };
    tickline_private_detach_from_pytorch();
    let operators: Start = if shapes { start::<false, true> } else { start::<false, false> };
    let add = |(start, user): (Start, bool)| {
        let callback = Callback {
            start,
            end,
            sampling_probability: 1.0,
            scopes: std::array::from_fn(|scope| (scope == USER_SCOPE) == user),
            needs_inputs: shapes && !user,
            needs_outputs: false,
            needs_ids: false,
        };
        // SAFETY: the callbacks stay loaded for the life of the process.
        unsafe { (torch.add_callback)(callback) }
    };
    let callbacks = [(operators, false), (start::<true, false>, true)].map(add);
    with_shared(|shared| shared.callbacks.extend(callbacks));
    true
}

/// Takes the callbacks out, so that operators cost what they did before.
#[unsafe(no_mangle)]
extern "C" fn tickline_private_detach_from_pytorch() {
    let Some(Some(torch)) = TORCH.get() else { return };
    for handle in with_shared(|shared| std::mem::take(&mut shared.callbacks)).unwrap_or_default() {
        // SAFETY: PyTorch gave this handle, and it is used once.
        unsafe { (torch.remove_callback)(handle) };
    }
}
