//! The place in a document that a walk has reached: how deep it is, and its path if something fails there.

use std::cell::RefCell;
use std::fmt::Display;

use crate::failure::Failure;

const MAX_NESTING: u32 = 128;
/// Enough of a key or a string to know it by.
const QUOTED_CHARS: usize = 40;
/// A longer path is shown by its two ends.
const SHOWN_STEPS: usize = 24;

/// The number of arrays and objects around a value.
#[derive(Clone, Copy, Default)]
pub(super) struct Depth(u32);

impl Depth {
    pub(super) fn deeper(self) -> Result<Depth, String> {
        if self.0 == MAX_NESTING {
            return Err(format!("arrays and objects nest past the limit of {MAX_NESTING}"));
        }
        Ok(Depth(self.0 + 1))
    }

    pub(super) fn shallower(self) -> Depth {
        Depth(self.0 - 1)
    }
}

#[derive(Clone, Copy)]
pub(super) enum Step<'a> {
    Index(usize),
    Key(&'a str),
}

/// It is filled as an error passes outward, so a walk that succeeds pays nothing for it.
#[derive(Default)]
pub(super) struct Path {
    innermost_first: RefCell<Vec<String>>,
}

impl Path {
    /// Passes on the result for the part at `step`.
    #[inline]
    pub(super) fn at<T, E>(&self, step: Step<'_>, result: Result<T, E>) -> Result<T, E> {
        result.inspect_err(|_| self.leave(step))
    }

    #[cold]
    fn leave(&self, step: Step<'_>) {
        let is_name = |key: &str| {
            (1..=QUOTED_CHARS).contains(&key.len())
                && !key.starts_with(char::is_numeric)
                && key.chars().all(|character| character.is_alphanumeric() || character == '_')
        };
        self.innermost_first.borrow_mut().push(match step {
            Step::Index(index) => format!("[{index}]"),
            Step::Key(key) if is_name(key) => format!(".{key}"),
            Step::Key(key) => format!("[{}]", quoted(key)),
        });
    }

    pub(super) fn failure(self, verb: &str, cause: impl Display) -> Failure {
        let mut steps = self.innermost_first.into_inner();
        steps.reverse();
        if steps.len() > SHOWN_STEPS {
            steps.splice(SHOWN_STEPS / 2..steps.len() - SHOWN_STEPS / 2, ["…".into()]);
        }
        Failure::new("value", format!("cannot {verb} JSON at ${}: {cause}", steps.concat()))
    }
}

pub(super) fn quoted(text: &str) -> String {
    match text.char_indices().nth(QUOTED_CHARS) {
        Some((end, _)) => format!("{:?}…", &text[..end]),
        None => format!("{text:?}"),
    }
}
