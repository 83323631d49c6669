//! The names by which code calls other code directly.

use cranelift_codegen::ir::{ExtFuncData, ExternalName, FuncRef, Function, Signature, UserExternalName};
use kl_compiler::bytecode::FunctionId;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Symbol {
    /// A function's fresh entry.
    Fresh(FunctionId),
    Trampoline,
}

const FRESH_ENTRIES: u32 = 0;
const TRAMPOLINE: u32 = 1;

impl Symbol {
    pub(crate) fn named(name: &UserExternalName) -> Symbol {
        if name.namespace == TRAMPOLINE { Symbol::Trampoline } else { Symbol::Fresh(FunctionId(name.index)) }
    }

    pub(super) fn import(self, signature: Signature, into: &mut Function) -> FuncRef {
        let name = match self {
            Symbol::Fresh(function) => UserExternalName::new(FRESH_ENTRIES, function.0),
            Symbol::Trampoline => UserExternalName::new(TRAMPOLINE, 0),
        };
        let name = ExternalName::user(into.declare_imported_user_function(name));
        let signature = into.import_signature(signature);
        // Only x86-64 has veneers here. On other machines a call loads the whole address of its target.
        into.import_function(ExtFuncData { name, signature, colocated: cfg!(target_arch = "x86_64"), patchable: false })
    }
}
