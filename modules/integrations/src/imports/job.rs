//! An import as staff see it.

use banyan_platform::Time;
use banyan_types::{Currency, id, names, text};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::excerpt::excerpt;

id!(pub(crate) ImportId);

text!(pub(crate) SheetName, 1..=255);

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams, ToSchema)]
#[serde(default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
#[schema(as = ImportOptions)]
pub(crate) struct Options {
    /// Of the prices that do not name their own.
    #[param(inline)]
    pub currency: Option<Currency>,
    /// Reports what would happen, and changes nothing.
    pub dry_run: bool,
    /// Settles numbers such as 1,234 where the rest of the file does not.
    #[param(inline)]
    pub decimal_mark: Option<DecimalMark>,
    /// Chooses in a workbook with several tables of products.
    #[param(inline)]
    pub sheet: Option<SheetName>,
}

names! {
    pub(crate) enum DecimalMark {
        Point = "point",
        Comma = "comma",
    }
}

names! {
    #[schema(as = ImportStatus)]
    pub(crate) enum Status {
        Receiving = "receiving",
        Queued = "queued",
        Running = "running",
        Done = "done",
        /// The file cannot be read, and nothing was changed.
        Failed = "failed",
        /// What had been applied stays.
        Cancelled = "cancelled",
    }
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub(crate) struct Import {
    pub id: ImportId,
    pub status: Status,
    pub options: Options,
    pub actor: String,
    /// The rows below the header. Null until the whole file has been checked.
    pub total_rows: Option<i64>,
    pub done_rows: i64,
    pub counts: Counts,
    /// Why it failed or, while it is running, what it is waiting for.
    pub error: Option<String>,
    #[schema(value_type = String, format = DateTime)]
    pub created_at: Time,
}

#[derive(Clone, Copy, Debug, Default, Serialize, ToSchema)]
#[schema(as = ImportCounts)]
pub(crate) struct Counts {
    pub created: i64,
    pub changed: i64,
    pub unchanged: i64,
    pub skipped: i64,
    /// The entries in the report, skipped rows included.
    pub notes: i64,
}

names! {
    #[schema(as = ImportNoteKind)]
    pub(crate) enum NoteKind {
        /// The row, or its stock, was not imported.
        Skipped = "skipped",
        /// It was imported, but not quite as it was written.
        Noted = "noted",
    }
}

/// An entry in the report.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[schema(as = ImportNote)]
pub(crate) struct Note {
    /// Its place in the report, from 1.
    pub number: i64,
    /// Where the row begins in the file.
    pub line: i64,
    pub kind: NoteKind,
    pub sku: Option<String>,
    pub reason: String,
}

/// What became of one batch.
#[derive(Default)]
pub(crate) struct Tally {
    pub done_rows: i64,
    pub counts: Counts,
    /// Numbered from 1 within the batch.
    pub notes: Vec<Note>,
}

impl Tally {
    pub(crate) fn note(&mut self, line: i64, kind: NoteKind, sku: Option<&str>, reason: &str) {
        self.counts.notes += 1;
        self.counts.skipped += i64::from(kind == NoteKind::Skipped);
        self.notes.push(Note { number: self.counts.notes, line, kind, sku: sku.map(excerpt), reason: excerpt(reason) });
    }
}
