//! From source text to syntax trees: [`lexer`], then the grammar, for each file that [`imports`] finds.

pub(crate) mod ast;
mod builder;
mod dump;
mod explain;
mod imports;
mod lexer;
mod literals;
mod loader;
mod parser;
mod token;

lalrpop_util::lalrpop_mod!(
    #[allow(unreachable_pub, clippy::all, clippy::allow_attributes_without_reason, reason = "generated code")]
    grammar,
    "/syntax/grammar.rs"
);

pub(crate) use dump::dump;
pub(crate) use imports::{Module, ModuleId, Origin, load};
pub use loader::{LibraryFile, Loader};
