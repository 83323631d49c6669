//! Makes the handles that hold values or tasks, and later fills them.

use std::collections::VecDeque;

use super::values::take;
use super::{Loader, Loading, Target, damaged};
use crate::durable::format::*;
use crate::failure::{Error, Failure, Site, Thrown};
use crate::task::select::saving::SelectParts;
use crate::task::{Cell, Countdown, Group, Mailbox, Operation, Select};
use crate::value::saved::RowId;
use crate::value::{Caught, Handle, Shape, ShapeRef, SharedValue, ThrownValue, Value, WeakRef};

pub(super) fn untyped<H>(handle: Handle<H>) -> Value {
    Value::handle(Shape::any_handle(), handle)
}

impl<T: Target> Loader<'_, T> {
    pub(super) fn handle<H: 'static>(&mut self, row: RowId) -> Loading<Handle<H>> {
        Handle::from_value(self.any_handle(row, None)?.borrow()).map_or_else(damaged, Ok)
    }

    pub(super) fn optional<H: 'static>(&mut self, row: Option<RowId>) -> Loading<Option<Handle<H>>> {
        row.map(|row| self.handle(row)).transpose()
    }

    /// `shape` is the type that the handle has in a value, if it stands in one.
    pub(super) fn any_handle(&mut self, row: RowId, shape: Option<ShapeRef>) -> Loading<Value> {
        if let Some(known) = self.handles.get(&row) {
            return Ok(known.clone());
        }
        let record = self.row(row)?;
        let handle = match &record {
            Row::Task(SavedTask { id, spawned_at, life }) => {
                let spawned_at = self.site(*spawned_at);
                untyped(self.target.add_task(*id, spawned_at, matches!(life, Life::Unfinished(_))))
            }
            Row::Mailbox(saved) => untyped(self.empty_mailbox(saved)?),
            Row::Cell { made_at, .. } => untyped(self.target.add_cell(Cell::unfilled(self.site(*made_at)))),
            Row::Countdown(count) => untyped(Handle::new(Countdown::new(*count))),
            Row::Group(saved) => untyped(Group::decided_by(saved.decided_by)),
            Row::Select(_) => untyped(Select::empty()),
            Row::Failure(saved) => untyped(Caught::new(self.failure(saved)?)),
            Row::Feed => untyped(Handle::new(WeakRef::<Mailbox>::dangling())),
            Row::Generator(_) => self.translation.new_generator(shape.map_or_else(damaged, Ok)?),
            Row::Resource(_) => {
                let Row::Resource(resource) = record else { unreachable!() };
                let handle = self.resource(resource)?;
                return Ok(self.handles.entry(row).or_insert(handle).clone());
            }
            Row::Value(_) | Row::Text { .. } | Row::Items(_) => return damaged(),
        };
        self.empty.push((row, record, self.holder));
        Ok(self.handles.entry(row).or_insert(handle).clone())
    }

    fn empty_mailbox(&mut self, saved: &SavedMailbox) -> Loading<Handle<Mailbox>> {
        let mailbox = Mailbox::new(saved.kind, saved.capacity as usize, self.site(saved.made_at));
        let Some(feed) = self.optional(saved.feed)? else { return Ok(self.target.add_mailbox(mailbox)) };
        let ticks = Handle::reached_by(mailbox, &feed);
        ticks.set_feed(feed);
        Ok(ticks)
    }

    pub(super) fn fill(&mut self, row: RowId, record: Row) -> Loading<()> {
        match record {
            Row::Task(saved) => self.fill_task(row, saved)?,
            Row::Mailbox(saved) => self.fill_mailbox(row, &saved)?,
            Row::Cell { value, .. } => {
                if let Some(value) = self.shared(value.as_ref())? {
                    self.handle::<Cell>(row)?.set(value);
                }
            }
            Row::Group(saved) => self.fill_group(row, saved)?,
            Row::Select(saved) => self.handle::<Select>(row)?.restore(self.select(saved)?),
            Row::Generator(Some(frame)) => {
                let (state, _) = self.frames(&[frame], false)?;
                self.translation.fill_generator(self.handles[&row].borrow(), state);
            }
            _ => {}
        }
        Ok(())
    }

    fn fill_mailbox(&mut self, row: RowId, saved: &SavedMailbox) -> Loading<()> {
        let (mailbox, mut messages) = (self.handle::<Mailbox>(row)?, VecDeque::new());
        for (count, mut input) in self.parts(row, &saved.messages)? {
            for _ in 0..count {
                messages.push_back(SharedValue::new(self.value(take(&mut input)?, &mut input)?));
            }
        }
        mailbox.restore(messages, saved.is_closed);
        if let Some((id, taken_at)) = saved.holder {
            mailbox.note_holder(id, self.site(taken_at));
        }
        self.producers.extend(saved.producer.map(|id| (mailbox, id)));
        Ok(())
    }

    fn fill_group(&mut self, row: RowId, saved: SavedGroup) -> Loading<()> {
        let decider = saved.decider.map(|(order, task)| Ok((order, self.handle(task)?))).transpose()?;
        let failed = saved.failed.iter().map(|&task| self.handle(task)).collect::<Loading<_>>()?;
        let latches = [self.optional(saved.latches[0])?, self.optional(saved.latches[1])?];
        let group = self.handle::<Group>(row)?;
        let mut members = group.members();
        (members.oldest_id, members.is_cancelling) = (saved.oldest_id, saved.is_cancelling);
        (members.decider, members.failed, members.latches) = (decider, failed, latches);
        Ok(())
    }

    fn select(&mut self, saved: SavedSelect) -> Loading<SelectParts> {
        let mut arms = Vec::new();
        for (number, operation, mailbox) in saved.arms {
            let operation = match operation {
                SavedOperation::Get => Operation::Get,
                SavedOperation::Next => Operation::Next,
                SavedOperation::Put(message) => Operation::Put(self.shared(message.as_ref())?),
                SavedOperation::Join(task) => Operation::Join(self.handle(task)?),
                SavedOperation::Sleep => Operation::Sleep,
            };
            arms.push((number, operation, self.optional(mailbox)?));
        }
        Ok(SelectParts { arms, timeout: saved.timeout, received: self.shared(saved.received.as_ref())? })
    }

    pub(super) fn failure(&mut self, saved: &SavedFailure) -> Loading<Failure> {
        let error =
            Error { kind: saved.kind.clone().into(), message: saved.message.clone(), code: saved.code.clone().into() };
        let thrown = saved.thrown.as_ref().map(|value| self.typed(value)).transpose()?;
        let thrown = thrown.map(|value| Box::new(Handle::new(ThrownValue::new(value))) as Box<dyn Thrown>);
        let mut failure = Failure::restored(error, thrown, saved.is_cancel);
        for site in saved.trace.iter().map(|&site| self.site(Some(site))).filter(|&site| site != Site::UNKNOWN) {
            failure.pass_through(site);
        }
        Ok(failure)
    }
}
