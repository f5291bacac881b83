//! What `range!` and the other macros expand to, and how the hooks write ranges.

use std::fmt::Arguments;

use tickline_format::record::{head, kind, number_words};

use super::args::{self, Arg};
use super::{AsyncRange, Range};
use crate::recorder::cursor::Token;
use crate::recorder::names::{Domain, Site};
use crate::recorder::{cursor, gate, stack, thread};

/// Proof that events were wanted a moment ago.
#[derive(Clone, Copy)]
pub struct Listener(u32);

#[inline(always)]
pub fn listener() -> Option<Listener> {
    gate::open().map(Listener)
}

/// The formatted name, unless it is just the template.
#[inline(always)]
pub fn label<'a>(template: &str, formatted: Arguments<'a>) -> Option<Arguments<'a>> {
    (formatted.as_str() != Some(template)).then_some(formatted)
}

impl Listener {
    #[inline(always)]
    pub fn try_push(self, domain: Domain, site: Site) -> Option<usize> {
        stack::try_push(self.0, domain, site)
    }

    #[inline(always)]
    pub fn range(self, site: Site, label: Option<Arguments<'_>>, args: &[Arg<'_>]) -> Token {
        self.open(kind::BEGIN, site, label, args)
    }

    #[inline(always)]
    pub fn mark(self, site: Site, label: Option<Arguments<'_>>, args: &[Arg<'_>]) -> Token {
        self.open(kind::MARK, site, label, args)
    }

    /// A mark with one or two numbers, on the hot path. Their keys have from one to eight bytes.
    #[inline(always)]
    pub fn mark_numbers(self, site: Site, first: (&str, u64), second: Option<(&str, u64)>) {
        #[inline(always)]
        fn store<const N: usize>(epoch: u32, mut words: [u64; N]) {
            words[1] = head(kind::ARGS, N as u64 - 2);
            if !cursor::store(epoch, words) {
                thread::open_slowly(words[0], &[], &words[1..]);
            }
        }
        let (mark, [a, b, c]) = (head(kind::MARK, site.0.into()), number_words(first.0, first.1));
        match second.map(|(key, number)| number_words(key, number)) {
            None => store(self.0, [mark, 0, 1, a, b, c]),
            Some([d, e, f]) => store(self.0, [mark, 0, 1, a, b, c, d, e, f]),
        }
    }

    /// Gives the id, or zero.
    pub fn async_range(self, site: Site, label: Option<Arguments<'_>>, args: &[Arg<'_>]) -> u64 {
        args::encode(label, args, |args| thread::start(site, args.record_behind(3)))
    }

    #[inline(always)]
    pub fn open(self, kind: u8, site: Site, label: Option<Arguments<'_>>, args: &[Arg<'_>]) -> Token {
        if label.is_none() && args.is_empty() {
            return thread::open(self.0, kind, site);
        }
        args::encode(label, args, |args| {
            thread::open_slowly(head(kind, site.0.into()), &[], args.record_behind(1))
        })
    }
}

#[inline(always)]
pub fn range_guard(domain: Domain, token: Token) -> Range {
    Range::from_token(domain, token)
}

#[inline(always)]
pub fn async_range_guard(_: Domain, id: u64) -> AsyncRange {
    AsyncRange { id }
}

#[inline(always)]
pub fn no_guard(_: Domain, _: Token) {}

/// Adds arguments to the open range of `token`.
pub fn describe(token: Token, args: &[Arg<'_>]) {
    if crate::ENABLED && token != Token::NONE {
        args::encode(None, args, |args| thread::describe(token, args.words()));
    }
}
