//! Turns the client's events into warnings, and tells the tasks that wait when a connection is back.

use std::sync::Arc;
use std::time::{Duration, Instant};

use async_nats::Event;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::address::Address;

/// The same warning is not given again for this long.
const QUIET_TIME: Duration = Duration::from_secs(60);

/// The most warnings of one connection in that time.
const MAX_RECENT: usize = 20;

/// Writes to the run's standard error, from any thread.
pub(in crate::io::cluster) type Warn = Arc<dyn Fn(String) + Send + Sync>;

pub(super) struct Events {
    pub(super) address: Address,
    pub(super) connected: Notify,
    warn: Warn,
    recent: Mutex<Vec<(String, Instant)>>,
}

impl Events {
    pub(super) fn new(address: Address, warn: Warn) -> Events {
        Events { address, connected: Notify::new(), warn, recent: Mutex::default() }
    }

    pub(super) fn tell(&self, event: Event) {
        let address = &self.address;
        match event {
            Event::Connected => self.connected.notify_waiters(),
            Event::Disconnected => {
                self.warn(format!("the connection to {address} is lost; the link keeps trying to reconnect"));
            }
            Event::ServerError(error) => self.warn(format!("{address} reports: {}", words_of(error))),
            // The client calls any refused connection an "IO error", which adds nothing to the warning of the loss.
            Event::ClientError(error) if !error.to_string().ends_with("IO error") => {
                self.warn(format!("cannot reconnect to {address}: {}", words_of(error)));
            }
            _ => {}
        }
    }

    pub(super) fn warn(&self, text: String) {
        let mut recent = self.recent.lock();
        recent.retain(|(_, time)| time.elapsed() < QUIET_TIME);
        if recent.len() < MAX_RECENT && recent.iter().all(|(earlier, _)| *earlier != text) {
            (self.warn)(format!("warning: {text}\n"));
            recent.push((text, Instant::now()));
        }
    }
}

/// Returns the words of a server or of the client, on one line.
fn words_of(error: impl ToString) -> String {
    error.to_string().trim_start_matches("nats: ").replace(char::is_control, " ")
}
