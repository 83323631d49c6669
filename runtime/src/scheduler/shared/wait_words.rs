//! The words for what a task waits for and for who could end that wait, and the drawing of a cycle of waits.

use std::fmt::Write;

use super::stuck::{Awaited, Groups, Stuck, TaskIds, find_cycles, task_with};
use crate::report::{Identity, Kind, Reporter, grouped, listed};
use crate::task::record::Wait;
use crate::task::{Blocker, Mailbox, Task};
use crate::value::Handle;

// Each of these trades detail against fitting on a screen.
const MAX_ARMS: usize = 4;
const MAX_CYCLES: usize = 3;
const MAX_CYCLE_LINES: usize = 12;

/// Finding the holders of a mailbox may read all that the tasks hold, so a cycle through mailboxes is sought only among
/// this many tasks.
const MAX_TASKS_FOR_HOLDERS: usize = 64;

pub(super) struct WaitWords<'a> {
    reporter: &'a Reporter,
    /// The tasks of the report, in order of id.
    tasks: &'a [Handle<Task>],
    groups: Groups,
    stuck: Option<&'a Stuck>,
}

impl<'a> WaitWords<'a> {
    pub(super) fn new(
        reporter: &'a Reporter,
        tasks: &'a [Handle<Task>],
        groups: Groups,
        stuck: Option<&'a Stuck>,
    ) -> Self {
        WaitWords { reporter, tasks, groups, stuck }
    }

    fn awaited_by(&self, task: &Task) -> Vec<Awaited> {
        let blockers = task.lock().blockers();
        blockers.into_iter().map(|blocker| self.groups.awaited(blocker)).collect()
    }

    /// Returns the words for each thing that a task waits for.
    pub(super) fn awaited(&self, task: &Task) -> Vec<String> {
        self.awaited_by(task).iter().map(|each| self.in_full(task.id(), each)).collect()
    }

    /// Returns a line for each thing that a task waits for, to follow the line that says where it waits.
    pub(super) fn lines(&self, task: &Task) -> String {
        let awaited = self.awaited_by(task);
        let mut text = match &task.lock().wait {
            Wait::Future(pending) => pending.subject().map(|subject| format!("  for {subject}\n")).unwrap_or_default(),
            _ => String::new(),
        };
        for (position, each) in awaited.iter().take(MAX_ARMS).enumerate() {
            _ = writeln!(text, "  {}for {}", if position == 0 { "" } else { "or " }, self.in_full(task.id(), each));
        }
        if let more @ 1.. = awaited.len().saturating_sub(MAX_ARMS) {
            _ = writeln!(text, "  or for {} more", grouped(more));
        }
        text
    }

    fn in_full(&self, id: i64, awaited: &Awaited) -> String {
        let subject = self.subject(awaited, |identity| self.reporter.introduce(identity));
        match awaited {
            Awaited::Mutex(_, Some((holder, taken_at))) => {
                let place = self.reporter.place(*taken_at).map(|place| format!(", and was taken {place}"));
                format!("{subject}, which is held by {}{}", name(*holder, id), place.unwrap_or_default())
            }
            Awaited::Get(mailbox) | Awaited::Put(mailbox) => match self.other_holders(id, mailbox).as_deref() {
                None => subject,
                Some(_) if self.stuck.is_some_and(|stuck| stuck.is_live(mailbox.word())) => {
                    format!("{subject}, where no task that still runs has code to end the wait")
                }
                Some([]) => format!("{subject}, which no other task can reach"),
                Some(others) => format!("{subject}, which only {} can reach", listed("task", others)),
            },
            Awaited::Mutex(_, None) | Awaited::Ends { .. } => subject,
        }
    }

    fn subject(&self, awaited: &Awaited, name: impl Fn(Identity) -> String) -> String {
        let name = |mailbox: &Mailbox| name(mailbox.identity(self.reporter));
        match awaited {
            Awaited::Ends { ids, .. } if ids.is_empty() => "the end of other tasks".into(),
            Awaited::Ends { ids, is_race: true } if ids.len() > 1 => format!("one of {}", listed("task", ids)),
            Awaited::Ends { ids, .. } => listed("task", ids),
            Awaited::Put(mailbox) => format!("room in {}", name(mailbox)),
            Awaited::Get(mailbox) if mailbox.kind() == Kind::Mailbox => format!("a message in {}", name(mailbox)),
            Awaited::Get(mailbox) | Awaited::Mutex(mailbox, _) => name(mailbox),
        }
    }

