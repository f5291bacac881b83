//! Trims the mapped files that killed processes left, and moves those in local storage into the recording.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use anyhow::Context;
use tempfile::NamedTempFile;
use tickline_analysis::recording::abandoned_rings;
use tickline_format::ring;

pub fn bring_in_rings(folder: &Path) -> anyhow::Result<()> {
    for (from, to) in abandoned_rings(folder, tickline::internal::still_maps)? {
        // Trimming is only a saving, and another rank's launcher may have been quicker.
        let brought =
            bring(&from, &to, folder).or_else(|error| if to.is_file() { Ok(()) } else { Err(error) });
        brought.with_context(|| format!("cannot move {} into the recording", from.display()))?;
    }
    Ok(())
}

fn bring(from: &Path, to: &Path, folder: &Path) -> io::Result<()> {
    let whole = fs::read(from)?;
    let trimmed = ring::compact(&whole);
    if from != to || trimmed.len() < whole.len() {
        let mut copy = NamedTempFile::new_in(folder)?;
        copy.write_all(&trimmed)?;
        copy.as_file().set_permissions(fs::metadata(from)?.permissions())?;
        copy.persist(to)?;
    }
    if from == to { Ok(()) } else { fs::remove_file(from) }
}
