//! Child processes, and their pipes, which wait on the poller.
//!
//! A child leads a session of its own, and so a process group. Killing the group also kills what the child started, and
//! with no controlling terminal the child cannot be stopped for asking it a question.

mod command;
mod process;
mod spawn;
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
use self::table::ChildTable;
use super::endpoint::Endpoint;
use super::errors;
use super::fair_lock::FairLock;
use super::poller::Sources;
use super::reader::{ByteSource, ReadMode, Reader, append};
use crate::failure::Fallible;
use crate::sys::DescriptorLimit;
use crate::value::Text;

/// Starts the children of one run, and knows those that have not been reaped.
pub struct Children {
    sources: Arc<Sources>,
    table: Arc<ChildTable>,
    descriptor_limit: Option<DescriptorLimit>,
}

/// It kills the process when it is dropped.
pub struct Child {
    process: Arc<Process>,
    input: Option<Endpoint<Sender>>,
    writing: FairLock,
    output: Reader<Pipe>,
}

pub struct Pipe {
    endpoint: Endpoint<Receiver>,
    program: String,
}

impl Children {
    pub(super) fn new(sources: Arc<Sources>, descriptor_limit: Option<DescriptorLimit>) -> Children {
        Children { sources, table: Arc::default(), descriptor_limit }
    }

    /// The child's standard error is ours.
    pub fn start(&self, command: &Command) -> Fallible<Child> {
        self.start_with_input(command).map_err(|error| errors::cannot("run", command, &error))
    }

    /// The status, standard output and standard error of a child that gets no input.
    pub async fn run(self: Arc<Self>, command: Command) -> Fallible<(i64, Text, Text)> {
        let (child, stderr) =
            self.start_with_errors(&command).map_err(|error| errors::cannot("run", &command, &error))?;
        // Both are read at once, or the child could wait for room in one while we wait for the end of the other.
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

    /// No child starts after this. Any thread may call it, even one whose allocation has just failed: it does not
    /// allocate, and it waits for a lock no longer than a second.
    pub(crate) fn kill_all(&self) {
        self.table.kill_all();
    }

    fn start_with_input(&self, command: &Command) -> io::Result<Child> {
        let (input, their_input) = self.pipe_to_child()?;
        let (output, their_output) = self.pipe_from_child(command)?;
        let process =
            Process::start(&self.table, command, self.descriptor_limit, [Some(their_input), Some(their_output), None])?;
        Ok(Child { process, input: Some(input), writing: FairLock::default(), output })
    }

    fn start_with_errors(&self, command: &Command) -> io::Result<(Child, Reader<Pipe>)> {
        let (output, their_output) = self.pipe_from_child(command)?;
        let (stderr, their_errors) = self.pipe_from_child(command)?;
        let descriptors = [File::open("/dev/null")?.into(), their_output, their_errors];
        let process = Process::start(&self.table, command, self.descriptor_limit, descriptors.map(Some))?;
        Ok((Child { process, input: None, writing: FairLock::default(), output }, stderr))
    }

    /// Gives our end and the child's.
    fn pipe_to_child(&self) -> io::Result<(Endpoint<Sender>, OwnedFd)> {
        let (ours, theirs) = pipe::new()?;
        theirs.set_nonblocking(false)?;
        Ok((Endpoint::new(&self.sources, ours, Interest::WRITABLE)?, theirs.into()))
    }

    /// Gives our end and the child's.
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
        self.input.iter().for_each(Endpoint::close);
    }

    pub fn kill(&self) {
        self.process.kill();
    }

    /// The status as a shell gives it: 128 and its number for a signal.
    pub async fn wait(&self) -> Fallible<i64> {
        let status =
            self.process.wait().await.map_err(|error| errors::cannot("wait for", self.output.source(), &error))?;
        Ok(status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or_default()).into())
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.kill();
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
