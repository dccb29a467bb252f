//! An import's file, which is stored and read back a piece at a time.

use std::io::{self, Cursor, Read};
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::http::StatusCode;
use banyan_platform::db::Db;
use banyan_platform::{Error, Result};
use futures_util::StreamExt;
use tokio::runtime::Handle;
use tokio::time::timeout;

use super::job::ImportId;

const MAX_BYTES: u64 = 2 << 30;
const PIECE_BYTES: usize = 1 << 20;
/// How long a client may send nothing.
const STALLED: Duration = Duration::from_secs(30);

pub(super) async fn store(db: &Db, id: ImportId, body: Body) -> Result<()> {
    let check = |bytes| match bytes {
        ..=MAX_BYTES => Ok(()),
        _ => Err(Error::new(StatusCode::PAYLOAD_TOO_LARGE, format!("the file is over {} GiB", MAX_BYTES >> 30))),
    };
    let save = async |number: i32, bytes: Vec<u8>| {
        sqlx::query!("INSERT INTO import_pieces VALUES ($1, $2, $3)", id.0, number, bytes).execute(db).await
    };
    check(body.size_hint().lower())?;
    let (mut chunks, mut piece, mut number, mut received) = (body.into_data_stream(), Vec::new(), 0, 0);
    let stalled = |_| Error::new(StatusCode::REQUEST_TIMEOUT, "the file came too slowly");
    while let Some(chunk) = timeout(STALLED, chunks.next()).await.map_err(stalled)? {
        let chunk = chunk.map_err(|_| Error::new(StatusCode::BAD_REQUEST, "the upload broke off"))?;
        received += chunk.len() as u64;
        check(received)?;
        piece.extend_from_slice(&chunk);
        if piece.len() >= PIECE_BYTES {
            save(number, std::mem::take(&mut piece)).await?;
            number += 1;
        }
    }
    if received == 0 {
        return Err(Error::invalid("body", "the file is empty"));
    }
    save(number, piece).await?;
    Ok(())
}

/// Reads a stored file from its start. It blocks, so it is for a thread of its own.
pub(super) struct Upload<'a> {
    db: &'a Db,
    id: ImportId,
    next: i32,
    piece: Cursor<Vec<u8>>,
}

impl<'a> Upload<'a> {
    pub(super) fn open(db: &'a Db, id: ImportId) -> Self {
        Self { db, id, next: 0, piece: Cursor::default() }
    }
}

impl Read for Upload<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.piece.position() == self.piece.get_ref().len() as u64 {
            let piece = sqlx::query_scalar!(
                "SELECT bytes FROM import_pieces WHERE import_id = $1 AND number = $2",
                self.id.0,
                self.next
            );
            let piece = Handle::current().block_on(piece.fetch_optional(self.db)).map_err(io::Error::other)?;
            (self.piece, self.next) = (Cursor::new(piece.unwrap_or_default()), self.next + 1);
        }
        self.piece.read(buffer)
    }
}
