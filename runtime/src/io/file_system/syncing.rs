//! Waiting until a change to a file or a folder is on the disk. Each function blocks.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::Path;

/// Syncs the file or the folder at a path if there is one, and the folder that it is or was in.
pub(super) fn sync(path: &Path) -> io::Result<()> {
    if fs::metadata(path).is_ok_and(|found| found.is_file() || found.is_dir()) {
        sync_one(path)?;
    }
    sync_folder_of(path)
}

pub(crate) fn sync_folder_of(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), |folder| sync_one(&Path::new(".").join(folder)))
}

pub(super) fn sync_one(path: &Path) -> io::Result<()> {
    use ErrorKind::*;
    match File::open(path).and_then(|file| file.sync_all()) {
        // What may not be read cannot be synced, some file systems sync no folder, and another task may have removed it.
        Err(error) if matches!(error.kind(), PermissionDenied | InvalidInput | ReadOnlyFilesystem | NotFound) => Ok(()),
        synced => synced,
    }
}
