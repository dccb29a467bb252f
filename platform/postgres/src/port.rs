//! Choosing the server's port, and remembering it so that URLs stay valid.

use std::fs;
use std::io::ErrorKind;
use std::net::{Ipv4Addr, TcpListener};
use std::ops::Range;
use std::path::Path;

use anyhow::Result;

/// Below the ports that systems give to outgoing connections, one of which could otherwise take
/// ours while the server is down.
const PORTS: Range<u16> = 20_000..32_768;
const ATTEMPTS: u32 = 10;

/// Calls `start` with the port saved in `file`, or another if that is taken, and saves the port
/// that it returns.
pub(crate) fn settle(file: &Path, start: impl Fn(u16) -> Result<u16>) -> Result<u16> {
    let saved = fs::read_to_string(file).ok().and_then(|text| text.trim().parse().ok());
    let mut candidate = saved.map_or_else(random, Ok)?;
    let mut attempt = 1;
    // Starting first and asking afterwards leaves no moment in which a checked port can be lost.
    let port = loop {
        match start(candidate) {
            Err(_) if attempt < ATTEMPTS && is_taken(candidate) => (candidate, attempt) = (random()?, attempt + 1),
            outcome => break outcome?,
        }
    };
    if saved != Some(port) {
        fs::write(file, format!("{port}\n"))?;
    }
    Ok(port)
}

fn random() -> Result<u16> {
    Ok(PORTS.start + u16::try_from(getrandom::u32()? % u32::from(PORTS.end - PORTS.start))?)
}

fn is_taken(port: u16) -> bool {
    TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_err_and(|error| error.kind() == ErrorKind::AddrInUse)
}
