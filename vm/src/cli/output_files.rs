//! Writes the files that commands make, and keeps those from taking the place of a script.

use std::fmt::Display;
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use kl_vm::tooling::ide::identity;

use crate::report;
use crate::script_files::has_script_extension;

/// Whether the path, or the file that it leads to, is named as a script is.
pub(crate) fn is_named_like_script(path: &Path) -> bool {
    has_script_extension(path) || has_script_extension(&identity(path))
}

/// Whether two paths lead to one regular file, by any links.
pub(crate) fn is_same_file(first: &Path, second: &Path) -> bool {
    let inode = |path| fs::metadata(path).ok().filter(|it| it.is_file()).map(|it| (it.dev(), it.ino()));
    inode(first).is_some_and(|first| Some(first) == inode(second))
}

/// Creates the file for a report of a run, such as its timeline, or shows why it cannot and returns the exit status.
pub(crate) fn create_output(report: &str, path: &Path) -> Result<File, u8> {
    let refuse =
        |cause: &dyn Display| report::refuse(format_args!("cannot write the {report} to {}: {cause}", path.display()));
    // In `vm --timeline a.kl b.kl` the name of the report was left out, and `a.kl` must not be overwritten.
    if is_named_like_script(path) {
        return Err(refuse(&"that is the name of a script"));
    }
    File::create(path).map_err(|error| refuse(&error))
}

/// Renames a complete file into place, so that a reader or a crash finds the old bytes or the new ones, and a program that
/// is running keeps its own. A symbolic link stays, and leads to the new file.
///
/// The file is made with `mode`, less the user's umask. `finish` may change it before it gets its name.
pub(crate) fn replace(
    path: &Path,
    bytes: &[u8],
    mode: u32,
    finish: impl FnOnce(&File) -> io::Result<()>,
) -> io::Result<()> {
    let path = path.canonicalize().unwrap_or_else(|_| path.into());
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let created = tempfile::Builder::new().permissions(Permissions::from_mode(mode)).tempfile_in(folder);
    // The library's own message would name the temporary file.
    let mut temporary = created.map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => io::Error::other(format!("there is no folder {}", folder.display())),
        kind => io::Error::other(format!("no new file can be made in {}: {kind}", folder.display())),
    })?;
    let file: &mut File = temporary.as_file_mut();
    file.write_all(bytes)?;
    finish(file)?;
    file.sync_all()?;
    // A file that is open for writing cannot be run, so it is closed before it has its name.
    Ok(temporary.into_temp_path().persist(&path)?)
}
