//! The lines of a text file, with a bound on how much of it one record may take.

use std::io::{BufRead, Read};

use banyan_platform::Result;

use super::{interrupted, unreadable};

const MAX_RECORD_BYTES: usize = 8 << 20;

pub(super) struct Lines<R> {
    file: R,
    newline: u8,
    /// The line on which the current record began.
    pub first: i64,
    /// The line that was read last.
    pub last: i64,
}

/// The byte that ends the lines of a file which begins so.
pub(super) fn newline_of(head: &[u8]) -> u8 {
    let first_break = head.windows(2).find(|pair| matches!(pair[0], b'\r' | b'\n'));
    if matches!(first_break, Some([b'\r', next]) if !matches!(next, b'\r' | b'\n')) { b'\r' } else { b'\n' }
}

impl<R: BufRead> Lines<R> {
    pub(super) fn new(file: R, newline: u8) -> Self {
        Self { file, newline, first: 0, last: 0 }
    }

    /// Begins a record with the next line.
    pub(super) fn begin(&mut self) -> Result<Option<String>> {
        let mut record = String::new();
        self.first = self.last + 1;
        Ok(self.extend(&mut record)?.then_some(record))
    }

    /// Adds the next line with its line break. False at the end of the file.
    pub(super) fn extend(&mut self, record: &mut String) -> Result<bool> {
        let (room, mut bytes) = (MAX_RECORD_BYTES - record.len(), Vec::new());
        if self.file.by_ref().take(room as u64 + 1).read_until(self.newline, &mut bytes).map_err(interrupted)? > room {
            let cause = if record.is_empty() { "" } else { "; look there for a quote that is never closed" };
            let (line, limit) = (self.first, MAX_RECORD_BYTES >> 20);
            return Err(unreadable(format!("line {line} begins a row of over {limit} MiB{cause}")));
        }
        self.last += 1;
        record.push_str(str::from_utf8(&bytes).map_err(|_| {
            let advice = "save the file as UTF-8 (in Excel, as \"CSV UTF-8\") or as XLSX";
            unreadable(format!("line {} is not UTF-8; {advice}", self.last))
        })?);
        Ok(!bytes.is_empty())
    }
}
