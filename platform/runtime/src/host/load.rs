//! Work that gives way: it is refused first when the process is pressed, and can be switched off.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use axum::extract::Request;
use axum::middleware::{self, Next};
use axum::response::IntoResponse;
use parking_lot::Mutex;
use tokio::time::Instant;
use utoipa_axum::router::OpenApiRouter;

use crate::{Error, Result};

/// How long after the last sign of overload lesser work stays refused.
const CALM_AFTER: Duration = Duration::from_secs(1);

/// How hard pressed this process is.
#[derive(Default)]
pub struct Load {
    pressed_at: Mutex<Option<Instant>>,
    switched_off: ArcSwap<BTreeSet<String>>,
}

impl Load {
    /// Says that work which matters is nearing its limit.
    pub fn press(&self) {
        *self.pressed_at.lock() = Some(Instant::now());
    }

    /// Names all the lesser work that is off from now on.
    pub fn switch_off(&self, names: BTreeSet<String>) {
        self.switched_off.store(Arc::new(names));
    }
}

/// One named kind of work that matters less than checkout, such as `search`.
#[derive(Clone)]
pub struct Lesser {
    pub(super) name: &'static str,
    pub(super) load: Arc<Load>,
}

impl Lesser {
    /// Ask before each piece of the work. A refusal is an outage: 503 with `Retry-After`.
    pub fn admit(&self) -> Result<()> {
        let why = if self.load.switched_off.load().contains(self.name) {
            "is switched off"
        } else if self.load.pressed_at.lock().is_some_and(|at| at.elapsed() < CALM_AFTER) {
            "is paused while the shop is busy"
        } else {
            return Ok(());
        };
        metrics::counter!("banyan_shed_total", "what" => self.name).increment(1);
        Err(Error::unavailable(format!("{} {why}", self.name)))
    }

    /// Asks for every request to these routes.
    pub fn guard(self, routes: OpenApiRouter) -> OpenApiRouter {
        routes.route_layer(middleware::from_fn(move |request: Request, next: Next| {
            let admitted = self.admit();
            async move {
                match admitted {
                    Ok(()) => next.run(request).await,
                    Err(refusal) => refusal.into_response(),
                }
            }
        }))
    }
}
