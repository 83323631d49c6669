//! Waiting until a change to a file or a folder is on the disk. Each function blocks.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::Path;

/// Syncs the file or the folder at a path if there is one, and the folder that it is or was in.
pub(super) fn sync(path: &Path) -> io::Result<()> {
    if fs::metadata(path).is_ok_and(|found| found.is_file() || found.is_dir()) {
        sync_if_there(path)?;
    }
    sync_folder_of(path)
}

pub(crate) fn sync_folder_of(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), |folder| sync_if_there(&Path::new(".").join(folder)))
}

pub(super) fn sync_one(path: &Path) -> io::Result<()> {
    match File::open(path).and_then(|file| file.sync_all()) {
        // What may not be read cannot be synced, and some file systems sync no folder.
        Err(error) if matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::InvalidInput) => Ok(()),
        synced => synced,
    }
}

fn sync_if_there(path: &Path) -> io::Result<()> {
    match sync_one(path) {
        // Another task may have removed it, and a folder further up may be on a file system that is read-only.
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::ReadOnlyFilesystem) => Ok(()),
        synced => synced,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_sync_after_a_durable_change_passes_over_a_folder_that_is_gone() {
        let folder = tempfile::tempdir().unwrap();
        let gone = folder.path().join("gone");
        assert_eq!(sync_one(&gone).unwrap_err().kind(), ErrorKind::NotFound);
        sync(&gone.join("file")).unwrap();
    }
}
