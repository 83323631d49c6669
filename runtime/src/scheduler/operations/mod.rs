//! What a running task can ask of its worker.

mod futures;
mod mailboxes;
mod outcomes;
mod output;
mod select;
mod stopping;
mod switches;
mod turns;
mod world;
