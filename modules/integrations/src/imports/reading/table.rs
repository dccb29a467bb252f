//! Finds a file's header, and gives each cell below it its meaning.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;

use banyan_platform::Result;
use banyan_platform::db::json;

use super::columns::{Column, Header, Layout};
use crate::imports::formats::{self, Cell, Record, TITLE_ROWS, unreadable};
use crate::spreadsheet::{unguard, unguard_code, unguard_within};

/// More than anyone reads, and a bound on a file that makes up new names on every line.
const MOST_UNKNOWN: usize = 200;

#[derive(Clone)]
pub(super) struct Row {
    pub line: i64,
    pub layout: Layout,
    /// Only the columns that the row has.
    pub cells: Vec<(Column, Cell)>,
    /// The currency sign in the name of its price column.
    pub price_sign: Option<char>,
    /// How many more cells than the header it has, all of them blank.
    pub excess: usize,
    /// Why it cannot be used.
    pub fault: Option<String>,
    /// Reported even if the row is skipped, as it may hide other rows.
    pub doubt: Option<String>,
    pub notes: Vec<String>,
}

impl Row {
    pub(super) fn cell(&self, column: Column) -> Option<&Cell> {
        self.cells.iter().find(|(each, _)| *each == column).map(|(_, cell)| cell)
    }

    /// `None` if the cell is blank or absent.
    pub(super) fn filled(&self, column: Column) -> Option<&Cell> {
        self.cell(column).filter(|cell| !cell.is_blank())
    }

    /// The cell as a code or a keyword. Empty if it is blank or absent.
    pub(super) fn code(&self, column: Column) -> &str {
        self.cell(column).map_or("", |cell| unguard_code(&cell.text))
    }

    pub(super) fn is(&self, column: Column, any: &[&str]) -> bool {
        any.iter().any(|word| self.code(column).eq_ignore_ascii_case(word))
    }

    pub(super) fn remove(&mut self, column: Column) {
        self.cells.retain(|(each, _)| *each != column);
    }

    pub(super) fn set(&mut self, column: Column, cell: Cell) {
        self.remove(column);
        self.cells.push((column, cell));
    }

    /// Fills the cells that are blank in these columns from the row of the product as a whole.
    pub(super) fn inherit(&mut self, parent: &Self, which: impl Fn(Column) -> bool) {
        if parent.fault.is_some() || parent.excess > self.excess {
            self.fault.get_or_insert(format!("its product's row, on line {}, cannot be read", parent.line));
        }
        for (column, cell) in &parent.cells {
            if which(*column) && self.filled(*column).is_none() {
                self.set(*column, cell.clone());
            }
        }
    }

    pub(super) fn has_option_columns(&self) -> bool {
        self.cell(Column::OptionName(1)).and(self.cell(Column::OptionValue(1))).is_some()
    }

    /// The numbered pairs of an option's name and value.
    pub(super) fn options(&self) -> impl Iterator<Item = (&str, &str)> {
        self.cells.iter().filter_map(|(column, value)| match column {
            Column::OptionValue(number) if !value.is_blank() => {
                Some((self.code(Column::OptionName(*number)), unguard(&value.text)))
            }
            _ => None,
        })
    }

    /// Those pairs as the plain table's one cell.
    pub(super) fn options_cell(&self) -> Cell {
        Cell::text(json(&self.options().collect::<BTreeMap<_, _>>()))
    }
}

/// What there is to say of a table as a whole.
#[derive(Default)]
pub(super) struct Outline {
    pub header_line: i64,
    pub unknown_columns: BTreeSet<String>,
}

pub(super) fn read(file: impl Read, sheet: Option<&str>, mut visit: impl FnMut(Row) -> Result<()>) -> Result<Outline> {
    let no_header =
        || unreadable("there is no header: a row that names `sku` and a column such as title, price or stock");
    let (mut header, mut outline, mut titles) = (None::<Header>, Outline::default(), 0);
    let mut adopt = |header: Header, line| {
        header.check().map_err(|why| unreadable(format!("line {line}: {why}")))?;
        let room = MOST_UNKNOWN - outline.unknown_columns.len();
        outline.unknown_columns.extend(header.unknown().take(room).cloned());
        outline.header_line = if outline.header_line == 0 { line } else { outline.header_line };
        Result::<_>::Ok(Some(header))
    };
    formats::read(file, sheet, Header::score, &mut |Record { line, names, cells, is_grid, doubt }| {
        let (layout, notes, has_names) = (Layout::Plain, Vec::new(), names.is_some());
        let blank = Row { line, layout, cells: Vec::new(), price_sign: None, excess: 0, fault: None, doubt, notes };
        if let Some(names) = names.filter(|names| header.as_ref().is_none_or(|header| header.names != *names)) {
            header = adopt(Header::of(names), line)?;
        }
        match (&header, cells) {
            (_, Err(fault)) => visit(Row { fault: Some(fault), ..blank })?,
            (_, Ok(cells)) if cells.iter().all(Cell::is_blank) => {}
            (Some(current), Ok(cells)) if !has_names && is_next_header(current, &cells) => {
                header = adopt(Header::in_cells(&cells), line)?;
            }
            (Some(header), Ok(cells)) => visit(under(header, cells, is_grid, blank))?,
            (None, Ok(cells)) if Header::score(&cells) > 0 => header = adopt(Header::in_cells(&cells), line)?,
            (None, Ok(_)) if titles < TITLE_ROWS => titles += 1,
            (None, Ok(_)) => return Err(no_header()),
        }
        Ok(())
    })?;
    header.map(|_| outline).ok_or_else(no_header)
}

/// Files that were joined end to end each bring a header, with columns of its own. A product that
/// only mentions the names of columns gives itself away by a number or a truth value.
fn is_next_header(current: &Header, cells: &[Cell]) -> bool {
    let is_value = |text: &str| {
        let is_number = text.contains(|it: char| it.is_ascii_digit()) && !text.contains(char::is_alphabetic);
        is_number || ["true", "false"].iter().any(|truth| text.eq_ignore_ascii_case(truth))
    };
    let is_name = |text: &str| !is_value(text) || current.names.iter().any(|name| name == text);
    cells.iter().all(|cell| is_name(cell.text.trim())) && Header::score(cells) > 0
}

pub(super) const TOO_MANY_CELLS: &str = "it has more cells than the header; quote a value that holds the separator";

fn under(header: &Header, mut cells: Vec<Cell>, is_grid: bool, blank: Row) -> Row {
    let width = header.names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
    if is_grid {
        // A workbook leaves out its empty cells, and may have remarks beside the table.
        cells.resize(width, Cell::default());
    }
    let fault = match cells.get(width..) {
        None => Some(format!("it has {} of the header's {width} cells; give the empty ones too", cells.len())),
        Some(beyond) => beyond.iter().any(|cell| !cell.is_blank()).then(|| TOO_MANY_CELLS.to_owned()),
    };
    if header.layout == Layout::Plain {
        cells.iter_mut().for_each(|cell| unguard_within(&mut cell.text));
    }
    let excess = cells.len().saturating_sub(header.names.len());
    let cells = header.columns.iter().zip(cells).filter_map(|(column, cell)| Some(((*column)?, cell))).collect();
    Row { layout: header.layout, cells, price_sign: header.price_sign, excess, fault, ..blank }
}
