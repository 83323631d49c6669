//! `vm` on a small machine and under load: with little memory, one CPU, crowds of long tasks or a stalled reader.
#![cfg(target_os = "linux")]

mod fairness;
mod memory;
#[path = "../process/mod.rs"]
mod process;
mod setup;
mod signals;
mod stalled_reader;
