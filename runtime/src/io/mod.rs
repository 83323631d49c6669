//! A run's I/O: its output and clock, and its sockets, files, child processes, HTTP and links to a cluster.
//!
//! Whatever waits is a Rust future. Sockets and pipes wait on the poller, and calls that can only block go to the pool.
//! An [`Io`] owns both, so runs share nothing but the TLS roots.

mod address;
pub mod child;
mod clock;
pub mod cluster;
pub mod csv_rows;
mod endpoint;
mod errors;
mod fair_lock;
mod file;
mod file_sink;
mod file_system;
pub mod glob;
mod gunzip;
mod gzip;
pub mod http;
pub(crate) mod journal;
mod lost;
mod memory;
mod named_pipe;
pub mod names;
pub mod net;
mod output;
mod pipe;
mod poller;
mod pool;
pub mod reader;
mod resources;
mod simulated;
mod socket;
pub mod sqlite;
mod streams;
mod unclosed;
mod unix_socket;
mod whereabouts;
pub mod writer;

pub(crate) use clock::Clock;
pub(crate) use errors::system_message;
pub use file::File;
pub(crate) use file_system::sync_folder_of;
pub use file_system::{FileSystem, working_folder};
pub use gunzip::Gunzip;
pub use gzip::Gzip;
pub use lost::Lost;
pub use memory::Memory;
pub(crate) use output::{Output, OutputError, Queued};
pub(crate) use poller::Poller;
pub use poller::{Direction, Polled, Sources};
pub use resources::{Io, IoOptions};
pub use simulated::NetworkMode;
pub(crate) use simulated::{NetworkEvent, NetworkSetup};
pub(crate) use streams::Destination;
pub use streams::{Stream, Streams};
