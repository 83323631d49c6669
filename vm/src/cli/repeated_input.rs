//! Standard input for a series of runs, such as tests or the seeds of a search, each of which reads it from the start.

use std::io::{self, Read};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use kl_runtime::io::IoOptions;
use kl_runtime::sys::DescriptorLimit;

/// The source of I/O options for each run of a series.
pub(crate) struct RepeatedIo {
    input: Arc<History>,
    child_descriptor_limit: Option<DescriptorLimit>,
}

/// All that the runs have read from standard input.
#[derive(Default)]
struct History(Mutex<Vec<u8>>);

/// One run's standard input.
struct RepeatedInput {
    history: Arc<History>,
    position: usize,
}

impl RepeatedIo {
    pub(crate) fn new(child_descriptor_limit: Option<DescriptorLimit>) -> RepeatedIo {
        RepeatedIo { input: Arc::default(), child_descriptor_limit }
    }

    pub(crate) fn options(&self) -> IoOptions {
        let input = Box::new(RepeatedInput { history: self.input.clone(), position: 0 });
        IoOptions { input, child_descriptor_limit: self.child_descriptor_limit }
    }
}

impl History {
    fn bytes(&self) -> MutexGuard<'_, Vec<u8>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl RepeatedInput {
    fn has_caught_up(&self) -> bool {
        self.history.bytes().len() == self.position
    }
}

impl Read for RepeatedInput {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.has_caught_up() {
            let mut input = io::stdin().lock();
            // A read that an earlier run left blocked may have added to the history while this one waited for the lock.
            if self.has_caught_up() {
                let count = input.read(buffer)?;
                self.history.bytes().extend_from_slice(&buffer[..count]);
            }
        }
        let count = (&self.history.bytes()[self.position..]).read(buffer)?;
        self.position += count;
        Ok(count)
    }
}
