//! What a run needs of the program that it runs, and of the process that it is in.

use crate::failure::{Failure, Site};
use crate::fiber::State;
use crate::report::{Kind, Trace, TraceFrame};

/// A way to end a wait, as far as the program's code can tell it from others.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Waking {
    Receiver {
        kind: Kind,
        made_at: Site,
    },
    Sender {
        made_at: Site,
    },
    /// The task is cancelled or resumed.
    ByHandle,
}

/// Any thread may call these methods, at any time.
pub trait Program: Send + Sync {
    /// Returns the frames at a site, innermost first. There are several if calls were inlined.
    fn frames(&self, site: Site) -> Vec<TraceFrame>;

    /// Returns the name of the function that the `spawn` at a site starts.
    fn spawned_function(&self, site: Site) -> Option<&str>;

    /// Returns the path by which the script's first file was named to the compiler.
    fn root_path(&self) -> &str {
        ""
    }

    /// Returns how many constants each run computes.
    fn constant_slots(&self) -> usize {
        0
    }

    /// Returns the name of the library's function, written in Rust, that a task's innermost frame is paused in.
    fn awaited_native(&self, _: &State) -> Option<&str> {
        None
    }

    /// Returns false if no task that was spawned at this site could wake another in this way, nor any task that it spawns.
    fn could_wake(&self, _spawned_at: Site, _: Waking) -> bool {
        true
    }

    /// Returns the calls that a failure has passed through, as a report shows them.
    fn trace(&self, failure: &Failure) -> String {
        Trace::of_failure(&failure.trace(), &|site| self.frames(site))
    }
}

/// The things that exist once in a process: signal handlers and the allocator. The `vm` binary owns them, and a run
/// inside another program does without.
pub trait Process: Send + Sync {
    /// Called, many times, once the run has something to tidy if a signal ends the process.
    fn listen_for_signals(&self);

    /// Called when a task begins to wait for SIGINT or SIGTERM.
    fn listen_for_interrupts(&self);

    /// Has the allocator return its free memory to the system.
    fn trim_heap(&self);
}
