//! Folds the typed trees of constants and defaults to data, and orders those that must be computed at run time.
//!
//! This layer may use `environment/`.

mod defaults;
mod fold;
pub(super) mod operators;
mod order;

pub(super) use defaults::check_default;
pub(super) use fold::{Constant, Constants};
pub(super) use order::order;