    /// Returns the waiters that hold the mailbox of a task, if that task is stuck.
    fn other_holders(&self, id: i64, mailbox: &Handle<Mailbox>) -> Option<Vec<i64>> {
        let mut holders = self.stuck.filter(|stuck| stuck.contains(id))?.holders(mailbox.word());
        holders.retain(|&holder| holder != id);
        Some(holders)
    }

    /// Returns the tasks that could end a wait if they went on. One that waits there in the same way is no help.
    fn helpers(&self, id: i64, awaited: &Awaited) -> TaskIds {
        let (Awaited::Get(mailbox) | Awaited::Put(mailbox)) = awaited else { return awaited.needed_tasks() };
        let is_same_wait = |blocker: &Blocker| match (blocker, awaited) {
            (Blocker::Get(other), Awaited::Get(_)) | (Blocker::Put(other), Awaited::Put(_)) => {
                other.word() == mailbox.word()
            }
            _ => false,
        };
        let mut helpers = self.other_holders(id, mailbox).unwrap_or_default();
        helpers.retain(|&other| {
            task_with(other, self.tasks).is_some_and(|task| !task.lock().blockers().iter().any(is_same_wait))
        });
        helpers.into()
    }

    /// Draws the cycles through locks and results or, if there are none, those through mailboxes too.
    pub(super) fn cycles(&self) -> String {
        let search = |needed: &dyn Fn(i64, &[Awaited]) -> TaskIds| {
            find_cycles(&Vec::from_iter(
                self.tasks.iter().map(|task| (task.id(), needed(task.id(), &self.awaited_by(task)))),
            ))
        };
        let mut cycles =
            search(&|_, awaited| if let [only] = awaited { only.needed_tasks() } else { TaskIds::default() });
        if cycles.is_empty() && self.tasks.len() <= MAX_TASKS_FOR_HOLDERS {
            cycles = search(&|id, awaited| awaited.iter().flat_map(|each| self.helpers(id, each).to_vec()).collect());
        }
        let mut text: String = cycles.iter().take(MAX_CYCLES).map(|cycle| self.draw(cycle)).collect();
        if let more @ 1.. = cycles.len().saturating_sub(MAX_CYCLES) {
            _ = writeln!(text, "\n... and {} more", grouped(more));
        }
        text
    }

    fn draw(&self, cycle: &[i64]) -> String {
        let mut text = String::from("\na cycle of waits:\n");
        let last = cycle.len() - 1;
        for (position, &id) in cycle.iter().enumerate() {
            let edge = match position {
                0 if last == 0 => "↻ ",
                0 => "┌→",
                _ if position == last => "└─",
                _ => "│ ",
            };
            if position < MAX_CYCLE_LINES || position == last {
                _ = writeln!(
                    text,
                    "  {edge} task {id} waits for {}",
                    self.link(id, cycle[(position + 1) % cycle.len()])
                );
            } else if position == MAX_CYCLE_LINES {
                _ = writeln!(text, "  {edge} ... {} more", grouped(last - position));
            }
        }
        text
    }

    /// Says how one task of a cycle waits for the next.
    fn link(&self, id: i64, next: i64) -> String {
        let awaited = task_with(id, self.tasks).map(|task| self.awaited_by(task)).unwrap_or_default();
        let subject = |awaited| self.subject(awaited, |identity| identity.to_string());
        match awaited.iter().find(|each| self.helpers(id, each).contains(&next)) {
            Some(mutex @ Awaited::Mutex(..)) => format!("{}, held by {}", subject(mutex), name(next, id)),
            Some(mailbox @ (Awaited::Get(_) | Awaited::Put(_))) => {
                format!("{}, and so for task {next}", subject(mailbox))
            }
            _ => format!("the end of {}", name(next, id)),
        }
    }
}

fn name(id: i64, speaker: i64) -> String {
    if id == speaker { format!("task {id} itself") } else { format!("task {id}") }
}
