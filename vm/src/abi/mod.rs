//! The conventions that both engines and all natives share: the context of running code, and how a native is called.

pub(crate) mod binding;
pub(crate) mod context;
pub(crate) mod generator;
mod signature;
