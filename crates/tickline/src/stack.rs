//! Push and pop: scoped ranges whose guards are kept for the caller, on a stack for each thread and domain.

use std::cell::RefCell;
use std::mem::ManuallyDrop;

use tickline_format::MAX_DEPTH;
use tickline_format::entry::Tally;
use tickline_format::record::kind;

use crate::recorder::cursor::Token;
use crate::recorder::thread;
use crate::{Domain, ENABLED};

/// Ranges that were not recorded are here too, so that pops still match after a pause.
struct Stack {
    domain: u64,
    /// Slots are kept when popped, so that a push seldom allocates.
    tokens: Vec<Token>,
    /// May pass `MAX_DEPTH`, where ranges are dropped and have no slot.
    depth: usize,
}

thread_local! {
    // The stack used last comes first. There is no destructor; see `release`.
    static STACKS: ManuallyDrop<RefCell<Vec<Stack>>> = const { ManuallyDrop::new(RefCell::new(Vec::new())) };
}

/// `None` means that the thread is in here already.
#[inline(always)]
fn with_stack<R>(domain: Domain, work: impl FnOnce(&mut Stack) -> Option<R>) -> Option<R> {
    if !ENABLED {
        return None;
    }
    STACKS.with(|stacks| {
        let stacks = &mut *stacks.try_borrow_mut().ok()?;
        match stacks.first_mut() {
            Some(stack) if stack.domain == domain.key => work(stack),
            _ => work(bring_to_front(stacks, domain.key)?),
        }
    })
}

#[cold]
fn bring_to_front(stacks: &mut Vec<Stack>, domain: u64) -> Option<&mut Stack> {
    let index = stacks.iter().position(|stack| stack.domain == domain).or_else(|| {
        thread::enter(|_| stacks.push(Stack { domain, tokens: Vec::new(), depth: 0 }))?;
        Some(stacks.len() - 1)
    })?;
    stacks.swap(0, index);
    stacks.first_mut()
}

/// Keeps the range that `begin` begins, and gives its depth, counted from zero.
#[inline(always)]
pub fn push_with(domain: Domain, begin: impl FnOnce() -> Token) -> Option<usize> {
    with_stack(domain, |stack| {
        let depth = stack.depth;
        stack.depth += 1;
        if depth == stack.tokens.len() && depth < MAX_DEPTH {
            add_slots(&mut stack.tokens);
        }
        match stack.tokens.get_mut(depth) {
            Some(slot) => *slot = begin(),
            None => thread::tally(Tally::Dropped),
        }
        Some(depth)
    })
}

#[cold]
fn add_slots(tokens: &mut Vec<Token>) {
    thread::enter(|_| tokens.resize((2 * tokens.len()).clamp(16, MAX_DEPTH), Token::NONE));
}

/// Ends the latest range pushed and gives its depth, or counts a surplus pop.
#[inline(always)]
pub fn pop_in(domain: Domain) -> Option<usize> {
    with_stack(domain, |stack| {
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
    STACKS.with(|stacks| drop(stacks.try_borrow_mut().map(|mut stacks| std::mem::take(&mut *stacks))));
}

/// Begins a range that lasts until this thread's matching [`pop`].
#[inline]
pub fn push(name: &str) {
    Domain::DEFAULT.push(name);
}

/// Ends the range that this thread pushed last. A surplus pop is counted and changes nothing.
#[inline]
pub fn pop() {
    Domain::DEFAULT.pop();
}

impl Domain {
    /// As [`push`], on this domain's own stack.
    #[inline]
    pub fn push(self, name: &str) {
        push_with(self, || self.open(kind::BEGIN, name));
    }

    /// As [`pop`], on this domain's own stack.
    #[inline]
    pub fn pop(self) {
        pop_in(self);
    }
}
