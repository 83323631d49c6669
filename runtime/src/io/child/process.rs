//! One child process: waiting for it, killing it, and letting go of it.
//!
//! A process is not reaped until its status is taken or it is dropped. Until then its id cannot be reused, so its group
//! can still be killed after the process itself has exited.

use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::os::fd::{AsRawFd, OwnedFd};
use std::process::ExitStatus;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use mio::event::Source;
use mio::unix::SourceFd;
use mio::{Interest, Registry, Token};

use super::reaper::Reaper;
use super::record::ChildRecord;
use super::table::{ChildKey, Reaping};
use crate::io::errors;
use crate::io::fair_lock::FairLock;
use crate::io::poller::{Direction, Polled, Sources};
use crate::sys::children::Signal;

/// Dropping a process kills its group, unless its status has been taken.
pub(super) struct Process {
    key: ChildKey,
    reaper: Arc<Reaper>,
    sources: Arc<Sources>,
    /// Only the holder of this lock waits for the system, so any number of waiters need one descriptor.
    waiting: FairLock,
    status: OnceLock<ExitStatus>,
    _record: Option<ChildRecord>,
}

/// A descriptor that becomes readable when its process exits.
struct Pidfd(OwnedFd);

impl Process {
    pub(super) fn new(
        key: ChildKey,
        reaper: Arc<Reaper>,
        sources: Arc<Sources>,
        record: Option<ChildRecord>,
    ) -> Process {
        Process { key, reaper, sources, waiting: FairLock::default(), status: OnceLock::new(), _record: record }
    }

    pub(super) fn id(&self) -> i32 {
        self.key.pid.number()
    }

    pub(super) fn kill(&self) {
        self.signal(Signal::KILL);
    }

    pub(super) fn signal(&self, signal: Signal) {
        self.reaper.table.signal(self.key, signal);
    }

    /// No event tells when a whole group has ended, so the reaper looks at intervals. That takes real time even in a
    /// simulation, as the child does.
    pub(super) async fn stop(&self, grace: Duration) -> io::Result<()> {
        if self.status.get().is_some() {
            return Ok(());
        }
        self.signal(Signal::to_group(libc::SIGTERM));
        // A process that has been stopped handles no signal until it goes on.
        self.signal(Signal::to_group(libc::SIGCONT));
        self.reaper.end_group(self.key, grace).await?;
        self.wait().await.map(drop)
    }

    pub(super) async fn wait(&self) -> io::Result<ExitStatus> {
        let _guard = self.waiting.lock().await;
        loop {
            if let Some(status) = self.try_wait()? {
                return Ok(status);
            }
            match self.register_pidfd() {
                Ok(pidfd) => {
                    let attempt = |_: &Pidfd| self.try_wait()?.ok_or(ErrorKind::WouldBlock.into());
                    return poll_fn(|context| pidfd.poll(Direction::Read, context, attempt)).await;
                }
                Err(_) => self.reaper.wait_for_exit(self.key).await?,
            }
        }
    }

    fn try_wait(&self) -> io::Result<Option<ExitStatus>> {
        if let Some(&status) = self.status.get() {
            return Ok(Some(status));
        }
        match self.reaper.table.try_reap(self.key) {
            Reaping::StillRunning => Ok(None),
            Reaping::Reaped(status) => Ok(Some(*self.status.get_or_init(|| status))),
            Reaping::Gone => Err(errors::with_code(
                "other",
                "its status is lost, because this process ignores SIGCHLD or has reaped the child elsewhere",
            )),
        }
    }

    fn register_pidfd(&self) -> io::Result<Polled<Pidfd>> {
        self.sources.register(Pidfd(self.key.pid.open_pidfd()?), Interest::READABLE)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if let Reaping::StillRunning = self.reaper.table.try_reap(self.key) {
            self.reaper.adopt(self.key);
        }
    }
}

impl Source for Pidfd {
    fn register(&mut self, registry: &Registry, token: Token, interest: Interest) -> io::Result<()> {
        SourceFd(&self.0.as_raw_fd()).register(registry, token, interest)
    }

    fn reregister(&mut self, registry: &Registry, token: Token, interest: Interest) -> io::Result<()> {
        SourceFd(&self.0.as_raw_fd()).reregister(registry, token, interest)
    }

    fn deregister(&mut self, registry: &Registry) -> io::Result<()> {
        SourceFd(&self.0.as_raw_fd()).deregister(registry)
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;
    use std::task::{Context, Poll, Waker};
    use std::time::Duration;

    use crate::io::child::Command;
    use crate::io::{Io, IoOptions};

    #[test]
    fn a_wait_fails_if_other_code_reaps_the_child() {
        let (io, mut poller) = Io::new(IoOptions::default(), None, None, Box::new(drop)).unwrap();
        let Ok(child) = io.children.start(&Command { program: "cat".into(), ..Command::default() }, false) else {
            panic!("cannot start cat")
        };
        let context = &mut Context::from_waker(Waker::noop());
        let mut wait = pin!(child.process.wait());
        assert!(wait.as_mut().poll(context).is_pending());

        child.close_input();
        while child.process.key.pid.try_reap().unwrap().is_none() {
            std::thread::yield_now();
        }
        let outcome = loop {
            poller.wait(Some(Duration::from_millis(10)));
            if let Poll::Ready(outcome) = wait.as_mut().poll(context) {
                break outcome;
            }
        };
        assert!(outcome.unwrap_err().to_string().contains("SIGCHLD"));
        io.close();
    }
}
