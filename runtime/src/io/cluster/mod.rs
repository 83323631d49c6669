//! The module `cluster`: messages, calls and work queues, on NATS or on a stand-in inside the process.
//!
//! | File | Job |
//! |---|---|
//! | `links.rs` | What one run has: its stand-in, and its connections. |
//! | `link.rs`, `queue.rs` | The operations of a script. They check those alike for both brokers, and word their errors. |
//! | `names.rs` | The rules for subjects, and for the names and ids of queues. |
//! | `message.rs` | What passes between a script and a broker. |
//! | `backlog.rs`, `source.rs` | The messages that have come for a task, and the handle by which it takes them. |
//! | `stand_in/` | The broker of `"local"` and of a simulated network. |
//! | `nats/` | The broker of any other address, through async-nats. |
//!
//! A broker moves bytes and counts deliveries. JSON, handlers, attempts and delays are written in kl, once for both.

mod backlog;
mod link;
mod links;
mod message;
mod names;
mod nats;
mod queue;
mod source;
mod stand_in;

pub use bytes::Bytes;
pub use link::Link;
pub use links::Cluster;
pub(crate) use links::ClusterSetup;
pub use message::{FailedJob, Message, Verdict};
pub use queue::Queue;
pub use source::Source;
pub(crate) use stand_in::StandIn;
