//! The formatter, for `vm fmt` and the language server.

use kl_compiler::NewStack;

use crate::CompileError;

/// Returns the formatted text of one file. Its imports are not read, and `path` only names it in errors.
pub fn format(path: &str, text: &str, new_stack: NewStack) -> Result<String, CompileError> {
    kl_compiler::format(path, text, new_stack).map_err(CompileError::of)
}
