//! The serving end of an API: one `/internal` route an operation.

use std::sync::Arc;

use axum::Extension;
use axum::body::Bytes;
use axum::extract::DefaultBodyLimit;
use axum::http::StatusCode;
use axum::routing::{MethodRouter, post};
use serde::Serialize;
use serde::de::DeserializeOwned;
use utoipa::ToSchema;

use super::peer::BODY_LIMIT;
use super::{Answers, Batch, has_failed};
use crate::host::PartlyFailed;
use crate::http::Json;
use crate::span::{SpanKind, enter_each};
use crate::{Error, Schema};

#[derive(Clone)]
pub struct Operation {
    pub name: &'static str,
    pub request: fn() -> Schema,
    pub done: fn() -> Schema,
    pub refusal: fn() -> Schema,
    pub(crate) route: MethodRouter,
}

impl Operation {
    #[doc(hidden)]
    pub fn new<A, I, T, R, F>(name: &'static str, api: &Arc<A>, local: fn(Arc<A>, Batch<I>) -> F) -> Self
    where
        A: Send + Sync + ?Sized + 'static,
        I: DeserializeOwned + ToSchema + Send + 'static,
        T: Serialize + ToSchema + Send + 'static,
        R: Serialize + ToSchema + Send + 'static,
        F: Future<Output = Answers<T, R>> + Send + 'static,
    {
        let api = Arc::clone(api);
        let handler = move |body: Bytes| async move {
            // Unlike a public route, this lets unknown fields pass: the caller may be a release ahead.
            let mut batch: Batch<I> =
                serde_json::from_slice(&body).map_err(|error| Error::new(StatusCode::BAD_REQUEST, error))?;
            let _spans = enter_each(&mut batch, SpanKind::Server, name);
            let answers = tokio::spawn(local(api, batch)).await.map_err(Error::fault)?;
            Ok::<_, Error>((has_failed(&answers).then_some(Extension(PartlyFailed)), Json(answers)))
        };
        let route = post(handler).layer(DefaultBodyLimit::max(BODY_LIMIT));
        Self { name, request: Schema::of::<I>, done: Schema::of::<T>, refusal: Schema::of::<R>, route }
    }
}
