//! The life of a child process. One thread hears of the ends of all children, through `SIGCHLD`.
//!
//! A process is not reaped until its status is taken or it is let go of, so its number cannot pass to a stranger while
//! it might still be killed.

use std::io;
use std::process::ExitStatus;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use libc::pid_t;
use parking_lot::Mutex;
use signal_hook::consts::SIGCHLD;
use signal_hook::iterator::Signals;

use super::command::Command;
use super::spawn::{self, StandardDescriptors};
use super::table::{ChildTable, kill_group};
use crate::io::fair_lock::Event;
use crate::memory::start_helper_thread;
use crate::sys::DescriptorLimit;

/// The processes that have not been seen to end.
static RUNNING: Mutex<Vec<Arc<Process>>> = Mutex::new(Vec::new());

pub(super) struct Process {
    table: Arc<ChildTable>,
    id: pid_t,
    /// The status is known once the process has been reaped.
    status: Mutex<Option<ExitStatus>>,
    was_seen_to_end: AtomicBool,
    ended: Event,
}

impl Process {
    pub(super) fn start(
        table: &Arc<ChildTable>,
        command: &Command,
        limit: Option<DescriptorLimit>,
        descriptors: StandardDescriptors,
    ) -> io::Result<Arc<Process>> {
        ensure_watcher()?;
        let invocation = command.invocation()?;
        let id = table.add(|| spawn::spawn(&invocation, &descriptors, limit))?;
        let process = Arc::new(Process {
            table: table.clone(),
            id,
            status: Mutex::new(None),
            was_seen_to_end: AtomicBool::new(false),
            ended: Event::default(),
        });
        RUNNING.lock().push(process.clone());
        // The signal of its end may have come before it was in the list.
        announce_ends(vec![process.clone()]);
        Ok(process)
    }

    pub(super) fn id(&self) -> pid_t {
        self.id
    }

    pub(super) fn kill(&self) {
        let status = self.status.lock();
        if status.is_none() {
            kill_group(self.id);
        }
    }

    pub(super) async fn wait(&self) -> io::Result<ExitStatus> {
        self.ended.wait().await;
        self.reap()
    }

    /// This leaves the process unreaped.
    fn has_ended(&self) -> bool {
        // SAFETY: the details are plain data, for which zeros are valid, and `waitid` gets room for them.
        unsafe {
            let mut details: libc::siginfo_t = std::mem::zeroed();
            let options = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT;
            libc::waitid(libc::P_PID, self.id as libc::id_t, &mut details, options) != 0 || details.si_pid() != 0
        }
    }

    /// The process must have ended, so that this does not block.
    fn reap(&self) -> io::Result<ExitStatus> {
        let mut status = self.status.lock();
        if let Some(status) = *status {
            return Ok(status);
        }
        self.table.remove(self.id);
        Ok(*status.insert(spawn::reap(self.id)?))
    }
}

/// [`RUNNING`] holds a process until it has ended.
impl Drop for Process {
    fn drop(&mut self) {
        _ = self.reap();
    }
}

/// Wakes the tasks that wait for any of these processes that has ended.
fn announce_ends(mut processes: Vec<Arc<Process>>) {
    processes.retain(|process| process.has_ended() && !process.was_seen_to_end.swap(true, Relaxed));
    if !processes.is_empty() {
        RUNNING.lock().retain(|process| !process.was_seen_to_end.load(Relaxed));
    }
    for process in processes {
        process.ended.set();
    }
}

/// Starts the watching thread, unless it runs. Its handler also replaces an inherited `SIG_IGN`, under which the system
/// would reap children by itself.
fn ensure_watcher() -> io::Result<()> {
    static HAS_STARTED: Mutex<bool> = Mutex::new(false);
    let mut has_started = HAS_STARTED.lock();
    if !*has_started {
        let signals = Signals::new([SIGCHLD])?;
        start_helper_thread(c"children", move || watch(signals))?;
        *has_started = true;
    }
    Ok(())
}

fn watch(mut signals: Signals) {
    // If the program was started with the signal blocked, this is the one thread that takes it.
    // SAFETY: a set is plain data, for which zeros are valid, and each call gets a pointer to a whole one.
    unsafe {
        let mut set = std::mem::zeroed();
        libc::sigemptyset(&mut set);
        libc::sigaddset(&mut set, SIGCHLD);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &set, std::ptr::null_mut());
    }
    // Signals merge, so each one is a reason to look at every process.
    for _ in signals.forever() {
        let running = RUNNING.lock().clone();
        announce_ends(running);
    }
}
