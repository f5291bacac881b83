//! The types of `tickline.h` that Python and the crate `tickline` also call `libtickline.so` with.

#![allow(non_camel_case_types, reason = "they have their names in C")]

use std::ffi::c_char;

/// How a call went. After any but `TICKLINE_OK`, `tickline_last_error` gives the cause.
/// Later releases may add values.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum tickline_status {
    /// It worked.
    TICKLINE_OK = 0,
    /// A pointer is null, or a value is not one that the function takes.
    TICKLINE_INVALID_ARGUMENT = 1,
    /// The call does not fit the state, as when a second recording is started.
    TICKLINE_WRONG_STATE = 2,
    /// The folder holds something already.
    TICKLINE_EXISTS = 3,
    /// A file could not be made or written. `errno` is set.
    TICKLINE_IO_ERROR = 4,
    /// A fault in Tickline.
    TICKLINE_INTERNAL_ERROR = 5,
    /// The vendor's library is missing or too old, or it finds no device.
    TICKLINE_NO_DEVICE = 6,
    /// A call into the vendor's library failed.
    TICKLINE_DEVICE_ERROR = 7,
    /// A statistic was asked for before enough was timed.
    TICKLINE_NO_SAMPLES = 8,
    /// A function of the program's failed, or gave a time that is negative or not finite.
    TICKLINE_CALLBACK_FAILED = 9,
}

/// `value.integer` is set.
pub const TICKLINE_ARG_INT: u32 = 0;
/// `value.natural` is set.
pub const TICKLINE_ARG_UINT: u32 = 1;
/// `value.real` is set.
pub const TICKLINE_ARG_DOUBLE: u32 = 2;
/// `value.integer` is set, to zero for false.
pub const TICKLINE_ARG_BOOL: u32 = 3;
/// `value.text` is set.
pub const TICKLINE_ARG_TEXT: u32 = 4;

/// The value of an argument.
#[repr(C)]
#[derive(Clone, Copy)]
pub union tickline_value {
    pub integer: i64,
    pub natural: u64,
    pub real: f64,
    pub text: *const c_char,
}

/// An argument of an event. Its texts are copied during the call.
#[repr(C)]
pub struct tickline_arg {
    /// Its name, in UTF-8. An NVTX tool is given the text under "label" in place of the event's name.
    pub key: *const c_char,
    /// One of `TICKLINE_ARG_*`.
    pub kind: u32,
    pub value: tickline_value,
}

/// Fail with `TICKLINE_EXISTS` if the folder holds another run's recording.
pub const TICKLINE_IF_EXISTS_REFUSE: u32 = 0;
/// Add to that recording.
pub const TICKLINE_IF_EXISTS_APPEND: u32 = 1;
/// Delete that recording first.
pub const TICKLINE_IF_EXISTS_REPLACE: u32 = 2;

/// At a full buffer, a thread waits while writing makes progress.
pub const TICKLINE_ON_FULL_WAIT: u32 = 1;
/// At a full buffer, a thread drops events and counts them.
pub const TICKLINE_ON_FULL_DROP: u32 = 2;

/// Settings for a recording. Set `size`; a field left at zero comes from the environment or is the default.
#[repr(C)]
#[derive(Default)]
pub struct tickline_recording_options {
    /// `sizeof(tickline_recording_options)`, which lets later releases add fields.
    pub size: usize,
    /// `TICKLINE_IF_EXISTS_REFUSE`, `TICKLINE_IF_EXISTS_APPEND` or `TICKLINE_IF_EXISTS_REPLACE`.
    pub if_exists: u32,
    /// `TICKLINE_ON_FULL_WAIT` or `TICKLINE_ON_FULL_DROP`.
    pub on_full: u32,
    /// How far the buffer may grow.
    pub buffer_size: u64,
    /// With `record_steps`, how many steps to skip before each turn of recording.
    pub skip_steps: u64,
    /// How many steps to record in a turn. Zero records everything.
    pub record_steps: u64,
    /// How many turns there are. Zero is without end.
    pub repeat: u64,
    /// The most bytes that the folder may take, at least 1,000,000. The oldest events are shed.
    pub max_size: u64,
}
