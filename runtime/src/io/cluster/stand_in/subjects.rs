//! The stand-in's subscriptions, published messages and calls. As in NATS, a call is a message with a subject for its reply.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use foldhash::HashMap;

use super::StandIn;
use super::state::{Outlet, State};
use crate::io::cluster::backlog::Backlog;
use crate::io::cluster::message::Message;
use crate::io::cluster::names;
use crate::io::cluster::source::Supplier;
use crate::io::simulated::Excerpt;

#[derive(Default)]
pub(super) struct Subscriptions {
    exact: HashMap<String, Subscribers>,
    /// These are tried one by one, in an order that is the same in every run.
    wildcards: BTreeMap<String, Subscribers>,
}

/// The subscribers of one pattern, by the numbers of their outlets.
type Subscribers = BTreeMap<u64, Subscriber>;

struct Subscriber {
    outlet: Outlet,
    /// Only a server has this. It says when it last got a request, so that the servers of a subject take turns.
    last_turn: Option<u64>,
}

/// A subscription, which ends when this is dropped.
struct Subscription {
    stand_in: Arc<StandIn>,
    pattern: String,
    number: u64,
}

impl StandIn {
    pub(in crate::io::cluster) fn publish(&self, subject: &str, payload: Bytes) {
        self.with(|state| {
            state.note_action(subject, format_args!("publishes {} to {subject:?}", Excerpt::of(&payload)));
            state.route(subject, subject, Message { payload, ..Message::default() });
        });
    }

    pub(in crate::io::cluster) fn subscribe(
        self: &Arc<Self>,
        pattern: &str,
        is_shared: bool,
        backlog: Arc<Backlog>,
    ) -> Box<dyn Supplier> {
        let number = self.with(|state| {
            state.note_action(
                pattern,
                format_args!("{} {pattern:?}", if is_shared { "serves" } else { "subscribes to" }),
            );
            state.add_subscriber(pattern, is_shared, backlog)
        });
        Box::new(Subscription { stand_in: self.clone(), pattern: pattern.into(), number })
    }

    /// Returns `None` if nobody listens to the subject.
    pub(in crate::io::cluster) async fn request(self: &Arc<Self>, subject: &str, payload: Bytes) -> Option<Message> {
        let replies = Arc::<Backlog>::default();
        let (_inbox, is_heard) = self.with(|state| {
            let reply_to = format!("_INBOX.{}.{}", state.next_number(), state.epoch);
            let number = state.add_subscriber(&reply_to, false, replies.clone());
            let inbox = Subscription { stand_in: self.clone(), pattern: reply_to.clone(), number };
            state.note_action(subject, format_args!("calls {subject:?} with {}", Excerpt::of(&payload)));
            (inbox, state.route(subject, subject, Message { payload, reply_to, ..Message::default() }))
        });
        if !is_heard {
            return None;
        }
        replies.wait().await;
        replies.take()
    }

    pub(in crate::io::cluster) fn reply(&self, subject: &str, reply_to: &str, payload: Bytes, error: Option<&str>) {
        self.with(|state| {
            state.note_action(subject, format_args!("answers a call of {subject:?} with {}", Excerpt::of(&payload)));
            state.route(subject, reply_to, Message { payload, error: error.map(String::from), ..Message::default() });
        });
    }
}

impl State {
    fn add_subscriber(&mut self, pattern: &str, is_shared: bool, backlog: Arc<Backlog>) -> u64 {
        let outlet = self.new_outlet(backlog);
        let (number, Subscriptions { exact, wildcards }) = (outlet.number, &mut self.subscriptions);
        let subscribers = if names::has_wildcard(pattern) {
            wildcards.entry(pattern.into()).or_default()
        } else {
            exact.entry(pattern.into()).or_default()
        };
        subscribers.insert(number, Subscriber { outlet, last_turn: is_shared.then_some(0) });
        number
    }

    fn remove_subscriber(&mut self, pattern: &str, number: u64) {
        let Subscriptions { exact, wildcards } = &mut self.subscriptions;
        let Some(subscribers) = exact.get_mut(pattern).or(wildcards.get_mut(pattern)) else { return };
        subscribers.remove(&number);
        if subscribers.is_empty() {
            exact.remove(pattern);
            wildcards.remove(pattern);
        }
        self.faults.forget(number);
    }

    /// Sends a message to each subscriber of a subject and to one of its servers. Returns whether there was any. A story tells
    /// of it under `name`.
    fn route(&mut self, name: &str, subject: &str, message: Message) -> bool {
        let mut subscriptions = std::mem::take(&mut self.subscriptions);
        let Subscriptions { exact, wildcards } = &mut subscriptions;
        let matching = wildcards.iter_mut().filter(|(pattern, _)| names::matches(pattern, subject));
        let subscribers = exact.get_mut(subject).into_iter().chain(matching.map(|(_, subscribers)| subscribers));
        let (mut is_heard, mut server) = (false, None::<&mut Subscriber>);
        for subscriber in subscribers.flat_map(Subscribers::values_mut) {
            is_heard = true;
            if subscriber.last_turn.is_none() {
                self.send_or_drop(name, &mut subscriber.outlet, message.clone());
            } else if server.as_ref().is_none_or(|server| subscriber.last_turn < server.last_turn) {
                server = Some(subscriber);
            }
        }
        if let Some(server) = server {
            server.last_turn = Some(self.next_number());
            self.send_or_drop(name, &mut server.outlet, message);
        }
        self.subscriptions = subscriptions;
        is_heard
    }

    fn send_or_drop(&mut self, name: &str, outlet: &mut Outlet, message: Message) {
        if self.faults.drops(outlet.number) {
            self.note_fault(name, format_args!("The message {} of {name:?} is lost", Excerpt::of(&message.payload)));
        } else {
            self.send(name, outlet, message);
        }
    }
}

impl Supplier for Subscription {
    fn note_taken(&self, message: &Message) {
        let (pattern, payload) = (&self.pattern, Excerpt::of(&message.payload));
        self.stand_in.note_action(pattern, format_args!("receives {payload} from {pattern:?}"));
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.stand_in.with(|state| state.remove_subscriber(&self.pattern, self.number));
    }
}
