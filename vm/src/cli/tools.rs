//! The commands that read their own arguments. Each gives way to a script of its name in the working folder.

use std::ffi::{OsStr, OsString};

/// Takes the words of the command line, without the command's name, and returns the exit status.
pub(crate) type Tool = fn(Vec<OsString>) -> u8;

/// Returns the command that the first word names, unless that word is also the path of a script.
pub(crate) fn named(word: &OsStr) -> Option<Tool> {
    let tool: Tool = match word.to_str()? {
        "build" => crate::build::command,
        "doc" => crate::doc::command,
        "durable" => crate::durable::command,
        "fmt" => crate::fmt::command,
        "lsp" => crate::lsp::command,
        "repl" => crate::repl::command,
        _ => return None,
    };
    let is_script = std::fs::metadata(word).is_ok_and(|found| !found.is_dir());
    (!is_script).then_some(tool)
}
