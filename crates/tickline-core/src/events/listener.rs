//! What `range!` and the other macros expand to, and how the hooks write ranges.

use std::fmt::Arguments;

use tickline_format::record::{ALLOCATION_KEYS, head, kind};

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
    /// Whether a stream wanted them. Otherwise there may prove to be none.
    #[inline(always)]
    pub fn is_decided(self) -> bool {
        self.0 < gate::OBSERVED
    }

    #[inline(always)]
    pub fn try_push(self, domain: Domain, site: Site) -> Option<usize> {
        stack::try_push(self.0, domain, site)
    }

    /// The usual case of [`Self::range`], with no call in it. `None` means that nothing was done.
    #[inline(always)]
    pub fn try_range(self, site: Site) -> Option<Token> {
        cursor::open(self.0, kind::BEGIN, site, &[])
    }

    #[inline(always)]
    pub fn range(self, site: Site, label: Option<Arguments<'_>>, args: &[Arg<'_>]) -> Token {
        self.open(kind::BEGIN, site, label, args)
    }

    #[inline(always)]
    pub fn mark(self, site: Site, label: Option<Arguments<'_>>, args: &[Arg<'_>]) -> Token {
        self.open(kind::MARK, site, label, args)
    }

    /// A mark for the allocation of `bytes` or, with none, for a release.
    #[inline(always)]
    pub fn allocation(self, site: Site, address: u64, bytes: Option<u64>) {
        let is_stored = match bytes {
            Some(bytes) => cursor::store(self.0, [head(kind::ALLOCATION, 3), site.0.into(), address, bytes]),
            None => cursor::store(self.0, [head(kind::ALLOCATION, 2), site.0.into(), address]),
        };
        if !is_stored {
            let [of_address, of_bytes] = ALLOCATION_KEYS;
            let args = [(of_address, address.into()), (of_bytes, bytes.unwrap_or(0).into())];
            self.mark(site, None, &args[..1 + usize::from(bytes.is_some())]);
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
        args::encode(label, args, |args| self.open_encoded(kind, site, args.record_behind(1)))
    }

    /// As [`Self::range`], with what [`encode_args`] gave.
    #[inline(always)]
    pub fn range_encoded(self, site: Site, args: &[u64]) -> Token {
        self.open_encoded(kind::BEGIN, site, args)
    }

    #[inline(always)]
    fn open_encoded(self, kind: u8, site: Site, args: &[u64]) -> Token {
        cursor::open(self.0, kind, site, args)
            .unwrap_or_else(|| thread::open_slowly(head(kind, site.0.into()), &[], args))
    }
}

/// Appends arguments that many ranges will have to `words`.
pub fn encode_args(args: &[Arg<'_>], words: &mut Vec<u64>) {
    args::encode(None, args, |args| words.extend_from_slice(args.record_behind(1)));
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
