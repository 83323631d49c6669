//! Standard input for a series of runs, such as tests or the seeds of a search, each of which reads it from the start.

use std::io::{self, Read};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use kl_vm::tooling::IoOptions;
use kl_vm::tooling::sys::DescriptorLimit;

/// The source of I/O options for each run of a series.
pub(crate) struct RepeatedIo {
    input: Arc<SharedInput>,
    child_descriptor_limit: Option<DescriptorLimit>,
}

/// What the runs of a series share.
#[derive(Default)]
struct SharedInput {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// All that has been read from standard input.
    history: Vec<u8>,
    /// True while a thread is blocked on standard input, perhaps for a run that has ended.
    is_reading: bool,
    /// The number of the run in progress.
    current_run: u64,
}

/// One run's standard input.
struct RepeatedInput {
    shared: Arc<SharedInput>,
    run: u64,
    position: usize,
}

impl RepeatedIo {
    pub(crate) fn new(child_descriptor_limit: Option<DescriptorLimit>) -> RepeatedIo {
        RepeatedIo { input: Arc::default(), child_descriptor_limit }
    }

    /// Returns the options of the next run. The previous run must have ended.
    pub(crate) fn options(&self) -> IoOptions {
        let mut state = self.input.lock();
        state.current_run += 1;
        if state.is_reading {
            self.input.changed.notify_all();
        }
        let input = Box::new(RepeatedInput { shared: self.input.clone(), run: state.current_run, position: 0 });
        IoOptions { input, child_descriptor_limit: self.child_descriptor_limit, ..IoOptions::default() }
    }
}

impl SharedInput {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Read for RepeatedInput {
    /// Only one thread at a time blocks on standard input. Any other waits for that thread, and gives up when its own
    /// run has ended, so that silent input does not cost a thread for each run.
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut state = self.shared.lock();
        while state.is_reading && state.history.len() == self.position {
            if state.current_run != self.run {
                return Ok(0);
            }
            state = self.shared.changed.wait(state).unwrap_or_else(PoisonError::into_inner);
        }
        if state.history.len() == self.position {
            state.is_reading = true;
            drop(state);
            let outcome = io::stdin().read(buffer);
            state = self.shared.lock();
            state.is_reading = false;
            self.shared.changed.notify_all();
            state.history.extend_from_slice(&buffer[..outcome?]);
        }
        let count = (&state.history[self.position..]).read(buffer)?;
        self.position += count;
        Ok(count)
    }
}
