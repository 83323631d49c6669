//! Makes the frames of tasks, and puts each task back in its wait.

use std::mem::take;
use std::sync::Arc;

use foldhash::HashMap;

use super::{Holder, LoadedTask, Loader, Loading, Target, damaged};
use crate::durable::format::*;
use crate::durable::{FrameMatch, Position};
use crate::failure::Site;
use crate::fiber::State;
use crate::task::lifecycle::{Awaits, Enqueue, Lifecycle, Notification};
use crate::task::mailbox::Waiter;
use crate::task::record::{Nesting, Wait, Watcher};
use crate::task::wait_list::Key;
use crate::task::{Schedule, Task};
use crate::value::saved::RowId;
use crate::value::{Handle, Shape, ShapeKind, ShapeRef, SharedValue, Value};

/// An unfinished task that has yet to enter its wait.
pub(super) struct Paused {
    loaded: LoadedTask,
    wait: Wait,
    /// The deadline of a `select`.
    deadline: Option<u64>,
    offers: Vec<SharedValue>,
    watchers: Vec<Watcher>,
}

impl<T: Target> Loader<'_, T> {
    pub(super) fn fill_task(&mut self, row: RowId, saved: SavedTask) -> Loading<()> {
        let task = self.handle::<Task>(row)?;
        let (kind, order, result, failure, is_unhandled) = match saved.life {
            Life::Unfinished(unfinished) => return self.fill_unfinished(task, *unfinished),
            Life::Ended { kind, order, result, failure, is_unhandled } => (kind, order, result, failure, is_unhandled),
        };
        let (result, failure) = (self.shared(result.as_ref())?, failure.map(|it| self.failure(&it)).transpose()?);
        let mut record = task.lock();
        (record.wait, record.message) = (Wait::Ended { kind, order }, result);
        record.lifecycle.end();
        if let Some(mut failure) = failure {
            let (label, summary) = (record.label(task.id()), failure.share());
            let watchers = record.watchers.get_or_insert_default();
            watchers.unhandled = is_unhandled.then(|| self.target.scheduler().reporter().track(label, summary));
            watchers.failure = Some(failure);
        }
        Ok(())
    }

    fn fill_unfinished(&mut self, task: Handle<Task>, saved: Unfinished) -> Loading<()> {
        self.holder = Holder::Task(task.id(), None);
        let outside = if let SavedWait::Outside { subject } = &saved.wait { Some(subject.clone()) } else { None };
        let (state, saved_frames) = self.frames(&saved.frames, outside.is_some())?;
        let (message, latch) = (self.shared(saved.message.as_ref())?, self.optional(saved.latch)?);
        let mut record = task.lock();
        record.lifecycle = Lifecycle::restored(saved.reason, saved.is_cancelled, saved.has_early_resume);
        (record.state, record.message, record.role) = (Some(state), message, saved.role);
        record.nesting = Nesting { saved_frames, shields: saved.shields };
        if latch.is_some() {
            record.watchers.get_or_insert_default().latch = latch;
        }
        drop(record);
        let watchers = saved.watchers.iter().map(|watcher| self.watcher(watcher)).collect::<Loading<_>>()?;
        let no_key = Key::default();
        let (wait, deadline, offers) = match saved.wait {
            SavedWait::Turn | SavedWait::Outside { .. } => (Wait::Turn, None, Vec::new()),
            SavedWait::Park => (Wait::Park, None, Vec::new()),
            SavedWait::Sleep { deadline } => (Wait::Sleep { deadline }, None, Vec::new()),
            SavedWait::Get(mailbox) => (Wait::Get(no_key, self.handle(mailbox)?), None, Vec::new()),
            SavedWait::Put(mailbox, offer) => (Wait::Put(no_key, self.handle(mailbox)?), None, Vec::from_iter(offer)),
            SavedWait::Join(other) => (Wait::Join(no_key, self.handle(other)?), None, Vec::new()),
            SavedWait::Select { select, deadline, offers } => (Wait::Select(self.handle(select)?), deadline, offers),
        };
        let offers = offers.iter().map(|offer| self.typed(offer).map(SharedValue::new)).collect::<Loading<_>>()?;
        let loaded = LoadedTask { task, notes: saved.notes, outside };
        self.paused.push(Paused { loaded, wait, deadline, offers, watchers });
        Ok(())
    }

    fn watcher(&mut self, saved: &SavedWatcher) -> Loading<Watcher> {
        Ok(match *saved {
            SavedWatcher::Exits { mailbox, ty } => Watcher::Exits(self.handle(mailbox)?, self.ty(ty)?.shape),
            SavedWatcher::Group(group) => Watcher::Group(Key::default(), self.handle(group)?),
        })
    }

    /// Returns the innermost state, and the engine's count of the frames.
    pub(super) fn frames(&mut self, frames: &[SavedFrame], starts_again: bool) -> Loading<(State, u32)> {
        let (mut innermost, mut callee, mut weight) = (None::<State>, None, 1);
        for (depth, saved) in frames.iter().enumerate() {
            let caller = self.holder;
            let found = self.match_frame(saved.number, starts_again && depth + 1 == frames.len())?;
            if std::mem::replace(&mut callee, found.callee).is_some_and(|callee| callee != found.layout.function) {
                self.holder = caller;
                return Err(self.refusal("the statement that it is paused in now calls another function".into()));
            }
            let mut state = self.frame(saved, &found)?;
            weight += if innermost.is_some() { found.weight } else { 0 };
            *state.caller_mut() = innermost;
            innermost = Some(state);
        }
        innermost.filter(|_| callee.is_none()).map_or_else(damaged, |state| Ok((state, weight)))
    }

    fn match_frame(&mut self, number: u32, starts_again: bool) -> Loading<Arc<FrameMatch>> {
        let is_in_script = self.is_in_script.entry(number);
        if let Holder::Task(_, frame) = &mut self.holder
            && *is_in_script.or_insert_with(|| self.translation.place_of_frame(number).is_some())
        {
            *frame = Some(number);
        }
        if !self.frames.contains_key(&(number, starts_again)) {
            let found = self.translation.frame(number, starts_again).map_err(|reason| self.refusal(reason))?;
            self.frames.insert((number, starts_again), Arc::new(found));
        }
        Ok(self.frames[&(number, starts_again)].clone())
    }

    fn frame(&mut self, saved: &SavedFrame, found: &FrameMatch) -> Loading<State> {
        let (mut values, mut absent) = (HashMap::default(), 0);
        let mut set = |Position { variable, field }, value| values.insert((variable, field), value);
        for (variable, (source, label)) in found.saved.variables.iter().zip(&found.sources) {
            let stored = source.and_then(|(index, ty)| Some((ty, saved.variables.get(index)?.as_ref()?)));
            match stored.map(|(ty, bytes)| self.decode(ty, bytes)) {
                Some(Ok(site)) if variable.is_site => {
                    let site = self.site(site.borrow().words()[0].try_into().ok());
                    set(variable.position, Value::int(if site == Site::UNKNOWN { -1 } else { site.0.into() }));
                }
                Some(Ok(value)) => _ = set(variable.position, value),
                // A variable that is only kept need not follow an edit of its type.
                Some(Err(super::LoadError::Refused(_))) | None if variable.absent_bit != 0 => {
                    absent |= variable.absent_bit
                }
                Some(Err(error)) => return Err(error),
                None => return Err(self.refusal(format!("the code after it needs {label}, which was not saved"))),
            }
        }
        if let Some(position) = found.saved.absent {
            set(position, Value::int(absent as i64));
        }
        let mut take = |variable, field, shape| {
            values.remove(&(variable, field)).map_or_else(|| Value::placeholder(shape), |it| as_shape(it, shape))
        };
        let own = found.layout.variables.iter().enumerate().map(|(index, variable)| match variable.shape.kind() {
            ShapeKind::Aggregate(record) if found.record == Some(index) => {
                let fields = record.variants[0].fields.iter().enumerate();
                Value::aggregate(variable.shape, 0, fields.map(|(at, field)| take(index, Some(at), field.shape)))
            }
            _ => take(index, None, variable.shape),
        });
        Ok(State::borrowing(found.layout, own.collect(), &mut self.loaded.lenders))
    }

    pub(super) fn enter_waits(&mut self) {
        let mut paused = take(&mut self.paused);
        paused.sort_by_key(|each| each.loaded.task.id());
        for Paused { loaded: LoadedTask { task, .. }, watchers, .. } in &mut paused {
            for mut watcher in take(watchers) {
                if let Watcher::Group(key, group) = &mut watcher {
                    *key = group.admit(task.clone(), task.id()).0;
                }
                task.lock().watchers.get_or_insert_default().list.push(watcher);
            }
        }
        for (mailbox, id) in take(&mut self.producers) {
            if let Ok(found) = paused.binary_search_by_key(&id, |each| each.loaded.task.id()) {
                mailbox.keep_while_open((id, self.target.scheduler().cancel_on_drop(&paused[found].loaded.task)));
            }
        }
        paused.sort_by_key(|each| each.loaded.notes.stamp);
        for Paused { loaded, mut wait, deadline, offers, .. } in paused {
            let task = &loaded.task;
            let is_claimed = task.lock().lifecycle.reason().is_some();
            let awaits =
                if is_claimed { Some(Awaits::Task) } else { self.add_entries(task, &mut wait, deadline, offers) };
            let mut record = task.lock();
            record.wait = wait;
            let is_shielded = record.nesting.shields > 0;
            let enqueue = awaits.map(|awaits| record.lifecycle.pause(awaits, is_shielded));
            if enqueue.is_none() {
                record.lifecycle.requeue();
            }
            drop(record);
            if enqueue != Some(Enqueue::Nobody) {
                self.target.make_ready(task.clone());
            }
            self.loaded.tasks.push(loaded);
        }
    }

    /// Returns `None` for a task that is ready.
    fn add_entries(
        &self,
        task: &Handle<Task>,
        wait: &mut Wait,
        deadline: Option<u64>,
        mut offers: Vec<SharedValue>,
    ) -> Option<Awaits> {
        let waiter = || Waiter { task: task.clone(), arm: 0 };
        match wait {
            Wait::Park => return Some(Awaits::Notification(Notification::Resume)),
            Wait::Sleep { deadline } => {
                *deadline = self.target.add_timer(*deadline, task);
                return Some(Awaits::TaskOrTimer);
            }
            Wait::Get(key, mailbox) => *key = mailbox.lock().add_receiver(waiter()),
            Wait::Put(key, mailbox) => *key = mailbox.lock().add_sender(waiter(), offers.pop()?),
            Wait::Join(key, other) => *key = other.latch()?.lock().add_receiver(waiter()),
            Wait::Select(select) => {
                select.wait_again(task, offers, deadline.map(|deadline| self.target.add_timer(deadline, task)));
            }
            _ => return None,
        }
        Some(if deadline.is_some() { Awaits::TaskOrTimer } else { Awaits::Task })
    }
}

/// The runtime has a shape of its own for `int`.
fn as_shape(value: Value, shape: ShapeRef) -> Value {
    if value.borrow().shape() == Shape::int() { Value::scalar(shape, value.borrow().words()[0]) } else { value }
}
