//! Turns an error of the system into a script's `Error`, which names the operation, its subject and the cause.

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::io::{self, ErrorKind};

use crate::failure::{Error, Failure};

/// A cause that the system has no number for, on its way through code that passes `io::Error`s.
#[derive(Clone, Debug)]
struct Cause {
    kind: Cow<'static, str>,
    code: Cow<'static, str>,
    text: String,
}

impl Display for Cause {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}

impl std::error::Error for Cause {}

pub(super) fn of_kind(
    kind: impl Into<Cow<'static, str>>,
    code: impl Into<Cow<'static, str>>,
    text: impl Display,
) -> io::Error {
    io::Error::other(Cause { kind: kind.into(), code: code.into(), text: text.to_string() })
}

/// Returns an error of the kind `io` with this code.
pub(super) fn with_code(code: &'static str, text: impl Display) -> io::Error {
    of_kind("io", code, text)
}

/// Returns an error of the kind `value`.
pub(super) fn invalid_value(text: impl Display) -> io::Error {
    of_kind("value", "", text)
}

/// Returns an error of the kind `closed`.
pub(super) fn closed(text: impl Display) -> io::Error {
    of_kind("closed", "", text)
}

/// Copies an error that has a system error number or was made by this module.
pub(super) fn copy(error: &io::Error) -> Option<io::Error> {
    match error.raw_os_error() {
        Some(number) => Some(io::Error::from_raw_os_error(number)),
        None => Some(io::Error::other(error.get_ref()?.downcast_ref::<Cause>()?.clone())),
    }
}

/// Copies any error, as far as a script can tell.
pub(super) fn duplicate(error: &io::Error) -> io::Error {
    io::Error::other(cause(error))
}

/// Returns the error of a step inside a larger operation. It keeps its kind and code, and names the step.
pub(super) fn nested(operation: &str, subject: impl Display, error: &io::Error) -> io::Error {
    io::Error::other(failed_step(operation, subject, error))
}

/// Returns the script's error, whose message reads "cannot {operation} {subject}: {cause}".
#[cold]
pub(super) fn cannot(operation: &str, subject: impl Display, error: &io::Error) -> Failure {
    let Cause { kind, code, text } = failed_step(operation, subject, error);
    Error { kind, code, message: text }.into()
}

fn failed_step(operation: &str, subject: impl Display, error: &io::Error) -> Cause {
    let cause = cause(error);
    Cause { text: format!("cannot {operation} {subject}: {cause}"), ..cause }
}

fn cause(error: &io::Error) -> Cause {
    match error.get_ref().and_then(|inner| inner.downcast_ref::<Cause>()) {
        Some(cause) => cause.clone(),
        None => Cause { kind: "io".into(), code: code(error).into(), text: system_message(error) },
    }
}

/// Returns the system's message without its number or its capital, so that it can follow a colon.
pub(crate) fn system_message(error: &io::Error) -> String {
    let text = error.to_string();
    let mut text = text.split(" (os error").next().unwrap_or_default().to_owned();
    if let Some(first) = text.get_mut(..1) {
        first.make_ascii_lowercase();
    }
    text
}

fn code(error: &io::Error) -> &'static str {
    match error.kind() {
        ErrorKind::NotFound => "not_found",
        ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem => "denied",
        ErrorKind::AlreadyExists => "exists",
        ErrorKind::IsADirectory => "is_dir",
        ErrorKind::NotADirectory => "not_dir",
        ErrorKind::DirectoryNotEmpty => "not_empty",
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge => "full",
        ErrorKind::ConnectionRefused => "refused",
        ErrorKind::ConnectionReset | ErrorKind::ConnectionAborted | ErrorKind::BrokenPipe => "reset",
        ErrorKind::AddrInUse => "in_use",
        ErrorKind::HostUnreachable | ErrorKind::NetworkUnreachable | ErrorKind::AddrNotAvailable => "unreachable",
        ErrorKind::TimedOut => "timed_out",
        ErrorKind::InvalidInput | ErrorKind::InvalidFilename => "invalid",
        _ if matches!(error.raw_os_error(), Some(libc::EMFILE | libc::ENFILE)) => "too_many_files",
        _ => "other",
    }
}
