//! `summarize`, the listed analyses and `export`. Each gives its JSON and its text, which `_analysis.py` wraps.

mod background;
mod errors;
mod executor;

use std::io;
use std::path::PathBuf;

use clap::ValueEnum;
use executor::Executor;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use tickline_analysis::summary::{self, By};
use tickline_analysis::text::{fitting, health};
use tickline_analysis::{Analysis, critical, narrow, overview};
use tickline_import::Inputs;
use tickline_query::commands::{self, Request};
use tickline_query::export::Export;
use tickline_query::workers::{self, Workers};
use tickline_query::{terminal, values};
use tickline_trace::model::{Ns, Window};

/// `_analysis._Reading`.
#[derive(FromPyObject)]
struct Reading {
    paths: Vec<PathBuf>,
    from_ns: Option<Ns>,
    to_ns: Option<Ns>,
    steps: Option<(u64, u64)>,
    last_ns: Option<Ns>,
    top: Option<usize>,
    queue: Option<Py<PyAny>>,
    max_in_flight: usize,
}

type JsonAndText = (String, String);

fn open(paths: &[PathBuf]) -> anyhow::Result<Inputs> {
    Ok(Inputs::open(paths, tickline_core::still_maps)?)
}

impl Reading {
    fn wanted(&self) -> narrow::Options {
        let window = Window { from: self.from_ns, to: self.to_ns, steps: None };
        narrow::Options { window, steps: self.steps.map(|(start, end)| start..end), last_ns: self.last_ns }
    }

    /// `analyse` gets the width for its text.
    fn run(
        self,
        py: Python<'_>,
        analyse: impl FnOnce(&Inputs, Window, Option<&dyn Workers>, usize) -> anyhow::Result<JsonAndText>
        + Send
        + 'static,
    ) -> PyResult<JsonAndText> {
        let (width, wanted) = (terminal::width(io::stdout()), self.wanted());
        background::run(py, move |caller| {
            let executor = self.queue.map(|queue| Executor::new(queue, self.max_in_flight, caller));
            let (inputs, workers) = (open(&self.paths)?, executor.as_ref().map(|executor| executor as _));
            analyse(&inputs, tickline_query::window(&inputs, &wanted, workers)?, workers, width)
        })
    }
}

/// One of the words that the command's option of this name takes.
fn choice<T: ValueEnum>(name: &str, word: &str) -> PyResult<T> {
    T::from_str(word, false).map_err(|_| {
        let words = T::value_variants().iter().filter_map(T::to_possible_value);
        let words: Vec<_> = words.map(|word| word.get_name().to_owned()).collect();
        PyValueError::new_err(format!("{name} must be one of {}, not {word:?}", words.join(", ")))
    })
}

#[pyfunction]
fn summarize(
    py: Python<'_>,
    reading: Reading,
    tree: bool,
    by: &str,
    sort: &str,
    filter: Option<&str>,
    peaks: Vec<String>,
) -> PyResult<JsonAndText> {
    let (by, sort) = (choice::<By>("by", by)?, choice("sort", sort)?);
    if tree && by != By::Name {
        return Err(PyValueError::new_err("a tree is always by name; give only one of tree and by"));
    }
    let filter = filter.map(str::parse).transpose();
    let filter = filter.map_err(|error| PyValueError::new_err(format!("filter: {error}")))?;
    let peaks = tickline_query::cache::peaks(&peaks)
        .map_err(|advice| PyValueError::new_err(format!("peak: {advice}")))?;
    let top = reading.top;
    reading.run(py, move |inputs, window, workers, width| {
        // The text says how many rows it leaves out, so it is made from all of them.
        let all = overview::Options(summary::Options { by, tree, sort, top: None, filter, window, peaks });
        let (gathered, health) = tickline_query::gather(inputs, &all, workers)?;
        let few =
            top.map(|_| summary::Options { top, ..all.0.clone() }.finish(gathered.0.clone(), health.clone()));
        let whole = all.finish(gathered, health)?;
        let text = summary::text::render(&whole, &all.0, top, width);
        let few = few.transpose()?.map(|few| summary::Summary { findings: whole.findings.clone(), ..few });
        Ok((serde_json::to_string(&few.unwrap_or(whole))?, text))
    })
}

/// Runs the listed analysis of this name, whose own `options` are a JSON object.
#[pyfunction]
fn analyse(py: Python<'_>, name: &str, reading: Reading, options: String) -> PyResult<JsonAndText> {
    let listed = commands::named(name).ok_or_else(|| PyValueError::new_err(format!("no analysis {name}")))?;
    let top = reading.top;
    reading.run(py, move |inputs, window, workers, width| {
        let options = serde_json::from_str(&options)?;
        let mut answer = (listed.run)(Request { inputs, window, options, workers })?;
        let (text, mut json) = (answer.text(top, width), Vec::new());
        answer.write_json(top, &mut json)?;
        Ok((String::from_utf8(json)?, text))
    })
}

#[pyfunction]
fn export(
    py: Python<'_>,
    reading: Reading,
    output: PathBuf,
    format: &str,
    max_size: Option<u64>,
) -> PyResult<JsonAndText> {
    let (format, width) = (choice("format", format)?, terminal::width(io::stdout()));
    background::run(py, move |_| {
        let export =
            Export { paths: &reading.paths, format, output: &output, wanted: reading.wanted(), max_size };
        let report = export.write(open)?;
        let json = serde_json::to_string(&export.written(&report))?;
        let remarks = export.remarks(&report).into_iter().map(|remark| fitting::wrap(&remark, "  ", width));
        Ok((json, remarks.chain([health::render(&report.health, width)]).collect()))
    })
}

/// Does one of an executor's tasks.
#[pyfunction]
fn reduce(py: Python<'_>, task: Vec<u8>) -> PyResult<Vec<u8>> {
    background::run(py, move |_| Ok(workers::run(&task)))
}

/// `1.5s` in nanoseconds.
#[pyfunction]
fn parse_time(text: &str) -> PyResult<u128> {
    values::duration(text).map(|time| time.as_nanos()).map_err(PyValueError::new_err)
}

/// `10:20` as its first step and the one after its last.
#[pyfunction]
fn parse_steps(text: &str) -> PyResult<(u64, u64)> {
    values::steps(text).map(|steps| (steps.start, steps.end)).map_err(PyValueError::new_err)
}

/// Raises ValueError unless it is like `gemm=0.5`.
#[pyfunction]
fn check_scale(text: &str) -> PyResult<()> {
    text.parse::<critical::Scale>().map(drop).map_err(PyValueError::new_err)
}

/// `8MB` in bytes.
#[pyfunction]
fn parse_size(text: &str) -> PyResult<u64> {
    values::size(text).map_err(PyValueError::new_err)
}

pub fn add_to(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(summarize, module)?)?;
    module.add_function(wrap_pyfunction!(analyse, module)?)?;
    module.add_function(wrap_pyfunction!(check_scale, module)?)?;
    module.add_function(wrap_pyfunction!(export, module)?)?;
    module.add_function(wrap_pyfunction!(reduce, module)?)?;
    module.add_function(wrap_pyfunction!(parse_steps, module)?)?;
    module.add_function(wrap_pyfunction!(parse_time, module)?)?;
    module.add_function(wrap_pyfunction!(parse_size, module)?)
}
