//! CSV, with commas, semicolons, tabs or bars. It is split here because the `csv` crate forgives a
//! stray quote, and so joins rows or drops quotes without a word.

use std::io::BufRead;
use std::iter;

use banyan_platform::Result;

use super::lines::{Lines, newline_of};
use super::{Cell, HeaderScore, MAX_COLUMNS, Record, TITLE_ROWS, Visit, unreadable};

pub(super) fn read(head: &[u8], file: impl BufRead, score: HeaderScore, visit: Visit) -> Result<()> {
    let newline = newline_of(head);
    let best_header = |delimiter: &char| {
        let records = records(head, *delimiter, newline).map_while(|record| record.ok()?.cells.ok());
        records
            .filter(|cells| !cells.iter().all(Cell::is_blank))
            .take(TITLE_ROWS + 1)
            .fold(0, |best, cells| score(&cells).max(best))
    };
    let delimiter = ['|', '\t', ';', ','].into_iter().max_by_key(best_header).unwrap_or(',');
    records(file, delimiter, newline).try_for_each(|record| visit(record?))
}

fn records(file: impl BufRead, delimiter: char, newline: u8) -> impl Iterator<Item = Result<Record>> {
    let mut splitter = Splitter { lines: Lines::new(file, newline), delimiter, text: String::new(), at: 0 };
    iter::from_fn(move || splitter.record().transpose())
}

struct Splitter<R> {
    lines: Lines<R>,
    delimiter: char,
    /// The lines of the current record, and how far they have been split.
    text: String,
    at: usize,
}

impl<R: BufRead> Splitter<R> {
    fn record(&mut self) -> Result<Option<Record>> {
        let Some(text) = self.lines.begin()? else { return Ok(None) };
        (self.text, self.at) = (text, 0);
        let (line, mut cells) = (self.lines.first, vec![self.cell()?]);
        while self.text[self.at..].starts_with(self.delimiter) {
            if cells.len() == MAX_COLUMNS {
                return Err(unreadable(format!("line {line} has over {MAX_COLUMNS} cells")));
            }
            self.at += 1;
            cells.push(self.cell()?);
        }
        Ok(Some(Record { line, names: None, doubt: self.doubt(cells.len()), cells: Ok(cells), is_grid: false }))
    }

    /// Two stray quotes can make one well-formed row of several.
    fn doubt(&self, cells: usize) -> Option<String> {
        let Lines { first, last, .. } = self.lines;
        let mut lines = self.text.split(['\r', '\n']).filter(|line| !line.is_empty());
        (last > first && lines.all(|line| line.split(self.delimiter).count() == cells))
            .then(|| format!("quotes make one row of lines {first} to {last}, though each looks like a row"))
    }

    fn cell(&mut self) -> Result<Cell> {
        let plain = self.up_to_delimiter();
        let (length, opened) = (plain.len(), plain.trim_start_matches(' '));
        if opened.starts_with('"') && !begins_with_quotation(opened) {
            self.at += length - opened.len() + 1;
            return self.quoted();
        }
        let cell = Cell::text(plain);
        self.at += length;
        Ok(cell)
    }

    /// From just after the opening quote.
    fn quoted(&mut self) -> Result<Cell> {
        let (line, start) = (self.lines.last, self.at);
        loop {
            match self.text[self.at..].find('"') {
                Some(quote) if self.text[self.at + quote..].starts_with("\"\"") => self.at += quote + 2,
                Some(quote) => {
                    self.at += quote + 1;
                    break;
                }
                None => {
                    self.at = self.text.len();
                    if !self.lines.extend(&mut self.text)? {
                        return Err(unreadable(format!("line {line} opens a quote that is never closed")));
                    }
                }
            }
        }
        let (cell, rest) = (Cell::text(self.text[start..self.at - 1].replace("\"\"", "\"")), self.up_to_delimiter());
        if !rest.trim().is_empty() {
            return Err(unreadable(format!(
                "line {line} opens a quote, and the next one, on line {}, does not end the cell; close the quote, \
                 and write a quote within it twice",
                self.lines.last
            )));
        }
        self.at += rest.len();
        Ok(cell)
    }

    fn up_to_delimiter(&self) -> &str {
        let rest = &self.text[self.at..];
        rest.split_once(self.delimiter).map_or_else(|| rest.trim_end_matches(['\r', '\n']), |(cell, _)| cell)
    }
}

/// As `"Lucky" mug` does, from a program that never quotes a cell. No quoted cell looks like that.
fn begins_with_quotation(cell: &str) -> bool {
    let is_closed_early = cell.split('"').nth(2).is_some_and(|after| !after.trim().is_empty());
    is_closed_early && cell.matches('"').count().is_multiple_of(2) && !cell.trim_end().ends_with('"')
}
