//! Encodes tasks: their frames, and what they wait for.

use foldhash::HashMap;

use super::Saver;
use crate::durable::Position;
use crate::durable::format::*;
use crate::failure::Site;
use crate::fiber::State;
use crate::task::Task;
use crate::task::record::{Record, Wait, Watcher};
use crate::value::saved::RowId;
use crate::value::{Value, ValueRef, View};

impl Saver {
    pub(super) fn task(&mut self, row: RowId, task: &Task, notes: &HashMap<i64, TaskNotes>) -> SavedTask {
        let record = task.lock();
        let spawned_at = self.schema.site(record.spawned_at);
        if let Some(end) = record.end() {
            self.uproot(row);
            let watchers = record.watchers.as_deref();
            let is_unhandled = watchers.is_some_and(|watchers| watchers.unhandled.is_some());
            // Any task that has the handle may see the failure, by way of a group or a wait.
            if is_unhandled {
                self.polled.insert(row);
            }
            let result = record.message.as_ref().map(|result| self.typed(result.borrow()));
            let failure = watchers.and_then(|it| it.failure.as_ref()).map(|failure| Box::new(self.failure(failure)));
            let life = Life::Ended { kind: end.kind, order: end.order, result, failure, is_unhandled };
            return SavedTask { id: task.id(), spawned_at, life };
        }
        let mut saved = self.unfinished(&record, notes.get(&task.id()).copied().unwrap_or_default());
        // The messages that the task offers are in their mailboxes, whose locks may not be taken under that of a task.
        match (&record.wait, &mut saved.wait, saved.reason) {
            (Wait::Put(key, mailbox), SavedWait::Put(_, message), None) => {
                let (key, mailbox) = (*key, mailbox.clone());
                drop(record);
                *message = mailbox.offered(key, |message| self.typed(message));
            }
            (Wait::Select(select), SavedWait::Select { offers, .. }, None) => {
                let select = select.clone();
                drop(record);
                *offers = select.offers(|message| self.typed(message));
            }
            _ => {}
        }
        SavedTask { id: task.id(), spawned_at, life: Life::Unfinished(Box::new(saved)) }
    }

    fn unfinished(&mut self, record: &Record, notes: TaskNotes) -> Unfinished {
        let mut frames = Vec::from_iter(record.frames().map(|state| self.frame(state)));
        frames.reverse();
        let (shields, reason) = (record.nesting.shields, record.lifecycle.reason());
        // A resume ends these two waits, and with them the shields that they have raised.
        let (shields, reason) = match &record.wait {
            Wait::Future(pending) => (shields - u32::from(pending.is_stopping()), None),
            Wait::Checkpoint { .. } => (shields - 1, None),
            _ => (shields, reason),
        };
        let watchers = record.watchers.as_deref();
        Unfinished {
            frames,
            notes,
            role: record.role,
            shields,
            is_cancelled: record.lifecycle.is_cancelled(),
            has_early_resume: record.lifecycle.has_early_resume(),
            wait: self.wait(&record.wait),
            reason,
            message: record.message.as_ref().map(|message| self.typed(message.borrow())),
            latch: watchers.and_then(|watchers| watchers.latch.as_ref()).map(|latch| self.handle_row(latch)),
            watchers: watchers.iter().flat_map(|it| &it.list).filter_map(|watcher| self.watcher(watcher)).collect(),
        }
    }

    fn wait(&mut self, wait: &Wait) -> SavedWait {
        match wait {
            Wait::Turn | Wait::Checkpoint { .. } => SavedWait::Turn,
            Wait::Park => SavedWait::Park,
            &Wait::Sleep { deadline } => SavedWait::Sleep { deadline },
            Wait::Get(_, mailbox) => SavedWait::Get(self.handle_row(mailbox)),
            Wait::Put(_, mailbox) => SavedWait::Put(self.handle_row(mailbox), None),
            Wait::Join(_, task) => SavedWait::Join(self.handle_row(task)),
            Wait::Select(select) => {
                SavedWait::Select { select: self.handle_row(select), deadline: select.deadline(), offers: Vec::new() }
            }
            Wait::Future(pending) => SavedWait::Outside { subject: pending.subject() },
            Wait::Remote(_) | Wait::Ended { .. } => {
                unreachable!("a durable run has no host, and the task is unfinished")
            }
        }
    }

    fn watcher(&mut self, watcher: &Watcher) -> Option<SavedWatcher> {
        match watcher {
            Watcher::Exits(exits, shape) => {
                Some(SavedWatcher::Exits { mailbox: self.handle_row(exits), ty: self.schema.type_number(*shape) })
            }
            Watcher::Group(_, group) => Some(SavedWatcher::Group(self.handle_row(group))),
            Watcher::Callback(_) => None,
        }
    }

    pub(super) fn frame(&mut self, state: &State) -> SavedFrame {
        let layout = self.schema.frame(state.layout());
        let own = Vec::from_iter(state.variables().map(|(_, value)| value));
        let in_record = |variable: usize| Vec::from_iter(fields_of(own[variable]));
        let mut fields: Option<Vec<ValueRef<'_>>> = None;
        let mut at = |Position { variable, field }| match field {
            Some(field) => fields.get_or_insert_with(|| in_record(variable))[field],
            None => own[variable],
        };
        let absent = layout.absent.map_or(0, |position| at(position).words()[0]);
        let mut variables = Vec::with_capacity(layout.variables.len());
        for variable in &layout.variables {
            let value = at(variable.position);
            variables.push((absent & variable.absent_bit == 0).then(|| {
                if !variable.is_site {
                    return self.encode(value);
                }
                let site = self.schema.site(Site::from_argument(value.words()[0] as i64));
                self.encode(Value::int(site.map_or(-1, i64::from)).borrow())
            }));
        }
        SavedFrame { number: state.layout().number, variables }
    }
}

fn fields_of(value: ValueRef<'_>) -> impl Iterator<Item = ValueRef<'_>> {
    if let View::Aggregate { fields, .. } = value.view() { Some(fields) } else { None }.into_iter().flatten()
}
