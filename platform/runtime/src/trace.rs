//! Why a piece of work happens. A batch mixes many causes, so each item carries its own.

use std::fmt;
use std::ops::Deref;
use std::str::FromStr;

use banyan_types::from_text;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

tokio::task_local! {
    static CURRENT: Trace;
}

/// A W3C trace context, and the number of events that led here.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Trace {
    pub id: u128,
    pub span: u64,
    pub sampled: bool,
    pub hops: u8,
}

impl Trace {
    /// The trace of work that nothing else caused.
    pub fn start() -> Self {
        Self { id: fastrand::u128(1..), span: fastrand::u64(1..), sampled: crate::span::sample(), hops: 0 }
    }

    /// The value of a `traceparent` header.
    pub fn traceparent(self) -> String {
        Self { hops: 0, ..self }.to_string()
    }

    /// The trace id as logs and tracing tools write it.
    pub fn id_in_hex(self) -> String {
        format!("{:032x}", self.id)
    }

    /// The trace that log lines name just now.
    pub fn current() -> Option<Self> {
        CURRENT.try_get().ok()
    }

    /// Makes this the current trace while `work` runs.
    pub fn scope<F: Future>(self, work: F) -> impl Future<Output = F::Output> {
        CURRENT.scope(self, work)
    }

    pub fn log(self, write: impl FnOnce()) {
        CURRENT.sync_scope(self, write);
    }

    pub fn with<T>(self, item: T) -> Traced<T> {
        Traced { trace: self, item }
    }
}

/// A `traceparent`, followed by `;` and the hops if there are any.
impl fmt::Display for Trace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Every event has one, and padded formatting takes several times as long.
        let mut text = *b"00-00000000000000000000000000000000-0000000000000000-00";
        hex::encode_to_slice(self.id.to_be_bytes(), &mut text[3..35]).expect("an id has 32 digits");
        hex::encode_to_slice(self.span.to_be_bytes(), &mut text[36..52]).expect("a span has 16 digits");
        text[54] += u8::from(self.sampled);
        f.write_str(str::from_utf8(&text).expect("the digits are ASCII"))?;
        if self.hops > 0 { write!(f, ";{}", self.hops) } else { Ok(()) }
    }
}

impl FromStr for Trace {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (parent, hops) = text.split_once(';').unwrap_or((text, "0"));
        let mut parts = parent.split('-');
        let mut hex = |digits| u128::from_str_radix(parts.next().filter(|part| part.len() == digits)?, 16).ok();
        let mut parse = || {
            let (_version, id, span, flags) = (hex(2)?, hex(32)?, hex(16)?.try_into().ok()?, hex(2)?);
            (id != 0 && span != 0).then_some(Self { id, span, sampled: flags & 1 == 1, hops: hops.parse().ok()? })
        };
        parse().ok_or("not a W3C traceparent")
    }
}

impl Serialize for Trace {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Trace {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from_text(from)
    }
}

/// An item of a batch, with its cause.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Traced<T> {
    pub trace: Trace,
    pub item: T,
}

impl<T> Deref for Traced<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.item
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PARENT: &str = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01";

    #[test]
    fn hops_travel_with_the_trace_but_not_in_its_header() {
        let trace = Trace { hops: 3, ..PARENT.parse().unwrap() };
        assert_eq!(trace.to_string().parse(), Ok(trace));
        assert_eq!(trace.traceparent(), PARENT);
    }

    #[test]
    fn a_malformed_traceparent_is_refused() {
        for text in ["", &PARENT[..40], &PARENT.replace("00f067aa0ba902b7", "0000000000000000")] {
            assert!(text.parse::<Trace>().is_err(), "{text}");
        }
    }
}
