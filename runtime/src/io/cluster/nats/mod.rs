//! The broker of a real address: NATS and JetStream, through async-nats.
//!
//! | File | Job |
//! |---|---|
//! | `thread.rs` | The thread on which tokio runs the client. |
//! | `address.rs` | URLs, and the options and errors of connecting. |
//! | `connection.rs` | Sending and subscribing, with bounded buffers, across breaks. |
//! | `outbox.rs` | The way of a sent message to the client. |
//! | `events.rs` | Warnings of breaks, and of what a server reports. |
//! | `replies.rs` | Which request each reply belongs to. |
//! | `headers.rs` | The headers that kl sends and reads. |
//! | `streams.rs` | Creating a queue's streams and its consumer, and which errors of JetStream pass. |
//! | `queue.rs`, `receipt.rs` | Storing, settling and listing jobs. |
//! | `puller.rs`, `pace.rs` | Fetching jobs for a worker, renewing their leases, and handing them back. |
//!
//! Sending only adds to the outbox, so a worker thread does that itself. Whatever uses the client's own timers
//! runs on the thread.

mod address;
mod connection;
mod events;
mod headers;
mod outbox;
mod pace;
mod puller;
mod queue;
mod receipt;
mod replies;
mod streams;
mod thread;

pub(super) use address::Address;
pub(super) use connection::Connection;
pub(super) use events::Warn;
pub(super) use headers::{error_headers, id_headers, message_bytes};
pub(super) use thread::NatsThread;
