//! The ways in which a run can end.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExitState {
    /// Every task has ended. In any other state tasks are left, and some may still be running.
    Complete,
    /// Only background tasks are left, which stay in plain code and so cannot be cancelled.
    BackgroundLeft,
    MainFailed,
    Deadlock,
    /// The script has called `os.exit`.
    Exited(u8),
    /// The run has been stopped from outside.
    Stopped,
    /// The reader of standard output has closed it.
    ReaderLeft,
    OutputFailed,
    /// A durable run could not save a checkpoint, or write its journal.
    StoreFailed,
    /// A worker has panicked, which is a bug in the VM.
    Panicked,
}

impl ExitState {
    pub(crate) fn status(self, has_reported_failure: bool) -> u8 {
        match self {
            ExitState::Complete | ExitState::BackgroundLeft => has_reported_failure.into(),
            ExitState::ReaderLeft => 0,
            ExitState::MainFailed | ExitState::Stopped | ExitState::OutputFailed | ExitState::StoreFailed => 1,
            ExitState::Deadlock => 3,
            ExitState::Exited(status) => status,
            // This is the status of any Rust program that panics.
            ExitState::Panicked => 101,
        }
    }
}
