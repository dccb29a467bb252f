//! The strangler fig. Every request for a module comes through here, and is served by the module in
//! this process or forwarded to the process that has taken it over. It holds no business rule.

mod forward;
mod routing;

use std::net::IpAddr;
use std::sync::Arc;

use anyhow::Context;
use axum::extract::Request;
use axum::http::{HeaderName, HeaderValue};
use axum::response::{IntoResponse, Response};
use banyan_platform::api::Peer;
use banyan_platform::host::{Host, Placement, Slot};
use secrecy::SecretString;

pub use crate::forward::Forwarder;
pub use crate::routing::{Mode, Route, Routing};

const ROUTE: HeaderName = HeaderName::from_static("banyan-route");

pub struct Proxy {
    host: Arc<Host>,
    service_token: SecretString,
    forwarder: Forwarder,
    /// The paths that modules own outside `/v1`.
    prefixes: Vec<(&'static str, Arc<Slot>)>,
}

impl Proxy {
    pub fn new(host: Arc<Host>, service_token: SecretString) -> anyhow::Result<Self> {
        let mut prefixes = Vec::new();
        for slot in host.slots() {
            prefixes
                .extend(host.describe(slot.module())?.prefixes.into_iter().map(|prefix| (prefix, Arc::clone(slot))));
        }
        Ok(Self { host, forwarder: Forwarder::new(&service_token), service_token, prefixes })
    }

    pub fn forwarder(&self) -> &Forwarder {
        &self.forwarder
    }

    /// Puts every module where `routing` says. One that it does not name is local.
    pub async fn apply(&self, routing: &Routing) -> anyhow::Result<()> {
        let mut placements = Vec::new();
        for slot in self.host.slots() {
            let module = slot.module();
            placements.push(match routing.get(module.name).unwrap_or(&Route::Local) {
                Route::Local => Placement::Local(self.host.open(module).await?),
                Route::Remote(url) => {
                    let peer = Peer::new(module.name, url, &self.service_token);
                    Placement::Remote(Arc::new(peer.with_context(|| format!("modules.{}.url", module.name))?))
                }
            });
        }
        self.host.slots().iter().zip(placements).for_each(|(slot, placement)| _ = slot.place(placement));
        // Only now, since a worker may call any other module.
        self.host.instances().for_each(|instance| instance.start_workers());
        Ok(())
    }

    /// The module whose prefix the path has.
    pub fn owner(&self, path: &str) -> Option<&Arc<Slot>> {
        match path.strip_prefix("/v1/").or_else(|| path.strip_prefix("/internal/")) {
            Some(rest) => self.host.slot(rest.split('/').next()?),
            None => self.prefixes.iter().find(|(prefix, _)| path.starts_with(prefix)).map(|(_, slot)| slot),
        }
    }

    pub async fn serve(&self, slot: &Slot, request: Request, client: IpAddr) -> Response {
        let (mut response, route) = match &*slot.placement() {
            Placement::Local(instance) => (instance.serve(request).await, "local"),
            Placement::Remote(peer) => (self.forwarder.forward(peer, request, client).await.into_response(), "remote"),
            Placement::Stopped => (slot.stopped().into_response(), "local"),
        };
        response.headers_mut().insert(ROUTE, HeaderValue::from_static(route));
        response
    }
}
