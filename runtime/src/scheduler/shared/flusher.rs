//! The thread that writes a run's output, which may block, so that neither the monitor nor a worker does.
//! The thread starts when it is first needed, and ends with the run.

use std::sync::{Arc, Weak, mpsc};

use super::Shared;
use super::idle::Notice;
use crate::memory::start_helper_thread;

/// Has all that is queued written. If there can be no thread for that, the caller writes it.
pub(crate) fn flush_soon(shared: &Arc<Shared>) {
    match shared.flusher.get_or_init(|| start(Arc::downgrade(shared))) {
        Some(requests) => _ = requests.try_send(()),
        None => flush(shared),
    }
}

fn start(run: Weak<Shared>) -> Option<mpsc::SyncSender<()>> {
    let (sender, requests) = mpsc::sync_channel(1);
    let serve = move || {
        while let (Ok(()), Some(shared)) = (requests.recv(), run.upgrade()) {
            flush(&shared);
        }
    };
    start_helper_thread(c"flusher", serve).ok().map(|()| sender)
}

/// What is added meanwhile is left for the next request, or this would chase a busy printer line by line.
fn flush(shared: &Shared) {
    let end = shared.reporter.output.queued();
    loop {
        let written = shared.reporter.output.write_next(end);
        if shared.throttle.is_any() {
            shared.post(Notice::OutputMoved);
        }
        if !matches!(written, Ok(true)) {
            return shared.check_output(written.map(drop));
        }
    }
}
