//! What threads share memory through. This crate's unit tests put loom's models in its place.

pub(crate) mod bias;
#[cfg(not(test))]
mod lock;
#[cfg(test)]
mod modelled;
mod revocation;
mod spin;

pub(crate) use bias::{Access, Section};
pub use spin::AdaptiveSpin;
pub(crate) use spin::{HandOffSpin, spin_for};
#[cfg(not(test))]
pub(crate) use {
    lock::{Guard, Lock},
    parking_lot::{Condvar, Mutex},
    std::{sync::atomic, thread::yield_now},
};
#[cfg(test)]
pub(crate) use {
    loom::{sync::atomic, thread::yield_now},
    modelled::{Condvar, Guard, Mutex, Mutex as Lock},
};
