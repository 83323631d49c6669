//! Fills the environment with every module's items and signatures, and finds the functions that cross to a host.
//!
//! This layer looks into no function's body. It may use `environment/`.

mod collect;
mod functions;
pub(super) mod host;
mod session;
mod types;

pub(super) use collect::declare;
