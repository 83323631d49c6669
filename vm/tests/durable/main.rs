//! Durable runs, tested as a database is: killed, damaged, edited, and opened from an earlier release.

mod commands;
mod damage;
mod edits;
mod examples;
mod handles;
mod killing;
mod peer;
#[path = "../process/mod.rs"]
mod process;
mod running;
mod stores;
