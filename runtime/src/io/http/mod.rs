//! HTTP/1.1 on hyper's connection API. The task that wants a message polls the connection, so nothing else runs it.

mod client;
mod link;
mod message;
mod server;
mod tls;
mod urls;
mod wire;

pub use client::{Client, Reply, Request};
pub use message::{header_map, header_texts};
pub use server::{Received, Session};
pub use urls::{decode, encode, query_pairs, resolve};
