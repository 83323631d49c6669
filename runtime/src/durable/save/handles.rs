//! Encodes the handles that hold values or tasks.

use foldhash::HashMap;

use super::Saver;
use super::values::put;
use crate::durable::format::*;
use crate::failure::Failure;
use crate::task::select::saving::SelectParts;
use crate::task::{Cell, Countdown, Group, Mailbox, Operation, Select, Task};
use crate::value::saved::RowId;
use crate::value::{Caught, Handle, ValueRef, WeakRef};

/// A saved trace keeps this many sites at each of its ends, which is more than a report shows.
const KEPT_SITES: usize = 200;

impl Saver {
    pub(super) fn handle(&mut self, row: RowId, value: ValueRef<'_>, notes: &HashMap<i64, TaskNotes>) -> Row {
        if let Some(task) = Handle::<Task>::from_value(value) {
            Row::Task(self.task(row, &task, notes))
        } else if let Some(mailbox) = Handle::<Mailbox>::from_value(value) {
            Row::Mailbox(self.mailbox(row, &mailbox))
        } else if let Some(cell) = Handle::<Cell>::from_value(value) {
            let mut value = None;
            cell.peek(|content| value = Some(self.typed(content)));
            Row::Cell { made_at: self.schema.site(cell.made_at()), value }
        } else if let Some(countdown) = Handle::<Countdown>::from_value(value) {
            Row::Countdown(countdown.count())
        } else if let Some(group) = Handle::<Group>::from_value(value) {
            Row::Group(self.group(&group))
        } else if let Some(select) = Handle::<Select>::from_value(value) {
            Row::Select(self.select(select.parts()))
        } else if let Some(caught) = Handle::<Caught>::from_value(value) {
            // One that has been thrown on is never read again.
            Row::Failure(
                caught.peek(|failure| self.failure(failure)).unwrap_or_else(|| self.failure(&Failure::cancel())),
            )
        } else if Handle::<WeakRef<Mailbox>>::from_value(value).is_some() {
            Row::Feed
        } else {
            let (mut frame, read_generator) = (None, self.schema.read_generator());
            let is_generator = read_generator(value, &mut |state| frame = Some(self.frame(state)));
            if is_generator { Row::Generator(frame) } else { Row::Resource(self.resource(row, value)) }
        }
    }

    /// A message never changes while it is queued, so only the pages at the two ends do.
    fn mailbox(&mut self, row: RowId, mailbox: &Mailbox) -> SavedMailbox {
        mailbox.view_for_row(row, |view| SavedMailbox {
            kind: mailbox.kind(),
            capacity: view.capacity,
            is_closed: view.is_closed,
            made_at: self.schema.site(mailbox.made_at()),
            holder: mailbox.holder().map(|(id, taken_at)| (id, self.schema.site(taken_at))),
            producer: view.producer,
            feed: view.feed.map(|feed| self.handle_row(feed)),
            messages: self.sequence(row, view.first, view.messages.len(), None, &mut |this, index, out| {
                let message = view.messages[index].borrow();
                put(out, this.schema.type_number(message.shape()));
                this.item(message, out);
            }),
        })
    }

    fn group(&mut self, group: &Group) -> SavedGroup {
        let members = group.members();
        SavedGroup {
            decided_by: members.decided_by,
            oldest_id: members.oldest_id,
            decider: members.decider.as_ref().map(|(order, task)| (*order, self.handle_row(task))),
            failed: members.failed.iter().map(|task| self.handle_row(task)).collect(),
            is_cancelling: members.is_cancelling,
            latches: members.latches.each_ref().map(|latch| latch.as_ref().map(|latch| self.handle_row(latch))),
        }
    }

    fn select(&mut self, parts: SelectParts) -> SavedSelect {
        let mut arms = Vec::new();
        for (number, operation, mailbox) in parts.arms {
            let operation = match operation {
                Operation::Get => SavedOperation::Get,
                Operation::Next => SavedOperation::Next,
                Operation::Put(message) => SavedOperation::Put(message.map(|message| self.typed(message.borrow()))),
                Operation::Join(task) => SavedOperation::Join(self.handle_row(&task)),
                Operation::Sleep => SavedOperation::Sleep,
            };
            arms.push((number, operation, mailbox.map(|mailbox| self.handle_row(&mailbox))));
        }
        SavedSelect { arms, timeout: parts.timeout, received: parts.received.map(|it| self.typed(it.borrow())) }
    }

    pub(super) fn failure(&mut self, failure: &Failure) -> SavedFailure {
        let (error, mut trace) = (failure.error(), failure.trace());
        if trace.len() > 2 * KEPT_SITES {
            trace.drain(KEPT_SITES..trace.len() - KEPT_SITES);
        }
        SavedFailure {
            kind: error.kind.to_string(),
            message: error.message.clone(),
            code: error.code.to_string(),
            is_cancel: failure.is_cancel(),
            thrown: failure.thrown_value().map(|value| self.typed(value.borrow())),
            trace: trace.into_iter().filter_map(|site| self.schema.site(site)).collect(),
        }
    }
}
