//! From source text to syntax trees: [`lexer`], then the grammar, for each file that [`imports`] finds.

pub(crate) mod ast;
mod builder;
mod contextual;
mod dump;
mod entry_text;
mod explain;
mod importable;
mod imports;
mod lexer;
mod library;
mod literals;
mod loader;
mod parser;
mod recovery;
mod session;
mod statements;
mod token;

lalrpop_util::lalrpop_mod!(
    #[allow(unreachable_pub, clippy::all, clippy::allow_attributes_without_reason, reason = "generated code")]
    grammar,
    "/syntax/grammar.rs"
);

pub(crate) use dump::dump;
pub use entry_text::EntryText;
pub(crate) use importable::Importable;
pub use imports::normalise;
pub(crate) use imports::{Loaded, Module, ModuleId, load, load_recovering};
pub(crate) use lexer::tokenise;
pub(crate) use library::Extent;
pub use loader::{HostModule, LibraryFile, Loader};
pub(crate) use parser::parse;
pub(crate) use recovery::recover;
pub(crate) use session::{EntrySource, LoadedEntry, load_session};
pub(crate) use token::{Lexeme, Token};
