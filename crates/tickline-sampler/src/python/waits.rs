//! Tells the kind of a wait by the C function that the innermost frame calls, where the system does not tell it.
//!
//! That function is on the frame's stack of operands. Of all that is there, only the names of types and of C
//! functions are read.

use tickline_cpython::code::{Read, c_text, class_name, read_word};
use tickline_cpython::layout::{Layout, untagged};
use tickline_cpython::{at, int};
use tickline_format::samples::State;

use super::chain::Link;
use crate::os::memory::Memory;

const MOST_OPERANDS: usize = 16;

#[rustfmt::skip]
const TRANSFERS: &[&str] = &[
    "read", "read1", "readall", "readinto", "readline", "readlines", "readv", "pread", "input", "print",
    "write", "writelines", "writev", "pwrite", "flush", "fsync", "fdatasync", "sendfile", "open", "close",
    "recv", "recv_into", "recvfrom", "recvfrom_into", "recvmsg", "send", "sendall", "sendto", "sendmsg",
    "_accept", "connect", "connect_ex", "do_handshake", "getaddrinfo", "select", "poll",
    "stat", "lstat", "listdir", "scandir",
];

fn kind_of(function: &str) -> Option<State> {
    match function {
        "sleep" => Some(State::Sleep),
        "acquire" | "acquire_lock" | "__enter__" | "flock" | "lockf" => Some(State::Lock),
        "waitpid" | "wait4" | "waitid" | "system" | "pause" | "sigwait" => Some(State::OtherWait),
        _ => TRANSFERS.contains(&function).then_some(State::Io),
    }
}

fn kind_of_operand(layout: &Layout, read: &impl Read, object: u64) -> Option<State> {
    let head = layout.object.head;
    let class_of = |object| class_name(layout, read, read_word(read, at(object, head - 8))?);
    let (definition, class) = match &class_of(object)?[..] {
        "builtin_function_or_method" | "builtin_method" => {
            (at(object, head), read_word(read, at(object, head + 8)).and_then(class_of))
        }
        "method_descriptor" => {
            let class = read_word(read, at(object, head)).and_then(|class| class_name(layout, read, class));
            (at(object, head + 24), class)
        }
        _ => return None,
    };
    let name = c_text(read, read_word(read, read_word(read, definition)?)?)?;
    match (class.as_deref(), &name[..]) {
        (Some("_thread._ThreadHandle"), "join") | (Some("_queue.SimpleQueue"), "get") => Some(State::Lock),
        _ => kind_of(&name),
    }
}

/// Before 3.14, `with` calls `__enter__` without putting it among the operands.
fn is_entering(layout: &Layout, read: &impl Read, link: &Link) -> Option<bool> {
    let (opcode, place) = match layout.minor {
        10 => {
            let bytecode = at(read_word(read, at(link.code, layout.code.bytecode))?, layout.object.head + 16);
            (143, bytecode.wrapping_add(link.instruction.wrapping_mul(2)))
        }
        11 | 12 => (53, link.instruction),
        13 => (2, link.instruction),
        _ => return None,
    };
    let mut found = [0];
    Some(read(place, &mut found) && found == [opcode])
}

pub fn kind(layout: &Layout, memory: &impl Memory, link: &Link) -> Option<State> {
    let read = &|address, buffer: &mut [u8]| memory.read(address, buffer);
    if is_entering(layout, read, link) == Some(true) {
        return Some(State::Lock);
    }
    // `co_stacksize` precedes the first line. `co_nlocalsplus` follows it from 3.11, and `f_valuestack` is 3.10's.
    let sizes = memory.array::<16>(at(link.code, layout.code.first_line - 8))?;
    let (count, operands) = match layout.minor {
        10 => (int(&sizes, 0), read_word(read, at(link.address, 64))?),
        _ => (int(&sizes, 4), at(link.address, layout.frame.locals + 8 * int(&sizes, 12) as u32 as usize)),
    };
    // Those in use come first, before what earlier calls have left.
    (0..MOST_OPERANDS.min(count as usize))
        .map_while(|index| read_word(read, at(operands, 8 * index)))
        .find_map(|operand| kind_of_operand(layout, read, untagged(operand)))
}
