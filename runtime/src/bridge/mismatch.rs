//! The bridge's error, and the wording of the messages that its parts have in common.

use std::fmt::{self, Debug, Display};

use serde::de::{Expected, Unexpected};

use super::category::Category;
use crate::failure::Failure;
use crate::nesting::{Depth, MAX_NESTING, Path, QUOTED_CHARS, quoted};
use crate::value::{Shape, ValueRef, format};

/// Why a Rust type or value does not fit a script's, and where. It is one pointer wide, so that results stay small.
#[derive(Clone)]
pub struct Mismatch(Box<Details>);

#[derive(Clone)]
struct Details {
    cause: String,
    path: Path,
    /// The number of the argument in which the path starts, from 1.
    argument: Option<usize>,
}

/// One step of a path, from a value to a part of it.
#[derive(Clone, Copy)]
pub(super) enum Part<'a> {
    /// A field of a struct, or a variant.
    Named(&'a str),
    /// A field of a tuple or a variant.
    Positional(usize),
    Item(usize),
    /// The key at this position in a map.
    Key(usize),
    ValueOf(ValueRef<'a>),
}

impl Display for Part<'_> {
    fn fmt(&self, to: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Part::Named(name) => write!(to, ".{name}"),
            Part::Positional(position) => write!(to, ".{position}"),
            Part::Item(index) => write!(to, "[{index}]"),
            Part::Key(index) => write!(to, ".keys()[{index}]"),
            Part::ValueOf(key) => write!(to, "[{}]", format::abridged(key, QUOTED_CHARS)),
        }
    }
}

impl Mismatch {
    #[cold]
    pub(super) fn new(cause: impl Display) -> Mismatch {
        Mismatch(Box::new(Details { cause: cause.to_string(), path: Path::default(), argument: None }))
    }

    /// Reports that the two sides have different types. `rust` describes Rust's, as in "a string".
    #[cold]
    pub(super) fn of_types(rust: impl Display, shape: &Shape) -> Mismatch {
        match Category::of(shape) {
            Category::Unsupported => {
                Mismatch::new(format_args!("`{}` cannot pass between Rust and a script", shape.name))
            }
            _ => Mismatch::new(format_args!("Rust has {rust}, where the script has `{}`", shape.name)),
        }
    }

    #[cold]
    pub(super) fn of_byte(rust: impl Display) -> Mismatch {
        Mismatch::new(format_args!("Rust has {rust}, where the script's `bytes` need a `u8`"))
    }

    #[cold]
    pub(super) fn of_field_name(rust: impl Display, shape: &Shape) -> Mismatch {
        Mismatch::of_types(format_args!("a map with {rust} as its key"), shape)
    }

    /// Reports a field or a variant, as `what` says, that only Rust has.
    #[cold]
    pub(super) fn only_in_rust(what: &str, name: &str, shape: &Shape) -> Mismatch {
        Mismatch::new(format_args!("Rust has the {what} `{name}`, which the script's `{}` lacks", shape.name))
    }

    /// Reports a field or a variant, as `what` says, that only the script has.
    #[cold]
    pub(super) fn only_in_script(what: &str, name: &str, shape: &Shape) -> Mismatch {
        Mismatch::new(format_args!("the script's `{}` has the {what} `{name}`, which Rust lacks", shape.name))
    }

    #[cold]
    pub(super) fn of_field_counts(variant: &str, rust: usize, script: usize) -> Mismatch {
        let fields = if rust == 1 { "field" } else { "fields" };
        Mismatch::new(format_args!("the variant `{variant}` has {rust} {fields} in Rust, and {script} in the script"))
    }

    /// Reports a value that passes the limit on sizes.
    #[cold]
    pub(super) fn of_size(failure: Failure) -> Mismatch {
        Mismatch::new(&failure.error().message)
    }

    /// Adds a step to the front of the path, as the error passes out of that part.
    #[cold]
    pub(super) fn within(mut self, step: impl Display) -> Mismatch {
        self.0.path.prepend(step.to_string());
        self
    }

    /// Names the argument, by its position from 0, in which the path starts.
    #[cold]
    pub fn in_argument(mut self, position: usize) -> Mismatch {
        self.0.argument = Some(position + 1);
        self
    }
}

/// Returns the depth inside a value, unless that passes the limit.
#[inline]
pub(super) fn deeper(depth: Depth) -> Result<Depth, Mismatch> {
    depth.deeper().ok_or_else(|| Mismatch::new(format_args!("the value nests past the limit of {MAX_NESTING} levels")))
}

impl Display for Mismatch {
    fn fmt(&self, to: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Details { cause, path, argument } = &*self.0;
        match (argument, path.is_empty()) {
            (None, true) => write!(to, "{cause}"),
            (None, false) => write!(to, "at `{path}`: {cause}"),
            (Some(number), true) => write!(to, "in argument {number}: {cause}"),
            (Some(number), false) => write!(to, "in argument {number}, at `{path}`: {cause}"),
        }
    }
}

impl Debug for Mismatch {
    fn fmt(&self, to: &mut fmt::Formatter<'_>) -> fmt::Result {
        to.debug_tuple("Mismatch").field(&self.to_string()).finish()
    }
}

impl std::error::Error for Mismatch {}

impl serde::ser::Error for Mismatch {
    fn custom<T: Display>(cause: T) -> Mismatch {
        Mismatch::new(cause)
    }
}

impl serde::de::Error for Mismatch {
    fn custom<T: Display>(cause: T) -> Mismatch {
        Mismatch::new(cause)
    }

    fn invalid_type(found: Unexpected<'_>, expected: &dyn Expected) -> Mismatch {
        Mismatch::invalid_value(found, expected)
    }

    fn invalid_value(found: Unexpected<'_>, expected: &dyn Expected) -> Mismatch {
        let found = match found {
            Unexpected::Str(text) => format!("the string {}", quoted(text)),
            Unexpected::Signed(int) => int.to_string(),
            Unexpected::Unsigned(int) => int.to_string(),
            other => other.to_string(),
        };
        Mismatch::new(format_args!("Rust expects {expected}, where the script has {found}"))
    }

    fn invalid_length(len: usize, expected: &dyn Expected) -> Mismatch {
        Mismatch::new(format_args!("Rust expects {expected}, where the script's value has a length of {len}"))
    }

    fn missing_field(name: &'static str) -> Mismatch {
        Mismatch::new(format_args!("Rust has the field `{name}`, which the script's value lacks"))
    }
}
