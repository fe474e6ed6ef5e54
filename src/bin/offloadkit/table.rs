//! Aligned columns: numbers first and to the right, labels after them, and the longest label last.

use std::io::{self, Write};

use console::{Alignment, Term, measure_text_width, pad_str, truncate_str};
use offloadkit_core::text::printable;

const GAP: &str = "  ";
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
    /// The titles are the first.
    rows: Vec<Vec<String>>,
}

impl Table {
    /// A table with these titles for its columns of numbers and of labels.
    pub fn new(numbers: &[&str], labels: &[&str]) -> Self {
        let titles = numbers.iter().chain(labels).map(ToString::to_string);
        Self {
            number_columns: numbers.len(),
            rows: vec![titles.collect()],
        }
    }

    /// Adds a row. Its cells may hold text from an input.
    pub fn row(&mut self, cells: impl IntoIterator<Item = String>) {
        self.rows.push(cells.into_iter().map(printable).collect());
    }

    pub fn print(&self, out: &mut dyn Write, long_labels: LongLabels) -> io::Result<()> {
        let last_column = self.rows[0].len() - 1;
        let widths: Vec<usize> = (0..last_column).map(|column| self.width(column)).collect();
        let room = match long_labels {
            LongLabels::Cut => room_after(&widths),
            LongLabels::Keep => None,
        };
        for row in &self.rows {
            for (column, &width) in widths.iter().enumerate() {
                let cell = pad_str(&row[column], width, self.alignment(column), None);
                write!(out, "{cell}{GAP}")?;
            }
            let label = &row[last_column];
            match room {
                Some(room) => writeln!(out, "{}", truncate_str(label, room, "…"))?,
                None => writeln!(out, "{label}")?,
            }
        }
        Ok(())
    }

    fn width(&self, column: usize) -> usize {
        let widths = self.rows.iter().map(|row| measure_text_width(&row[column]));
        widths.max().unwrap_or(0)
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
    Table {
        number_columns: 0,
        rows: vec![vec![printable(text)]],
    }
    .print(out, long_labels)
}

/// What is left of the terminal's width after columns of these widths. `None` without a terminal.
fn room_after(widths: &[usize]) -> Option<usize> {
    let (_, terminal_width) = Term::stdout().size_checked()?;
    let used: usize = widths.iter().map(|width| width + GAP.len()).sum();
    let left = usize::from(terminal_width).saturating_sub(used);
    Some(left.max(LEAST_LAST_WIDTH))
}
