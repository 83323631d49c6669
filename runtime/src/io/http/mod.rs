//! HTTP/1.1 on hyper's connection API. The task that wants a message polls the connection, so nothing else runs it.

mod client;
mod codings;
mod download;
mod exchange;
mod idle;
mod message;
mod request;
mod server;
mod stream;
mod tls;
mod transport;
mod upload;
mod urls;
mod validation;
pub mod websocket;

pub use client::{Client, Reply};
pub use http::HeaderMap;
pub use message::{header_map, header_texts, repeated_headers};
pub use request::Request;
pub use server::{Received, Session};
pub use urls::{decode, encode, encoded_len, query_pairs, resolve};
