//! The end of a task, and the ways to learn of it: joining, watching and groups.

use std::sync::atomic::Ordering::Relaxed;

use crate::failure::{Failure, Fallible};
use crate::report::{Stop, TaskOrigin};
use crate::scheduler::ending;
use crate::scheduler::shared::ExitState;
use crate::scheduler::worker::{Progress, Worker};
use crate::sync::bias;
use crate::task::group::{End, EndKind};
use crate::task::lifecycle::Awaits;
use crate::task::mailbox::Waiter;
use crate::task::record::{Wait, Watcher};
use crate::task::{Group, Mailbox, Task};
use crate::value::{Handle, ShapeRef, SharedValue, Text, Value, Word};

/// An `Exit` is the id, the tag of an option, and the three texts of an `Error`.
const EXIT_WORDS: usize = 5;

impl Worker {
    /// Ends the running task.
    pub fn finish(&mut self, outcome: Fallible<Value>) {
        let task = self.running.task.take().expect("the engine is running a task");
        self.slot.other_stops.increment();
        if let (Task::MAIN, Err(failure)) = (task.id(), &outcome) {
            self.observe_stop(Stop::Failed, None);
            let shared = &*self.shared;
            return shared.end(ExitState::Abandoned { status: 1 }, || shared.reporter.report(failure, ""));
        }
        let shared = &*self.shared;
        let (kind, result, failure) = match outcome {
            Ok(value) => (EndKind::Returned, Some(SharedValue::new(value)), None),
            Err(failure) if failure.is_cancel() => (EndKind::Cancelled, None, None),
            Err(failure) => (EndKind::Failed, None, Some(failure.into_shared())),
        };
        if shared.throttle.is_any() {
            shared.throttle.release_task(task.id());
        }

        let mut record = task.lock();
        let end = End { kind, order: bias::fetch_add(&shared.ended.0, 1, Relaxed) };
        (record.wait, record.message) = (Wait::Ended { kind, order: end.order }, result);
        if let Some(failure) = failure {
            let origin = TaskOrigin { id: task.id(), spawned_at: record.spawned_at };
            let watchers = record.watchers.get_or_insert_default();
            watchers.unhandled = Some(shared.reporter.enter(origin, failure.clone()));
            watchers.failure = Some(failure);
        }
        if let Some(watchers) = &mut record.watchers {
            let (watchers, latch) = (std::mem::take(&mut watchers.watchers), watchers.latch.clone());
            record.lifecycle.begin_ending();
            drop(record);
            watchers.into_iter().for_each(|watcher| self.tell(watcher, &task, end));
            latch.inspect(|latch| latch.close(self));
            record = task.lock();
        }
        record.lifecycle.end();
        let (slot, entry, counted) = (record.slot, record.entry, record.counted);
        drop(record);

        let listed = shared.slot(slot).registry.lock().remove(entry);
        let is_main = task.id() == Task::MAIN;
        drop((listed, task));
        if self.is_observed {
            let stop = match kind {
                EndKind::Returned => Stop::Returned,
                EndKind::Cancelled => Stop::Cancelled,
                EndKind::Failed => Stop::Failed,
            };
            self.observe_stop(stop, None);
        }
        if is_main {
            self.is_quiet = false;
            ending::note_main_returned(&self.shared);
        } else if counted {
            self.shared.add_active(-1);
        }
    }

    fn tell(&self, watcher: Watcher, task: &Task, end: End) {
        match watcher {
            Watcher::Group(key, group) => group.note_end(key, end, self),
            Watcher::Exits(exits, shape) => {
                let failure = (end.kind != EndKind::Returned).then(|| task.lock().failure(task.id()));
                let exit = exit_message(shape, task.id(), failure);
                // A closed mailbox has told nobody.
                let sent = exits.lock().force(exit, self);
                if sent.is_ok() {
                    task.lock().mark_handled();
                }
            }
        }
    }

    fn add_watcher(&self, task: &Task, watcher: Watcher) {
        let mut record = task.lock_settled();
        let Some(end) = record.end() else { return record.watchers.get_or_insert_default().watchers.push(watcher) };
        drop(record);
        self.tell(watcher, task, end);
    }

    /// Sends one `Exit` when the task ends, even if the mailbox is full.
    ///
    /// # Safety
    /// `exit` is the shape of the library's `Exit`.
    pub unsafe fn watch(&mut self, task: &Task, exits: Handle<Mailbox>, exit: ShapeRef) {
        assert_eq!(exit.words, EXIT_WORDS);
        self.add_watcher(task, Watcher::Exits(exits, exit));
    }

    pub fn join(&mut self, task: &Handle<Task>) -> Fallible<Progress<SharedValue>> {
        if let Some(latch) = task.latch() {
            let mut contents = latch.lock();
            if !contents.is_closed() {
                self.check_cancel()?;
                let key = contents.add_receiver(Waiter { task: self.task().clone(), arm: 0 });
                return Ok(self.wait_for(Awaits::Task, Wait::Join(key, task.clone())));
            }
        }
        task.outcome().map(Progress::Ready)
    }

    pub fn finish_join(&mut self) -> Fallible<Progress<SharedValue>> {
        let Wait::Join(key, task) = self.take_wait() else { unreachable!("a finish follows its own start") };
        if self.wait_was_cancelled() {
            // The gate of a task that has ended has no entries.
            task.latch().inspect(|latch| latch.lock().withdraw_receiver(key, self.task()));
            return Err(self.unwind_wait());
        }
        task.outcome().map(Progress::Ready)
    }

    pub fn add_to_group(&mut self, group: &Handle<Group>, task: &Handle<Task>) {
        let (key, cancelling) = group.admit(task.clone());
        self.add_watcher(task, Watcher::Group(key, group.clone()));
        if cancelling {
            self.cancel(task);
        }
    }

    pub fn cancel_group(&mut self, group: &Group) {
        group.begin_cancelling().iter().for_each(|task| self.cancel(task));
    }

    /// Reports an error that left a `defer` while the running task was being cancelled.
    pub fn report_during_cancel(&mut self, failure: Failure) {
        // Once the run is over, a cancel also leaves a `defer` that is under way.
        if self.shared.exit_state().is_some() && failure.is_cancel() {
            return;
        }
        let origin = TaskOrigin { id: self.task_id(), spawned_at: self.task().lock().spawned_at };
        self.shared.reporter.report_during_cancel(origin, &failure);
    }
}

fn exit_message(shape: ShapeRef, id: i64, failure: Option<Failure>) -> SharedValue {
    let text = |text: &str| Text::new(text).unwrap_or(Text::EMPTY).into_word();
    let words: [Word; EXIT_WORDS] = match failure.as_ref().map(Failure::error) {
        Some(error) => [id as Word, 1, text(&error.kind), text(&error.message), text(&error.code)],
        None => [id as Word, 0, 0, 0, 0],
    };
    // SAFETY: `watch` was given the shape of `Exit`, and these words are one.
    unsafe { SharedValue::take(shape, words.as_ptr()) }
}
