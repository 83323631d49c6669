//! Values. Each is a run of [`Word`]s that a [`Shape`] describes; some of those words point to counted objects.
//!
//! All zeros is a placeholder in every shape: it stands where a value was moved out, and can be freed and printed.

pub mod compare;
pub mod format;
mod handle;
mod list;
mod map;
pub mod object;
pub mod record;
mod shape;
mod text;
mod typed;
mod view;

pub use handle::Handle;
pub use list::List;
pub use map::Map;
pub use shape::{Aggregate, Field, Form, Shape, ShapeKind, Variant};
pub use text::Text;
pub use typed::{Value, ValueRef, copy_words};
pub use view::View;

use crate::failure::{Failure, Fallible};

pub type Word = u64;

/// The most bytes in one string, list or map.
pub const MAX_BYTES: usize = 1 << 30;

/// Refuses a value of `count` parts of `size` bytes each, if that passes [`MAX_BYTES`].
#[inline]
pub fn check_size(what: &str, count: usize, size: usize) -> Fallible<()> {
    if count.saturating_mul(size) > MAX_BYTES {
        return Err(Failure::new("value", format!("this {what} would pass the limit of 1 GiB")));
    }
    Ok(())
}
