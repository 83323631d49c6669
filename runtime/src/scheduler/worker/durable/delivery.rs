//! Carries out what `vm durable send` and `vm durable cancel` have queued. A checkpoint has a message either in its inbox
//! or still in the queue, so each is delivered exactly once.

use std::sync::atomic::Ordering::Relaxed;

use crate::data::{Types, json};
use crate::durable::format::Message;
use crate::scheduler::shared::durable::Durable;
use crate::scheduler::worker::Dispatcher;
use crate::task::{Mailbox, Schedule};
use crate::value::{Handle, SharedValue};

pub(in crate::scheduler::worker) fn deliver(worker: &Dispatcher, durable: &Durable) {
    let shared = worker.shared();
    // The lock keeps the messages in order.
    let mut messages = durable.messages.lock();
    for (id, message) in messages.drain(..) {
        match message {
            Message::Send { inbox, json, unix_ms } => {
                // After a resume, the timers that were due before the message was sent come first, and the rest after it.
                let age_ms = shared.clock.unix_ms().saturating_sub(unix_ms).max(0) as u64;
                shared.timers.0.fire(shared.clock.now().saturating_sub(age_ms.saturating_mul(1_000_000)), worker);
                if let Err(cause) = put(worker, durable, &inbox, &json) {
                    shared
                        .reporter
                        .output
                        .report(format!("warning: the inbox {inbox:?} cannot take {json}: {cause}\n"));
                }
            }
            Message::Cancel => {
                durable.is_cancelled.store(true, Relaxed);
                for task in shared.unfinished_tasks() {
                    worker.cancel(&task);
                }
            }
        }
        durable.delivered.store(id, Relaxed);
        durable.pacing.note_work();
    }
}

fn put(worker: &Dispatcher, durable: &Durable, name: &str, json: &str) -> Result<(), String> {
    let inbox = worker.shared().inboxes.lock().get(name).cloned().ok_or("it is not open")?;
    let constants = worker.shared().constant_slots();
    let types = Types { json_value: durable.program.json_value(), constants: constants.as_deref() };
    let message =
        json::decode(json, inbox.borrow().shape().argument(0), types).map_err(|it| it.error().message.clone())?;
    let mailbox = Handle::<Mailbox>::from_value(inbox.borrow()).expect("an inbox is a mailbox");
    mailbox.note_change();
    let sent = mailbox.lock().force(SharedValue::new(message), worker);
    sent.map_err(|_| "it is closed".into())
}
