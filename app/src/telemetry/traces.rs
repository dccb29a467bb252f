//! Hands the platform's spans to OpenTelemetry, which sends them in batches from a thread of its own.

use std::sync::Arc;
use std::time::SystemTime;

use banyan_platform::span::{self, FinishedSpan};
use opentelemetry::trace::{SpanContext, SpanId, SpanKind, Status, TraceFlags, TraceState};
use opentelemetry::{InstrumentationScope, KeyValue};
use opentelemetry_otlp::{SpanExporter, WithExportConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::{BatchSpanProcessor, SpanData, SpanProcessor};

use crate::config::Telemetry;

/// Sends what is still queued when it is dropped.
pub(crate) struct Traces(Arc<BatchSpanProcessor>);

impl Traces {
    /// `None` unless a collector is configured.
    pub(super) fn start(settings: &Telemetry) -> anyhow::Result<Option<Self>> {
        let Some(url) = &settings.otlp_url else { return Ok(None) };
        let endpoint = format!("{}/v1/traces", url.as_str().trim_end_matches('/').trim_end_matches("/v1/traces"));
        let exporter = SpanExporter::builder().with_http().with_endpoint(endpoint).build()?;
        let mut processor = BatchSpanProcessor::builder(exporter).build();
        processor.set_resource(&Resource::builder().with_service_name(settings.service_name.clone()).build());

        let processor = Arc::new(processor);
        let sink = Arc::clone(&processor);
        span::export_to(move |span| sink.on_end(convert(span)), settings.sample);
        Ok(Some(Self(processor)))
    }
}

impl Drop for Traces {
    fn drop(&mut self) {
        if let Err(error) = self.0.force_flush() {
            tracing::warn!(%error, "the last spans were not exported");
        }
    }
}

fn convert(FinishedSpan { trace, parent, name, kind, began, attributes, failed }: FinishedSpan) -> SpanData {
    SpanData {
        span_context: SpanContext::new(
            trace.id.into(),
            trace.span.into(),
            TraceFlags::SAMPLED,
            false,
            TraceState::NONE,
        ),
        parent_span_id: parent.map_or(SpanId::INVALID, SpanId::from),
        parent_span_is_remote: kind == span::SpanKind::Server,
        span_kind: match kind {
            span::SpanKind::Server => SpanKind::Server,
            span::SpanKind::Client => SpanKind::Client,
            span::SpanKind::Consumer => SpanKind::Consumer,
            span::SpanKind::Internal => SpanKind::Internal,
        },
        name: name.into(),
        start_time: began,
        end_time: SystemTime::now(),
        attributes: attributes.into_iter().map(|(key, value)| KeyValue::new(key, value)).collect(),
        dropped_attributes_count: 0,
        events: <_>::default(),
        links: <_>::default(),
        status: if failed { Status::error("") } else { Status::Unset },
        instrumentation_scope: InstrumentationScope::builder("banyan").build(),
    }
}
