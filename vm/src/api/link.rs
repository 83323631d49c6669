//! What a host's calls and mailboxes keep of their run. It lasts longer than the run, and does not keep that alive.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::sync::{Arc, OnceLock};

use kl_runtime::failure::Failure;
use kl_runtime::scheduler::{Program as _, RunHandle, WeakRun};

use super::error::ScriptError;
use super::waiting::EndSignal;
use crate::engines::Executable;

pub(super) struct Link {
    /// This is set as soon as the run has been made.
    run: OnceLock<WeakRun>,
    pub(super) end: Arc<EndSignal>,
    /// The error that has ended the run while it computed its constants. The calls share it.
    pub(super) failed_constant: Arc<OnceLock<ScriptError>>,
    pub(super) executable: Arc<Executable>,
}

thread_local! {
    /// The run whose values this thread is converting. Serde has no other way to tell a mailbox which run that is.
    ///
    /// [`Link::enter`] leaves nothing here to drop. Without a destructor, this can still be used by that of a host's own
    /// thread-local.
    static CURRENT: ManuallyDrop<RefCell<Option<Arc<Link>>>> = const { ManuallyDrop::new(RefCell::new(None)) };
}

impl Link {
    pub(super) fn new(executable: Arc<Executable>) -> Arc<Link> {
        Arc::new(Link { run: OnceLock::new(), end: Arc::default(), failed_constant: Arc::default(), executable })
    }

    pub(super) fn attach(&self, run: &RunHandle) {
        self.run.get_or_init(|| run.downgrade());
    }

    pub(super) fn run(&self) -> &WeakRun {
        self.run.get().expect("a link is attached before its run starts")
    }

    /// This is true a little before [`Link::end`] is set, while the run's last output is written.
    pub(super) fn is_over(&self) -> bool {
        self.run().upgrade().is_none_or(|run| run.is_over())
    }

    pub(super) fn note_failed_constant(&self, failure: &Failure) {
        self.failed_constant.get_or_init(|| ScriptError::thrown(failure, self.executable.trace(failure)));
    }

    pub(super) fn current() -> Option<Arc<Link>> {
        CURRENT.with(|current| current.borrow().clone())
    }

    /// Makes this the [current](Link::current) link of the thread while `body` runs.
    pub(super) fn enter<T>(self: &Arc<Link>, body: impl FnOnce() -> T) -> T {
        struct Restore(Option<Arc<Link>>);
        impl Drop for Restore {
            fn drop(&mut self) {
                CURRENT.with(|current| current.replace(self.0.take()));
            }
        }
        let _restore = Restore(CURRENT.with(|current| current.replace(Some(self.clone()))));
        body()
    }
}
