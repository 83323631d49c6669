//! The connections that the client keeps for later requests. Each is tested and closed outside the lock.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use url::Origin;

use super::stream::ClientStream;
use crate::io::clock::Clock;

/// More idle connections save handshakes after a wide burst, and hold more descriptors.
const MAX_IDLE: usize = 128;

/// An older connection is not used again, since its server may be about to close it.
const MAX_IDLE_TIME: Duration = Duration::from_secs(20);

/// The idle connections of one run, oldest first.
pub(super) struct IdleConnections {
    list: Mutex<VecDeque<Idle>>,
    clock: Arc<Clock>,
}

struct Idle {
    origin: Origin,
    since: u64,
    stream: ClientStream,
}

impl IdleConnections {
    pub(super) fn new(clock: Arc<Clock>) -> IdleConnections {
        IdleConnections { list: Mutex::default(), clock }
    }

    pub(super) fn take(&self, origin: &Origin) -> Option<ClientStream> {
        self.close_expired();
        std::iter::from_fn(|| self.take_newest(origin)).find(ClientStream::is_quiet)
    }

    pub(super) fn keep(&self, origin: Origin, stream: ClientStream) {
        let mut idle = self.list.lock();
        let _oldest = if idle.len() == MAX_IDLE { idle.pop_front() } else { None };
        idle.push_back(Idle { origin, since: self.clock.now(), stream });
        drop(idle);
    }

    pub(super) fn close_all(&self) {
        let all = std::mem::take(&mut *self.list.lock());
        drop(all);
    }

    fn take_newest(&self, origin: &Origin) -> Option<ClientStream> {
        let mut idle = self.list.lock();
        let position = idle.iter().rposition(|each| each.origin == *origin)?;
        idle.remove(position).map(|each| each.stream)
    }

    fn close_expired(&self) {
        let mut idle = self.list.lock();
        let count = idle.iter().take_while(|each| self.clock.time_since(each.since) >= MAX_IDLE_TIME).count();
        let _expired = Vec::from_iter(idle.drain(..count));
        drop(idle);
    }
}
