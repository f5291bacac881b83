//! The functions that PyTorch calls around each operator, and those that install them.

#![allow(unsafe_code)]

use std::hint::black_box;
use std::sync::{Mutex, OnceLock};

use tickline::Domain;
use tickline_core::{Arg, Listener, Site, Token};

use super::abi::{Callback, Input, Operator, Start, Torch, USER_SCOPE, as_cpp_calls_it};
use super::contexts::{self, Context, Kept, Range};
use super::cost::{Account, Sample};
use super::groups::Call;
use super::lines::{Lines, Named};
use super::shapes::{self, Layout};
use super::{compiled, frames, rounds, shape_texts};
use crate::{c_names, registry};

/// The categories that torch.profiler has, so that `diff` can match its traces with ours.
const OPERATORS: Domain = Domain::new("cpu_op");
const ANNOTATIONS: Domain = Domain::new("user_annotation");

static TORCH: OnceLock<Torch> = OnceLock::new();
static LAYOUT: OnceLock<Layout> = OnceLock::new();
static INSTALLED: Mutex<Vec<u64>> = Mutex::new(Vec::new());

#[inline(always)]
fn begin(listener: Listener, site: Site, is_async: bool, args: &[Arg<'_>], call: Option<&Call>) -> Range {
    if is_async {
        return begin_async(listener, site, args, call);
    }
    Range::Scoped(listener.range(site, None, args))
}

#[cold]
fn begin_async(listener: Listener, site: Site, args: &[Arg<'_>], call: Option<&Call>) -> Range {
    let args: Vec<_> = args.iter().copied().chain(call.into_iter().flat_map(Call::args)).collect();
    Range::StartEnd(listener.async_range(site, None, &args))
}

/// The operator's site, and whether it may end on another thread. Not inlined, so that a sample runs the very code
/// that other operators keep warm.
///
/// # Safety
/// PyTorch is calling us about `operator`.
#[inline(never)]
unsafe fn identify(torch: &Torch, domain: &Domain, operator: Operator) -> (Site, bool) {
    // SAFETY: the caller's promise.
    unsafe { (c_names::site(*domain, (torch.name)(operator)), (torch.is_async)(operator)) }
}

/// # Safety
/// As for [`identify`].
#[inline(always)]
unsafe fn look_up(
    torch: &Torch,
    domain: &Domain,
    operator: Operator,
    account: &mut Account,
) -> (Site, bool, Option<Sample>) {
    // SAFETY: the caller's promise.
    let shared = || unsafe { identify(torch, domain, operator) };
    let Some(mut sample) = account.count() else {
        let (site, is_async) = shared();
        return (site, is_async, None);
    };
    // The first shows how cold the caches are, and the others how busy the core is.
    let [(site, is_async), ..] = black_box([shared(), shared(), shared(), shared()]);
    sample.end_look_up();
    (site, is_async, Some(sample))
}

/// The operator's site at the user's line, or else the one that it has.
#[inline(always)]
fn at_line(lines: &mut Lines, operator: &Named<'_>, is_async: bool, context: usize) -> Site {
    let ends_before_python_goes_on = *operator.domain == OPERATORS && !is_async;
    lines.site(operator, ends_before_python_goes_on.then_some(context)).unwrap_or(operator.site)
}

/// # Safety
/// This is the start callback of `operator`, and with `SHAPES` it asked for inputs.
#[inline(never)]
unsafe fn record<const SHAPES: bool>(
    domain: &Domain,
    operator: Operator,
    call: Option<&Call>,
) -> Option<Context> {
    let (listener, torch, layout) =
        (tickline_core::listener()?, TORCH.get()?, SHAPES.then(|| LAYOUT.get()).flatten());
    // SAFETY: the caller's promise.
    let inputs = layout.map_or(&[][..], |layout| unsafe { layout.inputs(operator) });
    // SAFETY: the caller's promise.
    let renamed = unsafe { compiled::region(|| (torch.name)(operator)) }.map(|region| region.name);
    // SAFETY: the caller's promise.
    let name = || renamed.unwrap_or_else(|| unsafe { c_names::bytes((torch.name)(operator)) });
    contexts::begin(|Kept { account, lines, shapes }, context| {
        // SAFETY: the caller's promise.
        let (mut site, is_async, mut sample) = unsafe { look_up(torch, domain, operator, account) };
        if let Some(name) = renamed {
            site = Site::of(*domain, name);
        }
        if frames::are_walked() {
            site = at_line(lines, &Named { site, domain, name: &name }, is_async, context);
            if let Some(sample) = sample.as_mut().filter(|_| !SHAPES) {
                sample.charge_own_work();
            }
        }
        let range = match layout.filter(|_| SHAPES) {
            Some(layout) => match shapes.encoded(layout, inputs).filter(|_| !is_async) {
                Some(args) => Range::Scoped(listener.range_encoded(site, args)),
                None => {
                    shape_texts::with_args(layout, inputs, |args| begin(listener, site, is_async, args, call))
                }
            },
            None => begin(listener, site, is_async, &[], call),
        };
        if let Some(mut sample) = sample {
            // The recorder counts a plain range itself.
            if SHAPES {
                sample.charge_own_work();
            }
            sample.charge_pytorch(name(), inputs);
            sample.pay();
        }
        Some(range)
    })
}

/// The usual case of [`record`]: an operator with no shapes, that is not timed as a sample and not compiled.
///
/// # Safety
/// As for [`identify`].
#[inline(always)]
unsafe fn record_plain(operator: Operator) -> Option<Context> {
    let (listener, torch) = (tickline_core::listener()?, TORCH.get().filter(|_| !compiled::has_regions())?);
    contexts::begin(|Kept { account, lines, .. }, context| {
        // SAFETY: the caller's promise.
        let (mut site, is_async) =
            account.is_next_plain().then(|| unsafe { identify(torch, &OPERATORS, operator) })?;
        account.count_plain();
        if frames::are_walked() {
            // SAFETY: the caller's promise.
            let name = || unsafe { c_names::bytes((torch.name)(operator)) };
            site = at_line(lines, &Named { site, domain: &OPERATORS, name: &name }, is_async, context);
        }
        Some(begin(listener, site, is_async, &[], None))
    })
}

unsafe extern "C" fn start<const USER: bool, const SHAPES: bool>(
    result: *mut Option<Context>,
    operator: Operator,
) -> *mut Option<Context> {
    // SAFETY: this is the operator's start callback.
    let call = TORCH.get().filter(|_| USER).and_then(|torch| unsafe { Call::of(torch, operator) });
    // SAFETY: PyTorch gives room for the result, and an operator that has the inputs asked for.
    unsafe {
        let plain = if USER || SHAPES { None } else { record_plain(operator) };
        let domain = if USER { &ANNOTATIONS } else { &OPERATORS };
        result.write(plain.or_else(|| record::<SHAPES>(domain, operator, call.as_ref())));
    }
    result
}

/// As [`start`], but it stores nothing.
unsafe extern "C" fn rehearse<const SHAPES: bool>(
    result: *mut Option<Context>,
    operator: Operator,
) -> *mut Option<Context> {
    // SAFETY: as in `start`.
    unsafe {
        if let Some(layout) = LAYOUT.get().filter(|_| SHAPES) {
            Input::recognise_lists(layout.inputs(operator));
        }
        result.write(contexts::begin(|Kept { account, .. }, _| {
            let looked_up = TORCH.get().map(|torch| look_up(torch, &OPERATORS, operator, account));
            if let Some((_, _, Some(sample))) = black_box(looked_up) {
                sample.keep_look_up();
            }
            Some(Range::Scoped(Token::NONE))
        }));
    }
    result
}

unsafe extern "C" fn end(operator: Operator, context: Option<Context>) {
    if let Some(context) = context {
        contexts::end(context);
    }
    // SAFETY: PyTorch keeps the operator until its end callbacks have run.
    let region = TORCH.get().and_then(|torch| unsafe { compiled::region(|| (torch.name)(operator)) });
    if let Some(region) = region.filter(|region| region.optimizer != 0) {
        rounds::tickline_private_optimizer_stepped(region.optimizer, 0);
    }
}

/// Installs `start` by `add`, for `record_function` or else for everything but that.
fn install(add: unsafe extern "C" fn(Callback) -> u64, start: Start, user: bool, needs_inputs: bool) {
    let callback = Callback {
        start,
        end,
        sampling_probability: 1.0,
        scopes: std::array::from_fn(|scope| (scope == USER_SCOPE) == user),
        needs_inputs,
        needs_outputs: false,
        needs_ids: false,
    };
    // SAFETY: the callbacks stay loaded for the life of the process.
    let handle = unsafe { add(callback) };
    registry::locked(&INSTALLED, |handles| {
        handles.push(handle);
        Some(())
    });
}

/// Says whether PyTorch has the functions that we call.
///
/// # Safety
/// The process has loaded a PyTorch whose declarations agree with ours.
#[unsafe(no_mangle)]
unsafe extern "C" fn tickline_private_find_pytorch() -> bool {
    // SAFETY: the caller's promise.
    unsafe { Torch::find() }.map(|torch| TORCH.set(torch)).is_some()
}

/// Says whether shapes can be read.
///
/// # Safety
/// As for [`Layout::new`].
#[unsafe(no_mangle)]
unsafe extern "C" fn tickline_private_find_pytorch_shapes(
    dimensions_word: usize,
    custom_sizes_bit: usize,
) -> bool {
    // SAFETY: the caller's promise.
    let layout =
        TORCH.get().and_then(|torch| unsafe { Layout::new(torch, dimensions_word, custom_sizes_bit) });
    layout.map(|layout| LAYOUT.set(layout)).is_some()
}

/// Records operators from now on.
#[unsafe(no_mangle)]
extern "C" fn tickline_private_attach_to_pytorch(shapes: bool) {
    let Some(torch) = TORCH.get() else { return };
    tickline_private_detach_from_pytorch();
    shapes::forget_note();
    install(
        torch.add_callback,
        if shapes { as_cpp_calls_it!(start::<false, true>) } else { as_cpp_calls_it!(start::<false, false>) },
        false,
        shapes,
    );
    install(torch.add_callback, as_cpp_calls_it!(start::<true, false>), true, false);
}

/// Has PyTorch call us about this thread's operators, so that this can be timed. Their inputs must be tensors
/// and lists, and the same thread must detach.
#[unsafe(no_mangle)]
extern "C" fn tickline_private_rehearse_with_pytorch(shapes: bool) {
    let Some(torch) = TORCH.get() else { return };
    install(
        torch.add_thread_callback,
        if shapes { as_cpp_calls_it!(rehearse::<true>) } else { as_cpp_calls_it!(rehearse::<false>) },
        false,
        shapes,
    );
}

/// Takes the callbacks out, so that operators cost what they did before.
#[unsafe(no_mangle)]
extern "C" fn tickline_private_detach_from_pytorch() {
    let Some(torch) = TORCH.get() else { return };
    for handle in registry::locked(&INSTALLED, |handles| Some(std::mem::take(handles))).unwrap_or_default() {
        // SAFETY: PyTorch gave this handle, and it is used once.
        unsafe { (torch.remove_callback)(handle) };
    }
}
