//! Data formats, as the static type directs. One walk over shapes serves them all, and serde joins it to each.
//!
//! - To read, a format is a serde `Deserializer`, and [`Decoding::decoder`] builds a value from it. The decoder says
//!   what the type expects by the method that it calls, which lets a format of text convert a cell.
//! - To write, `Encoding::node` is a `Serialize` for any value. A flat format takes the [`cells`] of a row instead.
//!
//! A native states which types its format takes with `where T: json`, `toml`, `csv`, `flags` or `sql`, so the walk
//! meets no others. Both directions recurse, but only once for each level of the data, and those are limited.

mod cells;
pub mod csv;
mod decode;
mod encode;
mod error;
pub mod flags;
mod hasher;
pub mod json;
mod kind;
mod path;
mod spelling;
pub mod toml;

pub use cells::{Cell, cells};
pub use decode::{Decoding, Types};
pub use error::Error;
pub use hasher::{Algorithm, Hasher};
pub(crate) use kind::{Kind, is_value_enum};
