//! A solver's log.

use std::ffi::{CString, c_char, c_int, c_void};

use tickline::IterationLog;
use tickline::timer::{Backend, Host, Synchronized};

use super::status::tickline_status::TICKLINE_NO_SAMPLES;
use super::status::{self, Failure, required, tickline_status};
use super::stream::tickline_stream;
use super::timer::{returned, synchronized, tickline_action_function};
use crate::c_names;

/// A solver's progress: a time and named values for each iteration. While a recording runs, each value is also
/// a counter in it. One thread at a time may use it.
pub struct tickline_iteration_log {
    log: IterationLog<Box<dyn Backend>>,
    json: CString,
}

impl tickline_iteration_log {
    fn new(backend: impl Backend + 'static) -> Self {
        Self { log: IterationLog::with_backend(Box::new(backend)), json: CString::default() }
    }
}

/// The values of one iteration, while they are being computed.
pub struct tickline_iteration(Vec<(String, f64)>);

/// Computes an iteration's values, and gives each to `tickline_iteration_set`. It must not use the log.
pub type tickline_values_function =
    Option<unsafe extern "C" fn(data: *mut c_void, iteration: *mut tickline_iteration) -> c_int>;

/// Makes a log whose time begins now. Unless `stream` is null, it waits for that before it takes a time.
#[unsafe(no_mangle)]
pub extern "C" fn tickline_iteration_log_create(
    stream: Option<&tickline_stream>,
    log: Option<&mut *mut tickline_iteration_log>,
) -> tickline_status {
    status::create(log, || match stream {
        Some(tickline_stream(stream)) => {
            let stream = stream.clone();
            Ok(tickline_iteration_log::new(Synchronized::new(move || Ok(stream.synchronize()?))))
        }
        None => Ok(tickline_iteration_log::new(Host::new())),
    })
}

/// Makes a log that calls `synchronize` with `data` before it takes a time.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickline_iteration_log_create_synchronized(
    synchronize: tickline_action_function,
    data: *mut c_void,
    log: Option<&mut *mut tickline_iteration_log>,
) -> tickline_status {
    // SAFETY: the header's contract.
    status::create(log, || Ok(tickline_iteration_log::new(unsafe { synchronized(synchronize, data) }?)))
}

/// Frees a log.
#[unsafe(no_mangle)]
pub extern "C" fn tickline_iteration_log_destroy(log: Option<Box<tickline_iteration_log>>) {
    status::destroy(log);
}

/// Ends an iteration: takes the time, and then calls `compute` off the clock, unless that is null.
/// A failure adds no iteration.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickline_iteration_log_record(
    log: Option<&mut tickline_iteration_log>,
    compute: tickline_values_function,
    data: *mut c_void,
) -> tickline_status {
    let values = || {
        let mut iteration = tickline_iteration(Vec::new());
        // SAFETY: the function and its data are the program's own pair, and the iteration is a live local.
        let code = compute.map_or(0, |compute| unsafe { compute(data, &mut iteration) });
        returned("compute", code).map(|()| iteration.0)
    };
    status::guard(|| Ok(required(log, "the log")?.log.record_with(values, tickline::counter)?))
}

/// Gives the iteration a value, such as its residual.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickline_iteration_set(
    iteration: Option<&mut tickline_iteration>,
    name: *const c_char,
    value: f64,
) {
    if let Some(iteration) = iteration {
        // SAFETY: the header's contract.
        iteration.0.push((String::from_utf8_lossy(unsafe { c_names::bytes(name) }).into(), value));
    }
}

/// How many iterations there were.
#[unsafe(no_mangle)]
pub extern "C" fn tickline_iteration_log_count(log: Option<&tickline_iteration_log>) -> usize {
    log.map_or(0, |log| log.log.times_s().len())
}

/// When iteration `index` ended, in seconds since the log was made, without the time of computing values.
#[unsafe(no_mangle)]
pub extern "C" fn tickline_iteration_log_time_s(
    log: Option<&tickline_iteration_log>,
    index: usize,
    time_s: Option<&mut f64>,
) -> tickline_status {
    status::give(time_s, || {
        status::element(required(log, "the log")?.log.times_s(), index, "iteration").copied()
    })
}

/// The value called `name` of iteration `index`. It gives `TICKLINE_NO_SAMPLES` if that has none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickline_iteration_log_value(
    log: Option<&tickline_iteration_log>,
    name: *const c_char,
    index: usize,
    value: Option<&mut f64>,
) -> tickline_status {
    status::give(value, || {
        // SAFETY: the header's contract.
        let (log, name) =
            (&required(log, "the log")?.log, String::from_utf8_lossy(unsafe { c_names::bytes(name) }));
        status::element(log.times_s(), index, "iteration")?;
        let missing =
            || Failure::new(TICKLINE_NO_SAMPLES, format!("iteration {index} has no value called {name:?}"));
        log.values(&name).and_then(|values| values[index]).ok_or_else(missing)
    })
}

/// The log as the JSON that Rust and Python give. The text lasts until the next call of this, or the log's end.
#[unsafe(no_mangle)]
pub extern "C" fn tickline_iteration_log_json(log: Option<&mut tickline_iteration_log>) -> *const c_char {
    let Some(tickline_iteration_log { log, json }) = log else { return c"".as_ptr() };
    *json = status::text(log.to_json());
    json.as_ptr()
}
