//! I/O between `vm` and programs that are not ours, all on loopback.
#![cfg(unix)]

mod children;
mod cleanup;
mod data_formats;
mod files;
mod http_client;
mod http_server;
mod http_streams;
mod https_server;
mod input_and_signals;
mod memory;
#[path = "../process/mod.rs"]
mod process;
mod running;
mod sockets;
mod sqlite;
mod streams;
mod terminal;
mod time_and_crypto;
mod websocket;
