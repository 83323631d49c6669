//! Evaluates constants and the defaults of fields, once every item is declared.
//!
//! This layer may use `environment/`.

mod evaluate;
pub(super) mod fold;
pub(super) mod value;

pub(super) use evaluate::{Constants, evaluate};
