//! Standard input, as one run of a program sees it.

use std::io::{self, Read};

use parking_lot::Mutex;

#[derive(Clone, Copy, Default)]
pub enum Input {
    /// The run is the only one, and what it has read is gone.
    #[default]
    Consumed,
    /// Each run reads it from the start, as each test and each seed of a search must.
    Repeated,
}

/// All that any repeating run has read.
static KEPT: Mutex<Vec<u8>> = Mutex::new(Vec::new());

struct Repeater {
    position: usize,
}

impl Input {
    pub(super) fn source(self) -> Box<dyn Read + Send> {
        match self {
            Input::Consumed => Box::new(io::stdin()),
            Input::Repeated => Box::new(Repeater { position: 0 }),
        }
    }
}

impl Read for Repeater {
    fn read(&mut self, room: &mut [u8]) -> io::Result<usize> {
        let has_caught_up = || KEPT.lock().len() == self.position;
        // A read that an earlier run left waiting may add to what is kept while this one waits for the lock.
        if let Some(mut input) = has_caught_up().then(|| io::stdin().lock())
            && has_caught_up()
        {
            let count = input.read(room)?;
            KEPT.lock().extend_from_slice(&room[..count]);
        }
        let count = (&KEPT.lock()[self.position..]).read(room)?;
        self.position += count;
        Ok(count)
    }
}
