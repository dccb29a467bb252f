//! One JSON object a line. A number keeps the digits that it was written with.

use std::collections::BTreeMap;
use std::io::BufRead;

use banyan_platform::Result;
use serde_json::value::RawValue;

use super::lines::{Lines, newline_of};
use super::{Cell, Kind, Record, Visit};

/// Lines that people put above the first object do not count. They are reported like any other that is no object.
pub(super) fn is_begun_by(head: &[u8]) -> bool {
    let is_remark = |line: &&[u8]| matches!(line, [] | [b'#' | b'/' | b'`', ..]);
    let mut lines = head.split(|byte| matches!(byte, b'\r' | b'\n')).map(<[u8]>::trim_ascii);
    lines.find(|line| !is_remark(line)).is_some_and(|line| line.starts_with(b"{"))
}

pub(super) fn read(head: &[u8], file: impl BufRead, visit: Visit) -> Result<()> {
    let mut lines = Lines::new(file, newline_of(head));
    while let Some(text) = lines.begin()? {
        let text = text.trim_end();
        if !text.is_empty() {
            let (names, cells) = match object(text) {
                Ok((names, cells)) => (Some(names), Ok(cells)),
                Err(error) => (None, Err(format!("not one JSON object (column {})", error.column()))),
            };
            visit(Record { line: lines.first, names, cells, is_grid: true, doubt: None })?;
        }
    }
    Ok(())
}

fn object(text: &str) -> serde_json::Result<(Vec<String>, Vec<Cell>)> {
    let members: BTreeMap<String, &RawValue> = serde_json::from_str(text)?;
    members.into_iter().map(|(name, value)| Ok((name, cell(value.get())?))).collect()
}

fn cell(json: &str) -> serde_json::Result<Cell> {
    Ok(match json.as_bytes() {
        b"null" => Cell::default(),
        [b'"', ..] => Cell::text(serde_json::from_str::<String>(json)?),
        [b'-' | b'0'..=b'9', ..] => Cell { text: json.to_owned(), kind: Kind::Number },
        _ => Cell::text(json),
    })
}
