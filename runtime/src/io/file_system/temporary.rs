//! Files and folders under names of their own making, and the replacing of a file by such a one. Each function blocks.

use std::fs::{self, File, Metadata, OpenOptions};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, fchown};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use crate::io::{errors, names};

/// The system gives up on a chain of this many links.
const MAX_LINKS: usize = 40;

/// The path of a file that is being written. Dropping any clone removes the file, so a task that is cancelled leaves
/// none behind even if the process ends before the pool's thread has noticed.
#[derive(Clone, Default)]
pub(super) struct Temporary(Arc<Mutex<Option<PathBuf>>>);

impl Temporary {
    /// Has `fill` write a new file beside `path`, and renames it to that. `old` describes the file that is there, whose
    /// owner the new one gets. Returns the folder of the two.
    pub(super) fn replace(
        self,
        path: &Path,
        old: Option<&Metadata>,
        mode: u32,
        fill: impl FnOnce(File) -> io::Result<()>,
    ) -> io::Result<PathBuf> {
        let path = follow_links(path);
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let create = |path: &Path| OpenOptions::new().write(true).create_new(true).mode(mode).open(path);
        let (temporary, file) = make_unique(folder, ".kl-", create)
            .map_err(|error| errors::nested("make a temporary file in", names::to_script(folder), &error))?;
        *self.0.lock() = Some(temporary.clone());
        if let Some(old) = old {
            // Only a privileged process may give a file away.
            _ = fchown(&file, Some(old.uid()), Some(old.gid())).or_else(|_| fchown(&file, None, Some(old.gid())));
        }
        fill(file)?;
        fs::rename(temporary, &path)?;
        *self.0.lock() = None;
        Ok(folder.into())
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        let path = self.0.lock().take();
        if let Some(path) = path {
            _ = fs::remove_file(path);
        }
    }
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
