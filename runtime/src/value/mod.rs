//! Values. Each is a run of [`Word`]s that a [`Shape`] describes; some of those words point to counted objects.
//!
//! All zeros is a placeholder in every shape: it stands where a value was moved out, and can be freed and printed.
//!
//! Only the files that own raw memory have `unsafe`: `object` and `record` for counted objects, `typed` and `shared`
//! for values of any shape, `text`, `list`, `map` and `handle` for their own types, `leaves` and `keys` for
//! comparing and looking up raw words, `reach` for following them, and `saved` for the marks of a durable run. The rest builds on those.

mod brief;
pub mod compare;
mod constants;
mod defaults;
mod error;
mod flat;
pub mod format;
mod handle;
mod heap;
mod index;
mod keys;
mod leaves;
mod list;
mod map;
pub mod object;
mod reach;
pub mod record;
mod representation;
pub mod saved;
mod scalar;
mod shape;
mod shared;
mod slots;
mod sort;
#[cfg(test)]
mod tests;
mod text;
mod typed;
mod view;
mod walk;

pub use brief::BriefText;
pub use constants::Constants;
pub use error::{Caught, ThrownValue};
pub use handle::{Handle, WeakRef};
pub use keys::{KeyFunctions, key_functions};
pub use list::List;
pub use map::Map;
pub(crate) use reach::{Container, Reach, SharedRef};
pub use shape::{Aggregate, Body, Class, ClassRef, DefaultValue, Field, Form, Shape, ShapeKind, ShapeRef, Variant};
pub use shared::SharedValue;
pub use slots::ConstantSlots;
pub(crate) use text::SharedText;
pub use text::Text;
pub use typed::{Fields, Value, ValueRef, copy_words, make_unique};
pub use view::View;

use crate::failure::{Failure, Fallible};

pub type Word = u64;

/// A field of this type makes a struct neither `Send` nor `Sync`, as it must be if its reference counts may not be
/// atomic.
pub(crate) type NotSendOrSync = std::marker::PhantomData<*const ()>;

/// The most bytes in one string, list or map.
pub const MAX_BYTES: usize = 1 << 30;

/// Refuses a value of `count` parts of `size` bytes each, if that passes [`MAX_BYTES`].
#[inline]
pub fn check_size(what: &str, count: usize, size: usize) -> Fallible<()> {
    #[cold]
    fn too_large(what: &str) -> Failure {
        Failure::new("value", format!("this {what} would pass the limit of 1 GiB"))
    }
    if count.saturating_mul(size) > MAX_BYTES { Err(too_large(what)) } else { Ok(()) }
}

/// Reserves room as [`Vec::reserve`] does, except that doubling stops just past [`MAX_BYTES`], where one more read
/// shows that a text is too long.
#[inline]
pub fn reserve_within_limit<T>(buffer: &mut Vec<T>, more: usize) {
    #[cold]
    fn grow<T>(buffer: &mut Vec<T>, more: usize) {
        const LEAST_CAPACITY: usize = 8;
        const MOST_BYTES: usize = MAX_BYTES + (1 << 20);
        let doubled = (2 * buffer.capacity()).clamp(LEAST_CAPACITY, MOST_BYTES / size_of::<T>());
        buffer.reserve_exact(more.max(doubled.saturating_sub(buffer.len())));
    }
    if buffer.capacity() - buffer.len() < more {
        grow(buffer, more);
    }
}
