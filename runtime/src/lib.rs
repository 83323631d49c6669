//! The runtime of kl: values, fibers, tasks and the scheduler. It knows nothing of the compiler or the engines.
//!
//! `docs/architecture.md` has a map of its layers.
//!
//! This crate serves `kl-vm` alone. Its interface is not stable.
#![doc(hidden)]

pub mod arena;
pub mod bridge;
mod choices;
pub mod data;
pub mod durable;
pub mod failure;
pub mod fiber;
pub mod io;
pub mod memory;
mod nesting;
mod report;
mod rng;
pub mod scheduler;
mod sync;
pub mod sys;
pub mod task;
pub mod value;
