mod connection;
mod feed;
mod inlet;
mod outlet;
mod record;
mod seek;
mod tap;
mod window;

use std::sync::Arc;

use async_trait::async_trait;
use banyan_platform::Result;
use banyan_platform::events::{Broker, Feed, Inlet, Outlet};

use self::connection::Cluster;
use self::feed::TopicFeed;
use self::inlet::GroupMember;
use self::outlet::Writer;
use crate::Settings;

pub(crate) struct Kafka(Arc<Cluster>);

impl Kafka {
    pub(crate) fn new(settings: Settings) -> anyhow::Result<Self> {
        Ok(Self(Arc::new(Cluster::new(settings)?)))
    }
}

#[async_trait]
impl Broker for Kafka {
    async fn outlet(&self, module: &'static str) -> Result<Box<dyn Outlet>> {
        Ok(Box::new(Writer::open(&self.0, self.0.named(module)).await?))
    }

    fn feed(&self, module: &'static str, log: Arc<dyn Feed>) -> Arc<dyn Feed> {
        Arc::new(TopicFeed::new(Arc::clone(&self.0), module, log))
    }

    async fn inlet(&self, topic: &str) -> Result<Box<dyn Inlet>> {
        Ok(Box::new(GroupMember::join(&self.0, self.0.named(topic)).await?))
    }
}
