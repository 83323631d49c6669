//! Infers and checks the types in function bodies.
//!
//! [`body`] checks each function on its own, with [`coverage`] for its patterns and [`loans`] for those that are `inout`. [`needs`] then checks what generic code
//! asks of its type arguments, across functions. This layer may use `environment/` and `constants/`.

pub(super) mod body;
mod coverage;
mod loans;
pub(super) mod needs;
