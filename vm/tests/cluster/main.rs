//! The module `cluster` where one script is not enough: with servers and workers that die, with Python, and in simulated and
//! durable runs. What the stand-in and a server have in common is in `tests/cluster/`.

mod bounds;
mod connecting;
mod durable;
mod failures;
mod node;
#[path = "../process/mod.rs"]
mod process;
mod python;
mod simulation;
