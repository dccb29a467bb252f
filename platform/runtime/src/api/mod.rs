//! Module APIs. Every operation is idempotent, takes a batch and answers each item, so a call can
//! be repeated and a remote module costs one round trip a batch.

mod answer;
mod canary;
mod client;
mod operation;
mod peer;
mod scan;
mod upload;

use std::sync::Arc;

pub use self::answer::{Answer, Never, one_by_one, only};
pub use self::canary::{Canary, CanaryReport, CanaryRules};
pub use self::client::Client;
pub use self::operation::Operation;
pub use self::peer::Peer;
pub use self::scan::Scan;
use crate::Traced;

/// What an operation takes.
pub type Batch<T> = Vec<Traced<T>>;

/// What an operation gives: one answer an item, in order.
pub type Answers<T, R = Never> = Vec<Answer<T, R>>;

/// Implemented by [`api!`](crate::api!) for `dyn TheTrait`.
pub trait Api: Send + Sync + 'static {
    const MODULE: &'static str;

    /// The trait as a caller holds it, wherever the module runs.
    fn client(client: Client<Self>) -> Arc<Self>;

    fn operations(api: &Arc<Self>) -> Vec<Operation>;
}

/// Declares a module's API once. The trait, its HTTP client and its `/internal` routes follow.
///
/// `fn reserve(Reserve) -> Answer<(), Refusal>;` becomes
/// `async fn reserve(&self, batch: Batch<Reserve>) -> Answers<(), Refusal>`, served at
/// `POST /internal/<module>/reserve`. Write `query` for `fn` if it is a short read, which may then
/// be retried and hedged.
#[macro_export]
macro_rules! api {
    (@repeat fn) => { $crate::outbound::Repeat::Never };
    (@repeat query) => { $crate::outbound::Repeat::Hedged };
    ($(#[$meta:meta])* pub trait $api:ident in $module:literal {
        $($(#[$doc:meta])* $kind:ident $operation:ident($request:ty) -> Answer<$done:ty $(, $refusal:ty)?>;)+
    }) => {
        $(#[$meta])*
        #[$crate::__private::async_trait]
        pub trait $api: Send + Sync {
            $(
                $(#[$doc])*
                async fn $operation(&self, batch: $crate::api::Batch<$request>)
                    -> $crate::api::Answers<$done $(, $refusal)?>;
            )+
        }

        #[$crate::__private::async_trait]
        impl $api for $crate::api::Client<dyn $api> {
            $(
                async fn $operation(&self, batch: $crate::api::Batch<$request>)
                    -> $crate::api::Answers<$done $(, $refusal)?>
                {
                    let operation = (stringify!($operation), $crate::api!(@repeat $kind));
                    self.call(operation, batch, |api, batch| async move { api.$operation(batch).await }).await
                }
            )+
        }

        impl $crate::api::Api for dyn $api {
            const MODULE: &'static str = $module;

            fn client(client: $crate::api::Client<Self>) -> std::sync::Arc<Self> {
                std::sync::Arc::new(client)
            }

            fn operations(api: &std::sync::Arc<Self>) -> Vec<$crate::api::Operation> {
                vec![$(
                    $crate::api::Operation::new(stringify!($operation), api, |api, batch| async move {
                        api.$operation(batch).await
                    }),
                )+]
            }
        }
    };
}

fn has_failed<T, R>(answers: &[Answer<T, R>]) -> bool {
    answers.iter().any(|answer| matches!(answer, Answer::Unknown(_)))
}
