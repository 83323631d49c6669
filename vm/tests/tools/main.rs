//! The tools around the language, as their users run them.
#![cfg(unix)]

mod names;
#[path = "../process/mod.rs"]
mod process;
