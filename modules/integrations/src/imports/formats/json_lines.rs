//! One JSON object a line. A number keeps the digits that it was written with.

use std::collections::BTreeMap;
use std::io::BufRead;

use banyan_platform::Result;
use serde_json::value::RawValue;

use super::{Cell, Kind, Record, Visit, interrupted, utf8};

pub(super) fn read(file: impl BufRead, visit: Visit) -> Result<()> {
    for (line, bytes) in (1..).zip(file.split(b'\n')) {
        let bytes = bytes.map_err(interrupted)?;
        let text = utf8(&bytes, line)?;
        if !text.trim().is_empty() {
            visit(match object(text) {
                Ok((names, cells)) => Record { line, is_grid: true, names: Some(names), cells: Ok(cells) },
                Err(error) => Record {
                    line,
                    is_grid: true,
                    names: None,
                    cells: Err(format!("not one JSON object (column {})", error.column())),
                },
            })?;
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
