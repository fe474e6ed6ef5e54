//! Aligned columns: numbers first and to the right, labels after them, and the longest label last.

use std::io::{self, Write};

use console::{Alignment, Term, measure_text_width, pad_str, truncate_str};
use offloadkit_core::text::printable;

use crate::markdown::escaped;

const GAP: &str = "  ";
/// Ends each cell in [`Table::cells`]. No printable text has it.
const CELL_END: char = '\t';
/// However narrow the terminal, the last column keeps this much.
const LEAST_LAST_WIDTH: usize = 16;

/// What to do with a last column that is wider than the terminal.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LongLabels {
    Cut,
    Keep,
}

impl LongLabels {
    pub fn kept_if(is_wide: bool) -> Self {
        if is_wide { Self::Keep } else { Self::Cut }
    }
}

/// Rows of text under a row of titles.
pub struct Table {
    /// How many of the first columns hold numbers.
    number_columns: usize,
    /// That of each column but the last, which is not padded.
    widths: Vec<usize>,
    /// Every cell, from the titles on. A string for each would take ten times the memory.
    cells: String,
}

impl Table {
    /// A table with these titles for its columns of numbers and of labels.
    pub fn new(numbers: &[&str], labels: &[&str]) -> Self {
        let mut table = Self {
            number_columns: numbers.len(),
            widths: vec![0; numbers.len() + labels.len() - 1],
            cells: String::new(),
        };
        table.row(numbers.iter().chain(labels).map(ToString::to_string));
        table
    }

    /// Adds a row, with a cell for each column. Its cells may hold text from an input.
    pub fn row(&mut self, cells: impl IntoIterator<Item = String>) {
        for (column, cell) in cells.into_iter().map(printable).enumerate() {
            if let Some(width) = self.widths.get_mut(column) {
                *width = measure_text_width(&cell).max(*width);
            }
            self.cells.push_str(&cell);
            self.cells.push(CELL_END);
        }
    }

    pub fn print(&self, out: &mut dyn Write, long_labels: LongLabels) -> io::Result<()> {
        let room = match long_labels {
            LongLabels::Cut => room_after(&self.widths),
            LongLabels::Keep => None,
        };
        let columns = (0..=self.widths.len()).cycle();
        for (column, cell) in columns.zip(self.cells.split_terminator(CELL_END)) {
            if let Some(&width) = self.widths.get(column) {
                let padded = pad_str(cell, width, self.alignment(column), None);
                write!(out, "{padded}{GAP}")?;
            } else if let Some(room) = room {
                writeln!(out, "{}", truncate_str(cell, room, "…"))?;
            } else {
                writeln!(out, "{cell}")?;
            }
        }
        Ok(())
    }

    /// Prints it as Markdown, with the empty line that ends a table there.
    pub fn print_markdown(&self, out: &mut dyn Write) -> io::Result<()> {
        let cells: Vec<String> = self.cells.split_terminator(CELL_END).map(escaped).collect();
        let column_count = self.widths.len() + 1;
        for (index, row) in cells.chunks(column_count).enumerate() {
            writeln!(out, "| {} |", row.join(" | "))?;
            if index == 0 {
                let numbers = " ---: |".repeat(self.number_columns);
                let labels = " --- |".repeat(column_count - self.number_columns);
                writeln!(out, "|{numbers}{labels}")?;
            }
        }
        writeln!(out)
    }

    fn alignment(&self, column: usize) -> Alignment {
        if column < self.number_columns {
            Alignment::Right
        } else {
            Alignment::Left
        }
    }
}

/// Prints a line that may hold text from an input.
pub fn print_line(text: &str, long_labels: LongLabels, out: &mut dyn Write) -> io::Result<()> {
    Table::new(&[], &[text]).print(out, long_labels)
}

/// What is left of the terminal's width after columns of these widths. `None` without a terminal.
fn room_after(widths: &[usize]) -> Option<usize> {
    let (_, terminal_width) = Term::stdout().size_checked()?;
    let used: usize = widths.iter().map(|width| width + GAP.len()).sum();
    let left = usize::from(terminal_width).saturating_sub(used);
    Some(left.max(LEAST_LAST_WIDTH))
}
