//! The state of the stand-in: its alarms, and the way of a message to a backlog.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::hash::BuildHasher;
use std::sync::Arc;
use std::task::Waker;

use foldhash::HashMap;
use foldhash::fast::FixedState;

use super::faults::Faults;
use super::queues::Queue;
use super::subjects::Subscriptions;
use crate::io::clock::time_after;
use crate::io::cluster::backlog::Backlog;
use crate::io::cluster::message::Message;
use crate::io::simulated::EventLog;

pub(super) struct State {
    /// The time of the call in progress.
    pub(super) now: u64,
    /// This is part of each receipt and each subject for a reply. A resumed program may still hold those of an earlier stand-in.
    pub(super) epoch: i64,
    pub(super) subscriptions: Subscriptions,
    pub(super) queues: HashMap<String, Queue>,
    pub(super) faults: Faults,
    pub(super) log: EventLog,
    /// When the thread that rings the alarms will next look at them, if there is such a thread.
    pub(super) timer_wakes_at: Option<u64>,
    alarms: BTreeMap<AlarmKey, Alarm>,
    last_number: u64,
    /// Outlets are numbered apart from jobs and alarms, so that a choice about one keeps its name when a run is shrunk.
    outlets: u64,
}

/// The time of an alarm, and a number that keeps those of one time in order.
pub(super) type AlarmKey = (u64, u64);

pub(super) enum Alarm {
    Wake(Waker),
    Arrive(Arc<Backlog>, Message),
    /// The job of this number in this queue can be given out again.
    Ready(String, u64),
}

/// The way to one subscriber or worker.
pub(super) struct Outlet {
    pub(super) number: u64,
    backlog: Arc<Backlog>,
    /// When the latest delayed message arrives. No message overtakes it.
    held_until: u64,
}

impl State {
    pub(super) fn new(epoch: i64, faults: Faults, log: EventLog) -> State {
        State {
            now: 0,
            epoch,
            subscriptions: Subscriptions::default(),
            queues: HashMap::default(),
            faults,
            log,
            timer_wakes_at: None,
            alarms: BTreeMap::new(),
            last_number: 0,
            outlets: 0,
        }
    }

    pub(super) fn next_number(&mut self) -> u64 {
        self.last_number += 1;
        self.last_number
    }

    pub(super) fn new_outlet(&mut self, backlog: Arc<Backlog>) -> Outlet {
        self.outlets += 1;
        Outlet { number: self.outlets, backlog, held_until: 0 }
    }

    /// Sends a message of the subject or queue `name` on its way.
    pub(super) fn send(&mut self, name: &str, outlet: &mut Outlet, message: Message) {
        if let Some(delay) = self.faults.delay(outlet.number) {
            self.note_fault(name, format_args!("A message of {name:?} is delayed by {delay:?}"));
            outlet.held_until = outlet.held_until.max(time_after(self.now, delay));
        }
        if outlet.held_until > self.now {
            self.set_alarm(outlet.held_until, Alarm::Arrive(outlet.backlog.clone(), message));
        } else {
            outlet.backlog.add([message]);
        }
    }

    pub(super) fn set_alarm(&mut self, time: u64, alarm: Alarm) -> AlarmKey {
        let key = (time, self.next_number());
        self.alarms.insert(key, alarm);
        key
    }

    pub(super) fn withdraw_alarm(&mut self, key: AlarmKey) {
        self.alarms.remove(&key);
    }

    pub(super) fn next_alarm(&self) -> Option<u64> {
        self.alarms.first_key_value().map(|(&(time, _), _)| time)
    }

    /// Rings the alarms that are due.
    pub(super) fn advance(&mut self, now: u64) {
        self.now = now;
        while let Some(first) = self.alarms.first_entry().filter(|first| first.key().0 <= now) {
            match first.remove() {
                Alarm::Wake(waker) => waker.wake(),
                Alarm::Arrive(backlog, message) => backlog.add([message]),
                Alarm::Ready(queue, job) => self.make_ready(&queue, job),
            }
        }
    }

    /// Notes what the running task does with a subject or a queue.
    pub(super) fn note_action(&mut self, name: &str, words: impl Display) {
        self.log.action(self.now, channel(name), words);
    }

    pub(super) fn note_fault(&mut self, name: &str, words: impl Display) {
        self.log.fault(self.now, channel(name), words);
    }
}

/// A story follows causes through a subject or a queue as it does through a connection, and needs a number for it.
fn channel(name: &str) -> u64 {
    FixedState::default().hash_one(name)
}
