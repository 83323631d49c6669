//! Finds the scripts that the paths on a command line stand for.

use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use crate::report::{REJECTED, say};

pub(crate) fn has_script_extension(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "kl")
}

/// Returns the file itself, or the `.kl` files under the folder in order of name, hidden ones aside. What cannot be
/// read is reported, and gives the exit status.
pub(crate) fn scripts(path: &Path) -> impl Iterator<Item = Result<PathBuf, u8>> {
    let is_wanted = |entry: &DirEntry| {
        let is_script = has_script_extension(entry.path());
        let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
        entry.depth() == 0 || (!is_hidden && (is_script || entry.file_type().is_dir()))
    };
    WalkDir::new(path).sort_by_file_name().into_iter().filter_entry(is_wanted).filter_map(move |entry| match entry {
        Ok(entry) if entry.path().is_dir() => None,
        Ok(entry) => {
            let file = entry.path().strip_prefix(".").unwrap_or(entry.path());
            // To read a pipe that nobody has asked for would wait for ever.
            if entry.depth() > 0 && file.metadata().is_ok_and(|it| !it.is_file()) {
                say(format_args!("error: {} is not a regular file", file.display()));
                return Some(Err(REJECTED));
            }
            Some(Ok(file.to_owned()))
        }
        Err(error) => {
            let cause = error.io_error().map_or(error.to_string(), ToString::to_string);
            say(format_args!("error: cannot read {}: {cause}", error.path().unwrap_or(path).display()));
            Some(Err(REJECTED))
        }
    })
}
