//! The tools around the language, as their users run them.
#![cfg(unix)]

mod build;
mod code;
mod doc;
mod editors;
mod fmt;
mod lsp;
#[path = "../mutated/mutate.rs"]
mod mutate;
mod names;
#[path = "../process/mod.rs"]
mod process;
mod profile;
mod repl;
mod repl_terminal;
