//! `vm lsp`, through its protocol.

mod completion;
mod diagnostics;
mod editor;
mod formatting;
mod mutants;
mod names;
mod neovim;
mod protocol;
mod rename;
