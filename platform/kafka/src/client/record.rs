//! An event as a Kafka record, in the binary mode of CloudEvents.

use std::fmt::{Display, Write};
use std::str::FromStr;

use banyan_platform::events::{Envelope, Span, SpecVersion};
use rdkafka::Message;
use rdkafka::message::{Header, Headers, OwnedHeaders};
use serde_json::value::RawValue;

/// The [`Span`] of the log's entry that holds the event, as JSON.
const SPAN: &str = "banyan_entry";
/// Marks a record that has no value, because the event's data is more than the brokers take.
const OMITTED: &str = "ce_dataomitted";

pub(super) struct Record {
    pub span: Span,
    pub position: i64,
    pub content: Content,
}

pub(super) enum Content {
    Wanted(Envelope),
    /// Wanted, but only the log has it.
    Omitted,
    Unwanted,
}

/// What the events of one entry have in common is written out once.
pub(super) struct Shared {
    span: String,
    time: String,
}

impl Shared {
    pub(super) fn new(span: Span, event: &Envelope) -> Self {
        Self { span: banyan_platform::db::json(&span), time: event.time.to_rfc3339() }
    }
}

pub(super) fn headers(event: &Envelope, shared: &Shared, has_data: bool) -> OwnedHeaders {
    let all: [(&str, &dyn Display); 12] = [
        ("ce_position", &event.position),
        ("ce_type", &event.kind),
        (SPAN, &shared.span),
        ("ce_specversion", &"1.0"),
        ("ce_id", &event.id),
        ("ce_source", &event.source),
        ("ce_subject", &event.subject),
        ("ce_time", &shared.time),
        ("ce_dataversion", &event.dataversion),
        ("ce_traceparent", &event.traceparent),
        ("ce_hops", &event.hops),
        if has_data { ("content-type", &"application/json") } else { (OMITTED, &true) },
    ];
    let mut text = String::with_capacity(256);
    all.into_iter().fold(OwnedHeaders::new_with_capacity(12), |headers, (key, value)| {
        text.clear();
        write!(text, "{value}").expect("a string takes any text");
        headers.insert(Header { key, value: Some(&text) })
    })
}

impl Record {
    /// None if no relay wrote it.
    pub(super) fn read(message: &impl Message, types: &[String]) -> Option<Self> {
        let headers = message.headers()?;
        let span: Span = serde_json::from_str(text(headers, SPAN)?).ok()?;
        let (position, kind) = (parsed(headers, "ce_position")?, text(headers, "ce_type")?);
        let content = match message.payload() {
            _ if !types.iter().any(|wanted| wanted == kind) => Content::Unwanted,
            None => Content::Omitted,
            Some(data) => Content::Wanted(Envelope {
                specversion: SpecVersion::V1,
                id: parsed(headers, "ce_id")?,
                source: parsed(headers, "ce_source")?,
                kind: kind.to_owned(),
                subject: parsed(headers, "ce_subject")?,
                time: parsed(headers, "ce_time")?,
                dataversion: parsed(headers, "ce_dataversion")?,
                position: parsed(headers, "ce_position")?,
                traceparent: parsed(headers, "ce_traceparent")?,
                hops: parsed(headers, "ce_hops")?,
                data: serde_json::from_slice::<Box<RawValue>>(data).ok()?,
            }),
        };
        let is_within = 0 <= span.after.position && span.after.position < position && position <= span.end.position;
        is_within.then_some(Self { span, position, content })
    }
}

fn text<'a>(headers: &'a impl Headers, key: &str) -> Option<&'a str> {
    str::from_utf8(headers.iter().find(|header| header.key == key)?.value?).ok()
}

fn parsed<T: FromStr>(headers: &impl Headers, key: &str) -> Option<T> {
    text(headers, key)?.parse().ok()
}
