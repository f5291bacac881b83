//! Where an export goes. A file gets its name only once it is whole.

use std::fs::{self, File};
use std::io::{self, BufWriter, Seek, Write};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::write::GzEncoder;
use tempfile::{Builder, TempPath};

use super::{ExportError, Out};
use crate::os::{self, DRAFT_PREFIX, nameless};

const BUFFER_BYTES: usize = 256 << 10;
/// Higher levels take several times as long for a tenth less.
const GZIP_LEVEL: u32 = 3;

/// An export's destination. Dropping it uncommitted leaves the folder as it was.
pub struct Output {
    target: Target,
    gzip: bool,
}

/// How long an export is.
pub(super) struct Size {
    pub stored: u64,
    pub uncompressed: u64,
}

enum Target {
    /// The draft has no name where the file system allows, so that not even a kill leaves it behind.
    File { draft: File, draft_name: Option<TempPath>, path: PathBuf },
    /// A pipe cannot take anything back, so attempts to fit a size go to a draft.
    Stream { stream: Box<dyn Write + Send>, draft: Option<File> },
}

impl Output {
    /// `-` is standard output. A name that ends in `.gz` is compressed.
    pub fn create(path: &Path) -> io::Result<Self> {
        let target = if path == "-" {
            Target::Stream { stream: Box::new(io::stdout()), draft: None }
        } else if os::is_no_plain_file(path) {
            // Renaming would replace the pipe or device itself.
            Target::Stream { stream: Box::new(File::options().write(true).open(path)?), draft: None }
        } else {
            // A symbolic link stays one.
            let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
            let (draft, draft_name) = match nameless::create(folder_of(&path)) {
                Some(draft) => (draft, None),
                None => named_draft(folder_of(&path)).map(|(draft, name)| (draft, Some(name)))?,
            };
            if let Ok(replaced) = path.metadata() {
                draft.set_permissions(replaced.permissions())?;
            }
            Target::File { draft, draft_name, path }
        };
        Ok(Self { target, gzip: path.extension().is_some_and(|extension| extension == "gz") })
    }

    /// As [`Self::create`], for a file that only its owner may read.
    pub(super) fn create_private(path: &Path) -> io::Result<Self> {
        let output = Self::create(path)?;
        if let Target::File { draft, .. } = &output.target {
            os::keep_to_owner(draft)?;
        }
        Ok(output)
    }

    /// Replaces the content with what `write` gives, and says how long that is. Past `limit`, it only counts.
    pub(super) fn fill<T>(
        &mut self,
        limit: Option<u64>,
        write: impl FnOnce(Out<'_>) -> Result<T, ExportError>,
    ) -> Result<(T, Size), ExportError> {
        let inner: Out<'_> = match &mut self.target {
            Target::File { draft, .. } | Target::Stream { draft: Some(draft), .. } => {
                draft.set_len(0)?;
                draft.rewind()?;
                draft
            }
            Target::Stream { draft, .. } if limit.is_some() => draft.insert(tempfile::tempfile()?),
            Target::Stream { stream, .. } => stream,
        };
        let mut counted = Counted { inner, bytes: 0, limit: limit.unwrap_or(u64::MAX) };
        let (result, uncompressed) = if self.gzip {
            let mut gzip = GzEncoder::new(&mut counted, Compression::new(GZIP_LEVEL));
            let result = buffered(&mut gzip, write)?;
            gzip.finish()?;
            result
        } else {
            buffered(&mut counted, write)?
        };
        tickline_trace::model::cancel::check()?;
        Ok((result, Size { stored: counted.bytes, uncompressed }))
    }

    /// Makes `content` the content, and gives the number of bytes that it takes.
    pub fn write_whole(&mut self, content: &[u8]) -> io::Result<u64> {
        match self.fill(None, |out| Ok(out.write_all(content)?)) {
            Ok(((), size)) => Ok(size.stored),
            Err(ExportError::Write(cause)) => Err(cause),
            Err(other) => Err(io::Error::other(other)),
        }
    }

    /// Gives the file its name.
    pub fn commit(self) -> io::Result<()> {
        match self.target {
            Target::File { draft, draft_name, path } => {
                // Some file systems report a full disk only now.
                draft.sync_all()?;
                let name = draft_name.map_or_else(|| nameless::link(&draft, folder_of(&path)), Ok)?;
                name.persist(path).map_err(|failure| failure.error)
            }
            Target::Stream { mut stream, draft } => {
                if let Some(mut draft) = draft {
                    draft.rewind()?;
                    io::copy(&mut draft, &mut stream)?;
                }
                stream.flush()
            }
        }
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// Opened here, since `tempfile`'s own files are for their owner alone.
fn named_draft(folder: &Path) -> io::Result<(File, TempPath)> {
    Ok(Builder::new().prefix(DRAFT_PREFIX).make_in(folder, |path| File::create_new(path))?.into_parts())
}

/// Also gives the number of bytes that `write` wrote.
fn buffered<T>(
    out: Out<'_>,
    write: impl FnOnce(Out<'_>) -> Result<T, ExportError>,
) -> Result<(T, u64), ExportError> {
    let mut buffer =
        BufWriter::with_capacity(BUFFER_BYTES, Counted { inner: out, bytes: 0, limit: u64::MAX });
    let result = write(&mut buffer)?;
    buffer.flush()?;
    Ok((result, buffer.get_ref().bytes))
}

struct Counted<'a> {
    inner: Out<'a>,
    bytes: u64,
    limit: u64,
}

impl Write for Counted<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.bytes += bytes.len() as u64;
        if self.bytes <= self.limit {
            self.inner.write_all(bytes)?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}
