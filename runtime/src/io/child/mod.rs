//! Child processes, and their pipes, which wait on the poller.
//!
//! A child leads a session of its own, and so a process group. Killing the group also kills what the child started, and
//! with no controlling terminal the child cannot be stopped for asking it a question. Only a child that is handed the
//! terminal stays in this process's group.

mod command;
mod process;
mod reaper;
mod record;
mod signals;
mod table;

use std::fmt::{self, Display};
use std::fs::File;
use std::future::poll_fn;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::pin::pin;
use std::process::ExitStatus;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll};
use std::time::Duration;

pub use self::command::Command;
use self::process::Process;
use self::reaper::Reaper;
use self::record::ChildRecord;
pub(crate) use self::record::kill_recorded;
use super::errors;
use super::fair_lock::FairLock;
use super::pipe::{Pipe, PipeSink};
use super::poller::Sources;
use super::pool::Pool;
use super::reader::{ReadMode, Reader};
use super::writer::ByteSink;
use crate::failure::{Failure, Fallible};
use crate::sys::children::{self, Session, StandardDescriptors};
use crate::sys::{DescriptorLimit, Terminal};
use crate::value::{Handle, Text};

/// Starts the children of one run, and ends them with it.
pub struct Children {
    sources: Arc<Sources>,
    reaper: Arc<Reaper>,
    descriptor_limit: Option<DescriptorLimit>,
    /// Where a durable run records its children.
    record_folder: OnceLock<PathBuf>,
}

/// A child process and its pipes. Dropping it kills the process.
pub struct Child {
    process: Process,
    input: PipeSink,
    writing: FairLock,
    output: Reader<Pipe>,
    errors: Option<Reader<Pipe>>,
}

impl Children {
    pub(super) fn new(sources: Arc<Sources>, descriptor_limit: Option<DescriptorLimit>) -> Children {
        Children { sources, reaper: Arc::new(Reaper::new()), descriptor_limit, record_folder: OnceLock::new() }
    }

    pub(crate) fn record_in(&self, folder: PathBuf) {
        _ = self.record_folder.set(folder);
    }

    /// Returns the pool whose thread watches the children that no pidfd serves.
    pub(super) fn pool(&self) -> &Pool {
        &self.reaper.pool
    }

    /// Starts a child with pipes for its input and output. Without `pipe_stderr` it shares the process's standard error.
    pub fn start(&self, command: &Command, pipe_stderr: bool) -> Fallible<Child> {
        let start = || {
            let (input, their_input) = PipeSink::to_child(&self.sources, command.program.clone())?;
            let (output, their_output) = self.pipe_from_child(command)?;
            let (errors, their_errors) = pipe_stderr.then(|| self.pipe_from_child(command)).transpose()?.unzip();
            let process = self.spawn(command, [Some(their_input), Some(their_output), their_errors], Session::Own)?;
            Ok(Child { process, input, writing: FairLock::default(), output, errors })
        };
        start().map_err(|error| errors::cannot("run", command, &error))
    }

    /// Returns the status, standard output and standard error of a child that is given this input.
    pub async fn run(self: Arc<Self>, command: Command, input: Text) -> Fallible<(i64, Text, Text)> {
        let start = || {
            let (output, their_output) = self.pipe_from_child(&command)?;
            let (errors, their_errors) = self.pipe_from_child(&command)?;
            let (sink, their_input) = match input.as_bytes() {
                [] => (None, File::open("/dev/null")?.into()),
                _ => PipeSink::to_child(&self.sources, command.program.clone()).map(|(sink, end)| (Some(sink), end))?,
            };
            let process = self.spawn(&command, [their_input, their_output, their_errors].map(Some), Session::Own)?;
            Ok((process, sink, [output, errors]))
        };
        let (process, sink, pipes) = start().map_err(|error| errors::cannot("run", &command, &error))?;
        let mut feeding = pin!(Some(async {
            if let Some(sink) = sink {
                // A child need not read its input.
                _ = sink.endpoint.write_all(input.as_bytes()).await;
            }
        }));
        let mut ending = pin!(async {
            let [output, errors] = read_both(&pipes).await?;
            Ok((shell_status(process.wait().await, &command.program)?, output?, errors?))
        });
        poll_fn(|context| {
            if feeding.as_mut().as_pin_mut().is_some_and(|feeding| feeding.poll(context).is_ready()) {
                feeding.set(None);
            }
            ending.as_mut().poll(context)
        })
        .await
    }

