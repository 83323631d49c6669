//! Reading, replacing and copying the whole of a file. Each function blocks.

use std::fs::{self, File, Metadata, OpenOptions, Permissions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use super::syncing::sync_one;
use super::temporary::Temporary;
use crate::io::file::MIN_CHUNK_BYTES;
use crate::io::pool::Cancellation;
use crate::io::streams::retry_until_ready;
use crate::io::{errors, names, reader};
use crate::sys;
use crate::value::{MAX_BYTES, reserve_within_limit};

/// A copy looks for a cancel after this many bytes. More saves system calls, and goes on for longer after a cancel.
const COPY_STEP_BYTES: u64 = 16 << 20;

/// The mode of a new file until it has its own, so that nobody else can open it meanwhile.
const PRIVATE: u32 = 0o600;

/// A device or a pipe has no size to go by, so the limit is also applied to the bytes that arrive.
pub(super) fn read_whole(path: &Path) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    let metadata = file.metadata()?;
    let size = metadata.len();
    if size > MAX_BYTES as u64 {
        return Err(reader::too_large());
    }
    let size = size as usize;
    let mut bytes = Vec::with_capacity((size + 1).min(MAX_BYTES));
    // A read that has room for more, and stops at the file's size, has found the end.
    if metadata.is_file() && size < MAX_BYTES && retry_until_ready(|| sys::read_into(file.as_fd(), &mut bytes))? == size
    {
        return Ok(bytes);
    }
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
    let old = old_file(path)?;
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        return Err(errors::with_code("invalid", "a pipe or a device cannot be replaced"));
    }
    let mode = if old.is_some() { PRIVATE } else { mode };
    let folder = Temporary::default().replace(path, old.as_ref(), mode, |mut file| {
        file.write_all(bytes)?;
        if let Some(old) = &old {
            file.set_permissions(old.permissions())?;
        }
        file.sync_all()
    })?;
    sync_one(&folder)
}

/// Copies a file's bytes and permissions. A file at `to` stays as it is until the copy is whole.
pub(super) fn copy(from: &Path, to: &Path, temporary: Temporary, wanted: &Cancellation) -> io::Result<()> {
    let unreadable = |error| errors::nested("read", names::to_script(from), &error);
    let source = File::open(from).map_err(unreadable)?;
    let original = source.metadata()?;
    if original.is_dir() {
        return Err(unreadable(ErrorKind::IsADirectory.into()));
    }
    let copy_bytes = |mut target: &File| {
        while io::copy(&mut (&source).take(COPY_STEP_BYTES), &mut target)? == COPY_STEP_BYTES {
            wanted.check()?;
        }
        Ok(())
    };
    let old = old_file(to)?;
    match &old {
        Some(old) if (old.dev(), old.ino()) == (original.dev(), original.ino()) => {
            return Err(errors::with_code("invalid", "they are the same file"));
        }
        Some(old) if !old.is_file() => return copy_bytes(&OpenOptions::new().write(true).open(to)?),
        _ => {}
    }
    // The mode of a pipe or a device says nothing of what comes out of it.
    let model = if original.is_file() { Some(&original) } else { old.as_ref() };
    temporary.replace(to, old.as_ref(), if model.is_some() { PRIVATE } else { 0o666 }, |file| {
        copy_bytes(&file)?;
        model.map_or(Ok(()), |model| file.set_permissions(Permissions::from_mode(model.mode() & 0o777)))
    })?;
    Ok(())
}

/// Describes what a write to `path` would reach, if there is anything.
fn old_file(path: &Path) -> io::Result<Option<Metadata>> {
    match fs::metadata(path) {
        Ok(old) if old.is_dir() => Err(ErrorKind::IsADirectory.into()),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        old => old.map(Some),
    }
}
