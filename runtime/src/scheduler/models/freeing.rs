//! A message that is not delivered is freed outside its mailbox's lock. Loom fails a model that takes a lock twice.
#![expect(unsafe_code, reason = "the model builds a value of its own type")]

use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::waiting::{pause_if_asked, resume, running, select};
use super::{mailbox_of, model};
use crate::scheduler::worker::Worker;
use crate::task::{Mailbox, Operation, Select};
use crate::value::{Handle, Shape, ShapeKind, ShapeRef, SharedValue};

/// A value that looks into the mailbox when it is freed.
struct Probe(Handle<Mailbox>, Handle<AtomicBool>);

impl Drop for Probe {
    fn drop(&mut self) {
        self.1.store(self.0.message_count() == 0, Relaxed);
    }
}

/// Gives `refuse` a rendezvous and a message, which it must not deliver.
fn check(refuse: fn([&mut Worker; 2], &Handle<Mailbox>, SharedValue)) {
    static SHAPE: LazyLock<Shape> = LazyLock::new(|| {
        let shape = Shape::declare("Probe".into(), 1, [0].into());
        // SAFETY: a handle is one counted word.
        unsafe { shape.define(ShapeKind::Handle([].into())) };
        shape
    });
    model(move || {
        let (mailbox, is_freed) = (mailbox_of(0), Handle::new(AtomicBool::new(false)));
        let probe = Handle::new(Probe(mailbox.clone(), is_freed.clone())).into_word();
        // SAFETY: the word is a handle, which is given up.
        let message = unsafe { SharedValue::take(ShapeRef::from_static(&SHAPE), &probe) };
        refuse(running().each_mut(), &mailbox, message);
        assert!(is_freed.load(Relaxed));
    });
}

fn wait_to_put(sender: &mut Worker, mailbox: &Handle<Mailbox>, message: SharedValue) {
    let step = mailbox.put(sender, message);
    assert!(pause_if_asked(sender, step).is_none());
}

#[test]
fn when_the_mailbox_is_closed_or_the_sender_cancelled_already() {
    check(|[sender, _], mailbox, message| {
        mailbox.close(sender);
        assert!(mailbox.put(sender, message).is_err());
    });
    check(|[sender, _], mailbox, message| {
        sender.current().task().clone().cancel(sender);
        assert!(mailbox.put(sender, message).is_err());
    });
}

#[test]
fn when_a_close_wakes_the_sender() {
    check(|[sender, closer], mailbox, message| {
        wait_to_put(sender, mailbox, message);
        mailbox.close(closer);
        assert!(resume(sender, Mailbox::finish_put).is_err());
    });
}

#[test]
fn when_a_cancelled_sender_withdraws() {
    check(|[sender, other], mailbox, message| {
        let task = sender.current().task().clone();
        wait_to_put(sender, mailbox, message);
        task.cancel(other);
        assert!(resume(sender, Mailbox::finish_put).is_err());
    });
}

#[test]
fn when_a_receiver_passes_over_the_losing_arm_of_a_select() {
    check(|[chooser, other], mailbox, message| {
        let closing = mailbox_of(usize::MAX);
        let arms = vec![(Operation::Next, closing.clone()), (Operation::Put(Some(message)), mailbox.clone())];
        assert!(select(chooser, arms, None).is_none());
        closing.close(other);
        assert!(mailbox.try_get(other).is_none());
        assert!(matches!(resume(chooser, Select::finish_wait), Ok(0)));
    });
}
