//! I/O between `vm` and programs that are not ours, all on loopback.
#![cfg(unix)]

mod http_client;
mod http_server;
mod input_and_signals;
#[path = "../process/mod.rs"]
mod process;
mod running;
