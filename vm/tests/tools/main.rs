//! The tools around the language, as their users run them.
#![cfg(unix)]

mod build;
mod names;
#[path = "../process/mod.rs"]
mod process;
mod profile;
