//! The embedding API. `lib.rs` lists what is public.

pub(crate) mod call;
pub(crate) mod compiler;
pub(crate) mod diagnostic;
pub(crate) mod error;
pub(crate) mod function;
mod link;
mod loader;
pub(crate) mod mailbox;
pub(crate) mod module;
pub(crate) mod options;
mod panics;
pub(crate) mod program;
pub(crate) mod run;
mod signatures;
mod waiting;
