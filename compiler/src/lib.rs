//! The kl compiler: source text in, woven bytecode out.
#![forbid(unsafe_code)]

mod check;
mod diagnostic;
mod limits;
mod source;
mod spelling;
mod syntax;
mod tree;

pub use diagnostic::Diagnostic;
pub use limits::MAX_SOURCE_BYTES;
pub use source::{Location, Sources};
pub use syntax::{LibraryFile, Loader};
