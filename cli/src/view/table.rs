//! Plain tables. Cells must already be safe; they may be coloured.

use std::io::{
    Write, {self},
};

use console::{Term, measure_text_width};

const GAP: usize = 3;

/// The columns to fill: the terminal's, or what suits a log.
pub fn page_width() -> usize {
    let given = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
    given
        .or(Term::stdout().size_checked().map(|(_, columns)| columns.into()))
        .unwrap_or(120)
        .max(40)
}

enum Row {
    Cells(Vec<String>),
    Rule,
}

#[derive(Default)]
pub struct Table(Vec<Row>);

impl Table {
    pub fn with_header(titles: &[&str]) -> Self {
        Self(vec![Row::Cells(
            titles.iter().map(|title| console::style(title).bold().to_string()).collect(),
        )])
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = String>) {
        self.0.push(Row::Cells(cells.into_iter().collect()));
    }

    pub fn labelled(&mut self, label: impl Into<String>, cells: impl IntoIterator<Item = String>) {
        self.row([label.into()].into_iter().chain(cells));
    }

    pub fn rule(&mut self) {
        self.0.push(Row::Rule);
    }

    fn widths(&self) -> Vec<usize> {
        let mut widths = Vec::new();
        for row in &self.0 {
            let Row::Cells(cells) = row else { continue };
            widths.resize(widths.len().max(cells.len()), 0);
            widths
                .iter_mut()
                .zip(cells)
                .for_each(|(width, cell)| *width = width_of(cell).max(*width));
        }
        widths
    }

    /// One line a row, however wide.
    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let widths = self.widths();
        self.write_columns(out, &widths, &(0..widths.len()).collect::<Vec<_>>())
    }

    /// Columns that do not fit in `page` go into further tables, which repeat the first column.
    pub fn write_within(&self, out: &mut impl Write, page: usize) -> io::Result<()> {
        let widths = self.widths();
        let mut next = 1;
        while next < widths.len() {
            let mut columns = vec![0, next];
            let used = |columns: &[usize]| {
                columns.iter().map(|&column| widths[column] + GAP).sum::<usize>()
            };
            while widths.get(next + 1).is_some_and(|width| used(&columns) + width <= page) {
                next += 1;
                columns.push(next);
            }
            self.write_columns(out, &widths, &columns)?;
            next += 1;
            if next < widths.len() {
                writeln!(out)?;
            }
        }
        Ok(())
    }

    fn write_columns(
        &self,
        out: &mut impl Write,
        widths: &[usize],
        columns: &[usize],
    ) -> io::Result<()> {
        let total: usize = columns.iter().map(|&column| widths[column] + GAP).sum();
        let mut line = String::new();
        for row in &self.0 {
            line.clear();
            match row {
                Row::Rule => line += &"─".repeat(total.saturating_sub(GAP)),
                Row::Cells(cells) => {
                    for (cell, width) in columns
                        .iter()
                        .filter_map(|&column| Some((cells.get(column)?, widths[column])))
                    {
                        line += cell;
                        line.extend(std::iter::repeat_n(' ', width + GAP - width_of(cell)));
                    }
                }
            }
            writeln!(out, "{}", line.trim_end())?;
        }
        Ok(())
    }
}

fn width_of(cell: &str) -> usize {
    // Most cells of a long list are plain, and this is several times faster for them.
    if cell.bytes().all(|byte| (b' '..=b'~').contains(&byte)) {
        cell.len()
    } else {
        measure_text_width(cell)
    }
}
