//! One JSON object a line. A number keeps the digits that it was written with.

use std::collections::BTreeMap;
use std::io::BufRead;

use banyan_platform::Result;
use serde_json::value::RawValue;

use super::lines::Lines;
use super::{Cell, Kind, Record, Visit};

pub(super) fn read(file: impl BufRead, visit: Visit) -> Result<()> {
    let mut lines = Lines::new(file, b'\n');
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
