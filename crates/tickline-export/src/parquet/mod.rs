//! A Parquet table with a row for each range and sample, written a row group at a time.
//!
//! A sample's row has zero for each of a range's lengths, so that sums over all rows stay those of the ranges.

mod samples;

use std::sync::Arc;

use parquet::basic::{Compression, Encoding, ZstdLevel};
use parquet::column::writer::ColumnWriter;
use parquet::data_type::ByteArray;
use parquet::errors::ParquetError;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use samples::{KnownStacks, SampleCells, state_name};
use tickline_import::Inputs;
use tickline_trace::Trace;
use tickline_trace::model::health::Health;
use tickline_trace::model::samples::Sample;
use tickline_trace::model::sink::{Around, AsyncRange, Begin, Open, Sink};
use tickline_trace::model::{Args, NameId, Needs, Ns, Role, Step, ThreadId, Window, step_at};

use super::size_filter::{Item, SizeFilter, worth};
use super::{EVERYTHING, ExportError, Out, caveats, role_name};

/// In the order of [`Table::flush`].
const SCHEMA: &str = "message range {
    required binary name (STRING);
    required binary category (STRING);
    required binary role (STRING);
    required binary process (STRING);
    optional int64 rank;
    required binary pid (STRING);
    required binary tid (STRING);
    required binary thread (STRING);
    required int64 start_ns;
    required int64 duration_ns;
    optional int64 self_ns;
    required int64 device_ns;
    required int64 self_device_ns;
    optional int64 depth;
    optional int64 step (INTEGER(64, false));
    required boolean async;
    required boolean finished;
    optional binary args (JSON);
    optional int64 epoch;
    optional int64 sampled_ns;
    optional int64 doubt_ns;
    optional binary state (STRING);
    optional binary in_range (STRING);
    optional binary function (STRING);
    optional binary user_function (STRING);
    optional binary user_file (STRING);
    optional int64 user_line;
    optional binary stack (JSON);
}";
/// The name, category and role of a sample's row.
const SAMPLE: [&str; 3] = ["(sample)", "tickline.sample", "sample"];

/// A row group ends at either limit, which bounds memory.
const GROUP_ROWS: usize = 1 << 16;
const GROUP_ARGS_BYTES: usize = 16 << 20;
/// About what a row and a byte of its arguments take once compressed.
const ROW_BYTES: usize = 8;
const ARGS_COMPRESSION: usize = 16;

enum Subject {
    Range(NameId, Role),
    Sample(Box<SampleCells>),
}

struct Row {
    subject: Subject,
    thread: ThreadId,
    start: Ns,
    duration: Ns,
    device_ns: Ns,
    self_device_ns: Ns,
    /// Start/end ranges have none.
    nesting: Option<Nesting>,
    finished: bool,
    args: Option<ByteArray>,
}

impl Row {
    fn sample(&self) -> Option<&SampleCells> {
        if let Subject::Sample(cells) = &self.subject { Some(cells) } else { None }
    }
}

#[derive(Clone, Copy)]
struct Nesting {
    self_ns: Ns,
    depth: usize,
}

/// One trace's part of the table.
struct Table<'a, 'out> {
    file: &'a mut SerializedFileWriter<Out<'out>>,
    size_filter: &'a mut SizeFilter,
    trace: &'a Trace,
    steps: Vec<Step>,
    /// The name and category of each name, and the pid, tid and name of each thread.
    names: Vec<[ByteArray; 2]>,
    threads: Vec<[ByteArray; 3]>,
    rows: Vec<Row>,
    args_bytes: usize,
    stacks: KnownStacks,
    written: Result<(), ParquetError>,
}

