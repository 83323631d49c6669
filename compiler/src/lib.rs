//! The kl compiler: source text in, woven bytecode out. `pipeline.rs` shows the way through it.
//!
//! This crate serves `kl-vm` alone. Its interface is not stable.
#![doc(hidden)]
#![forbid(unsafe_code)]

mod analysis;
pub mod bytecode;
mod check;
mod diagnostic;
pub mod durable;
mod format;
pub mod ide;
mod limits;
mod lower;
mod optimise;
mod ownership;
mod passes;
mod pipeline;
mod session;
mod simulation_pauses;
mod source;
mod spelling;
mod stack;
mod syntax;
#[cfg(test)]
mod tests;
mod tree;
mod weave;
mod woven_callers;

pub use analysis::{Liveness, RegisterSet, reverse_postorder};
pub use diagnostic::Diagnostic;
pub use format::format;
pub use limits::MAX_SOURCE_BYTES;
pub use passes::{Pass, Passes};
pub use pipeline::{Compiled, Rejected, Request, Roots, compile, dump_syntax};
pub use session::Session;
pub use source::{Location, Sources};
pub use stack::NewStack;
pub use syntax::{EntryText, HostModule, LibraryFile, Loader};
