//! Logs go to standard error: readable on a terminal, JSON elsewhere. `RUST_LOG` sets the level.

use std::fmt;
use std::io::{IsTerminal, stderr};

use banyan_platform::Trace;
use tracing::{Event, Subscriber};
use tracing_subscriber::EnvFilter;
use tracing_subscriber::fmt::format::{Format, Json, JsonFields, Writer};
use tracing_subscriber::fmt::{FmtContext, FormatEvent};
use tracing_subscriber::registry::LookupSpan;

pub(super) fn start() {
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| "warn,banyan=info".into());
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(stderr);
    if stderr().is_terminal() {
        logs.compact().init();
    } else {
        let json = Format::default().json().flatten_event(true).with_current_span(false).with_span_list(false);
        logs.json().event_format(WithTraceId { json, of_process: Trace::start() }).init();
    }
}

struct WithTraceId {
    json: Format<Json>,
    /// For lines that no request, saga or worker has caused.
    of_process: Trace,
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> FormatEvent<S, JsonFields> for WithTraceId {
    fn format_event(&self, context: &FmtContext<'_, S, JsonFields>, mut out: Writer<'_>, event: &Event) -> fmt::Result {
        let mut object = String::new();
        self.json.format_event(context, Writer::new(&mut object), event)?;
        let id = Trace::current().unwrap_or(self.of_process).id_in_hex();
        write!(out, r#"{{"trace_id":"{id}",{}"#, &object[1..])
    }
}
