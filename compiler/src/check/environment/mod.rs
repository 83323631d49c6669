//! The tables that every pass of the checker shares: what each name means, and the types with their variables.
//!
//! This is the lowest layer. It may use no other folder of `check/`.

pub(super) mod items;
pub(super) mod terms;
pub(super) mod wording;
pub(super) mod written;
