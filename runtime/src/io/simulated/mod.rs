//! A network in memory, on the virtual clock. It stands in for the system's sockets, and makes no system call.
//!
//! | File | Job |
//! |---|---|
//! | `connection.rs` | What TCP does between two ends: buffers, packets on their way, closes and resets. |
//! | `directory.rs` | Names, ports, and who listens where. |
//! | `faults.rs`, `asker.rs` | Which faults a seed makes, and the bounds on them. |
//! | `events.rs` | The log that explains a failing run. |
//! | `state.rs` | Carries out each call of a socket with those parts. |
//! | `network.rs` | The lock around that state, and what the scheduler calls. |
//! | `sockets.rs` | The listeners and streams that the rest of `io` holds. |
//!
//! Without faults it behaves as the loopback interface of Linux does: what is written can be read at once.

mod asker;
mod connection;
mod directory;
mod events;
mod faults;
mod network;
mod sockets;
mod state;
#[cfg(test)]
mod tests;

pub(super) use asker::Asker;
pub(crate) use events::NetworkEvent;
pub(super) use events::{EventLog, Excerpt};
pub(super) use faults::{MAX_BREAKS, MAX_DELAY_US, MAX_HARMFUL_RATE_BITS, MAX_HARMLESS_RATE_BITS, Rate};
pub use network::NetworkMode;
pub(crate) use network::{NetworkSetup, SimulatedNetwork};
pub(super) use sockets::{SimulatedListener, SimulatedStream};