pub fn write(
    inputs: &Inputs,
    window: Window,
    out: Out<'_>,
    size_filter: &mut SizeFilter,
) -> Result<Health, ExportError> {
    let properties = WriterProperties::builder()
        .set_compression(Compression::ZSTD(ZstdLevel::default()))
        .set_column_dictionary_enabled("args".into(), false)
        .set_column_dictionary_enabled("start_ns".into(), false)
        .set_column_encoding("start_ns".into(), Encoding::DELTA_BINARY_PACKED);
    let mut file =
        SerializedFileWriter::new(out, Arc::new(parse_message_type(SCHEMA)?), Arc::new(properties.build()))?;
    let health = inputs.visit(EVERYTHING, |trace| {
        let (names, threads) = (trace.catalog.names.iter(), trace.catalog.threads.iter());
        let mut table = Table {
            file: &mut file,
            size_filter,
            trace,
            steps: trace.steps_in(window),
            names: names.map(|name| [&*name.name, &name.category].map(Into::into)).collect(),
            threads: threads
                .map(|thread| [&*thread.pid, &thread.tid, &thread.name].map(Into::into))
                .collect(),
            rows: Vec::new(),
            args_bytes: 0,
            stacks: KnownStacks::default(),
            written: Ok(()),
        };
        let health = trace.replay(window, &mut table)?;
        std::mem::replace(&mut table.written, Ok(()))?;
        table.flush()?;
        Ok::<_, ExportError>(health)
    })?;
    for (key, text) in caveats(size_filter, &health) {
        file.append_key_value_metadata(KeyValue::new(format!("tickline.{key}"), text));
    }
    file.close()?;
    Ok(health)
}

