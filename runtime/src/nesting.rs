//! The place that a walk has reached in nested data: how deep it is, and the path to it if something fails there.

use std::fmt;

/// The most levels that data formats and the bridge go down. Both recurse once for each level.
pub const MAX_NESTING: u32 = 128;

/// A message quotes this many characters of a key or a string, which is enough to know it by.
pub(crate) const QUOTED_CHARS: usize = 40;

/// A path of more steps than this is shown by its two ends.
const SHOWN_STEPS: usize = 24;

/// The number of levels around a value.
#[derive(Clone, Copy, Default)]
pub(crate) struct Depth(u32);

impl Depth {
    /// Returns the depth one level down, or `None` if that passes [`MAX_NESTING`].
    #[inline]
    pub(crate) fn deeper(self) -> Option<Depth> {
        (self.0 < MAX_NESTING).then_some(Depth(self.0 + 1))
    }

    pub(crate) fn is_root(self) -> bool {
        self.0 == 0
    }

    pub(crate) fn shallower(self) -> Depth {
        Depth(self.0 - 1)
    }

    /// Runs a level of a recursion that may be on any thread, with room on the stack for it.
    #[inline(always)]
    pub(crate) fn with_stack<R>(self, level: impl FnOnce() -> R) -> R {
        /// Most data is this shallow, and then does not pay for a look at the stack.
        const UNCHECKED_LEVELS: u32 = 4;

        #[inline(never)]
        fn checked<R>(level: impl FnOnce() -> R) -> R {
            crate::memory::with_spare_stack(level)
        }
        if self.0 <= UNCHECKED_LEVELS { level() } else { checked(level) }
    }
}

/// The steps from the root to a part. A path is filled as an error passes outward, so a walk that succeeds pays
/// nothing for it.
#[derive(Clone, Default)]
pub(crate) struct Path {
    innermost_first: Vec<String>,
}

impl Path {
    /// Adds a step, with its own punctuation, in front of the others.
    pub(crate) fn prepend(&mut self, step: String) {
        self.innermost_first.push(step);
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.innermost_first.is_empty()
    }
}

impl fmt::Display for Path {
    fn fmt(&self, to: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut steps: Vec<&str> = self.innermost_first.iter().rev().map(String::as_str).collect();
        if steps.len() > SHOWN_STEPS {
            steps.splice(SHOWN_STEPS / 2..steps.len() - SHOWN_STEPS / 2, ["…"]);
        }
        to.write_str(&steps.concat())
    }
}

/// Returns a text in quotes, cut short if it is long.
pub(crate) fn quoted(text: &str) -> String {
    match text.char_indices().nth(QUOTED_CHARS) {
        Some((end, _)) => format!("{:?}…", &text[..end]),
        None => format!("{text:?}"),
    }
}
