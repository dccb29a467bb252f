use axum::body::Body;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use banyan_platform::Result;
use futures_util::{Stream, StreamExt, stream};

/// Appends `<name>text</name>`, leaving out the characters that XML cannot hold even when escaped.
pub(super) fn element(xml: &mut String, name: &str, text: &str) {
    let text = text.replace(|it| !matches!(it, '\t' | '\n' | '\r' | ' '..='\u{FFFD}' | '\u{10000}'..), "");
    xml.extend(["<", name, ">", &quick_xml::escape::escape(&text), "</", name, ">"]);
}

/// A failure midway breaks the connection, so that nobody takes a part for the whole.
pub(super) fn document(
    opening: &str,
    middle: impl Stream<Item = Result<String>> + Send + 'static,
    closing: &str,
) -> Response {
    let opening = format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n{opening}\n");
    let parts = stream::iter([Ok(opening)]).chain(middle).chain(stream::iter([Ok(closing.to_owned())]));
    // Its links may come from the request's headers, so no shared cache may give it to another.
    let headers = [(header::CONTENT_TYPE, "application/xml; charset=utf-8"), (header::CACHE_CONTROL, "private")];
    (headers, Body::from_stream(parts)).into_response()
}
