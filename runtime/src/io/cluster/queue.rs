//! The operations of a script's queue. Each creates the queue if it is not there.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;

use super::backlog::Backlog;
use super::link::{Broker, Link, or_cannot};
use super::message::{FailedJob, Verdict};
use super::source::Source;
use super::{names, nats};
use crate::failure::Fallible;

pub struct Queue {
    pub link: Link,
    pub name: String,
    pub lease: Duration,
}

impl Queue {
    pub async fn open(&self) -> Fallible<()> {
        let opening = async {
            names::check_queue_name(&self.name)?;
            match &self.link.0 {
                Broker::StandIn(_) => Ok(()),
                Broker::Nats(connection) => connection.queue(&self.name, self.lease).open().await,
            }
        };
        or_cannot("open the queue", &self.name, opening.await)
    }

    pub async fn put(&self, payload: Bytes, id: &str) -> Fallible<()> {
        let putting = async {
            let id = (!id.is_empty()).then(|| names::header_for_id(id));
            let headers = id.as_deref().map(nats::id_headers);
            self.link.check_size(headers.as_ref(), &payload)?;
            match &self.link.0 {
                Broker::StandIn(stand_in) => stand_in.put(&self.name, payload, id),
                Broker::Nats(connection) => connection.queue(&self.name, self.lease).put(payload, headers).await?,
            }
            Ok(())
        };
        or_cannot("put a job in", &self.name, putting.await)
    }

    /// Returns a source that holds up to `limit` jobs at a time, and keeps their leases.
    pub async fn pull(self, limit: usize) -> Fallible<Source> {
        let backlog = Arc::<Backlog>::default();
        let supplier = match &self.link.0 {
            Broker::StandIn(stand_in) => Ok(stand_in.pull(&self.name, limit, backlog.clone())),
            Broker::Nats(connection) => connection.queue(&self.name, self.lease).pull(limit, backlog.clone()).await,
        };
        let supplier = or_cannot("serve the queue", &self.name, supplier)?;
        Ok(Source { link: self.link, name: self.name, backlog, supplier })
    }

    pub async fn settle(&self, receipt: &str, verdict: Verdict) -> Fallible<()> {
        let settled = match &self.link.0 {
            Broker::StandIn(stand_in) => stand_in.settle(&self.name, receipt, verdict),
            Broker::Nats(connection) => connection.queue(&self.name, self.lease).settle(receipt, verdict).await,
        };
        or_cannot("settle a job of", &self.name, settled)
    }

    pub async fn count_jobs(&self) -> Fallible<usize> {
        let count = match &self.link.0 {
            Broker::StandIn(stand_in) => Ok(stand_in.count_jobs(&self.name)),
            Broker::Nats(connection) => connection.queue(&self.name, self.lease).count_jobs().await,
        };
        or_cannot("count the jobs of", &self.name, count)
    }

    pub async fn failed_jobs(&self) -> Fallible<Vec<FailedJob>> {
        let jobs = match &self.link.0 {
            Broker::StandIn(stand_in) => Ok(stand_in.failed_jobs(&self.name)),
            Broker::Nats(connection) => connection.queue(&self.name, self.lease).failed_jobs().await,
        };
        or_cannot("list the failed jobs of", &self.name, jobs)
    }
}
