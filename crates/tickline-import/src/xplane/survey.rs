//! The first reading of a file: all but its events, and where those are.

use std::borrow::Cow;
use std::ops::Range;

use foldhash::HashMap;
use tickline_trace::model::health::Health;

use super::hlo::Module;
use super::stats::{Names, Stat};
use crate::protobuf::Value::{Bytes, Number};
use crate::protobuf::{Fields, Head, Malformed, Stop, Stream, text};

/// How many errors, warnings and hosts are kept.
const MOST_TEXTS: usize = 16;

/// What one host wrote.
#[derive(Default)]
pub struct Space {
    pub planes: Vec<Plane>,
    pub errors: Vec<String>,
    pub warnings: Vec<String>,
    pub hosts: Vec<String>,
    /// By `NAME(PROGRAM ID)`.
    pub modules: HashMap<String, Module>,
    /// For each annotation that kernels were launched in, the one around it.
    pub outer_scopes: HashMap<u64, u64>,
}

#[derive(Default)]
pub struct Plane {
    pub name: String,
    pub lines: Vec<Line>,
    /// By id, the bytes of each [`Kind`].
    pub kinds: HashMap<u64, Box<[u8]>>,
    pub stat_names: Names,
    stats: Vec<Box<[u8]>>,
}

#[derive(Default)]
pub struct Line {
    /// Lines with the same are one row.
    pub row: u64,
    pub name: String,
    /// What its events count from.
    pub timestamp_ns: i64,
    pub events: u64,
    pub bytes: Range<u64>,
}

/// `XEventMetadata`: what the events of one id have in common.
#[derive(Default)]
pub struct Kind<'a> {
    pub name: &'a [u8],
    pub display_name: &'a [u8],
    pub stats: Vec<Stat<'a>>,
}

impl<'a> Kind<'a> {
    pub fn decode(message: &'a [u8]) -> Result<Self, Malformed> {
        let (mut fields, mut kind) = (Fields(message), Self::default());
        while let Some(field) = fields.next()? {
            match field {
                (2, Bytes(name)) => kind.name = name,
                (4, Bytes(name)) => kind.display_name = name,
                (5, Bytes(stat)) => kind.stats.push(Stat::decode(stat)?),
                _ => {}
            }
        }
        Ok(kind)
    }

    pub fn shown_name(&self) -> Cow<'a, str> {
        text(if self.display_name.is_empty() { self.name } else { self.display_name })
    }
}

impl Plane {
    fn find(&self, name: &str) -> Option<Stat<'_>> {
        let mut stats = self.stats.iter().filter_map(|stat| Stat::decode(stat).ok());
        stats.find(|stat| self.stat_names.get(&stat.id).is_some_and(|its| its == name))
    }

    pub fn stat(&self, name: &str) -> Option<serde_json::Value> {
        self.find(name)?.json(&self.stat_names)
    }

    pub fn number(&self, name: &str) -> Option<u64> {
        self.find(name)?.integer(&self.stat_names)
    }
}

/// The spaces with their whole planes, and why there may be more. Files that were joined have several.
pub fn spaces(stream: &mut Stream<'_>, health: &mut Health) -> (Vec<Space>, Option<Stop>) {
    let (mut spaces, mut space) = (Vec::new(), Space::default());
    let mut read = || {
        while let Some((field, head)) = stream.head(Stream::END)? {
            let (Head::Length(length), start) = (head, stream.offset()) else { continue };
            let texts = match field {
                1 => {
                    // The hosts come last.
                    spaces.extend((!space.hosts.is_empty()).then(|| std::mem::take(&mut space)));
                    let plane = plane(stream, start + length, &mut space, health);
                    let plane = recover(plane, stream, start + length, health)?;
                    space.planes.extend(plane);
                    continue;
                }
                2 => &mut space.errors,
                3 => &mut space.warnings,
                4 => &mut space.hosts,
                _ => &mut Vec::new(),
            };
            let bytes = stream.take(length)?;
            texts.extend((texts.len() < MOST_TEXTS).then(|| text(bytes).into()));
        }
        Ok(())
    };
    let stop = read().err();
    spaces.push(space);
    (spaces, stop)
}

/// Goes on after a message that ends at `end`, if it was damaged.
fn recover<T>(
    read: Result<T, Stop>,
    stream: &mut Stream<'_>,
    end: u64,
    health: &mut Health,
) -> Result<Option<T>, Stop> {
    let Err(Stop::Malformed | Stop::TooLong) = read else { return read.map(Some) };
    health.lose_counted(
        "damaged_protobuf",
        1,
        "planes and lines that are damaged or too large were left out",
    );
    stream.skip_to(end).map(|()| None)
}

fn plane(stream: &mut Stream<'_>, end: u64, space: &mut Space, health: &mut Health) -> Result<Plane, Stop> {
    let mut plane = Plane::default();
    while let Some((field, head)) = stream.head(end)? {
        let (Head::Length(length), start) = (head, stream.offset()) else { continue };
        match (field, plane.name.as_str()) {
            (2, _) => plane.name = text(stream.take(length)?).into(),
            (3, _) => {
                plane.lines.extend(recover(line(stream, start + length), stream, start + length, health)?)
            }
            (4, "/host:metadata") => {
                let kind = Kind::decode(entry(stream.take(length)?)?.1)?;
                let module = kind.stats.iter().find_map(|stat| Module::decode(stat.bytes()?).ok());
                space.modules.extend(module.map(|module| (text(kind.name).into(), module)));
            }
            (4, _) => {
                let (id, kind) = entry(stream.take(length)?)?;
                plane.kinds.insert(id, kind.into());
            }
            (5, _) => {
                // `XStatMetadata` has its id and name where an entry has its key and value.
                let (id, metadata) = entry(stream.take(length)?)?;
                plane.stat_names.insert(id, text(entry(metadata)?.1).into());
            }
            (6, "/host:__ScopeRangeCallStack__") => {
                let stat = Stat::decode(stream.take(length)?)?;
                space.outer_scopes.extend(stat.integer(&plane.stat_names).map(|outer| (stat.id, outer)));
            }
            (6, _) => plane.stats.push(stream.take(length)?.into()),
            _ => stream.skip(length)?,
        }
    }
    Ok(plane)
}

/// The key and value of a map's entry.
fn entry(message: &[u8]) -> Result<(u64, &[u8]), Malformed> {
    let (mut fields, mut entry) = (Fields(message), (0, &[][..]));
    while let Some(field) = fields.next()? {
        match field {
            (1, Number(key)) => entry.0 = key,
            (2, Bytes(value)) => entry.1 = value,
            _ => {}
        }
    }
    Ok(entry)
}

fn line(stream: &mut Stream<'_>, end: u64) -> Result<Line, Stop> {
    let mut line = Line { bytes: stream.offset()..end, ..Line::default() };
    let (mut display_id, mut display_name) = (None, None);
    while let Some(field) = stream.head(end)? {
        match field {
            (1, Head::Number(id)) => line.row = id,
            (10, Head::Number(id @ 1..)) => display_id = Some(id),
            (2, Head::Length(length)) => line.name = text(stream.take(length)?).into(),
            (11, Head::Length(length @ 1..)) => display_name = Some(text(stream.take(length)?).into()),
            (3, Head::Number(time)) => line.timestamp_ns = time.cast_signed(),
            (field, Head::Length(length)) => {
                line.events += u64::from(field == 4);
                stream.skip(length)?;
            }
            _ => {}
        }
    }
    Ok(Line { row: display_id.unwrap_or(line.row), name: display_name.unwrap_or(line.name), ..line })
}
