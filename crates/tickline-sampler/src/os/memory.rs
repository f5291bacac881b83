//! Reads another process's memory. What comes back is untrusted, and may change at any moment.

#![allow(unsafe_code)]

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;

/// The kernel's limit for one call.
const MOST_PIECES: usize = 1024;

pub trait Memory {
    /// Fills each buffer from its address, in order and with no pause between, and says whether all were filled.
    fn read_all(&self, pieces: &mut [(u64, &mut [u8])]) -> bool;

    fn read(&self, address: u64, buffer: &mut [u8]) -> bool {
        self.read_all(&mut [(address, buffer)])
    }

    fn array<const N: usize>(&self, address: u64) -> Option<[u8; N]>
    where
        Self: Sized,
    {
        let mut bytes = [0; N];
        self.read(address, &mut bytes).then_some(bytes)
    }
}

/// A process's memory, for as long as it executes one program.
pub struct ProcessMemory {
    /// That of a thread, since the first one may have ended.
    pid: u32,
    /// Where the system call is refused.
    file: Option<File>,
    /// The address and content of the bytes that each `exec` draws anew.
    random: (u64, [u8; 16]),
}

impl ProcessMemory {
    pub fn open(pid: u32) -> io::Result<Self> {
        let vector = fs::read(format!("/proc/{pid}/auxv"))?;
        let words: Vec<u64> = vector.as_chunks().0.iter().copied().map(u64::from_ne_bytes).collect();
        let random = words.as_chunks().0.iter().find(|[key, _]| *key == libc::AT_RANDOM);
        let address = random.ok_or(io::ErrorKind::NotFound)?[1];
        let mut memory = Self { pid, file: None, random: (address, [0; 16]) };
        if memory.array::<16>(address).is_none() {
            memory.file = Some(File::open(format!("/proc/{pid}/mem"))?);
        }
        memory.random.1 = memory.array(address).ok_or(io::ErrorKind::NotFound)?;
        Ok(memory)
    }

    /// The id under which `/proc` tells of this memory.
    pub fn pid(&self) -> u32 {
        self.pid
    }

    /// Reads through this thread of the same process from now on.
    pub fn move_to(&mut self, tid: u32) {
        self.pid = tid;
    }

    /// What the process's own recorder calls the program that it executes.
    pub fn image(&self) -> u64 {
        tickline_core::image_of(&self.random.1)
    }

    /// False once the process executes another program, or is ending.
    pub fn is_current(&self) -> bool {
        self.array(self.random.0) == Some(self.random.1)
    }

    /// Up to `length` bytes, as far as memory is mapped.
    pub fn read_some(&self, address: u64, length: usize) -> Vec<u8> {
        let mut bytes = vec![0; length];
        let read = match &self.file {
            Some(file) => file.read_at(&mut bytes, address).unwrap_or(0),
            None => self.read_by_call(&mut [(address, &mut bytes)]),
        };
        bytes.truncate(read);
        bytes
    }

    /// How many bytes were read.
    fn read_by_call(&self, pieces: &mut [(u64, &mut [u8])]) -> usize {
        let vector = |iov_base, iov_len| libc::iovec { iov_base, iov_len };
        let (ours, theirs): (Vec<_>, Vec<_>) = (pieces.iter_mut())
            .map(|(address, buffer)| {
                (vector(buffer.as_mut_ptr().cast(), buffer.len()), vector(*address as *mut _, buffer.len()))
            })
            .unzip();
        let count = pieces.len() as libc::c_ulong;
        // SAFETY: our vectors are the buffers, which are borrowed for the call. The kernel checks the others.
        let read =
            unsafe { libc::process_vm_readv(self.pid as _, ours.as_ptr(), count, theirs.as_ptr(), count, 0) };
        usize::try_from(read).unwrap_or(0)
    }
}

impl Memory for ProcessMemory {
    fn read_all(&self, pieces: &mut [(u64, &mut [u8])]) -> bool {
        match &self.file {
            Some(file) => {
                pieces.iter_mut().all(|(address, buffer)| file.read_exact_at(buffer, *address).is_ok())
            }
            None => pieces.chunks_mut(MOST_PIECES).all(|pieces| {
                self.read_by_call(pieces) == pieces.iter().map(|(_, buffer)| buffer.len()).sum::<usize>()
            }),
        }
    }
}