    /// Returns the status of a child that has the process's own streams, and its terminal if it has one.
    pub async fn run_attached(self: Arc<Self>, command: Command) -> Fallible<i64> {
        // The terminal is taken back after the process has been dropped, and so killed.
        let terminal = Terminal::hand_over();
        let session = if terminal.is_some() { Session::Shared } else { Session::Own };
        let process = self.spawn(&command, [None, None, None], session);
        let process = process.map_err(|error| errors::cannot("run", &command, &error))?;
        let status = process.wait().await;
        if let Some(terminal) = &terminal
            && status.as_ref().is_ok_and(|status| status.code().is_some())
        {
            terminal.keep_modes();
        }
        shell_status(status, &command.program)
    }

    /// Kills every child, and lets no more start. This neither allocates nor waits for a lock longer than a second.
    pub(super) fn kill_all(&self) {
        self.reaper.table.kill_all();
    }

    /// Kills and reaps every child, whether or not a script still holds it.
    pub(super) fn close(&self) {
        self.kill_all();
        self.reaper.close();
    }

    fn spawn(&self, command: &Command, descriptors: StandardDescriptors, session: Session) -> io::Result<Process> {
        let invocation = command.invocation()?;
        let spawn = || children::spawn(&invocation, &descriptors, self.descriptor_limit, session);
        let key = self.reaper.table.add(spawn).map_err(|error| command.explain(error))?;
        let record = self.record_folder.get().and_then(|folder| ChildRecord::make(folder, key.pid.number()));
        Ok(Process::new(key, self.reaper.clone(), self.sources.clone(), record))
    }

    fn pipe_from_child(&self, command: &Command) -> io::Result<(Reader<Pipe>, OwnedFd)> {
        Pipe::from_child(&self.sources, command.program.clone())
    }
}

/// Reads two pipes at once, or the child could block on one while this waits for the end of the other. Bytes that are not
/// UTF-8 are replaced.
async fn read_both(pipes: &[Reader<Pipe>; 2]) -> Fallible<[Fallible<Text>; 2]> {
    let mut reads = [pin!(pipes[0].read(ReadMode::RestBytes)), pin!(pipes[1].read(ReadMode::RestBytes))];
    let mut texts = [None, None];
    poll_fn(|context| {
        for (read, text) in reads.iter_mut().zip(&mut texts).filter(|(_, text)| text.is_none()) {
            if let Poll::Ready(bytes) = read.as_mut().poll(context)? {
                *text = bytes;
            }
        }
        if texts.iter().all(Option::is_some) { Poll::Ready(Fallible::Ok(())) } else { Poll::Pending }
    })
    .await?;
    Ok(texts.map(|text| Text::new(&*String::from_utf8_lossy(text.unwrap_or(Text::EMPTY).as_bytes()))))
}

/// Returns the status as a shell reports it, which for a fatal signal is 128 plus its number.
fn shell_status(status: io::Result<ExitStatus>, program: impl Display) -> Fallible<i64> {
    let status = status.map_err(|error| errors::cannot("wait for", program, &error))?;
    Ok(status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or_default()).into())
}

impl Child {
    pub fn id(&self) -> i32 {
        self.process.id()
    }

    pub fn reader(&self) -> &Reader<Pipe> {
        &self.output
    }

    /// Returns the reader of its standard error, if that is a pipe.
    pub fn error_reader(&self) -> Option<&Reader<Pipe>> {
        self.errors.as_ref()
    }

    pub async fn write(&self, bytes: &[u8]) -> Fallible<()> {
        let _guard = self.writing.lock().await;
        self.input.endpoint.write_all(bytes).await.map_err(|error| errors::cannot("write to", &self.input, &error))
    }

    pub fn close_input(&self) {
        self.input.endpoint.close();
    }

    pub fn kill(&self) {
        self.process.kill();
    }

    pub fn signal(&self, name: &str) -> Fallible<()> {
        let signal = signals::named(name).map_err(|cause| Failure::new("value", cause))?;
        self.process.signal(signal);
        Ok(())
    }

    /// Asks the child and all that it started to end, and kills those that are left after `grace`.
    pub async fn stop(&self, grace: Duration) -> Fallible<()> {
        let stopped = self.process.stop(grace).await;
        stopped.map_err(|error| errors::cannot("stop", self.output.source(), &error))
    }

    pub async fn wait(&self) -> Fallible<i64> {
        shell_status(self.process.wait().await, self.output.source())
    }
}

impl Display for Handle<Child> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.input.fmt(formatter)
    }
}

impl ByteSink for Handle<Child> {
    fn poll_write(&self, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.input.poll_write(context, bytes)
    }

    fn poll_close(&self, context: &mut Context) -> Poll<io::Result<()>> {
        self.input.poll_close(context)
    }

    fn shared_lock(&self) -> Option<&FairLock> {
        Some(&self.writing)
    }
}
