//! The two threads that do what may block, so that the monitor never does: flushing output, and answering signals.
//! A run that ends within the monitor's first period starts neither.

use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use signal_hook::consts::{SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::{Handle, Signals};

use super::census;
use super::shared::Shared;

/// How long an interrupt waits for a reader to take the last output: losing it against seeming to hang.
const LAST_FLUSH: Duration = Duration::from_millis(250);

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

/// Its thread ends when this is dropped.
pub(super) struct SignalListener(Handle);

impl SignalListener {
    /// If it cannot start, signals keep their default actions.
    pub(super) fn start(shared: &Arc<Shared>) -> Option<SignalListener> {
        let mut signals = Signals::new([0; 0]).ok()?;
        let listener = SignalListener(signals.handle());
        let shared = shared.clone();
        let listen = move || signals.forever().for_each(|signal| answer(&shared, signal));
        thread::Builder::new().name("signals".into()).spawn(listen).ok()?;
        for signal in [SIGINT, SIGTERM, SIGQUIT] {
            _ = listener.0.add_signal(signal);
        }
        Some(listener)
    }
}

impl Drop for SignalListener {
    fn drop(&mut self) {
        self.0.close();
    }
}

fn answer(shared: &Arc<Shared>, signal: i32) {
    if signal == SIGQUIT {
        shared.solo.0.end();
        return census::report(shared, |tasks| format!("SIGQUIT: {tasks} unfinished"));
    } else if shared.outside.deliver_interrupt() {
        return;
    }
    shared.outside.children.kill_all();
    shared.close_timeline();
    let (flushed, done) = mpsc::channel();
    let shared = shared.clone();
    _ = thread::Builder::new().spawn(move || flushed.send(shared.reporter.output.seal()));
    _ = done.recv_timeout(LAST_FLUSH);
    // Dying of the signal itself tells a calling shell to stop too.
    _ = signal_hook::low_level::emulate_default_handler(signal);
}
