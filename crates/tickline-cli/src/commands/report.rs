use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tickline_analysis::text::fitting::printable;
use tickline_query::destination::Destination;
use tickline_query::html::{self, Subject};
use tickline_query::terminal;

use super::reading::{GivenPeaks, Reading};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    reading: Reading,
    /// The HTML file to write, or - for standard output
    #[arg(short, long, value_name = "OUT.html")]
    output: PathBuf,
    #[command(flatten)]
    peaks: GivenPeaks,
}

pub fn run(Arguments { reading, output, peaks }: &Arguments) -> anyhow::Result<()> {
    let peaks = peaks.with_known()?;
    let destination = Destination::check(output, &reading.paths, "a report")?;
    let (inputs, window) = reading.open()?;
    let mut output = destination.create(&inputs)?;
    let analysis = tickline_query::report(&inputs, window, peaks)?;
    let (page, coarsened) = html::render(&analysis, &subject(&reading.paths));
    let bytes = output.write_whole(page.as_bytes()).map_err(|cause| destination.cannot_write(cause))?;
    destination.commit(output, bytes)?;

    coarsened.iter().for_each(|note| terminal::warn(note));
    let health = tickline_analysis::text::health::render(analysis.health(), terminal::width(io::stderr()));
    Ok(io::stderr().write_all(health.as_bytes())?)
}

fn subject(paths: &[PathBuf]) -> Subject {
    // The command must work in any folder. A pipe has no such path, and `/dev/stdin` becomes its file.
    let lasting = |path: &PathBuf| {
        path.canonicalize().ok().filter(|found| path != "-" && (found.is_file() || found.is_dir()))
    };
    let first = lasting(&paths[0]);
    let name = first
        .as_deref()
        .and_then(Path::file_name)
        .map_or("Piped trace".into(), |name| name.to_string_lossy());
    let words: Option<Vec<String>> = paths.iter().map(|path| Some(shell_word(&lasting(path)?))).collect();
    Subject {
        title: if paths.len() > 1 { format!("{name} and {} more", paths.len() - 1) } else { name.into() },
        inputs: words.map(|words| words.join(" ")),
    }
}

/// What a page cannot show or a terminal cannot take is written as escapes, which bash and zsh read.
fn shell_word(path: &Path) -> String {
    match path.to_str().filter(|text| printable(text) == *text) {
        Some(text) => shlex::try_quote(text).expect("a path has no NUL").into(),
        None => format!("$'{}'", path.as_os_str().as_encoded_bytes().escape_ascii()),
    }
}
