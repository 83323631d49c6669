//! A running program, with its own tasks and threads.

use std::fmt;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use kl_runtime::failure::Site;
use kl_runtime::scheduler::{self, ExitState, RunHandle, RunResult, TraceFrame, Worker};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::call::Call;
use super::error::{Error, Exit};
use super::link::Link;
use super::options::RunOptions;
use super::program::Program;
use super::waiting::block_on;

/// A running program. It owns its tasks, timers, sockets, child processes and threads, and shares no value with any other.
///
/// The host stands in for `main`: the run begins with no task, and lasts until it is [finished](Run::finish),
/// [stopped](Run::stop) or dropped, or until the script calls `os.exit`. Any number of threads may use a run at once, by
/// reference or through an [`Arc`].
///
/// Dropping a run stops it, and returns when all that it owns has been freed.
pub struct Run {
    handle: RunHandle,
    link: Arc<Link>,
    program: Program,
    /// The thread that monitors the workers, and in the end tears the run down. Only the drop takes it.
    monitor: Option<JoinHandle<RunResult>>,
}

/// A program as the workers of one run see it.
struct HostedEngine {
    program: Program,
    link: Arc<Link>,
    tokio: Option<tokio::runtime::Handle>,
}

impl Program {
    /// Starts a run with the default [`RunOptions`].
    pub fn start(&self) -> Result<Run, Error> {
        self.start_with(RunOptions::new())
    }

    /// Starts a run. The run computes the script's constants, which this does not wait for and every [call](Run::call)
    /// does. No other code of the script runs until it is called.
    pub fn start_with(&self, options: RunOptions) -> Result<Run, Error> {
        let link = Link::new(self.executable().clone());
        let tokio = tokio::runtime::Handle::try_current().ok();
        let engine = Arc::new(HostedEngine { program: self.clone(), link: link.clone(), tokio: tokio.clone() });
        let mut options = options.into_inner();
        options.io.allows_files = self.allows_files();
        let new = scheduler::Run::new(engine, None, options).map_err(Error::Start)?;
        // From here on, an early return drops the run, and so stops its worker.
        let mut run = Run { handle: new.handle(), link: link.clone(), program: self.clone(), monitor: None };
        link.attach(&run.handle);
        if let Some(initialiser) = self.executable().image().program.initialiser {
            let link = link.clone();
            new.initialise(self.executable().start_state(initialiser, Vec::new()), move |failure| {
                link.note_failed_constant(&failure);
            });
        }
        let started = new.start().map_err(Error::Start)?;
        let monitor = thread::Builder::new().name("monitor".into()).spawn(move || {
            // Tearing the run down drops the futures of host functions.
            let _context = tokio.as_ref().map(tokio::runtime::Handle::enter);
            link.enter(|| started.monitor(|result| link.end.set(exit_of(result, &link))))
        });
        run.monitor = Some(monitor.map_err(Error::Start)?);
        Ok(run)
    }
}

fn exit_of(result: &RunResult, link: &Link) -> Exit {
    match result.exit_state {
        ExitState::Complete | ExitState::BackgroundLeft if result.status == 0 => Exit::Finished,
        ExitState::Complete | ExitState::BackgroundLeft | ExitState::MainFailed => Exit::TaskFailed,
        ExitState::Deadlock => Exit::Deadlock,
        ExitState::Exited(status) => Exit::Exited(status),
        ExitState::Stopped if link.failed_constant.get().is_some() => Exit::ConstantFailed,
        ExitState::Stopped => Exit::Stopped,
        ExitState::ReaderLeft | ExitState::OutputFailed | ExitState::StoreFailed => Exit::OutputFailed,
        ExitState::Panicked => Exit::Panicked,
    }
}

impl Run {
    /// Calls a `pub` function of the script, or its `main`, and blocks the thread until that returns.
    ///
    /// `arguments` is a tuple with one part for each parameter: `()`, `(x,)`, `(x, y)`. The call runs as a new task, and
    /// tasks that it spawns go on after it. What it has printed is written before this returns.
    ///
    /// In async code, use [`Run::call_async`].
    pub fn call<R: DeserializeOwned + Send + 'static>(
        &self,
        name: &str,
        arguments: impl Serialize,
    ) -> Result<R, Error> {
        block_on(self.call_async(name, arguments))
    }

    /// Starts a call as [`Run::call`] does, and returns a future for its result. Dropping the future cancels the task.
    pub fn call_async<R: DeserializeOwned + Send + 'static>(&self, name: &str, arguments: impl Serialize) -> Call<R> {
        Call::start(&self.handle, &self.link, self.program.export(name, &arguments), &arguments)
    }

    /// Lets the run end as a script does when `main` returns, and blocks the thread until it has.
    ///
    /// The run goes on while any task can run, or waits for a timer, I/O or a host function. Then the tasks that are left
    /// are cancelled, and their `defer` blocks run. That includes those that wait for the host on a mailbox.
    pub fn finish(&self) -> Exit {
        block_on(self.finish_async())
    }

    /// Begins to end the run as [`Run::finish`] does, and returns a future for its end.
    pub fn finish_async(&self) -> impl Future<Output = Exit> + Send + use<> {
        self.handle.finish();
        self.link.end.wait()
    }

    /// Ends the run, even if a task spins in plain code. No `defer` runs, and child processes are killed.
    ///
    /// This does not wait. Each pending call then fails with [`Error::Ended`], and so does every later one.
    pub fn stop(&self) {
        self.handle.stop();
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        self.stop();
        // A host function may drop its own run. The monitor waits for that function's thread, and so cannot be waited for.
        let is_on_own_thread = Link::current().is_some_and(|current| Arc::ptr_eq(&current, &self.link));
        if let Some(monitor) = self.monitor.take()
            && !is_on_own_thread
        {
            _ = monitor.join();
        }
    }
}

impl fmt::Debug for Run {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Run").field("exit", &self.link.end.exit()).finish_non_exhaustive()
    }
}

impl scheduler::Engine for HostedEngine {
    fn work(&self, worker: &mut Worker) {
        let _context = self.tokio.as_ref().map(tokio::runtime::Handle::enter);
        self.link.enter(|| self.program.executable().work_for_host(worker, self.program.host_functions()));
    }
}

impl scheduler::Program for HostedEngine {
    fn frames(&self, site: Site) -> Vec<TraceFrame> {
        self.program.executable().frames(site)
    }

    fn root_path(&self) -> &str {
        self.program.executable().root_path()
    }

    fn constant_slots(&self) -> usize {
        self.program.executable().constant_slots()
    }

    fn spawned_function(&self, site: Site) -> Option<&str> {
        self.program.executable().spawned_function(site)
    }
}
