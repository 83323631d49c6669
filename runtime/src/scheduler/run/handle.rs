//! What a thread outside a run can do to it: call into it, end it, and tidy up when the process is about to die.

use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use super::durable::call_worker;
use crate::failure::{Failure, Fallible};
use crate::fiber::State;
use crate::memory::TaskLabel;
use crate::scheduler::shared::flusher::flush_up_to;
use crate::scheduler::shared::host_queue::{CallTask, HostRequest};
use crate::scheduler::shared::idle::Notice;
use crate::scheduler::shared::slot::WorkerSlot;
use crate::scheduler::shared::{Cycles, ExitState, Shared, task_dump};
use crate::task::Task;
use crate::value::SharedValue;

/// A handle keeps the run's poller and streams, but does not keep the run from ending.
#[derive(Clone)]
pub struct RunHandle(Arc<Shared>);

/// A handle that keeps nothing of its run.
#[derive(Clone, Default)]
pub struct WeakRun {
    pub(super) shared: Weak<Shared>,
    pub(super) cycles: Weak<Cycles>,
}

/// A call that a host has made.
pub struct PendingCall {
    task: CallTask,
    run: Weak<Shared>,
}

impl WeakRun {
    pub fn is_alive(&self) -> bool {
        self.shared.strong_count() > 0
    }

    pub fn upgrade(&self) -> Option<RunHandle> {
        self.shared.upgrade().map(RunHandle)
    }
}

impl PendingCall {
    /// Cancels the call's task, unless that has ended.
    pub fn cancel(&self) {
        if let Some(shared) = self.run.upgrade() {
            shared.submit(HostRequest::Cancel(self.task.clone()));
        }
    }

    /// Returns the id of the call's task, once a worker has spawned that.
    pub fn task_id(&self) -> Option<i64> {
        self.task.get().map(|&(_, id)| id)
    }
}

/// These methods are for a host.
impl RunHandle {
    pub(super) fn new(shared: Arc<Shared>) -> RunHandle {
        RunHandle(shared)
    }

    pub fn downgrade(&self) -> WeakRun {
        WeakRun { shared: Arc::downgrade(&self.0), cycles: Arc::downgrade(&self.0.cycles) }
    }

    /// Starts a task, whose outcome is passed to `on_end` on a worker. If the task is cancelled or the run ends first,
    /// `on_end` is only dropped.
    ///
    /// The values in `start` must have been made for this call, apart from those of the run's remote mailboxes.
    pub fn call(&self, start: State, on_end: impl FnOnce(Fallible<SharedValue>) + Send + 'static) -> PendingCall {
        let task = CallTask::default();
        self.0.submit(HostRequest::Call { start, on_end: Box::new(on_end), task: task.clone() });
        PendingCall { task, run: Arc::downgrade(&self.0) }
    }

    /// Lets a host's run end as a program does when `main` returns.
    pub fn finish(&self) {
        self.0.submit(HostRequest::Finish);
    }

    /// Ends the run at once. No `defer` runs.
    pub fn stop(&self) {
        self.0.end(ExitState::Stopped);
        self.0.reporter.output.abandon_if_stalled();
    }

    pub fn is_over(&self) -> bool {
        self.0.exit_state().is_some()
    }
}

/// These methods are for a host that stands in for `main` one call at a time, as a REPL does.
impl RunHandle {
    /// Has a worker call `on_stall` once every task waits, and nothing but the host could wake one. This replaces any
    /// earlier such function.
    pub fn on_stall(&self, on_stall: impl FnOnce() + Send + 'static) {
        self.0.host_queue.watch_for_stall(Box::new(on_stall));
        self.0.post(Notice::HostRequest);
    }

    pub fn cancel_all(&self) {
        self.0.submit(HostRequest::CancelAll);
    }

    /// Returns whether a task has been cancelled and has yet to end. This looks at every task.
    pub fn is_cancelled(&self, task_id: i64) -> bool {
        self.0.bias.0.revoke();
        self.0.unfinished_tasks().iter().any(|task| task.id() == task_id && task.lock().lifecycle.is_cancelled())
    }

    /// Reports a failure as one that has left `main`. The run goes on.
    pub fn report(&self, failure: &Failure) {
        self.0.reporter.report(failure, "");
    }

    /// Waits until the output so far has been written.
    pub fn flush_output(&self) {
        flush_up_to(&self.0, self.0.reporter.output.queued());
    }
}

