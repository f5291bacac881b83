//! The benchmark loop, under `tickline/_bench.py`.

use std::time::Duration;

use pyo3::prelude::*;
use tickline::Bench;
use tickline::internal::Body;
use tickline::timer::Error;

use crate::backend::{AnyBackend, choose_backend, reduction};
use crate::library;
use crate::timer_errors::exception;

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Settings {
    name: String,
    warmup: Option<u64>,
    repetitions: Option<u64>,
    min_repetitions: u64,
    max_repetitions: Option<u64>,
    min_time_s: f64,
    noise_pct: f64,
    time_limit_s: f64,
    batch: Option<u64>,
    flush_cache: bool,
    hold: bool,
    bytes: Option<u64>,
    flops: Option<f64>,
    breakdown: bool,
    synchronize_ranges: bool,
}

impl Settings {
    fn applied_to(self, backend: AnyBackend) -> Bench<AnyBackend> {
        let duration = |seconds| Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX);
        let bench = Bench::with_backend(backend)
            .name(self.name)
            .min_repetitions(self.min_repetitions)
            .min_time(duration(self.min_time_s))
            .noise_pct(self.noise_pct)
            .time_limit(duration(self.time_limit_s))
            .flush_cache(self.flush_cache)
            .hold(self.hold)
            .breakdown(self.breakdown)
            .synchronize_ranges(self.synchronize_ranges);
        let bench = self.warmup.into_iter().fold(bench, Bench::warmup);
        let bench = self.repetitions.into_iter().fold(bench, Bench::repetitions);
        let bench = self.max_repetitions.into_iter().fold(bench, Bench::max_repetitions);
        let bench = self.batch.into_iter().fold(bench, Bench::batch);
        let bench = self.bytes.into_iter().fold(bench, Bench::bytes);
        self.flops.into_iter().fold(bench, Bench::flops)
    }
}

struct Function {
    body: Py<PyAny>,
    setup: Option<Py<PyAny>>,
    /// These two are kept so that they are freed off the clock.
    input: Option<Py<PyAny>>,
    output: Option<Py<PyAny>>,
}

impl Body for Function {
    fn has_setup(&self) -> bool {
        self.setup.is_some()
    }

    fn prepare(&mut self) -> Result<(), Error> {
        let prepare = |py: Python<'_>| {
            // A body that is written in C never looks for Ctrl-C.
            py.check_signals()?;
            (self.input, self.output) = (None, None);
            let input = self.setup.as_ref().map(|setup| setup.call0(py)).transpose()?;
            self.input = input.filter(|input| !input.is_none(py));
            PyResult::Ok(())
        };
        Python::attach(prepare).map_err(Error::other)
    }

    fn repeat(&mut self, repetitions: u64) -> Result<(), Error> {
        let repeat = |py: Python<'_>| {
            let body = self.body.bind(py);
            if self.setup.is_none() {
                return (0..repetitions).try_for_each(|_| body.call0().map(drop));
            }
            let output = self.input.as_ref().map_or_else(|| body.call0(), |input| body.call1((input,)))?;
            self.output = Some(output.unbind());
            Ok(())
        };
        Python::attach(repeat).map_err(Error::other)
    }
}

/// Gives the result as JSON, as a table by name and as a table by path.
#[pyfunction]
fn run_bench(
    body: Bound<'_, PyAny>,
    setup: Option<Py<PyAny>>,
    stream: Option<&Bound<'_, PyAny>>,
    synchronize: Option<&Bound<'_, PyAny>>,
    backend: Option<&Bound<'_, PyAny>>,
    reduce: Option<Bound<'_, PyAny>>,
    settings: Settings,
) -> PyResult<(String, String, String)> {
    let (backend, stream) = choose_backend(stream, synchronize, backend)?;
    let (py, mut function) = (body.py(), Function { body: body.unbind(), setup, input: None, output: None });
    let reduce = reduce.map(reduction).transpose()?;
    let mut bench = reduce.into_iter().fold(settings.applied_to(backend), Bench::reduce_with);
    let mut run = || bench.run_body(&mut function, (library::get().private_collector)());
    // Other threads run while a device is waited for. On the host, taking the lock back would be timed.
    let result = if stream.is_some() { py.detach(run) } else { run() }.map_err(exception)?;
    Ok((result.to_json(), result.to_string(), format!("{result:#}")))
}

pub fn add_to(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(run_bench, module)?)
}
