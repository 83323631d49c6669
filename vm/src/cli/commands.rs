//! The commands that read their own arguments. Each gives way to a script of its name in the working folder.

use std::ffi::OsStr;
use std::path::Path;

use crate::arguments::CommandMain;

fn look_up(word: &OsStr) -> Option<CommandMain> {
    Some(match word.to_str()? {
        "build" => crate::build::command,
        "doc" => crate::doc::command,
        "durable" => crate::durable::command,
        "fmt" => crate::fmt::command,
        "lsp" => crate::lsp::command,
        "repl" => crate::repl::command,
        _ => return None,
    })
}

fn is_script(word: &OsStr) -> bool {
    std::fs::metadata(word).is_ok_and(|found| !found.is_dir())
}

/// Returns the command that the first word names, unless that word is also the path of a script.
pub(crate) fn named(word: &OsStr) -> Option<CommandMain> {
    look_up(word).filter(|_| !is_script(word))
}

/// Returns advice for a first word that was taken for a script and refused, if it may have been meant as a command.
pub(crate) fn advice(word: &OsStr) -> Option<String> {
    let name = word.to_str()?;
    if look_up(word).is_some() {
        return Some(format!("the file `{name}` hides the command `vm {name}`; run that from another folder"));
    }
    let is_bare_word = name.bytes().all(|byte| byte.is_ascii_lowercase()) && !Path::new(word).exists();
    is_bare_word.then(|| "`vm --help` lists the commands".into())
}
