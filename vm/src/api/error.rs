//! What can go wrong between a host and a running script.

use std::{fmt, io};

use kl_runtime::bridge::Mismatch;
use kl_runtime::failure::{self, Failure};

/// Why a call, a send or a receive has failed.
#[derive(Debug)]
#[non_exhaustive]
pub enum Error {
    /// The script has thrown an error and not caught it. The run goes on.
    Script(ScriptError),
    /// One of the script's constants has thrown an error while it was computed. The run is over, and has served no call.
    Constant(ScriptError),
    /// The script has no function of that name that a host can call. The text says why.
    NoFunction(String),
    /// A Rust type or value does not fit the script's type. The text says where.
    Mismatch(String),
    /// The mailbox is closed.
    Closed,
    /// The run is over.
    Ended(Exit),
    /// The system has refused a thread or a descriptor for a new run.
    Start(io::Error),
}

/// How a run has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Exit {
    /// The run has [finished](crate::Run::finish) in good order.
    Finished,
    /// The run has finished, but a task failed that nothing joined or watched. Its error is on the run's standard error.
    TaskFailed,
    /// The run could not finish, because a `defer` waits for ever. The report is on the run's standard error.
    Deadlock,
    /// A constant could not be computed. Each call fails with the reason, as an [`Error::Constant`].
    ConstantFailed,
    /// The script has called `os.exit` with this status.
    Exited(u8),
    /// [`Run::stop`](crate::Run::stop) has ended the run, or the run has been dropped.
    Stopped,
    /// The run's standard output has failed.
    OutputFailed,
    /// One of the run's threads has panicked, which is a bug in kl.
    Panicked,
}

/// A script's `Error`: one that the script has thrown, or one that a host function throws in it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ScriptError {
    error: failure::Error,
    trace: String,
}

impl ScriptError {
    /// Makes an error for a host function to return. A script catches it as `Error { kind, message, code: "" }`.
    pub fn new(kind: impl Into<String>, message: impl fmt::Display) -> ScriptError {
        let error = failure::Error { kind: kind.into().into(), message: message.to_string(), code: "".into() };
        ScriptError { error, trace: String::new() }
    }

    /// Sets the error's `code`.
    #[must_use]
    pub fn with_code(mut self, code: impl Into<String>) -> ScriptError {
        self.error.code = code.into().into();
        self
    }

    /// Returns the kind, such as `index`, `io`, or `panic` for a host function that has panicked.
    pub fn kind(&self) -> &str {
        &self.error.kind
    }

    /// Returns the message.
    pub fn message(&self) -> &str {
        &self.error.message
    }

    /// Returns the code, such as `not_found`. It is empty for most kinds.
    pub fn code(&self) -> &str {
        &self.error.code
    }

    /// Returns the calls that the error has left, innermost first, as lines of text for people to read.
    pub fn trace(&self) -> &str {
        &self.trace
    }

    pub(super) fn thrown(failure: &Failure, trace: String) -> ScriptError {
        ScriptError { error: failure.error().clone(), trace }
    }

    pub(super) fn into_failure(self) -> Failure {
        self.error.into()
    }
}

impl Error {
    pub(super) fn mismatch(subject: impl fmt::Display, mismatch: &Mismatch) -> Error {
        Error::Mismatch(format!("{subject}: {mismatch}"))
    }
}

/// Lets a host function use `?` on its own calls into a script. A script's error passes through unchanged.
impl From<Error> for ScriptError {
    fn from(error: Error) -> ScriptError {
        match error {
            Error::Script(error) | Error::Constant(error) => error,
            Error::Closed | Error::Ended(_) => ScriptError::new("closed", error),
            Error::NoFunction(_) | Error::Mismatch(_) => ScriptError::new("value", error),
            Error::Start(_) => ScriptError::new("io", error),
        }
    }
}

impl fmt::Display for ScriptError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.code() {
            "" => write!(formatter, "`{}`: {}", self.kind(), self.message()),
            code => write!(formatter, "`{}` ({code}): {}", self.kind(), self.message()),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Error::Script(error) => write!(formatter, "uncaught {error}"),
            Error::Constant(error) => write!(formatter, "a constant of the script cannot be computed: {error}"),
            Error::NoFunction(text) | Error::Mismatch(text) => formatter.write_str(text),
            Error::Closed => formatter.write_str("the mailbox is closed"),
            Error::Ended(exit) => exit.fmt(formatter),
            Error::Start(error) => write!(formatter, "cannot start a run: {error}"),
        }
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Exit::Finished => formatter.write_str("the run has finished"),
            Exit::TaskFailed => formatter.write_str("the run has finished with a task that failed"),
            Exit::Deadlock => formatter.write_str("the run has ended in a deadlock"),
            Exit::ConstantFailed => formatter.write_str("a constant of the script cannot be computed"),
            Exit::Exited(status) => write!(formatter, "the script has exited with status {status}"),
            Exit::Stopped => formatter.write_str("the run has been stopped"),
            Exit::OutputFailed => formatter.write_str("the run's standard output has failed"),
            Exit::Panicked => formatter.write_str("a thread of the run has panicked"),
        }
    }
}

impl std::error::Error for ScriptError {}

impl std::error::Error for Error {}
