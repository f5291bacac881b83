//! NVTX's structures, and the only code that follows a client's pointers.

#![allow(unsafe_code)]

use std::borrow::Cow;
use std::ffi::{CStr, c_char, c_void};

use tickline::{Domain, Value};
use tickline_core::Site;

use crate::events::{Event, Message};
use crate::registry::Registered;

/// `nvtxEventAttributes_v2`.
#[repr(C)]
pub struct Attributes {
    version: u16,
    size: u16,
    category: u32,
    color_type: i32,
    color: u32,
    payload_type: i32,
    reserved: i32,
    payload: u64,
    message_type: i32,
    message: *const c_void,
}

const _: () = assert!(size_of::<Attributes>() == 48);

const NARROW: i32 = 1;
const WIDE: i32 = 2;
const REGISTERED: i32 = 3;

/// One of the ways in `c_names` to find a string's site.
pub type Search = unsafe fn(Domain, *const c_char) -> Option<Site>;

/// A string of either width, as a client passes it.
pub trait Text: Copy {
    /// # Safety
    /// The pointer is null or points to a terminated string that lasts for `'a`.
    unsafe fn read<'a>(self) -> Option<Cow<'a, [u8]>>;

    /// Its site, if that is quick to find.
    ///
    /// # Safety
    /// As for `read`.
    unsafe fn quick_site(self, _: Domain, _: Search) -> Option<Site> {
        None
    }
}

impl Text for *const c_char {
    #[inline(always)]
    unsafe fn read<'a>(self) -> Option<Cow<'a, [u8]>> {
        // SAFETY: the caller's promise.
        (!self.is_null()).then(|| Cow::Borrowed(unsafe { CStr::from_ptr(self) }.to_bytes()))
    }

    #[inline(always)]
    unsafe fn quick_site(self, domain: Domain, search: Search) -> Option<Site> {
        // SAFETY: the caller's promise.
        unsafe { search(domain, self) }
    }
}

/// `wchar_t` is UTF-32 on Linux.
impl Text for *const u32 {
    unsafe fn read<'a>(self) -> Option<Cow<'a, [u8]>> {
        // SAFETY: the caller's promise; nothing is read past the terminator.
        let units = (0..).map(|at| unsafe { *self.add(at) }).take_while(|&unit| unit != 0);
        let characters = units.map(|unit| char::from_u32(unit).unwrap_or(char::REPLACEMENT_CHARACTER));
        (!self.is_null()).then(|| Cow::Owned(characters.collect::<String>().into_bytes()))
    }
}

/// What one of a call's three forms is given: attributes, a narrow string or a wide one.
pub trait Description: Copy {
    /// # Safety
    /// The pointer is null or valid for `'a`, as are those behind it.
    unsafe fn event<'a>(self) -> Event<'a>;

    /// The event's site, if that is quick to find and all there is to record.
    ///
    /// # Safety
    /// As for `event`.
    unsafe fn plain_site(self, domain: Domain, search: Search) -> Option<Site>;
}

impl<T: Text> Description for T {
    #[inline(always)]
    unsafe fn event<'a>(self) -> Event<'a> {
        // SAFETY: the caller's promise.
        Event::named(unsafe { self.read() }.map_or(Message::Null, Message::Text))
    }

    #[inline(always)]
    unsafe fn plain_site(self, domain: Domain, search: Search) -> Option<Site> {
        // SAFETY: the caller's promise.
        unsafe { self.quick_site(domain, search) }
    }
}

/// # Safety
/// The pointer is null or valid for `'a`.
#[inline(always)]
unsafe fn if_whole<'a>(attributes: *const Attributes) -> Option<&'a Attributes> {
    // SAFETY: the caller's promise. The size is read alone, because a wrong structure may be shorter.
    unsafe {
        (!attributes.is_null() && usize::from((*attributes).size) >= size_of::<Attributes>())
            .then(|| &*attributes)
    }
}

impl Description for *const Attributes {
    #[inline(always)]
    unsafe fn plain_site(self, domain: Domain, search: Search) -> Option<Site> {
        // SAFETY: as in `event`.
        unsafe {
            let attributes = if_whole(self)
                .filter(|attributes| attributes.payload_type == 0 && attributes.category == 0)?;
            match attributes.message_type {
                NARROW => attributes.message.cast::<c_char>().quick_site(domain, search),
                REGISTERED => attributes.message.cast::<Registered>().as_ref()?.known_site(domain),
                _ => None,
            }
        }
    }

    unsafe fn event<'a>(self) -> Event<'a> {
        // SAFETY: the caller's promise. The message's type says what it points to, and a registered
        // string's handle is one that we returned.
        let (attributes, mut event) = unsafe {
            let Some(attributes) = if_whole(self) else { return Event::named(Message::Null) };
            let event = match attributes.message_type {
                NARROW => attributes.message.cast::<c_char>().event(),
                WIDE => attributes.message.cast::<u32>().event(),
                REGISTERED => Event::named(
                    attributes
                        .message
                        .cast::<Registered>()
                        .as_ref()
                        .map_or(Message::Null, Message::Registered),
                ),
                _ => Event::named(Message::Absent),
            };
            (attributes, event)
        };
        let bits = attributes.payload;
        event.payload = match attributes.payload_type {
            1 => Some(Value::from(bits)),
            2 => Some((bits as i64).into()),
            3 => Some(f64::from_bits(bits).into()),
            4 => Some((bits as u32).into()),
            5 => Some((bits as i32).into()),
            6 => Some(f32::from_bits(bits as u32).into()),
            _ => None,
        };
        event.color = (attributes.color_type == 1).then_some(attributes.color);
        event.category = attributes.category;
        event
    }
}
