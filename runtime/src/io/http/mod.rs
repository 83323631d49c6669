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
pub mod websocket;

pub use client::{Client, Reply};
pub use http::HeaderMap;
pub use message::{header_map, header_texts, repeated_headers};
pub use request::Request;
pub use server::{BodyMode, Certificate, Received, ServedFile, Session};
pub(super) use tls::explain_tls_error;
pub use urls::{count_query_pairs, decode, encode, encoded_len, escape_url, query_pairs, resolve};
