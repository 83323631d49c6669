//! Turns values into JSON and back, as their shapes direct. serde_json writes the text.
//!
//! Both directions are passed the shape of `json.Value`, the one enum that is written without the names of its
//! variants. Both recurse, but only once for each level of JSON, and those are limited.

mod decode;
mod encode;
mod kind;
mod lookahead;
mod path;
mod reader;
mod scanner;

pub use decode::decode;
pub use encode::{Style, encode};
pub(crate) use kind::{Kind, is_value_enum};
