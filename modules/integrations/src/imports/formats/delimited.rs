//! CSV, with commas, semicolons, tabs or bars.

use std::io::Read;

use banyan_platform::Result;
use csv::{ByteRecord, Reader, ReaderBuilder, Terminator};

use super::{Cell, HeaderScore, Record, TITLE_ROWS, Visit, interrupted, unreadable, utf8};

/// Follows the file. The parser forgives a quote that is never closed; it shows by swallowing this.
const END: &[u8] = b"\0end\0";

pub(super) fn read(head: &[u8], file: impl Read, score: HeaderScore, visit: Visit) -> Result<()> {
    let first_break = head.windows(2).find(|pair| matches!(pair[0], b'\r' | b'\n'));
    let newline =
        if matches!(first_break, Some([b'\r', next]) if !matches!(next, b'\r' | b'\n')) { b'\r' } else { b'\n' };
    let best_header = |delimiter: &u8| {
        let records = reader(head, *delimiter, newline).into_byte_records().take(TITLE_ROWS).flatten();
        let cell = |bytes: &[u8]| Cell::text(String::from_utf8_lossy(bytes));
        records.map(|record| score(&record.iter().map(cell).collect::<Vec<_>>())).max()
    };
    let delimiter = b"|\t;,".iter().copied().max_by_key(best_header).unwrap_or(b',');

    let ending = [&[newline], END, &[newline]].concat();
    let (mut records, mut record) = (reader(file.chain(&*ending), delimiter, newline), ByteRecord::new());
    let mut line = 0;
    while records.read_byte_record(&mut record).map_err(|error| interrupted(error.into()))? {
        // The parser counts only line feeds, and has passed over empty lines to get here.
        let breaks = record.as_slice().iter().filter(|byte| **byte == b'\n').count() as u64;
        let is_unclosed = record.as_slice().ends_with(&ending);
        line = match newline {
            b'\n' => (records.position().line() - breaks - u64::from(!is_unclosed)).cast_signed(),
            _ => line + 1,
        };
        if is_unclosed {
            return Err(unreadable(format!("line {line} opens a quote that is never closed")));
        }
        if record.as_slice() != END {
            let mut cells = record.iter().map(|bytes| utf8(bytes, line).map(Cell::text)).collect::<Result<Vec<_>>>()?;
            if let Some(last) = cells.last_mut().filter(|last| last.text.ends_with('\r')) {
                last.text.pop();
            }
            visit(Record { line, names: None, cells: Ok(cells), is_grid: false })?;
        }
    }
    Ok(())
}

fn reader<R: Read>(file: R, delimiter: u8, newline: u8) -> Reader<R> {
    let mut builder = ReaderBuilder::new();
    builder
        .has_headers(false)
        .flexible(true)
        .delimiter(delimiter)
        .terminator(Terminator::Any(newline))
        .from_reader(file)
}
