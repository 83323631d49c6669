//! Reading, replacing and copying the whole of a file. Each function blocks.

use std::fs::{self, File, OpenOptions, Permissions};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use crate::io::file::MIN_CHUNK_BYTES;
use crate::io::pool::Cancellation;
use crate::io::streams::retry_until_ready;
use crate::io::{errors, reader};
use crate::value::{MAX_BYTES, reserve_within_limit};

/// A copy looks for a cancel after this many bytes. More saves system calls, and goes on for longer after a cancel.
const COPY_STEP_BYTES: u64 = 16 << 20;

/// The system gives up on a chain of this many links.
const MAX_LINKS: usize = 40;

/// A device or a pipe has no size to go by, so the limit is also applied to the bytes that arrive.
pub(super) fn read_whole(path: &Path) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    let size = file.metadata()?.len();
    if size > MAX_BYTES as u64 {
        return Err(reader::too_large());
    }
    let mut bytes = Vec::with_capacity(size as usize);
    // Each round fills the buffer, and grows it only if there is a further byte.
    loop {
        let spare = bytes.capacity().min(MAX_BYTES) - bytes.len();
        (&file).take(spare as u64).read_to_end(&mut bytes)?;
        let mut next = [0];
        if bytes.len() < bytes.capacity().min(MAX_BYTES) || retry_until_ready(|| (&file).read(&mut next))? == 0 {
            return Ok(bytes);
        } else if bytes.len() == MAX_BYTES {
            return Err(reader::too_large());
        }
        let more = MIN_CHUNK_BYTES.min(MAX_BYTES - bytes.len());
        reserve_within_limit(&mut bytes, more);
        bytes.extend(next);
    }
}

/// Writes a new file beside the old one and renames it, so that a reader or a crash finds one of the two, whole.
pub(super) fn replace(path: &Path, bytes: &[u8], mode: u32) -> io::Result<()> {
    let old = match fs::metadata(path) {
        Ok(old) if old.is_file() => Some(old),
        Ok(old) if old.is_dir() => return Err(ErrorKind::IsADirectory.into()),
        Ok(_) => return Err(errors::with_code("invalid", "a pipe or a device cannot be replaced")),
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        Err(error) => return Err(error),
    };
    let path = follow_links(path);
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    // Nobody else may open the new file before it has the old one's owner and mode.
    let mode = if old.is_some() { 0o600 } else { mode };
    let create = |path: &Path| OpenOptions::new().write(true).create_new(true).mode(mode).open(path);
    let (temporary, file) = make_unique(folder, ".kl-", create)?;
    if let Err(error) = fill(file, bytes, old.as_ref()).and_then(|()| fs::rename(&temporary, &path)) {
        _ = fs::remove_file(temporary);
        return Err(error);
    }
    match File::open(folder).and_then(|folder| folder.sync_all()) {
        // A folder that may not be read cannot be synced, and some file systems sync no folder.
        Err(error) if matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::InvalidInput) => Ok(()),
        synced => synced,
    }
}

fn fill(mut file: File, bytes: &[u8], old: Option<&fs::Metadata>) -> io::Result<()> {
    file.write_all(bytes)?;
    if let Some(old) = old {
        // Only a privileged process may give a file away.
        _ = fchown(&file, Some(old.uid()), Some(old.gid())).or_else(|_| fchown(&file, None, Some(old.gid())));
        file.set_permissions(old.permissions())?;
    }
    file.sync_all()
}

/// Returns the path that a write would reach, at which there need be no file yet.
fn follow_links(path: &Path) -> PathBuf {
    let mut path = path.to_owned();
    for _ in 0..MAX_LINKS {
        let Ok(target) = fs::read_link(&path) else { break };
        path.pop();
        path.push(target);
    }
    path
}

/// Copies a file's bytes and permissions.
pub(super) fn copy(from: &Path, to: &Path, wanted: &Cancellation) -> io::Result<()> {
    let source = File::open(from)?;
    let original = source.metadata()?;
    if original.is_dir() {
        return Err(ErrorKind::IsADirectory.into());
    }
    let mode = original.mode() & 0o777;
    // The target is emptied only once it is known to be another file.
    let mut target = OpenOptions::new().write(true).create(true).truncate(false).mode(mode).open(to)?;
    let existing = target.metadata()?;
    if (existing.dev(), existing.ino()) == (original.dev(), original.ino()) {
        return Err(errors::with_code("invalid", "they are the same file"));
    }
    if existing.is_file() {
        if original.is_file() && existing.mode() & 0o7777 != mode {
            target.set_permissions(Permissions::from_mode(mode))?;
        }
        target.set_len(0)?;
    }
    while io::copy(&mut (&source).take(COPY_STEP_BYTES), &mut target)? == COPY_STEP_BYTES {
        wanted.check()?;
    }
    Ok(())
}

/// Has `make` make something in a folder, under a name that nobody can predict.
pub(super) fn make_unique<T>(
    folder: &Path,
    prefix: &str,
    make: impl Fn(&Path) -> io::Result<T>,
) -> io::Result<(PathBuf, T)> {
    const ALPHABET: &[u8] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
    const NAME_LENGTH: usize = 6;
    /// This many names that are all taken show that the file system refuses every name.
    const MAX_ATTEMPTS: usize = 1000;

    let mut attempts = 0;
    loop {
        // The standard hasher has secret random keys, which differ for each new state.
        let random = RandomState::new();
        let letter = |index| char::from(ALPHABET[random.hash_one(index) as usize % ALPHABET.len()]);
        let path = folder.join(format!("{prefix}{}", String::from_iter((0..NAME_LENGTH).map(letter))));
        attempts += 1;
        match make(&path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists && attempts < MAX_ATTEMPTS => {}
            outcome => return outcome.map(|made| (path, made)),
        }
    }
}
