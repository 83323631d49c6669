//! Finds the scripts that the paths on a command line stand for.

use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use crate::report::refuse;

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
        Ok(entry) => {
            let file = entry.path().strip_prefix(".").unwrap_or(entry.path());
            match entry.path().metadata() {
                Ok(found) if found.is_dir() => None,
                // To read a pipe that nobody has asked for would wait for ever.
                Ok(found) if entry.depth() > 0 && !found.is_file() => {
                    Some(Err(refuse(format_args!("{} is not a regular file", file.display()))))
                }
                _ => Some(Ok(file.to_owned())),
            }
        }
        Err(error) => {
            let cause = error.io_error().map_or(error.to_string(), ToString::to_string);
            Some(Err(refuse(format_args!("cannot read {}: {cause}", error.path().unwrap_or(path).display()))))
        }
    })
}
