//! Notices a change to the file. It reads the contents, so it does not matter how they got there:
//! by an edit in place, a rename, or the swap of a link as Kubernetes does it.

use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::task::block_in_place;
use tokio::time::{Instant, sleep};

use super::{Config, Source};

const POLL: Duration = Duration::from_millis(100);
/// How long new contents must stay the same, since the first half of a file may be valid too.
const SETTLE: Duration = Duration::from_millis(400);
/// What stopped a change, such as a database that was down, may pass.
const RETRY: Duration = Duration::from_secs(2);

/// The text, `None` if there is no file, or why it cannot be read.
type Contents = Result<Option<String>, String>;

pub(crate) struct Watch {
    source: Source,
    hangup: Signal,
    seen: Contents,
    /// Whether there has been any text, whose loss would then be an accident.
    has_had_text: bool,
    due: Option<Instant>,
}

impl Watch {
    /// Also gives the configuration as it is now.
    pub(crate) fn start(source: Source) -> anyhow::Result<(Self, Config)> {
        let text = source.read()?;
        let config = source.parse(text.as_deref().unwrap_or_default())?;
        let (hangup, has_had_text) = (signal(SignalKind::hangup())?, is_text(text.as_deref()));
        Ok((Self { source, hangup, seen: Ok(text), has_had_text, due: None }, config))
    }

    /// Waits for a change, or for SIGHUP.
    pub(crate) async fn changed(&mut self) -> anyhow::Result<Config> {
        loop {
            let is_told = tokio::select! { _ = self.hangup.recv() => true, () = sleep(POLL) => false };
            let contents = block_in_place(|| self.source.read()).map_err(|error| format!("{error:#}"));
            if contents != self.seen {
                (self.seen, self.due) = (contents, Some(Instant::now() + SETTLE));
            }
            if is_told || self.due.is_some_and(|due| due <= Instant::now()) {
                self.due = None;
                return self.load();
            }
        }
    }

    /// Has the same contents offered again in a while.
    pub(crate) fn retry(&mut self) {
        self.due = Some(Instant::now() + RETRY);
    }

    fn load(&mut self) -> anyhow::Result<Config> {
        let (text, file) = (self.seen.clone().map_err(|why| anyhow!(why))?, self.source.file.display());
        if self.has_had_text {
            let text = text.as_deref().with_context(|| format!("{file} is gone"))?;
            ensure!(is_text(Some(text)), "{file} is empty; to ask for the defaults, leave a comment in it");
        }
        self.has_had_text |= is_text(text.as_deref());
        self.source.parse(&text.unwrap_or_default())
    }
}

fn is_text(contents: Option<&str>) -> bool {
    contents.is_some_and(|text| !text.trim().is_empty())
}
