//! How the events of one transaction lie in a row of the log: a JSON array, compressed with zstd.
//!
//! They are much alike, so they shrink to about a tenth. Postgres's own compression leaves twice
//! as much, and would take the time of the one part that cannot be given more replicas.

use std::cell::RefCell;

use serde::{Deserialize, Serialize};
use zstd::bulk::{Compressor, Decompressor};

use crate::{Error, Result, Trace};

const LEVEL: i32 = 1;

thread_local! {
    // Kept, because making one takes longer than a small entry does.
    static COMPRESSOR: RefCell<Compressor<'static>> = Compressor::new(LEVEL).expect("zstd has this level").into();
    static DECOMPRESSOR: RefCell<Decompressor<'static>> = RefCell::default();
}

/// An event within an entry. Its id, time and position follow from the entry's.
#[derive(Serialize, Deserialize)]
pub(super) struct Stored<S, D> {
    #[serde(rename = "type")]
    pub kind: S,
    pub version: u32,
    pub subject: S,
    pub trace: Trace,
    pub data: D,
}

/// The length of the JSON, which is stored with it, and its compressed form.
pub(super) fn pack(json: &[u8]) -> Result<(i32, Vec<u8>)> {
    let packed = COMPRESSOR.with_borrow_mut(|it| it.compress(json)).map_err(Error::fault)?;
    Ok((json.len().try_into().map_err(Error::fault)?, packed))
}

pub(super) fn unpack(bytes: i32, packed: &[u8]) -> Result<String> {
    let bytes = bytes.try_into().map_err(Error::fault)?;
    let json = DECOMPRESSOR.with_borrow_mut(|it| it.decompress(packed, bytes)).map_err(Error::fault)?;
    String::from_utf8(json).map_err(Error::fault)
}
