//! Aligned columns: numbers first and to the right, labels after them, and the longest label last.

use std::io::{self, Write};

use console::{Alignment, Term, measure_text_width, pad_str, truncate_str};
use offloadkit_core::text::printable;

const GAP: &str = "  ";
/// However narrow the terminal, the last column keeps this much.
const LEAST_LAST_WIDTH: usize = 16;

pub struct Table {
    numbers: usize,
    rows: Vec<Vec<String>>,
}

impl Table {
    pub fn new(numbers: &[&str], labels: &[&str]) -> Self {
        Self {
            numbers: numbers.len(),
            rows: vec![
                numbers
                    .iter()
                    .chain(labels)
                    .map(|&title| title.into())
                    .collect(),
            ],
        }
    }

    /// Cells may hold text from an input.
    pub fn row(&mut self, cells: impl IntoIterator<Item = String>) {
        self.rows.push(cells.into_iter().map(printable).collect());
    }

    /// With `fits`, the last column is cut to the width of the terminal, if there is one.
    pub fn print(&self, out: &mut dyn Write, fits: bool) -> io::Result<()> {
        let width_of = |column: usize| {
            self.rows
                .iter()
                .map(|row| measure_text_width(&row[column]))
                .max()
                .unwrap_or(0)
        };
        let widths: Vec<usize> = (0..self.rows[0].len() - 1).map(width_of).collect();
        let used: usize = widths.iter().map(|width| width + GAP.len()).sum();
        let room = Term::stdout()
            .size_checked()
            .filter(|_| fits)
            .map(|(_, columns)| usize::from(columns).saturating_sub(used));
        for row in &self.rows {
            for (column, (cell, &width)) in row.iter().zip(&widths).enumerate() {
                let side = if column < self.numbers {
                    Alignment::Right
                } else {
                    Alignment::Left
                };
                write!(out, "{}{GAP}", pad_str(cell, width, side, None))?;
            }
            let last = &row[widths.len()];
            writeln!(
                out,
                "{}",
                room.map_or(last.into(), |room| truncate_str(
                    last,
                    room.max(LEAST_LAST_WIDTH),
                    "…"
                ))
            )?;
        }
        Ok(())
    }
}
