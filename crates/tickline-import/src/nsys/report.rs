//! A `.nsys-rep`. Its format is not published, so `nsys` exports it to a temporary file.

use std::fs::File;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use tempfile::TempDir;
use tickline_trace::model::{Error, Needs};

use crate::gather::Traces;
use crate::source::{Reading, Source};
use crate::sqlite::Database;

const MAGIC: &[u8] = b"NVIDIA Tegra Profiler Report";

fn exporter(source: &Source) -> Result<PathBuf, Error> {
    which::which("nsys").map_err(|_| {
        let (first, path) = match source.plain_path() {
            Some(_) => ("", source.path().display().to_string()),
            None => ("save it uncompressed as report.nsys-rep, ", "report.nsys-rep".into()),
        };
        let word = shlex::try_quote(&path).unwrap_or_default();
        let why = format!(
            "is a report of Nsight Systems, and `nsys` is not in PATH; where it is installed, {first}run \
             `nsys export --type sqlite {word}` and give the file that it makes"
        );
        Error::Skipped { path: source.path().into(), why }
    })
}

pub fn check(source: &Source) -> Result<(), Error> {
    if source.head(MAGIC.len() as u64) != MAGIC {
        return Err(Error::NotATrace { path: source.path().into(), why: "it is no report".into() });
    }
    exporter(source).map(drop)
}

pub fn load(source: &Source, needs: Needs, reading: &Reading<'_>) -> Result<Traces, Error> {
    let folder = TempDir::new().map_err(Error::Spool)?;
    let [copy, export] = ["copy.nsys-rep", "export.sqlite"].map(|name| folder.path().join(name));
    if source.plain_path().is_none() {
        let (_, cause) = source.copy_to(&mut File::create(&copy).map_err(Error::Spool)?, reading.advance)?;
        cause.map_or(Ok(()), Err)?;
    }
    let program = exporter(source)?;
    let output = Command::new(&program)
        .args(["export", "--type", "sqlite", "--quiet", "true", "--output"])
        .args([&export, source.plain_path().unwrap_or(&copy)])
        .stdin(Stdio::null())
        .output()
        .map_err(Error::read(&program))?;
    if !output.status.success() || !export.exists() {
        let said = [output.stderr, output.stdout].concat();
        let why = format!(
            "could not be exported by nsys ({}): {}",
            output.status,
            String::from_utf8_lossy(&said).trim()
        );
        return Err(Error::Skipped { path: source.path().into(), why });
    }
    let database = Database::open(&Source::open(&export)?, &|_| {})?;
    drop(folder);
    super::load(source, database, needs)
}
