//! Lays out a command's text.

use tickline_trace::model::health::Health;

use super::fitting::{elide, printable, wrap};
use super::table::{self, Column};
use super::units::{count, duration};
use crate::common::finding::Finding;

pub const DEFAULT_ROWS: usize = 10;
/// For the tables that have a row for each device or rank, which `--top` only lengthens.
const DEFAULT_MEMBER_ROWS: usize = 32;

/// Titled tables, then findings, then the health.
pub struct Page {
    text: String,
    top: Option<usize>,
    pub width: usize,
}

impl Page {
    pub fn new(top: Option<usize>, width: usize) -> Self {
        Self { text: String::new(), top, width }
    }

    pub fn paragraph(&mut self, text: &str) {
        self.text += &(wrap(text, "", self.width) + "\n");
    }

    /// A sentence and the points under it.
    pub fn list(&mut self, title: &str, points: &[impl AsRef<str>]) {
        self.list_of_first(usize::MAX, title, points);
    }

    pub fn list_of_first(&mut self, most: usize, title: &str, points: &[impl AsRef<str>]) {
        self.section(most, title, points, |points, width| {
            let lines = |point: &str| {
                let words: Vec<_> = printable(point).split(' ').map(|word| elide(word, width - 4)).collect();
                wrap(&format!("  - {}", words.join(" ")), "    ", width)
            };
            points.iter().map(|point| lines(point.as_ref())).collect()
        });
    }

    pub fn findings(&mut self, findings: &[Finding]) {
        self.list("Findings", &Vec::from_iter(findings.iter().map(|finding| &finding.text)));
    }

    pub fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    /// How many rows to show of a table that has `default` unless `--top` is given.
    pub fn rows(&self, default: usize) -> usize {
        self.top.unwrap_or(default)
    }

    /// How many devices or ranks to show.
    pub fn member_rows(&self) -> usize {
        self.top.unwrap_or(0).max(DEFAULT_MEMBER_ROWS)
    }

    /// Adds a table of as many of `rows` as `--top` allows.
    pub fn table<T>(&mut self, title: &str, rows: &[T], columns: impl FnOnce(&[T]) -> Vec<Column>) {
        self.table_of_first(self.rows(DEFAULT_ROWS), title, rows, columns);
    }

    pub fn table_of_first<T>(
        &mut self,
        most: usize,
        title: &str,
        rows: &[T],
        columns: impl FnOnce(&[T]) -> Vec<Column>,
    ) {
        self.section(most, title, rows, |rows, width| table::render(&columns(rows), width));
    }

    /// `lines` gets the rows to show and the width.
    pub fn section<T>(
        &mut self,
        most: usize,
        title: &str,
        rows: &[T],
        lines: impl FnOnce(&[T], usize) -> String,
    ) {
        if rows.is_empty() {
            return;
        }
        let (shown, left) = rows.split_at(rows.len().min(most));
        self.text += &wrap(title, "", self.width);
        self.text += &lines(shown, self.width);
        if !left.is_empty() {
            self.text += &format!("… {} more; --top {} shows all\n", count(left.len() as u64), rows.len());
        }
        self.text += "\n";
    }

    pub fn finish(mut self, findings: &[String], health: &Health) -> String {
        self.list("Findings", findings);
        self.text + &super::health::render(health, self.width)
    }
}

pub fn times<T>(header: &str, rows: &[T], figure: impl Fn(&T) -> f64) -> Column {
    Column::figures(header, rows.iter().map(|row| duration(figure(row))))
}

/// A column in which a row may have no figure.
pub fn optional<T>(header: &str, rows: &[T], figure: impl Fn(&T) -> Option<String>) -> Column {
    Column::figures(header, rows.iter().map(|row| figure(row).unwrap_or("-".into())))
}
