//! From source text to syntax trees.

mod loader;

pub use loader::{LibraryFile, Loader};
