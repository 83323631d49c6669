//! What lowering needs to know of the entry of a session, besides its code.

use super::{FunctionId, LocalId};

pub(crate) struct SessionEntry {
    /// The function whose body is the entry's statements.
    pub(crate) function: FunctionId,
    /// The constants that the entry declares.
    pub(crate) constants: Vec<FunctionId>,
    /// The variables of earlier entries whose names stand in this one.
    pub(crate) named: Vec<KeptLocal>,
    /// The variables that the entry leaves to later ones.
    pub(crate) bound: Vec<KeptLocal>,
    /// The places of the earlier variables that no later entry can name.
    pub(crate) hidden: Vec<u32>,
}

/// A local whose value the session keeps between entries.
#[derive(Clone, Copy)]
pub(crate) struct KeptLocal {
    pub(crate) local: LocalId,
    /// Where the session keeps the value.
    pub(crate) place: u32,
    pub(crate) is_mutable: bool,
}