/// These methods are for the owner of the process, when it gets a signal or runs out of memory.
impl RunHandle {
    /// Wakes the tasks that wait for an interrupt, and returns whether there were any.
    pub fn deliver_interrupt(&self) -> bool {
        self.0.io.deliver_interrupt()
    }

    /// Has a durable run stop at its next checkpoint, and waits a while for the commit of that.
    pub fn stop_at_checkpoint(&self, timeout: Duration) {
        if let Some(durable) = self.0.durable.as_ref().filter(|_| self.0.has_store()) {
            let (sequence, start) = (durable.pacing.request_last(), Instant::now());
            call_worker(&self.0);
            durable.pacing.wait_until_settled(sequence, || self.is_over() || start.elapsed() > timeout);
        }
    }

    /// Writes the unhandled failures and the unfinished tasks to standard error. The run goes on.
    pub fn dump_tasks(&self, headline: impl FnOnce(&str) -> String) {
        let shared = &*self.0;
        shared.bias.0.revoke();
        shared.reporter.preview();
        task_dump::report_all(shared, headline);
        let output = &shared.reporter.output;
        shared.check_output(output.write_up_to(output.queued()));
    }

    /// Reports the unhandled failures, writes all the files and output however long that takes, and drops any that comes later.
    pub fn seal_output(&self) {
        self.0.io.finish_writers();
        self.0.reporter.report_unhandled();
        _ = self.0.reporter.output.seal();
    }

    /// Returns how many bytes of output have been written.
    pub fn output_written(&self) -> u64 {
        self.0.reporter.output.written()
    }

    /// Drops any output that comes later, unless the output's lock cannot be had in time. This does not allocate.
    pub fn try_refuse_output(&self, timeout: Duration) -> bool {
        self.0.reporter.output.try_refuse_more(timeout)
    }

    /// Writes all the queued output, unless the streams' lock cannot be had in time. Only the streams may allocate.
    pub fn try_write_output(&self, timeout: Duration) -> bool {
        self.0.reporter.output.try_write_all(timeout)
    }

    /// This does not allocate, and it waits for a lock no longer than a second.
    pub fn kill_children(&self) {
        self.0.io.kill_children();
    }

    pub fn has_timeline(&self) -> bool {
        self.0.timeline.is_some()
    }

    pub fn close_timeline(&self) -> io::Result<()> {
        self.0.timeline.as_ref().map_or(Ok(()), |timeline| timeline.close(self.0.clock.now()))
    }

    /// Closes the timeline, unless its lock cannot be had in time.
    pub fn try_close_timeline(&self, timeout: Duration) {
        if let Some(timeline) = &self.0.timeline {
            timeline.try_close(self.0.clock.now(), timeout);
        }
    }

    /// Describes the task that the calling thread is most likely allocating for.
    pub fn describe_allocating_task(&self) -> Option<String> {
        let label = allocating_task(self.0.slots())?;
        let name = self.0.reporter.name(label);
        Some(match self.0.program.spawned_function(label.spawned_at) {
            Some(function) if label.id != Task::MAIN => format!("{name}, which runs `{function}`"),
            _ => name,
        })
    }
}

/// Returns the calling thread's task. The monitor and a new worker have none, so for them it is a task that another
/// worker runs or ran last.
fn allocating_task<'a>(slots: impl Iterator<Item = &'a Arc<WorkerSlot>>) -> Option<TaskLabel> {
    TaskLabel::current().or_else(|| {
        let candidates = slots.filter_map(|slot| Some((slot.is_idle.load(Relaxed), slot.label.get()?)));
        candidates.min_by_key(|&(is_idle, _)| is_idle).map(|(_, label)| label)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::failure::Site;

    #[test]
    fn a_thread_with_no_task_names_that_of_a_worker_which_is_awake() {
        // A slot's locks are loom's here, and those exist only within a model.
        loom::model(|| {
            let [new, idle, awake] = [(); 3].map(|()| Arc::new(WorkerSlot::default()));
            let label = |id| TaskLabel { id, spawned_at: Site(id as u32 * 10) };
            idle.label.set(label(2));
            idle.is_idle.store(true, Relaxed);
            awake.label.set(label(3));
            let slots = [new.clone(), idle.clone(), awake];

            assert_eq!(idle.label.while_own(|| allocating_task(slots.iter())), Some(label(2)));
            assert_eq!(new.label.while_own(|| allocating_task(slots.iter())), Some(label(3)));
            assert_eq!(allocating_task(slots.iter()), Some(label(3)));
            assert_eq!(allocating_task(slots[..2].iter()), Some(label(2)));
            assert_eq!(allocating_task(slots[..1].iter()), None);
        });
    }
}
