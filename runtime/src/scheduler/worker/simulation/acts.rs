//! The words in which a story tells what a call of a native has done.

use smallvec::{SmallVec, smallvec};

use crate::report::{Effect, Kind, Link, Message, Reporter, digest, grouped, listed};
use crate::task::{Mailbox, Select, Task};
use crate::value::{Handle, ValueRef, View, format};

/// A longer value is cut: detail against fitting a line.
const MAX_VALUE_CHARS: usize = 100;

/// What a native does, as far as a story cares. Its first argument is what it acts on, and its second the value that it gives.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Act {
    Send,
    Receive,
    /// The result is `None` if the mailbox is closed.
    Next,
    TryReceive,
    Close,
    /// The native asks a question of a mailbox, in these words.
    Ask(&'static str),
    Lock,
    Unlock,
    CountDown,
    ReadCell,
    SetCell,
    BeginUpdate,
    /// The only argument is the new value.
    EndUpdate,
    Select,
    Spawn,
    Join,
    /// The result says whether the task has ended in time.
    JoinWithin,
    Cancel,
    Resume,
    Park,
    Sleep,
    /// Only a failure of it is told, and what it does to a simulated network.
    Other,
}

/// What was read of a call's arguments.
#[derive(Default)]
pub(super) struct Call {
    pub(super) targets: SmallVec<[Link; 1]>,
    /// The value that the call gives, as text.
    pub(super) given: String,
    pub(super) select: Option<(Handle<Select>, Vec<Arm>)>,
    pub(super) message: Option<Message>,
    pub(super) has_paused: bool,
}

pub(super) struct Arm {
    pub(super) number: i64,
    pub(super) target: Option<Link>,
    /// The message of a `put`, as text.
    pub(super) offered: Option<String>,
}

/// Of a long list the end is shown, since that is where it grows.
pub(super) fn show(value: ValueRef<'_>, reporter: &Reporter) -> String {
    let text = format::abridged(value, MAX_VALUE_CHARS);
    if let View::List(list) = value.view()
        && let Some(last) = list.get(list.len().wrapping_sub(1)).filter(|_| list.len() > 1 && text.ends_with('…'))
    {
        return format!("[… {} more, {}]", grouped(list.len() - 1), format::abridged(last, MAX_VALUE_CHARS));
    }
    Mailbox::identity_of(value, reporter).map_or(text, |identity| identity.to_string())
}

impl Call {
    /// Tells that the call has begun to wait.
    pub(super) fn waits(&mut self, act: Act) -> Option<(Effect, String)> {
        self.target_all_arms();
        self.message = (act == Act::Send).then(|| Message::Given(digest(&self.given)));
        let (target, given) = (self.target(), &self.given);
        let (words, if_served) = match (act, self.kind()) {
            (Act::Send, _) => (format!("waits to send {given} to {target}"), format!("sends {given} to {target}")),
            (Act::Receive | Act::Next, Some(Kind::Mailbox)) => {
                (format!("waits for a message in {target}"), String::new())
            }
            (Act::Receive | Act::Next | Act::Lock | Act::Join | Act::Select, _) => {
                (format!("waits for {target}"), String::new())
            }
            (Act::Park, _) => ("parks".into(), "parks".into()),
            (Act::Sleep, _) => (format!("sleeps for {given} ms"), format!("sleeps for {given} ms")),
            _ => return None,
        };
        Some((Effect::Waits(if_served), words))
    }

