//! The event bus. Each module appends to a log in its own schema, in the transaction of the change.
//! A subscriber keeps a cursor in its own schema, and moves it in the transaction of its effects.

mod broker;
mod change;
mod envelope;
mod feed;
mod inbound;
mod log;
mod outbox;
mod packing;
mod parking;
mod pruning;
mod read_model;
mod relay;
mod rewrite;
mod routes;
mod status;
mod subscriber;
mod subscription;
mod transport;
mod wake;
mod watch;

use std::marker::PhantomData;

pub use self::broker::{Broker, Bus, Entry, Inlet, Outlet, Span};
pub(crate) use self::broker::{LiveBus, with_broker};
pub use self::change::{Change, Entity};
pub use self::envelope::{Delivery, Envelope, SpecVersion};
pub use self::feed::{Cursor, Feed, Gap, Page, Progress, Read};
pub use self::inbound::Consumer;
pub(crate) use self::inbound::consume;
pub(crate) use self::log::Log;
pub use self::log::newest_position;
pub(crate) use self::outbox::Outbox;
pub use self::parking::discard_parked;
pub(crate) use self::pruning::{UPKEEP_EVERY, prune, reader_routes};
pub(crate) use self::read_model::store_changes;
pub use self::read_model::{Origin, ReadModel};
pub(crate) use self::relay::Relay;
pub use self::rewrite::Rewrite;
pub(crate) use self::routes::routes;
pub use self::status::SubscriptionStatus;
pub(crate) use self::subscription::Start;
pub use self::subscription::{Handler, Subscription};
pub(crate) use self::transport::Transport;
pub(crate) use self::wake::{Wake, announce, listen};
pub use self::watch::Seen;
pub(crate) use self::watch::watch;
use crate::Schema;

/// A kind of event, whose data is a `T`. Declare them with [`events!`](crate::events!).
pub struct EventType<T> {
    /// The module that publishes it.
    pub source: &'static str,
    /// The CloudEvents `type`, such as `banyan.orders.order.placed`. It never changes.
    pub name: &'static str,
    /// Rises only with a change that would break a subscriber.
    pub version: u32,
    data: PhantomData<fn() -> T>,
}

impl<T> EventType<T> {
    pub const fn new(source: &'static str, name: &'static str, version: u32) -> Self {
        Self { source, name, version, data: PhantomData }
    }
}

impl<T> Clone for EventType<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for EventType<T> {}

/// An event type without its Rust type, for catalogues and snapshots.
#[derive(Clone, Copy)]
pub struct EventInfo {
    pub name: &'static str,
    pub version: u32,
    pub summary: &'static str,
    pub data: fn() -> Schema,
}

/// What an event is about. Events with one key are handled in order.
pub trait Keyed {
    fn key(&self) -> String;
}

/// Declares a module's event types, and `EVENTS`, which lists them.
#[macro_export]
macro_rules! events {
    (in $source:literal; $($(#[doc = $doc:literal])+ $constant:ident: $data:ty = $name:literal, version $version:literal;)+) => {
        $(
            $(#[doc = $doc])+
            pub const $constant: $crate::events::EventType<$data> =
                $crate::events::EventType::new($source, concat!("banyan.", $source, ".", $name), $version);
        )+

        pub const EVENTS: &[$crate::events::EventInfo] = &[$(
            $crate::events::EventInfo {
                name: $constant.name,
                version: $version,
                summary: concat!($($doc),+).trim_ascii(),
                data: $crate::Schema::of::<$data>,
            },
        )+];
    };
}
