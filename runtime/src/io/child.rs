//! Child processes. Their pipes wait on the poller, and one thread hears of their ends through `SIGCHLD`.
//!
//! A child leads a process group of its own, so that killing it also kills what it started. It is not reaped until its
//! status is taken or it is let go of, so its number cannot pass to a stranger while it might still be killed.

use std::fmt::{self, Display};
use std::future::poll_fn;
use std::io;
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
use signal_hook::consts::SIGCHLD;
use signal_hook::iterator::Signals;

use super::endpoint::Endpoint;
use super::fault;
use super::poller::Sources;
use super::reader::{Portion, Reader, Supply};
use super::turns::{Event, Turns};
use crate::failure::Fallible;
use crate::value::Text;

/// The processes that have not been seen to end. It is `None` until the thread that watches them has started.
static RUNNING: Mutex<Option<Vec<Arc<Process>>>> = Mutex::new(None);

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
    id: u32,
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
        let process = self.spawn(command.stdout(Stdio::piped()).process_group(0))?;
        let (input, output, errors) = {
            let (child, _) = &mut *process.state.lock();
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        };
        let reader = |pipe: Receiver| -> io::Result<_> {
            pipe.set_nonblocking(true)?;
            let endpoint = Endpoint::new(&self.sources, pipe, Interest::READABLE)?;
            Ok(Reader::new(Pipe { endpoint, program: program.to_owned() }))
        };
        let writer = |pipe: Sender| {
            pipe.set_nonblocking(true)?;
            Endpoint::new(&self.sources, pipe, Interest::WRITABLE)
        };
        let child = || -> io::Result<_> {
            let output = reader(output.expect("standard output was piped").into())?;
            let input = input.map(|pipe| writer(pipe.into())).transpose()?;
            let errors = errors.map(|pipe| reader(pipe.into())).transpose()?;
            Ok((Child { process: process.clone(), input, writing: Turns::default(), output }, errors))
        };
        child().inspect_err(|_| process.kill())
    }

    /// The locks are held throughout, so that no child ends unnoticed or slips past the end of the run.
    fn spawn(self: &Arc<Self>, command: &mut Command) -> io::Result<Arc<Process>> {
        let mut running = RUNNING.lock();
        if running.is_none() {
            start_watcher()?;
        }
        let running = running.get_or_insert_default();
        let mut unreaped = self.unreaped.lock();
        let unreaped = unreaped.as_mut().ok_or_else(|| fault::closed("the program is ending"))?;
        let child = command.spawn()?;
        let (id, state) = (child.id(), Mutex::new((child, false)));
        let process = Arc::new(Process { children: self.clone(), id, state, ended: Event::default() });
        unreaped.insert(id);
        running.push(process.clone());
        Ok(process)
    }

    /// No child starts after this.
    pub(crate) fn kill_all(&self) {
        let mut unreaped = self.unreaped.lock();
        unreaped.take().into_iter().flatten().for_each(kill_group);
    }
}

/// Signals merge, so each one has it look at every process.
fn start_watcher() -> io::Result<()> {
    let mut signals = Signals::new([SIGCHLD])?;
    let watch = move || {
        for _ in signals.forever() {
            let ended = Vec::from_iter(RUNNING.lock().get_or_insert_default().extract_if(.., |each| each.has_ended()));
            ended.iter().for_each(|process| process.ended.set());
        }
    };
    thread::Builder::new().name("children".into()).spawn(watch).map(drop)
}

fn kill_group(leader: u32) {
    // The leader itself may have moved to another group.
    for target in [-(leader as libc::pid_t), leader as libc::pid_t] {
        // SAFETY: it takes no pointer.
        unsafe { libc::kill(target, libc::SIGKILL) };
    }
}

impl Process {
    /// It leaves the process unreaped.
    fn has_ended(&self) -> bool {
        // SAFETY: the details are plain data, for which zeros are valid, and `waitid` gets room for them.
        unsafe {
            let mut details: libc::siginfo_t = std::mem::zeroed();
            let options = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT;
            libc::waitid(libc::P_PID, self.id, &mut details, options) != 0 || details.si_pid() != 0
        }
    }

    fn kill(&self) {
        if let (_, false) = &*self.state.lock() {
            kill_group(self.id);
        }
    }

    /// It does not block once the process has ended.
    fn reap(&self) -> io::Result<ExitStatus> {
        let (child, reaped) = &mut *self.state.lock();
        if !std::mem::replace(reaped, true) {
            self.children.unreaped.lock().as_mut().map(|unreaped| unreaped.remove(&self.id));
        }
        child.wait()
    }
}

/// The watcher holds it until the process has ended.
impl Drop for Process {
    fn drop(&mut self) {
        _ = self.reap();
    }
}

impl Child {
    pub fn id(&self) -> u32 {
        self.process.id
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
