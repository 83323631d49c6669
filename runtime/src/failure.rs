//! What unwinds a task: an error or a cancel, with the places that it has passed through.

use std::borrow::Cow;

/// A place in the program. Only the engine knows which function and line it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Site(pub u32);

/// The fields of the script's `Error` struct.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub kind: Cow<'static, str>,
    pub message: String,
    pub code: Cow<'static, str>,
}

/// One pointer wide, so that a `Result` of one stays in registers.
#[derive(Clone, Debug)]
pub struct Failure(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    error: Error,
    is_cancel: bool,
    trace: Vec<Site>,
}

pub type Fallible<T> = Result<T, Failure>;

impl Failure {
    #[cold]
    pub fn new(kind: &'static str, message: impl Into<String>) -> Failure {
        Error { kind: kind.into(), message: message.into(), code: "".into() }.into()
    }

    /// The cancel of the running task, which no `catch` sees.
    pub fn cancel() -> Failure {
        let mut failure = Failure::new("cancelled", "the task was cancelled");
        failure.0.is_cancel = true;
        failure
    }

    pub fn error(&self) -> &Error {
        &self.0.error
    }

    pub fn is_cancel(&self) -> bool {
        self.0.is_cancel
    }

    /// Innermost first.
    pub fn trace(&self) -> &[Site] {
        &self.0.trace
    }

    pub fn pass_through(&mut self, site: Site) {
        self.0.trace.push(site);
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        Failure(Box::new(Details { error, is_cancel: false, trace: Vec::new() }))
    }
}