enum Column<'a> {
    Text(&'a dyn Fn(&Row) -> Option<ByteArray>),
    Number(&'a dyn Fn(&Row) -> Option<i64>),
    Flag(&'a dyn Fn(&Row) -> bool),
}

/// The values that are not null, and for each row whether it has one.
fn cells<T>(rows: &[Row], cell: impl Fn(&Row) -> Option<T>) -> (Vec<T>, Vec<i16>) {
    let mut values = Vec::with_capacity(rows.len());
    let levels = rows.iter().map(|row| cell(row).map(|value| values.push(value)).is_some().into()).collect();
    (values, levels)
}

impl Table<'_, '_> {
    fn add(&mut self, row: Row, args: Option<Box<Args>>) {
        let length = if row.finished { row.duration } else { Ns::MAX };
        if self.written.is_err() || !self.size_filter.admits(Item::Range, length) {
            return;
        }
        let args = args.map(|args| serde_json::Value::Object(*args).to_string().into_bytes());
        let args_bytes = args.as_ref().map_or(0, Vec::len);
        self.size_filter.weigh(length, ROW_BYTES + args_bytes / ARGS_COMPRESSION);
        self.args_bytes += args_bytes;
        self.push(Row { args: args.map(Into::into), ..row });
    }

    fn push(&mut self, row: Row) {
        self.rows.push(row);
        if self.rows.len() >= GROUP_ROWS || self.args_bytes + self.stacks.bytes >= GROUP_ARGS_BYTES {
            self.written = self.flush();
        }
    }

    fn add_scoped(&mut self, thread: ThreadId, range: Open<usize>, end: Ns, finished: bool) {
        let Open { name, start, self_ns, device_ns, self_device_ns, args, frame: depth, .. } = range;
        let duration = end - start;
        let role = self.trace.catalog[name].role;
        // Device work never nests, even where it overlaps.
        let is_work = role == Role::Device;
        let nesting =
            Some(if is_work { Nesting { self_ns: duration, depth: 0 } } else { Nesting { self_ns, depth } });
        self.add(
            Row {
                subject: Subject::Range(name, role),
                thread,
                start,
                duration,
                device_ns,
                self_device_ns,
                nesting,
                finished,
                args: None,
            },
            args,
        );
    }

    fn flush(&mut self) -> Result<(), ParquetError> {
        if self.rows.is_empty() {
            return Ok(());
        }
        let Self { names, threads, steps, trace, rows, .. } = self;
        let of_name = |row: &Row, part: usize| match row.subject {
            Subject::Range(name, _) => Some(names[name.0 as usize][part].clone()),
            Subject::Sample(_) => Some(SAMPLE[part].into()),
        };
        let role =
            |row: &Row| if let Subject::Range(_, role) = row.subject { role_name(role) } else { SAMPLE[2] };
        let of_thread = |row: &Row, part: usize| Some(threads[row.thread.0 as usize][part].clone());
        let process = ByteArray::from(trace.label.as_str());
        let columns = [
            Column::Text(&|row| of_name(row, 0)),
            Column::Text(&|row| of_name(row, 1)),
            Column::Text(&|row| Some(role(row).into())),
            Column::Text(&|_| Some(process.clone())),
            Column::Number(&|_| trace.rank.map(i64::from)),
            Column::Text(&|row| of_thread(row, 0)),
            Column::Text(&|row| of_thread(row, 1)),
            Column::Text(&|row| of_thread(row, 2)),
            Column::Number(&|row| Some(row.start)),
            Column::Number(&|row| Some(row.duration)),
            Column::Number(&|row| row.nesting.map(|nesting| nesting.self_ns)),
            Column::Number(&|row| Some(row.device_ns)),
            Column::Number(&|row| Some(row.self_device_ns)),
            Column::Number(&|row| row.nesting.map(|nesting| nesting.depth as i64)),
            Column::Number(&|row| step_at(steps, row.start).map(|index| steps[index].number.cast_signed())),
            Column::Flag(&|row| row.nesting.is_none()),
            Column::Flag(&|row| row.finished),
            Column::Text(&|row| row.args.clone()),
            Column::Number(&|row| step_at(steps, row.start).map(|index| steps[index].epoch.into())),
            Column::Number(&|row| Some(row.sample()?.sampled_ns)),
            Column::Number(&|row| Some(row.sample()?.doubt_ns)),
            Column::Text(&|row| Some(state_name(row.sample()?.state).into())),
            Column::Text(&|row| Some(names[row.sample()?.range?.0 as usize][0].clone())),
            Column::Text(&|row| row.sample()?.stack.function.clone()),
            Column::Text(&|row| row.sample()?.stack.user_function.clone()),
            Column::Text(&|row| row.sample()?.stack.user_file.clone()),
            Column::Number(&|row| row.sample()?.stack.user_line.map(i64::from)),
            Column::Text(&|row| Some(row.sample()?.stack.calls.clone())),
        ];
        let mut group = self.file.next_row_group()?;
        for column in columns {
            let mut writer = group.next_column()?.expect("the schema has every column");
            match (column, writer.untyped()) {
                (Column::Text(cell), ColumnWriter::ByteArrayColumnWriter(writer)) => {
                    let (values, levels) = cells(rows, cell);
                    writer.write_batch(&values, Some(&levels), None)?
                }
                (Column::Number(cell), ColumnWriter::Int64ColumnWriter(writer)) => {
                    let (values, levels) = cells(rows, cell);
                    writer.write_batch(&values, Some(&levels), None)?
                }
                (Column::Flag(cell), ColumnWriter::BoolColumnWriter(writer)) => {
                    writer.write_batch(&rows.iter().map(cell).collect::<Vec<_>>(), None, None)?
                }
                _ => unreachable!("the columns are in the schema's order"),
            };
            writer.close()?;
        }
        group.close()?;
        self.rows.clear();
        (self.args_bytes, self.stacks) = Default::default();
        Ok(())
    }
}

impl Sink for Table<'_, '_> {
    /// The depth at which the range began.
    type Frame = usize;

    fn needs(&self) -> Needs {
        EVERYTHING
    }

    fn begin(&mut self, begin: Begin<'_>, _: &[Open<usize>]) -> usize {
        begin.depth
    }

    fn end(&mut self, thread: ThreadId, range: Open<usize>, end: Ns, _: Around<'_, usize>) {
        self.add_scoped(thread, range, end, true);
    }

    fn unfinished(&mut self, thread: ThreadId, range: Open<usize>, end: Ns, _: &[Open<usize>]) {
        self.add_scoped(thread, range, end, false);
    }

    fn sample(&mut self, sample: Sample, outer: &[Open<usize>]) {
        let length = worth(self.trace, &sample);
        if self.written.is_err() || !self.size_filter.admits(Item::Sampled, length) {
            return;
        }
        let known_bytes = self.stacks.bytes;
        let cells =
            self.stacks.cells(&self.trace.catalog.stacks, &sample, outer.last().map(|range| range.name));
        self.size_filter.weigh(length, 2 * ROW_BYTES + (self.stacks.bytes - known_bytes) / ARGS_COMPRESSION);
        self.push(Row {
            subject: Subject::Sample(cells.into()),
            thread: sample.thread,
            start: sample.start,
            duration: 0,
            device_ns: 0,
            self_device_ns: 0,
            nesting: Some(Nesting { self_ns: 0, depth: 0 }),
            finished: true,
            args: None,
        });
    }

    fn async_range(&mut self, AsyncRange { name, thread, start, end, finished, args, .. }: AsyncRange) {
        let (duration, device_ns, self_device_ns) = (end - start, 0, 0);
        self.add(
            Row {
                subject: Subject::Range(name, self.trace.catalog[name].role),
                thread,
                start,
                duration,
                device_ns,
                self_device_ns,
                nesting: None,
                finished,
                args: None,
            },
            args,
        );
    }
}
