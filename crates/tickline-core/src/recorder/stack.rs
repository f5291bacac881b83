//! Push and pop: scoped ranges whose guards are kept for the caller, on a stack for each thread and domain.

#![allow(unsafe_code)]

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::sync::atomic::{Ordering, compiler_fence};

use tickline_format::MAX_DEPTH;
use tickline_format::entry::Tally;
use tickline_format::record::kind;

use super::cursor::{self, Token};
use super::names::{Domain, Site};
use super::thread;
use crate::os::locals::{self, Slot};
use crate::os::memory::has_room_for;

/// The depth while the thread is in this module, which it may enter again from an allocator or a hook.
const BUSY: usize = usize::MAX;

/// Ranges that were not recorded are here too, so that pops still match after a pause.
struct Stack {
    domain: u64,
    /// Slots are kept when popped, so that a push seldom allocates.
    tokens: Vec<Token>,
    /// May pass `MAX_DEPTH`, where ranges are dropped and have no slot.
    depth: usize,
}

struct Stacks {
    /// The one used last. Its depth is in [`Pushed`], except inside [`with_stacks`].
    current: Stack,
    others: Vec<Stack>,
}

/// The hot path's view of the current stack.
///
/// Invariant: unless `depth` is `BUSY`, `tokens` points to `slots` tokens that nothing else refers to.
struct Pushed {
    domain: Cell<u64>,
    tokens: Cell<*mut Token>,
    slots: Cell<usize>,
    depth: Cell<usize>,
}

impl Stack {
    const fn new(domain: Domain) -> Self {
        Self { domain: domain.key, tokens: Vec::new(), depth: 0 }
    }
}

impl Stacks {
    const fn new() -> Self {
        Self { current: Stack::new(Domain::DEFAULT), others: Vec::new() }
    }

    fn select(&mut self, domain: Domain) -> Option<&mut Stack> {
        if self.current.domain != domain.key {
            let index = self.others.iter().position(|stack| stack.domain == domain.key).or_else(|| {
                thread::enter(|_| self.others.push(Stack::new(domain)))?;
                Some(self.others.len() - 1)
            })?;
            std::mem::swap(&mut self.current, &mut self.others[index]);
        }
        Some(&mut self.current)
    }
}

thread_local! {
    // There is no destructor; see `release`.
    static STACKS: ManuallyDrop<RefCell<Stacks>> = const { ManuallyDrop::new(RefCell::new(Stacks::new())) };
    static PUSHED: Pushed = const {
        Pushed { domain: Cell::new(0), tokens: Cell::new(std::ptr::null_mut()), slots: Cell::new(0), depth: Cell::new(0) }
    };
}

#[inline(always)]
fn with_pushed<R>(work: impl FnOnce(&Pushed) -> R) -> R {
    // SAFETY: the slot and the key are used only here, and the first value is all zeros.
    unsafe { locals::with(Slot::Pushed, &PUSHED, work) }
}

/// `None` also means that the thread is in here already.
fn with_stacks<R>(work: impl FnOnce(&mut Stacks) -> Option<R>) -> Option<R> {
    with_pushed(|pushed| {
        let depth = Some(pushed.depth.replace(BUSY)).filter(|&depth| depth != BUSY)?;
        compiler_fence(Ordering::SeqCst);
        let (result, depth) = STACKS.with(|stacks| {
            let stacks = &mut *stacks.borrow_mut();
            stacks.current.depth = depth;
            let (result, Stack { domain, tokens, depth }) = (work(stacks), &mut stacks.current);
            pushed.domain.set(*domain);
            pushed.tokens.set(tokens.as_mut_ptr());
            pushed.slots.set(tokens.len());
            (result, *depth)
        });
        compiler_fence(Ordering::SeqCst);
        pushed.depth.set(depth);
        result
    })
}

impl Pushed {
    /// Gives `work` the slot at `index`, if `domain`'s stack is the current one and has it. If that succeeds, the
    /// depth becomes `after`, and the index is given.
    #[inline(always)]
    fn change(
        &self,
        domain: Domain,
        [index, after]: [usize; 2],
        work: impl FnOnce(&mut Token) -> Option<()>,
    ) -> Option<usize> {
        if index >= self.slots.get() || self.domain.get() != domain.key {
            return None;
        }
        let before = self.depth.replace(BUSY);
        compiler_fence(Ordering::SeqCst);
        // SAFETY: the index is the depth or one less, and so small that the depth was not `BUSY`. See the invariant.
        let done = work(unsafe { &mut *self.tokens.get().add(index) });
        compiler_fence(Ordering::SeqCst);
        self.depth.set(if done.is_some() { after } else { before });
        done.map(|()| index)
    }
}

/// The usual case of [`push_with`], with no call in it. `None` means that nothing was done.
#[inline(always)]
pub fn try_push(epoch: u32, domain: Domain, site: Site) -> Option<usize> {
    with_pushed(|pushed| {
        let depth = pushed.depth.get();
        let begin = |slot: &mut Token| cursor::open(epoch, kind::BEGIN, site, &[]).map(|token| *slot = token);
        pushed.change(domain, [depth, depth.wrapping_add(1)], begin)
    })
}

/// Keeps the range that `begin` begins, and gives its depth, counted from zero. `begin` must not unwind.
#[inline(never)]
pub fn push_with(domain: Domain, begin: impl FnOnce() -> Token) -> Option<usize> {
    with_stacks(|stacks| {
        let stack = stacks.select(domain)?;
        let depth = stack.depth;
        stack.depth += 1;
        if depth == stack.tokens.len() && depth < MAX_DEPTH {
            let length = (2 * depth).clamp(16, MAX_DEPTH);
            let has_room = || depth == 0 || has_room_for(length * size_of::<Token>());
            thread::enter(|_| has_room().then(|| stack.tokens.resize(length, Token::NONE)));
        }
        match stack.tokens.get_mut(depth) {
            Some(slot) => *slot = begin(),
            None => thread::tally(Tally::Dropped),
        }
        Some(depth)
    })
}

/// The usual case of [`pop_in`], with no call in it. `None` means that nothing was done.
#[inline(always)]
pub fn try_pop(domain: Domain) -> Option<usize> {
    // No lane is anywhere near `Token::NONE`, so that too goes the slow way.
    let end = |token: &mut Token| cursor::end(*token).then_some(());
    with_pushed(|pushed| pushed.change(domain, [pushed.depth.get().wrapping_sub(1); 2], end))
}

/// Ends the latest range pushed and gives its depth, or counts a surplus pop.
#[inline(always)]
pub fn pop_in(domain: Domain) -> Option<usize> {
    try_pop(domain).or_else(|| pop_slowly(domain))
}

#[inline(never)]
pub fn pop_slowly(domain: Domain) -> Option<usize> {
    with_stacks(|stacks| {
        let stack = stacks.select(domain)?;
        let Some(depth) = stack.depth.checked_sub(1) else {
            thread::tally(Tally::UnmatchedEnds);
            return None;
        };
        stack.depth = depth;
        thread::end(stack.tokens.get(depth).copied().unwrap_or(Token::NONE));
        Some(depth)
    })
}

/// Frees the stacks of a thread that is ending.
pub fn release() {
    with_stacks(|stacks| Some(std::mem::replace(stacks, Stacks::new())));
}
