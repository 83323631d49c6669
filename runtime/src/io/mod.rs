//! The run's contact with the outside: its output, its clock, and the readiness of sockets and pipes.

mod clock;
mod output;
mod poller;

pub(crate) use clock::Clock;
pub use output::Streams;
pub(crate) use output::{Broken, Output};
pub(crate) use poller::Poller;
pub use poller::{Direction, Polled, Sources};
