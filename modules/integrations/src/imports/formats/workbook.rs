//! XLSX. The archive and its table of strings are held in memory; its rows are streamed.

use std::io::{Cursor, Read};

use banyan_platform::{Error, Result};
use calamine::{DataRef, Reader, SheetType, SheetVisible, Xlsx, XlsxError};

use super::{Cell, HeaderScore, Kind, MAX_COLUMNS, Record, TITLE_ROWS, Visit, interrupted, unreadable};

const MAX_BYTES: u64 = 200 << 20;

type Workbook = Xlsx<Cursor<Vec<u8>>>;

pub(super) fn read(file: impl Read, sheet: Option<&str>, score: HeaderScore, visit: Visit) -> Result<()> {
    let mut bytes = Vec::new();
    if file.take(MAX_BYTES + 1).read_to_end(&mut bytes).map_err(interrupted)? as u64 > MAX_BYTES {
        return Err(unreadable(format!("the workbook is over {} MiB; save it as CSV", MAX_BYTES >> 20)));
    }
    let mut workbook = Xlsx::new(Cursor::new(bytes)).map_err(damaged)?;
    let sheet = match sheet {
        Some(sheet) => sheet.to_owned(),
        None => only_table(&mut workbook, score)?,
    };
    rows(&mut workbook, &sheet, usize::MAX, visit)
}

/// The one visible sheet that has a header.
fn only_table(workbook: &mut Workbook, score: HeaderScore) -> Result<String> {
    let mut sheets = workbook.sheets_metadata().to_vec();
    sheets.retain(|sheet| sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible);
    let mut tables = Vec::new();
    for sheet in &sheets {
        let mut has_header = false;
        rows(workbook, &sheet.name, TITLE_ROWS, &mut |record| {
            has_header |= record.cells.is_ok_and(|cells| score(&cells) > 0);
            Ok(())
        })?;
        tables.extend(has_header.then_some(&*sheet.name));
    }
    match tables[..] {
        [table] => Ok(table.to_owned()),
        [] => Ok(sheets.first().ok_or_else(|| unreadable("the workbook has no visible sheet"))?.name.clone()),
        _ => Err(unreadable(format!("the sheets {} all hold products; choose one with --sheet", tables.join(", ")))),
    }
}

fn rows(workbook: &mut Workbook, sheet: &str, most: usize, visit: Visit) -> Result<()> {
    let mut reader = workbook.worksheet_cells_reader(sheet).map_err(damaged)?;
    let mut next = reader.next_cell().map_err(damaged)?;
    for _ in 0..most {
        let Some((row, _)) = next.as_ref().map(calamine::Cell::get_position) else { break };
        let mut cells = Vec::new();
        while let Some(found) = next.take_if(|cell| cell.get_position().0 == row) {
            let column = found.get_position().1 as usize;
            if column < MAX_COLUMNS && *found.get_value() != DataRef::Empty {
                cells.resize(cells.len().max(column + 1), Cell::default());
                cells[column] = cell(found.get_value());
            }
            next = reader.next_cell().map_err(damaged)?;
        }
        visit(Record { line: i64::from(row) + 1, names: None, cells: Ok(cells), is_grid: true, doubt: None })?;
    }
    Ok(())
}

fn cell(value: &DataRef) -> Cell {
    let (text, kind) = match value {
        DataRef::Empty => Default::default(),
        DataRef::String(text) => (text.clone(), Kind::Text),
        DataRef::SharedString(text) => ((*text).to_owned(), Kind::Text),
        DataRef::Bool(truth) => (truth.to_string(), Kind::Text),
        DataRef::Int(number) => (number.to_string(), Kind::Number),
        // The file itself stores a double. These are the 15 digits that a spreadsheet shows of it.
        DataRef::Float(number) => (format!("{number:.14e}").parse().unwrap_or(*number).to_string(), Kind::Number),
        DataRef::Error(error) => (error.to_string(), Kind::Unusable),
        DataRef::DateTime(_) | DataRef::DateTimeIso(_) | DataRef::DurationIso(_) => ("a date".into(), Kind::Unusable),
    };
    Cell { text, kind }
}

fn damaged(error: XlsxError) -> Error {
    unreadable(format!("this cannot be read as an XLSX workbook: {error}"))
}
