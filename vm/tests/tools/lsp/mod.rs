//! `vm lsp`, through its protocol.

mod completion;
mod diagnostics;
mod editor;
mod mutants;
mod names;
mod protocol;
mod rename;
