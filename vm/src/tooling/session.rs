//! A session: one run, to which entries are added one at a time. `vm repl` is its user.

use std::io;
use std::path::Path;
use std::sync::Arc;

use kl_compiler::{NewStack, Passes, Request, Roots};
use kl_runtime::scheduler::{Options, PendingCall, Run, RunHandle, WeakRun};

use crate::CompileError;
use crate::engines::SessionEngine;
use crate::library::{Files, request};

/// The code of a session is never freed, and its run is not torn down. Both end with the process.
pub struct Session {
    compiler: kl_compiler::Session,
    engine: Arc<SessionEngine>,
    run: RunHandle,
    passes: Passes,
    new_stack: NewStack,
    /// The number of the last check for plain code that holds up a cancel.
    check: u64,
}

/// How the task of an entry has ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    /// The entry has run to its end, and can be [accepted](Session::accept).
    Completed,
    /// It has left by `return`.
    Returned,
    /// It has thrown an error, which has been reported.
    Failed,
    Cancelled,
}

/// Passes an ending on when it is dropped, since the callback of a cancelled call is only dropped.
struct EndNotice<F: FnMut(Ending)> {
    ending: Ending,
    notify: F,
}

impl<F: FnMut(Ending)> Drop for EndNotice<F> {
    fn drop(&mut self) {
        (self.notify)(self.ending);
    }
}

impl<F: FnMut(Ending)> EndNotice<F> {
    fn send(mut self, ending: Ending) {
        self.ending = ending;
    }
}

impl Session {
    /// Returns a session and its run, which the caller must start and monitor. With `compile_after` the JIT runs it, which
    /// the caller has found to be possible.
    pub fn new(
        options: Options,
        compile_after: Option<u32>,
        passes: Passes,
        new_stack: NewStack,
    ) -> io::Result<(Session, Run)> {
        let engine = Arc::new(SessionEngine::new(compile_after));
        let run = Run::new(engine.clone(), None, options)?;
        let compiler = kl_compiler::Session::new(&Files);
        Ok((Session { compiler, engine, run: run.handle(), passes, new_stack, check: 0 }, run))
    }

    pub fn run(&self) -> &RunHandle {
        &self.run
    }

    fn request(&self) -> Request<'static> {
        Request { passes: self.passes, ..request(Path::new(""), &Files, Roots::Main, self.new_stack) }
    }

    /// Returns the names that can stand at the end of a text that is being typed, however they begin.
    pub fn completions(&self, typed: &str) -> Vec<String> {
        self.compiler.completions(&self.request(), typed)
    }

    /// Compiles an entry and starts it as a task. No other may be started until `on_end` has been called.
    pub fn start(
        &mut self,
        number: u32,
        text: &str,
        on_end: impl FnMut(Ending) + Send + 'static,
    ) -> Result<PendingCall, CompileError> {
        let program = self.compiler.compile(&self.request(), number, text).map_err(CompileError::of)?;
        let start = self.engine.add(program);
        // Checks for different entries do not follow one another.
        self.check += 1;
        let (run, notice): (WeakRun, _) =
            (self.run.downgrade(), EndNotice { ending: Ending::Cancelled, notify: on_end });
        Ok(self.run.call(start, move |outcome| {
            let ending = match outcome {
                Ok(has_ended) if has_ended.borrow().words() == [1] => Ending::Completed,
                Ok(_) => Ending::Returned,
                Err(failure) => {
                    if let Some(run) = run.upgrade() {
                        run.report(&failure);
                    }
                    Ending::Failed
                }
            };
            notice.send(ending);
        }))
    }

    /// Lets later entries see the items and the variables of the last one, which has [completed](Ending::Completed).
    pub fn accept(&mut self) {
        self.compiler.accept();
    }

    /// Unwinds each cancelled task that has stayed in plain code since this was last called. The task of `entry` counts as
    /// cancelled, since no worker may be free to learn that it is.
    pub fn stop_cancelled_tasks(&mut self, entry: Option<&PendingCall>) {
        self.check += 1;
        let is_entry = |id| entry.and_then(PendingCall::task_id) == Some(id);
        self.engine.stop_long_turns(self.check, |id| is_entry(id) || self.run.is_cancelled(id));
    }

    /// Unwinds every task that has stayed in plain code since this was last called.
    pub fn stop_all_tasks(&mut self) {
        self.check += 1;
        self.engine.stop_long_turns(self.check, |_| true);
    }
}
