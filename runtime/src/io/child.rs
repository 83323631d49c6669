//! Child processes. Their pipes wait on the poller, and each has a small thread that waits for its end.
//!
//! A child leads a process group of its own, so that killing it also kills what it started. It is not reaped until its
//! status is taken or it is let go of, so its number cannot pass to a stranger while it might still be killed.

use std::fmt::{self, Display};
use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::pin::pin;
use std::process::{self, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::thread;

use foldhash::HashSet;
use mio::Interest;
use mio::unix::pipe::{Receiver, Sender};
use parking_lot::Mutex;

use super::endpoint::Endpoint;
use super::fault;
use super::poller::Sources;
use super::reader::{Portion, Reader, Supply};
use super::turns::{Event, Turns};
use crate::failure::Fallible;
use crate::value::Text;

/// The thread that waits for a child makes one system call.
const WATCHER_STACK_BYTES: usize = 64 << 10;

/// Starts the children of one run, and knows those that have not been reaped.
pub struct Children {
    sources: Arc<Sources>,
    /// `None` once the run has ended.
    unreaped: Mutex<Option<HashSet<u32>>>,
}

/// It kills the process when it is dropped.
pub struct Child {
    process: Arc<Process>,
    input: Option<Endpoint<Sender>>,
    writing: Turns,
    output: Reader<Pipe>,
}

pub struct Pipe {
    endpoint: Endpoint<Receiver>,
    program: String,
}

struct Process {
    children: Arc<Children>,
    /// The process, and whether it has been reaped.
    state: Mutex<(process::Child, bool)>,
    ended: Event,
}

impl Children {
    pub(super) fn new(sources: Arc<Sources>) -> Children {
        Children { sources, unreaped: Mutex::new(Some(HashSet::default())) }
    }

    /// The child's standard error is ours.
    pub fn start(self: &Arc<Self>, command: &mut Command) -> Fallible<Child> {
        self.launch(command.stdin(Stdio::piped())).map(|(child, _)| child)
    }

    /// The status, standard output and standard error of a child that gets no input.
    pub async fn run(self: Arc<Self>, mut command: Command) -> Fallible<(i64, Text, Text)> {
        let (child, errors) = self.launch(command.stdin(Stdio::null()).stderr(Stdio::piped()))?;
        let errors = errors.expect("standard error was piped");
        // Both are read at once, or the child could wait for room in one while we wait for the end of the other.
        let mut reads = [pin!(child.output.read(Portion::RestBytes)), pin!(errors.read(Portion::RestBytes))];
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
        let [output, errors] =
            texts.map(|text| Text::new(&*String::from_utf8_lossy(text.unwrap_or(Text::EMPTY).as_bytes())));
        Ok((child.wait().await?, output?, errors?))
    }

    fn launch(self: &Arc<Self>, command: &mut Command) -> Fallible<(Child, Option<Reader<Pipe>>)> {
        let program = command.get_program().to_string_lossy().into_owned();
        self.try_launch(command, &program).map_err(|error| match command.get_current_dir() {
            Some(folder) => fault::cannot("run", format!("{program} in {}", folder.display()), &error),
            None => fault::cannot("run", program, &error),
        })
    }

    fn try_launch(self: &Arc<Self>, command: &mut Command, program: &str) -> io::Result<(Child, Option<Reader<Pipe>>)> {
        let mut child = self.spawn(command.stdout(Stdio::piped()).process_group(0))?;
        let (input, output, errors) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let process =
            Arc::new(Process { children: self.clone(), state: Mutex::new((child, false)), ended: Event::default() });
        let reader = |pipe: Receiver| -> io::Result<_> {
            pipe.set_nonblocking(true)?;
            let endpoint = Endpoint::new(&self.sources, pipe, Interest::READABLE)?;
            Ok(Reader::new(Pipe { endpoint, program: program.to_owned() }))
        };
        let writer = |pipe: Sender| {
            pipe.set_nonblocking(true)?;
            Endpoint::new(&self.sources, pipe, Interest::WRITABLE)
        };
        let output = reader(output.expect("standard output was piped").into())?;
        let input = input.map(|pipe| writer(pipe.into())).transpose()?;
        let errors = errors.map(|pipe| reader(pipe.into())).transpose()?;
        let watched = process.clone();
        thread::Builder::new().name("child".into()).stack_size(WATCHER_STACK_BYTES).spawn(move || watched.watch())?;
        Ok((Child { process, input, writing: Turns::default(), output }, errors))
    }

    /// The lock is held throughout, so that no child slips past the end of the run.
    fn spawn(&self, command: &mut Command) -> io::Result<process::Child> {
        let mut unreaped = self.unreaped.lock();
        let unreaped = unreaped.as_mut().ok_or_else(|| fault::closed("the program is ending"))?;
        command.spawn().inspect(|child| _ = unreaped.insert(child.id()))
    }

    /// No child starts after this.
    pub(crate) fn kill_all(&self) {
        let mut unreaped = self.unreaped.lock();
        unreaped.take().into_iter().flatten().for_each(kill_group);
    }
}

fn kill_group(leader: u32) {
    // The leader itself may have moved to another group.
    for target in [-(leader as libc::pid_t), leader as libc::pid_t] {
        // SAFETY: it takes no pointer.
        unsafe { libc::kill(target, libc::SIGKILL) };
    }
}

impl Process {
    fn id(&self) -> u32 {
        self.state.lock().0.id()
    }

    fn watch(&self) {
        let (id, mut details) = (self.id(), std::mem::MaybeUninit::uninit());
        // SAFETY: there is room for the details, which are never read.
        while unsafe { libc::waitid(libc::P_PID, id, details.as_mut_ptr(), libc::WEXITED | libc::WNOWAIT) } != 0
            && io::Error::last_os_error().kind() == ErrorKind::Interrupted
        {}
        self.ended.set();
    }

    fn kill(&self) {
        if let (child, false) = &*self.state.lock() {
            kill_group(child.id());
        }
    }

    /// It does not block once the process has ended.
    fn reap(&self) -> io::Result<ExitStatus> {
        let (child, reaped) = &mut *self.state.lock();
        if !std::mem::replace(reaped, true) {
            self.children.unreaped.lock().as_mut().map(|unreaped| unreaped.remove(&child.id()));
        }
        child.wait()
    }
}

/// The watcher holds it until the process ends, so only a launch that failed half way has anything to wait for.
impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        _ = self.reap();
    }
}

impl Child {
    pub fn id(&self) -> u32 {
        self.process.id()
    }

    pub fn reader(&self) -> &Reader<Pipe> {
        &self.output
    }

    pub async fn write(&self, bytes: &[u8]) -> Fallible<()> {
        let _turn = self.writing.take().await;
        let input = self.input.as_ref().expect("a child that a script holds has an input");
        input.write_all(bytes).await.map_err(|error| fault::cannot("write to", self.output.supply(), &error))
    }

    pub fn close_input(&self) {
        self.input.iter().for_each(Endpoint::close);
    }

    pub fn kill(&self) {
        self.process.kill();
    }

    /// The status as a shell gives it: 128 and its number for a signal.
    pub async fn wait(&self) -> Fallible<i64> {
        self.process.ended.wait().await;
        let status = self.process.reap().map_err(|error| fault::cannot("wait for", self.output.supply(), &error))?;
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

impl Supply for Pipe {
    fn poll_supply(&self, context: &mut Context, bytes: &mut Vec<u8>) -> Poll<io::Result<usize>> {
        self.endpoint.poll_read(context, usize::MAX, |read| bytes.extend_from_slice(read))
    }

    fn close(&self) {
        self.endpoint.close();
    }
}
