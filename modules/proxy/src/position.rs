//! One module as the routing has placed it, and how a request finds its way there.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Instant;

use axum::extract::Request;
use axum::http::{HeaderName, HeaderValue};
use axum::response::{IntoResponse, Response};
use banyan_platform::api::{Canary, CanaryReport, Peer};
use banyan_platform::host::{Instance, Placement};
use banyan_platform::http::measure;

use crate::forward::{Forwarder, Upstream};
use crate::routing::{Route, Stage};
use crate::shadow::{Shadow, ShadowReport};
use crate::surface::Surface;

const ROUTE: HeaderName = HeaderName::from_static("banyan-route");

#[derive(Clone)]
pub(crate) enum Position {
    Local(Arc<Instance>),
    /// It runs here, and some of its traffic also or instead goes to a candidate.
    Leaving(Arc<Instance>, Arc<Departure>),
    Remote(Arc<Departure>),
}

/// A [`Route`] in use. It lasts, with its results, for as long as that route is unchanged.
pub struct Departure {
    pub route: Route,
    upstream: Upstream,
    pub(crate) surface: Arc<Surface>,
    trial: Trial,
}

enum Trial {
    Shadow(Arc<Shadow>),
    Canary(Arc<Canary>),
    Over,
}

/// Who has answered.
pub(crate) enum Served {
    Local(Response),
    Remote(Response),
}

impl Position {
    pub(crate) fn instance(&self) -> Option<&Arc<Instance>> {
        match self {
            Self::Local(instance) | Self::Leaving(instance, _) => Some(instance),
            Self::Remote(_) => None,
        }
    }

    pub(crate) fn departure(&self) -> Option<&Arc<Departure>> {
        match self {
            Self::Leaving(_, departure) | Self::Remote(departure) => Some(departure),
            Self::Local(_) => None,
        }
    }

    /// Where calls from other modules go.
    pub(crate) fn placement(&self) -> Placement {
        match self {
            Self::Local(instance) => Placement::Local(Arc::clone(instance)),
            Self::Leaving(instance, departure) => match &departure.trial {
                Trial::Canary(canary) if departure.route.only.is_empty() => {
                    Placement::Split(Arc::clone(instance), Arc::clone(canary))
                }
                _ => Placement::Local(Arc::clone(instance)),
            },
            Self::Remote(departure) => Placement::Remote(Arc::clone(departure.peer())),
        }
    }

    // The rarer ways are boxed, or every local request would carry and copy their large futures.
    pub(crate) async fn serve(&self, request: Request, client: IpAddr) -> Served {
        match self {
            Self::Leaving(instance, departure) if departure.covers(&request) => {
                Box::pin(departure.try_out(instance, request, client)).await
            }
            Self::Local(instance) | Self::Leaving(instance, _) => Served::Local(instance.serve(request).await),
            Self::Remote(departure) => Box::pin(departure.forward(request, client)).await,
        }
    }
}

impl Departure {
    pub(crate) fn new(route: Route, peer: Arc<Peer>, forwarder: Forwarder, surface: Arc<Surface>) -> Self {
        let upstream = Upstream { forwarder, peer, patience: route.patience };
        let trial = match &route.stage {
            Stage::Shadow(rules) => {
                Trial::Shadow(Arc::new(Shadow::new(rules.clone(), upstream.clone(), Arc::clone(&surface))))
            }
            Stage::Canary(rules) => Trial::Canary(Arc::new(Canary::new(Arc::clone(&upstream.peer), *rules))),
            Stage::Remote => Trial::Over,
        };
        Self { route, upstream, surface, trial }
    }

    pub fn peer(&self) -> &Arc<Peer> {
        &self.upstream.peer
    }

    pub fn shadow(&self) -> Option<ShadowReport> {
        if let Trial::Shadow(shadow) = &self.trial { Some(shadow.report()) } else { None }
    }

    pub fn canary(&self) -> Option<CanaryReport> {
        if let Trial::Canary(canary) = &self.trial { Some(canary.report()) } else { None }
    }

    /// A request that has been forwarded once stays here.
    fn covers(&self, request: &Request) -> bool {
        let only = &self.route.only;
        !Forwarder::has_passed(request.headers())
            && (only.is_empty()
                || self
                    .surface
                    .route_of(request.method(), request.uri().path())
                    .is_some_and(|route| only.contains(route)))
    }

    async fn try_out(&self, instance: &Arc<Instance>, request: Request, client: IpAddr) -> Served {
        match &self.trial {
            Trial::Shadow(shadow) => Served::Local(shadow.serve(instance, request, client).await),
            Trial::Canary(canary) => crate::canary::serve(canary, &self.upstream, instance, request, client).await,
            Trial::Over => self.forward(request, client).await,
        }
    }

    async fn forward(&self, request: Request, client: IpAddr) -> Served {
        let (began, method, uri) = (Instant::now(), request.method().clone(), request.uri().clone());
        let outcome = self.upstream.forward(request, client).await;
        // The service measures what it answers, but alerts must also see what it never did.
        if let Err(error) = &outcome
            && let Some(route) = self.surface.route_of(&method, uri.path())
        {
            measure(route.clone(), error.status(), began.elapsed());
        }
        Served::Remote(outcome.into_response())
    }
}

impl IntoResponse for Served {
    fn into_response(self) -> Response {
        let (mut response, route) = match self {
            Self::Local(response) => (response, "local"),
            Self::Remote(response) => (response, "remote"),
        };
        response.headers_mut().insert(ROUTE, HeaderValue::from_static(route));
        response
    }
}
