//! Tells gzip and zstd from plain text by their first bytes, and unpacks them.

use std::io::{self, BufReader, Read};

use super::gzip::Members;

pub const MAGIC_BYTES: u64 = 4;
const BUFFER_BYTES: usize = 64 << 10;

/// The most that `zstd --long` writes.
const MAX_WINDOW_LOG: u32 = 31;

/// The text that `bytes` hold.
pub fn unpacked<'a>(mut bytes: impl Read + Send + 'a) -> io::Result<Box<dyn Read + Send + 'a>> {
    let mut magic = Vec::new();
    (&mut bytes).take(MAGIC_BYTES).read_to_end(&mut magic)?;
    let bytes = io::Cursor::new(magic.clone()).chain(bytes);
    Ok(match magic[..] {
        [0x1f, 0x8b, ..] => {
            let text = Members::new(BufReader::with_capacity(BUFFER_BYTES, bytes));
            Box::new(Explained { text, format: "gzip" })
        }
        // A frame of data, or one to be skipped, which `pzstd` starts with.
        [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => {
            let mut text = zstd::Decoder::new(bytes)?;
            text.window_log_max(MAX_WINDOW_LOG)?;
            Box::new(Explained { text, format: "zstd" })
        }
        _ => Box::new(bytes),
    })
}

/// Gives a decoder's own errors the name of its format.
struct Explained<R> {
    text: R,
    format: &'static str,
}

impl<R: Read> Read for Explained<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.text.read(buffer).map_err(|cause| match cause.raw_os_error() {
            Some(_) => cause,
            None => io::Error::other(format!("its {} data is cut off or damaged ({cause})", self.format)),
        })
    }
}
