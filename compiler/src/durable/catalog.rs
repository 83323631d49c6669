//! The catalog of a checkpoint: the types, functions, frames and sites that its rows name by number.
//!
//! **These types are part of the stored format**, in postcard's encoding. A field or a variant may not be changed, moved or
//! removed without a new version of the store and a migration. See `docs/durable-format.md`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Default, Serialize, Deserialize)]
pub struct Catalog {
    pub(super) types: BTreeMap<u32, TypeEntry>,
    pub(super) items: BTreeMap<u32, ItemEntry>,
    pub(super) functions: BTreeMap<u32, FunctionEntry>,
    pub(super) frames: BTreeMap<u32, FrameEntry>,
    pub(super) sites: BTreeMap<u32, SiteEntry>,
}

/// A range of bytes in the text of an item.
pub(super) type Range = (u32, u32);

/// The name of a field, a capture or a parameter, with the number of its type.
pub(super) type Member = (String, u32);

#[derive(Serialize, Deserialize)]
pub(super) struct TypeEntry {
    /// The type as a message shows it.
    pub(super) name: String,
    pub(super) head: String,
    pub(super) arguments: Vec<u32>,
    /// The name of each variant, with its fields. The hidden fields come last.
    pub(super) variants: Vec<(String, Vec<Member>)>,
}

/// The text of a function or a constant, from its name on, and where that starts.
#[derive(Serialize, Deserialize)]
pub(super) struct ItemEntry {
    pub(super) path: String,
    pub(super) line: u32,
    pub(super) text: String,
}

#[derive(Serialize, Deserialize)]
pub(super) struct FunctionEntry {
    pub(super) name: String,
    pub(super) usage: String,
    pub(super) item: Option<u32>,
    /// The body of a closure or of a `spawn` block.
    pub(super) closure: Option<Range>,
    pub(super) type_arguments: Vec<u32>,
    pub(super) is_pausable: bool,
    /// The type of each parameter, with its name if it is `inout`.
    pub(super) parameters: Vec<(u32, Option<String>)>,
    pub(super) result: u32,
    /// The type that a generator yields.
    pub(super) yielded: Option<u32>,
    pub(super) captures: Vec<Member>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct FrameEntry {
    pub(super) function: u32,
    /// A function that has yet to start has no site.
    pub(super) site: Option<PauseEntry>,
    pub(super) variables: Vec<VariableEntry>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct PauseEntry {
    pub(super) range: Option<Range>,
    pub(super) operation: String,
    /// How many sites of the function with this range and operation come before it.
    pub(super) rank: u32,
    pub(super) returned: Vec<u32>,
    /// The bodies of the pending `defer`s, the latest first.
    pub(super) defers: Vec<Option<Range>>,
    /// Whether the site is in the body of a `defer`, or has a name of an `inout` pattern in scope.
    pub(super) has_hidden_state: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct VariableEntry {
    pub(super) name: VariableName,
    pub(super) ty: u32,
    /// The path of each part that may have been moved out, and the expression that moves it.
    pub(super) holes: Vec<(String, Option<Range>)>,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) enum VariableName {
    /// `rank` of the `count` variables with this name in scope were declared later. One that is out of scope has a count of 0.
    Named { name: String, declared: Option<Range>, rank: u32, count: u32 },
    /// `rank` temporaries of the function with this anchor and role were made earlier.
    Temporary { anchor: Option<Range>, role: String, rank: u32 },
}

/// A place that a report may name, such as where a task was spawned.
#[derive(Serialize, Deserialize)]
pub(super) struct SiteEntry {
    pub(super) function: u32,
    pub(super) range: Option<Range>,
}
