//! What a name of a module can stand for.

use super::terms::Head;
use crate::syntax::ModuleId;
use crate::tree::{DeclarationId, FunctionId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Item {
    Function(FunctionId),
    Constant(FunctionId),
    Type(Head),
    /// An index into the program's aliases.
    Alias(usize),
    Variant(DeclarationId, u32),
    Module(ModuleId),
}
