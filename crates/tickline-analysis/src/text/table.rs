//! Aligned columns within a width. Figures are never cut; names share what they leave.

use unicode_width::UnicodeWidthStr;

use super::shorten::fit_all;

const GAP: usize = 2;
const NARROWEST_TEXT: usize = 8;

/// One column, with a cell for each row.
pub struct Column {
    pub(super) header: String,
    /// Each cell with its indent.
    pub(super) cells: Vec<(String, usize)>,
    pub(super) is_text: bool,
}

impl Column {
    /// Users' text, aligned left and shortened as needed.
    pub fn text(header: &str, cells: impl IntoIterator<Item = String>) -> Self {
        Self::indented(header, cells.into_iter().map(|cell| (cell, 0)))
    }

    /// As [`Self::text`], with each cell's indent.
    pub fn indented(header: &str, cells: impl IntoIterator<Item = (String, usize)>) -> Self {
        Self { header: header.into(), cells: cells.into_iter().collect(), is_text: true }
    }

    /// Our own figures, aligned right.
    pub fn figures(header: &str, cells: impl IntoIterator<Item = String>) -> Self {
        Self { is_text: false, ..Self::text(header, cells) }
    }

    /// Adds a cell with its indent before the row with this index.
    pub fn insert(&mut self, index: usize, cell: (String, usize)) {
        self.cells.insert(index, cell);
    }

    fn natural_width(&self) -> usize {
        let width = |(cell, indent): &(String, usize)| indent + super::fitting::printable(cell).width();
        self.cells.iter().map(width).fold(self.header.width(), usize::max)
    }

    fn lines(&self, width: usize) -> Vec<String> {
        let pad = |cell: &str| " ".repeat(width.saturating_sub(cell.width()));
        if !self.is_text {
            let cells = [&self.header].into_iter().chain(self.cells.iter().map(|(cell, _)| cell));
            return cells.map(|cell| pad(cell) + cell).collect();
        }
        // Indents give way only in a column that has been narrowed.
        let deepest = if width < self.natural_width() { width.saturating_sub(NARROWEST_TEXT) } else { width };
        let indents = || self.cells.iter().map(|&(_, indent)| indent.min(deepest));
        let wanted: Vec<_> = self
            .cells
            .iter()
            .zip(indents())
            .map(|((cell, _), indent)| (cell.as_str(), width - indent))
            .collect();
        let cells =
            fit_all(&wanted).into_iter().zip(indents()).map(|(cell, indent)| " ".repeat(indent) + &cell);
        [self.header.clone()].into_iter().chain(cells).map(|cell| cell.clone() + &pad(&cell)).collect()
    }
}

/// The header and the rows, each ending in a newline.
pub fn render(columns: &[Column], width: usize) -> String {
    let mut widths: Vec<usize> = columns.iter().map(Column::natural_width).collect();
    let mut text_columns: Vec<usize> = (0..columns.len()).filter(|&index| columns[index].is_text).collect();
    let fixed: usize =
        (0..columns.len()).filter(|&index| !columns[index].is_text).map(|index| widths[index]).sum();
    let mut left = width.saturating_sub(fixed + GAP * columns.len().saturating_sub(1));
    // The narrowest goes first, so that what it does not need goes to the others.
    text_columns.sort_by_key(|&index| widths[index]);
    for (done, &index) in text_columns.iter().enumerate() {
        let share =
            (left / (text_columns.len() - done)).max(NARROWEST_TEXT).max(columns[index].header.width());
        widths[index] = widths[index].min(share);
        left = left.saturating_sub(widths[index]);
    }
    let lines: Vec<Vec<String>> =
        columns.iter().zip(widths).map(|(column, width)| column.lines(width)).collect();
    let row = |row: usize| {
        let cells: Vec<&str> = lines.iter().map(|column| column[row].as_str()).collect();
        cells.join(&" ".repeat(GAP)).trim_end().to_owned() + "\n"
    };
    (0..lines.first().map_or(0, Vec::len)).map(row).collect()
}
