//! The connections that the client keeps for later requests. Each is tested and closed outside the lock.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use url::Origin;

use super::stream::ClientStream;

/// More idle connections save handshakes after a wide burst, and hold more descriptors.
const MAX_IDLE: usize = 128;

/// An older connection is not used again, since its server may be about to close it.
const MAX_IDLE_TIME: Duration = Duration::from_secs(20);

/// The idle connections of one run, oldest first.
#[derive(Default)]
pub(super) struct IdleConnections(Mutex<VecDeque<Idle>>);

struct Idle {
    origin: Origin,
    since: Instant,
    stream: ClientStream,
}

impl IdleConnections {
    pub(super) fn take(&self, origin: &Origin) -> Option<ClientStream> {
        self.close_expired();
        std::iter::from_fn(|| self.take_newest(origin)).find(ClientStream::is_quiet)
    }

    pub(super) fn keep(&self, origin: Origin, stream: ClientStream) {
        let mut idle = self.0.lock();
        let _oldest = if idle.len() == MAX_IDLE { idle.pop_front() } else { None };
        idle.push_back(Idle { origin, since: Instant::now(), stream });
        drop(idle);
    }

    pub(super) fn close_all(&self) {
        let all = std::mem::take(&mut *self.0.lock());
        drop(all);
    }

    fn take_newest(&self, origin: &Origin) -> Option<ClientStream> {
        let mut idle = self.0.lock();
        let position = idle.iter().rposition(|each| each.origin == *origin)?;
        idle.remove(position).map(|each| each.stream)
    }

    fn close_expired(&self) {
        let mut idle = self.0.lock();
        let count = idle.iter().take_while(|each| each.since.elapsed() >= MAX_IDLE_TIME).count();
        let _expired = Vec::from_iter(idle.drain(..count));
        drop(idle);
    }
}
