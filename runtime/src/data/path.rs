//! How an error names its place in a document, as in `$.items[2].id`.

use std::cell::RefCell;
use std::fmt::Display;

use crate::failure::Failure;
use crate::nesting::{Depth, MAX_NESTING, Path, QUOTED_CHARS, quoted};

/// Returns the depth inside an array or an object, or the message for one that is too deep.
pub(super) fn deeper(depth: Depth) -> Result<Depth, String> {
    depth.deeper().ok_or_else(|| format!("arrays and objects nest past the limit of {MAX_NESTING}"))
}

#[derive(Clone, Copy)]
pub(super) enum PathStep<'a> {
    Index(usize),
    Key(&'a str),
}

/// The path of the error that is passing outward. The errors of serde's formats have no room for one, so a walk keeps
/// it on the side.
#[derive(Default)]
pub(super) struct ErrorPath(RefCell<Path>);

impl ErrorPath {
    /// Passes on the result for the part at `step`, and notes that step if the result is an error.
    #[inline]
    pub(super) fn at<T, E>(&self, step: PathStep<'_>, result: Result<T, E>) -> Result<T, E> {
        if result.is_err() {
            self.prepend(step);
        }
        result
    }

    #[cold]
    fn prepend(&self, step: PathStep<'_>) {
        self.0.borrow_mut().prepend(match step {
            PathStep::Index(index) => format!("[{index}]"),
            PathStep::Key(key) if is_short_identifier(key) => format!(".{key}"),
            PathStep::Key(key) => format!("[{}]", quoted(key)),
        });
    }

    pub(super) fn failure(&self, verb: &str, format: &str, cause: impl Display) -> Failure {
        Failure::new("value", format!("cannot {verb} {format} at ${}: {cause}", self.0.take()))
    }
}

fn is_short_identifier(key: &str) -> bool {
    (1..=QUOTED_CHARS).contains(&key.len())
        && !key.starts_with(char::is_numeric)
        && key.chars().all(|character| character.is_alphanumeric() || character == '_')
}
