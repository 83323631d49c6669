//! How running code learns that its run is over.

use std::sync::atomic::AtomicBool;

use crate::scheduler::worker::Worker;

impl Worker {
    /// The flag that is set when the run ends. It stays at one address for as long as the worker lives.
    #[inline]
    pub fn over_flag(&self) -> &AtomicBool {
        &self.shared.over
    }
}
