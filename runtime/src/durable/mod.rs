//! What a durable run keeps, and how: tasks and values become the rows of a store, and rows become tasks again. The
//! scheduler decides when. `docs/durable-format.md` describes the store.
//!
//! | Part | Job |
//! |---|---|
//! | `format.rs` | The types of the stored records. |
//! | `program.rs` | What saving and loading need to know of the program. |
//! | `save/` | Turns what has changed since the last checkpoint into a [`Commit`]. |
//! | `snapshot.rs` | Checks that the records of a checkpoint are whole. |
//! | `load/` | Makes the tasks and values of a [`Snapshot`], for a program that may have been edited. |
//! | `store/` | The folder, its locks and its SQLite file. |

pub(crate) mod format;
pub(crate) mod load;
mod program;
pub(crate) mod save;
mod snapshot;
mod store;

pub use self::format::{Launch, Outcome, SourceFile};
pub use self::load::LoadError;
pub use self::program::{
    DurableProgram, FrameLayout, FrameMatch, FunctionMatch, Position, ReadGenerator, SavedVariable, Schema,
    Translation, TypeMatch, VariantMatch,
};
pub use self::snapshot::Snapshot;
pub(crate) use self::snapshot::{Commit, Records};
pub use self::store::{Folder, Sender, Store, StoreError};
