//! What a benchmark gives.

use std::cell::OnceCell;
use std::ffi::{CString, c_char};

use tickline::bench::Measurement;

use super::status::{self, required, tickline_status};

/// The result of a benchmark. Its texts last as long as it does. One thread at a time may use it.
pub struct tickline_measurement {
    result: Measurement,
    /// Of each range, the name and the category.
    names: Vec<[CString; 2]>,
    tables: [OnceCell<CString>; 2],
    json: OnceCell<CString>,
}

impl tickline_measurement {
    pub(super) fn new(result: Measurement) -> Self {
        let names =
            result.ranges.iter().map(|range| [&range.name, &range.category].map(status::text)).collect();
        Self { result, names, tables: Default::default(), json: OnceCell::new() }
    }
}

/// A benchmark's figures. Every time is for one repetition, and one that is not known is NaN.
#[repr(C)]
pub struct tickline_figures {
    /// Set it to `sizeof(tickline_figures)`, which lets later releases add fields.
    pub size: usize,
    /// The middle sample, or the mean of the middle two.
    pub median_s: f64,
    /// The lower end of the median's 95% confidence interval, which takes six samples.
    pub median_low_s: f64,
    /// Its upper end.
    pub median_high_s: f64,
    /// Half its width, as a share of the median.
    pub noise_pct: f64,
    /// All measured time over all repetitions.
    pub mean_s: f64,
    /// The samples' standard deviation, which takes two.
    pub stddev_s: f64,
    /// The fastest sample.
    pub min_s: f64,
    /// The lower quartile.
    pub p25_s: f64,
    /// The upper quartile.
    pub p75_s: f64,
    /// The slowest sample.
    pub max_s: f64,
    /// The stated bytes over the median.
    pub bytes_per_s: f64,
    /// The stated operations over the median.
    pub flops_per_s: f64,
    /// The repetitions that were left out.
    pub warmup: u64,
    /// The repetitions in the samples.
    pub repetitions: u64,
    /// The most repetitions in one sample.
    pub batch: u64,
}

/// All ranges of one name, as a mean for one repetition.
#[repr(C)]
pub struct tickline_range_time {
    /// Set it to `sizeof(tickline_range_time)`, which lets later releases add fields.
    pub size: usize,
    /// The name, or the template of a formatted one.
    pub name: *const c_char,
    /// The domain's name.
    pub category: *const c_char,
    /// How many there are.
    pub count: f64,
    /// Their time with the ranges inside them.
    pub inclusive_s: f64,
    /// Their time without. It is NaN for start/end ranges, which do not nest.
    pub self_s: f64,
}

/// Frees a measurement, and its texts with it.
#[unsafe(no_mangle)]
pub extern "C" fn tickline_measurement_destroy(measurement: Option<Box<tickline_measurement>>) {
    drop(measurement);
}

/// Its median, spread and rates.
#[unsafe(no_mangle)]
pub extern "C" fn tickline_measurement_figures(
    measurement: Option<&tickline_measurement>,
    figures: Option<&mut tickline_figures>,
) -> tickline_status {
    status::guard(|| {
        let result = &required(measurement, "the measurement")?.result;
        let figures = status::sized(figures, |figures| figures.size)?;
        *figures = tickline_figures {
            size: figures.size,
            median_s: result.median_s,
            median_low_s: result.median_low_s.unwrap_or(f64::NAN),
            median_high_s: result.median_high_s.unwrap_or(f64::NAN),
            noise_pct: result.noise_pct.unwrap_or(f64::NAN),
            mean_s: result.mean_s,
            stddev_s: result.stddev_s.unwrap_or(f64::NAN),
            min_s: result.min_s,
            p25_s: result.p25_s,
            p75_s: result.p75_s,
            max_s: result.max_s,
            bytes_per_s: result.bytes_per_s.unwrap_or(f64::NAN),
            flops_per_s: result.flops_per_s.unwrap_or(f64::NAN),
            warmup: result.warmup,
            repetitions: result.repetitions,
            batch: result.batch,
        };
        Ok(())
    })
}

/// How many names the breakdown has.
#[unsafe(no_mangle)]
pub extern "C" fn tickline_measurement_range_count(measurement: Option<&tickline_measurement>) -> usize {
    measurement.map_or(0, |measurement| measurement.names.len())
}

/// Name `index` of the breakdown, counting from the longest.
#[unsafe(no_mangle)]
pub extern "C" fn tickline_measurement_range(
    measurement: Option<&tickline_measurement>,
    index: usize,
    range: Option<&mut tickline_range_time>,
) -> tickline_status {
    status::guard(|| {
        let measurement = required(measurement, "the measurement")?;
        let found = status::element(&measurement.result.ranges, index, "range")?;
        let range = status::sized(range, |range| range.size)?;
        [range.name, range.category] = measurement.names[index].each_ref().map(|text| text.as_ptr());
        (range.count, range.inclusive_s, range.self_s) =
            (found.count, found.inclusive_s, found.self_s.unwrap_or(f64::NAN));
        Ok(())
    })
}

/// The result as a table with its notes, and no newline at its end. The breakdown is by name, or else `nested`.
#[unsafe(no_mangle)]
pub extern "C" fn tickline_measurement_table(
    measurement: Option<&tickline_measurement>,
    nested: bool,
) -> *const c_char {
    let Some(tickline_measurement { result, tables, .. }) = measurement else { return c"".as_ptr() };
    let table = || status::text(if nested { format!("{result:#}") } else { result.to_string() });
    tables[usize::from(nested)].get_or_init(table).as_ptr()
}

/// All of the result, with its paths and samples, as the JSON that Rust and Python give.
#[unsafe(no_mangle)]
pub extern "C" fn tickline_measurement_json(measurement: Option<&tickline_measurement>) -> *const c_char {
    let Some(tickline_measurement { result, json, .. }) = measurement else { return c"".as_ptr() };
    json.get_or_init(|| status::text(result.to_json())).as_ptr()
}
