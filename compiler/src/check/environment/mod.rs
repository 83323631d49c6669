//! The tables that every pass of the checker shares: what each name means, and the types with their variables.
//!
//! This is the lowest layer. It may use no other folder of `check/`.

pub(crate) mod index;
mod item;
pub(crate) mod items;
pub(crate) mod session;
pub(crate) mod terms;
pub(crate) mod wording;
pub(crate) mod written;
