//! The thread that flushes output, which may block, so that the monitor never does. A run that ends within the
//! monitor's first period does not start it.

use std::sync::{Arc, mpsc};
use std::thread;

use super::shared::Shared;

/// Its thread ends when this is dropped.
#[derive(Default)]
pub(super) struct Flusher(Option<mpsc::SyncSender<()>>);

impl Flusher {
    pub(super) fn flush_soon(&mut self, shared: &Arc<Shared>) {
        if self.0.is_none() {
            let (sender, requests) = mpsc::sync_channel(1);
            let shared = shared.clone();
            let flush = move || requests.iter().for_each(|()| shared.check_output(shared.reporter.output.flush()));
            self.0 = thread::Builder::new().name("flusher".into()).spawn(flush).ok().map(|_| sender);
        }
        match &self.0 {
            Some(requests) => _ = requests.try_send(()),
            None => shared.check_output(shared.reporter.output.flush()),
        }
    }
}
