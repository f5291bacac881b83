//! Takes rows out of SQLite as the arguments of a function, which is quicker than asking for each column.

use std::cell::RefCell;

use rusqlite::functions::{Context, FunctionFlags};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, Statement};

/// It keeps its arguments, and is true when enough wait, or when the rows that are wanted are over.
pub const KEEP: &str = "tickline_keep";
/// Few enough to stay in the cache.
const MOST_VALUES: usize = 1024;
const MOST_TEXT_BYTES: usize = 16 << 10;

#[derive(Clone, Copy)]
enum Value {
    Null,
    Integer(i64),
    Real(f64),
    /// Its start and end among the texts.
    Text(u32, u32),
}

/// Where a scan met its neighbours. SQLite trusts the rowids, so only these show that damage has made it skip rows.
#[derive(Clone, Copy, Default)]
pub struct Seams {
    /// The first rowid that it came to, wanted or not.
    pub first: Option<i64>,
    /// The first of those that follow the wanted ones.
    pub following: Option<i64>,
    /// A row that was not wanted lay among them.
    pub has_stray: bool,
}

#[derive(Default)]
struct Kept {
    last_rowid: i64,
    seams: Seams,
    is_over: bool,
    /// By column, whether it is among the arguments. Each of those costs time, even if it is null.
    are_given: Vec<bool>,
    values: Vec<Value>,
    texts: Vec<u8>,
}

thread_local! {
    static KEPT: RefCell<Kept> = RefCell::default();
}

impl Kept {
    #[inline]
    fn keep(&mut self, row: &Context<'_>) -> bool {
        let ValueRef::Integer(rowid) = row.get_raw(0) else { return false };
        self.seams.first.get_or_insert(rowid);
        if rowid > self.last_rowid {
            // A single one may be damaged.
            self.is_over = self.seams.following.is_some();
            self.seams.following.get_or_insert(rowid);
            return self.is_over;
        }
        self.seams.has_stray |= self.seams.following.take().is_some();
        self.values.push(Value::Integer(rowid));
        let mut place = 0;
        let mut next = |is_given: bool| {
            place += usize::from(is_given);
            if is_given { row.get_raw(place) } else { ValueRef::Null }
        };
        self.values.extend(self.are_given.iter().map(|&is_given| match next(is_given) {
            ValueRef::Integer(value) => Value::Integer(value),
            ValueRef::Real(value) => Value::Real(value),
            ValueRef::Text(text) => {
                let start = self.texts.len();
                self.texts.extend_from_slice(text);
                Value::Text(start as u32, self.texts.len() as u32)
            }
            ValueRef::Null | ValueRef::Blob(_) => Value::Null,
        }));
        self.values.len() >= MOST_VALUES || self.texts.len() >= MOST_TEXT_BYTES
    }
}

pub fn prepare(connection: &Connection) -> rusqlite::Result<()> {
    let flags = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DIRECTONLY;
    connection.create_scalar_function(KEEP, -1, flags, |row| Ok(KEPT.with_borrow_mut(|kept| kept.keep(row))))
}

/// Visits the rows that `statement` gives to [`KEEP`], with their rowids. Its parameter is the first that is wanted.
pub fn visit<E: From<rusqlite::Error>>(
    statement: &mut Statement<'_>,
    are_given: &[bool],
    [first_rowid, last_rowid]: [i64; 2],
    mut visit: impl FnMut(i64, &Row<'_>) -> Result<(), E>,
) -> Result<Seams, E> {
    let mut stops = statement.query([first_rowid])?;
    KEPT.set(Kept { last_rowid, are_given: are_given.into(), ..Kept::default() });
    loop {
        // The rows before a damaged one are whole.
        let has_more = stops.next().map(|stop| stop.is_some());
        let mut kept = KEPT.take();
        for row in kept.values.chunks_exact(1 + are_given.len()) {
            if let [Value::Integer(rowid), values @ ..] = row {
                visit(*rowid, &Row { values, texts: &kept.texts })?;
            }
        }
        if !has_more? || kept.is_over {
            return Ok(kept.seams);
        }
        kept.values.clear();
        kept.texts.clear();
        KEPT.set(kept);
    }
}

/// The values of the columns that were asked for. One that the table lacks is null.
pub struct Row<'a> {
    values: &'a [Value],
    texts: &'a [u8],
}

impl Row<'_> {
    #[inline(always)]
    pub fn integer(&self, column: usize) -> Option<i64> {
        if let Value::Integer(value) = *self.values.get(column)? { Some(value) } else { None }
    }

    /// Those of the first columns.
    #[inline(always)]
    pub fn integers<const N: usize>(&self) -> [Option<i64>; N] {
        let mut all = [None; N];
        for (column, value) in all.iter_mut().enumerate() {
            *value = self.integer(column);
        }
        all
    }

    #[inline(always)]
    pub fn bytes(&self, column: usize) -> Option<&[u8]> {
        let Value::Text(start, end) = *self.values.get(column)? else { return None };
        Some(&self.texts[start as usize..end as usize])
    }

    pub fn text(&self, column: usize) -> Option<String> {
        Some(String::from_utf8_lossy(self.bytes(column)?).into())
    }

    pub fn value(&self, column: usize) -> serde_json::Value {
        match self.values.get(column) {
            Some(&Value::Integer(value)) => value.into(),
            Some(&Value::Real(value)) => value.into(),
            _ => self.text(column).into(),
        }
    }
}
