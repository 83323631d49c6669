//! Child processes, and their pipes, which wait on the poller.
//!
//! A child leads a session of its own, and so a process group. Killing the group also kills what the child started, and
//! with no controlling terminal the child cannot be stopped for asking it a question.

mod command;
mod process;
mod reaper;
mod table;

use std::fmt::{self, Display};
use std::fs::File;
use std::future::poll_fn;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::ExitStatusExt;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use mio::Interest;
use mio::unix::pipe::{self, Receiver, Sender};

pub use self::command::Command;
use self::process::Process;
use self::reaper::Reaper;
use super::endpoint::Endpoint;
use super::errors;
use super::fair_lock::FairLock;
use super::poller::Sources;
use super::reader::{ByteSource, ReadMode, Reader, append};
use crate::failure::Fallible;
use crate::sys::DescriptorLimit;
use crate::sys::children::{self, StandardDescriptors};
use crate::value::Text;

/// Starts the children of one run, and ends them with it.
pub struct Children {
    sources: Arc<Sources>,
    reaper: Arc<Reaper>,
    descriptor_limit: Option<DescriptorLimit>,
}

/// A child process and its pipes. Dropping it kills the process.
pub struct Child {
    process: Process,
    input: Option<Endpoint<Sender>>,
    writing: FairLock,
    output: Reader<Pipe>,
}

/// The reading end of a child's output.
pub struct Pipe {
    endpoint: Endpoint<Receiver>,
    program: String,
}

impl Children {
    pub(super) fn new(sources: Arc<Sources>, descriptor_limit: Option<DescriptorLimit>) -> Children {
        Children { sources, reaper: Arc::new(Reaper::new()), descriptor_limit }
    }

    /// Starts a child with pipes for its input and output. The child shares the process's standard error.
    pub fn start(&self, command: &Command) -> Fallible<Child> {
        self.start_with_input(command).map_err(|error| errors::cannot("run", command, &error))
    }

    /// Returns the status, standard output and standard error of a child that gets no input.
    pub async fn run(self: Arc<Self>, command: Command) -> Fallible<(i64, Text, Text)> {
        let (child, stderr) =
            self.start_with_stderr(&command).map_err(|error| errors::cannot("run", &command, &error))?;
        // Both pipes are read at once, or the child could block on one while this waits for the end of the other.
        let mut reads = [pin!(child.output.read(ReadMode::RestBytes)), pin!(stderr.read(ReadMode::RestBytes))];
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
        let [output, stderr] =
            texts.map(|text| Text::new(&*String::from_utf8_lossy(text.unwrap_or(Text::EMPTY).as_bytes())));
        Ok((child.wait().await?, output?, stderr?))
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

    fn spawn(&self, command: &Command, descriptors: StandardDescriptors) -> io::Result<Process> {
        let invocation = command.invocation()?;
        let key = self.reaper.table.add(|| children::spawn(&invocation, &descriptors, self.descriptor_limit))?;
        Ok(Process::new(key, self.reaper.clone(), self.sources.clone()))
    }

    fn start_with_input(&self, command: &Command) -> io::Result<Child> {
        let (input, their_input) = self.pipe_to_child()?;
        let (output, their_output) = self.pipe_from_child(command)?;
        let process = self.spawn(command, [Some(their_input), Some(their_output), None])?;
        Ok(Child { process, input: Some(input), writing: FairLock::default(), output })
    }

    fn start_with_stderr(&self, command: &Command) -> io::Result<(Child, Reader<Pipe>)> {
        let (output, their_output) = self.pipe_from_child(command)?;
        let (stderr, their_stderr) = self.pipe_from_child(command)?;
        let descriptors = [File::open("/dev/null")?.into(), their_output, their_stderr];
        let process = self.spawn(command, descriptors.map(Some))?;
        Ok((Child { process, input: None, writing: FairLock::default(), output }, stderr))
    }

    /// Returns the parent's end and the child's.
    fn pipe_to_child(&self) -> io::Result<(Endpoint<Sender>, OwnedFd)> {
        let (ours, theirs) = pipe::new()?;
        theirs.set_nonblocking(false)?;
        Ok((Endpoint::new(&self.sources, ours, Interest::WRITABLE)?, theirs.into()))
    }

    /// Returns the parent's end and the child's.
    fn pipe_from_child(&self, command: &Command) -> io::Result<(Reader<Pipe>, OwnedFd)> {
        let (theirs, ours) = pipe::new()?;
        theirs.set_nonblocking(false)?;
        let endpoint = Endpoint::new(&self.sources, ours, Interest::READABLE)?;
        Ok((Reader::new(Pipe { endpoint, program: command.program.clone() }), theirs.into()))
    }
}

impl Child {
    pub fn id(&self) -> i32 {
        self.process.id()
    }

    pub fn reader(&self) -> &Reader<Pipe> {
        &self.output
    }

    pub async fn write(&self, bytes: &[u8]) -> Fallible<()> {
        let _guard = self.writing.lock().await;
        let input = self.input.as_ref().expect("a child that a script holds has an input");
        input.write_all(bytes).await.map_err(|error| errors::cannot("write to", self.output.source(), &error))
    }

    pub fn close_input(&self) {
        if let Some(input) = &self.input {
            input.close();
        }
    }

    pub fn kill(&self) {
        self.process.kill();
    }

    /// Returns the status as a shell reports it, which for a fatal signal is 128 plus its number.
    pub async fn wait(&self) -> Fallible<i64> {
        let status =
            self.process.wait().await.map_err(|error| errors::cannot("wait for", self.output.source(), &error))?;
        Ok(status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or_default()).into())
    }
}

impl Display for Pipe {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.program)
    }
}

impl ByteSource for Pipe {
    fn poll_fill(&self, context: &mut Context, bytes: &mut Vec<u8>) -> Poll<io::Result<usize>> {
        self.endpoint.poll_read(context, usize::MAX, |read| append(bytes, read))
    }

    fn close(&self) {
        self.endpoint.close();
    }
}
