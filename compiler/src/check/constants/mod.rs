//! Folds the typed trees of constants and defaults to data, and lists those that must be computed at run time.
//!
//! This layer may use `environment/`.

mod computed;
mod defaults;
mod fold;
pub(super) mod operators;

pub(super) use computed::computed;
pub(super) use defaults::check_default;
pub(super) use fold::{Constant, Constants};
