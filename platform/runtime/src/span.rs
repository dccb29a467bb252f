//! Timed steps of a trace. Only a sampled trace records any, so the others cost nothing.

use std::fmt::Display;
use std::sync::OnceLock;
use std::time::SystemTime;

use crate::{Trace, Traced};

type Export = Box<dyn Fn(FinishedSpan) + Send + Sync>;

/// Where spans go, and the share of new traces that are sampled.
static EXPORTER: OnceLock<(Export, f64)> = OnceLock::new();

pub fn export_to(export: impl Fn(FinishedSpan) + Send + Sync + 'static, sample: f64) {
    EXPORTER.get_or_init(|| (Box::new(export), sample));
}

pub(crate) fn sample() -> bool {
    EXPORTER.get().is_some_and(|(_, share)| fastrand::f64() < *share)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SpanKind {
    Server,
    Client,
    Consumer,
    Internal,
}

#[derive(Debug)]
pub struct FinishedSpan {
    pub trace: Trace,
    /// `None` for the first span of a trace.
    pub parent: Option<u64>,
    pub name: String,
    pub kind: SpanKind,
    pub began: SystemTime,
    pub attributes: Vec<(&'static str, String)>,
    pub failed: bool,
}

/// Ends when it is dropped.
#[must_use]
pub struct Span(Option<Box<FinishedSpan>>);

impl Trace {
    /// Begins a span, and makes this the trace of whatever happens within it.
    pub fn enter(&mut self, kind: SpanKind, name: impl Display) -> Span {
        if !self.sampled || EXPORTER.get().is_none() {
            return Span(None);
        }
        let parent = Some(std::mem::replace(&mut self.span, fastrand::u64(1..)));
        let (name, began, attributes) = (name.to_string(), SystemTime::now(), Vec::new());
        Span(Some(Box::new(FinishedSpan { trace: *self, parent, name, kind, began, attributes, failed: false })))
    }
}

/// A batch has no trace of its own: each sampled item gets a span of the batch's length in its trace.
pub fn enter_each<T>(batch: &mut [Traced<T>], kind: SpanKind, name: impl Display) -> Vec<Span> {
    let size = batch.len();
    let sampled = batch.iter_mut().filter(|item| item.trace.sampled);
    sampled.map(|item| item.trace.enter(kind, &name).with("batch.size", size)).collect()
}

impl Span {
    pub fn with(mut self, key: &'static str, value: impl Display) -> Self {
        self.edit(|span| span.attributes.push((key, value.to_string())));
        self
    }

    /// Changes what will be exported, if anything will.
    pub fn edit(&mut self, change: impl FnOnce(&mut FinishedSpan)) {
        self.0.as_deref_mut().map(change);
    }
}

impl Drop for Span {
    fn drop(&mut self) {
        if let Some((span, (export, _))) = self.0.take().zip(EXPORTER.get()) {
            export(*span);
        }
    }
}