    /// Tells what the call has done. Where there is nothing to tell, the words are empty.
    pub(super) fn returns(&mut self, act: Act, result: ValueRef<'_>, reporter: &Reporter) -> (Effect, String) {
        let shown = |value| show(value, reporter);
        let (target, given) = (self.target(), self.given.clone());
        self.message = (act == Act::Send).then(|| Message::Given(digest(&given)));
        let changes = |words| (Effect::Changes, words);
        match (act, self.kind(), result.view()) {
            (Act::Send, _, _) if self.has_paused => changes(String::new()),
            (Act::Send, Some(Kind::Semaphore), _) => changes(format!("releases a permit of {target}")),
            (Act::Send, _, View::Bool(false)) => {
                changes(format!("fails to send {given} to {target}, which is full or closed"))
            }
            (Act::Send, ..) => changes(format!("sends {given} to {target}")),
            (Act::Receive, ..) => changes(self.receives(Some(shown(result)))),
            (Act::Next | Act::TryReceive, _, View::Aggregate { mut fields, .. }) => match fields.next() {
                None if act == Act::TryReceive && self.kind() == Some(Kind::Semaphore) => changes(String::new()),
                None if act == Act::TryReceive => changes(format!("finds {target} empty")),
                message => changes(self.receives(message.map(shown))),
            },
            (Act::Close, Some(Kind::Latch), _) => changes(format!("opens {target}")),
            (Act::Close, ..) => changes(format!("closes {target}")),
            (Act::Ask(question), ..) => (Effect::Reads, format!("asks {target} {question}: {}", shown(result))),
            (Act::Lock | Act::BeginUpdate, ..) => {
                (Effect::Takes(shown(result)), format!("takes {target}, which holds {}", shown(result)))
            }
            (Act::Unlock | Act::EndUpdate, ..) => {
                (Effect::PutsBack(given.clone()), format!("releases {target}, which now holds {given}"))
            }
            (Act::CountDown, Some(_), View::Int(1..)) => changes(format!("takes a permit of {target}")),
            (Act::CountDown, None, View::Int(before @ 1..)) => {
                changes(format!("counts a latch down to {}", before - 1))
            }
            (Act::ReadCell, ..) => (Effect::Reads, format!("finds {} in {target}", shown(result))),
            (Act::SetCell, ..) => changes(format!("sets {target} to {given}")),
            (Act::Select, _, View::Int(arm)) => changes(self.selects(arm, reporter)),
            (Act::Spawn, ..) => {
                self.targets = Handle::<Task>::from_value(result).iter().map(|task| Link::Task(task.id())).collect();
                changes(format!("starts {}", self.target()))
            }
            (Act::Join, ..) => (Effect::Reads, self.joins((result.shape().words > 0).then(|| shown(result)))),
            (Act::JoinWithin, _, View::Bool(false)) => (Effect::GivesUp, format!("stops waiting for {target}")),
            (Act::Cancel, ..) if !self.targets.is_empty() => changes(format!("cancels {target}")),
            (Act::Resume, ..) => changes(format!("resumes {target}")),
            _ => (Effect::Reads, String::new()),
        }
    }

    /// There is no message if the mailbox is closed.
    fn receives(&mut self, message: Option<String>) -> String {
        self.message = message.as_deref().map(|text| Message::Taken(digest(text)));
        let target = self.target();
        match (self.kind(), message) {
            (None, _) => String::new(),
            (Some(Kind::Latch), _) => format!("passes {target}"),
            (Some(Kind::Semaphore), _) => format!("takes a permit of {target}"),
            (Some(Kind::Ticker), Some(_)) => format!("takes a tick from {target}"),
            (_, Some(message)) => format!("takes {message} from {target}"),
            (_, None) => format!("finds {target} closed"),
        }
    }

    /// A task that returns nothing gets no part in the story by being joined.
    fn joins(&mut self, result: Option<String>) -> String {
        let (Some(result), &[Link::Task(id)]) = (result, &self.targets[..]) else { return String::new() };
        self.targets = smallvec![Link::ResultOf(id)];
        format!("gets the result {result} from task {id}")
    }

    fn selects(&mut self, number: i64, reporter: &Reporter) -> String {
        let shown = |value: ValueRef<'_>| show(value, reporter);
        self.target_all_arms();
        let Some((select, arms)) = self.select.take() else { return String::new() };
        let Some(arm) = arms.into_iter().find(|arm| arm.number == number) else {
            let verb = if self.has_paused { "times out waiting for" } else { "does not wait for" };
            return if self.targets.is_empty() { String::new() } else { format!("{verb} {}", self.target()) };
        };
        let all = std::mem::replace(&mut self.targets, arm.target.into_iter().collect());
        let words = match (arm.offered, arm.target) {
            (Some(message), _) => {
                self.message = Some(Message::Given(digest(&message)));
                format!("sends {message} to {}", self.target())
            }
            (None, Some(Link::Task(_))) => {
                self.joins(select.received(|it| (it.shape().words > 0).then(|| shown(it))).flatten())
            }
            (None, _) => self.receives(select.received(shown)),
        };
        // It can matter just as much that the other mailboxes were passed over.
        self.targets
            .extend(all.into_iter().filter(|&link| Some(link) != arm.target && matches!(link, Link::Object(_))));
        words
    }

    fn target_all_arms(&mut self) {
        if let Some((_, arms)) = &self.select {
            self.targets = arms.iter().filter_map(|arm| arm.target).collect();
        }
    }

    fn kind(&self) -> Option<Kind> {
        if let [Link::Object(object)] = self.targets[..] { Some(object.kind) } else { None }
    }

    /// Names what the call acts on. A mailbox that closes at the end of a group has no name.
    fn target(&self) -> String {
        let (mut names, mut tasks) = (Vec::new(), Vec::new());
        for link in &self.targets {
            match link {
                Link::Object(object) => names.push(object.to_string()),
                Link::Task(id) => tasks.push(*id),
                _ => {}
            }
        }
        if !tasks.is_empty() {
            names.push(listed("task", &tasks));
        }
        if names.is_empty() { "other tasks".into() } else { names.join(" or ") }
    }
}
