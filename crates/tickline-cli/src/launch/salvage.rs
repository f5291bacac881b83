//! Moves the mapped files that killed processes left in local storage into the recording.

use std::fs::{self, File};
use std::path::Path;

use anyhow::Context;
use tempfile::NamedTempFile;
use tickline_analysis::recording::stranded_rings;

pub fn bring_in_rings(folder: &Path) -> anyhow::Result<()> {
    for (from, to) in stranded_rings(folder, tickline::internal::still_maps)? {
        let bring = || {
            let (mut ring, mut copy) = (File::open(&from)?, NamedTempFile::new_in(folder)?);
            std::io::copy(&mut ring, &mut copy)?;
            copy.as_file().set_permissions(ring.metadata()?.permissions())?;
            copy.persist(&to)?;
            fs::remove_file(&from)
        };
        // Another rank's launcher may have been quicker.
        let moved = bring().or_else(|error| if to.is_file() { Ok(()) } else { Err(error) });
        moved.with_context(|| format!("cannot move {} into the recording", from.display()))?;
    }
    Ok(())
}
