//! A file that is found under a root and sent to clients.

use std::fmt::{self, Display};
use std::fs::{self, OpenOptions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::task::{Context, Poll, ready};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::failure::Fallible;
use crate::io::file::{File, Input};
use crate::io::net::Network;
use crate::io::pool::Pool;
use crate::io::reader::{AnyReader, ByteSource, Reader};
use crate::io::{errors, names};

const INDEX_NAME: &str = "index.html";

/// An open regular file. What a response says of it and what it sends thus agree, even if the file is replaced.
pub struct ServedFile {
    file: Arc<fs::File>,
    name: String,
    pool: Pool,
    pub size: u64,
    /// The time of the last change in whole seconds, which is from 1970 up to the present as HTTP needs it.
    modified: SystemTime,
    /// The entity tag, which also tells apart two changes within a second.
    pub tag: String,
    /// True if the path named a folder, and this file is its index.
    pub is_index: bool,
}

/// A source that ends after a number of bytes of a file.
struct FileRange {
    file: Reader<File>,
    /// The count changes only under the lock of the reader's buffer.
    left: AtomicU64,
}

impl ServedFile {
    /// Returns `None` unless `path` leads to a regular file under `root` that may be read.
    pub async fn open(network: Network, root: String, path: String) -> Fallible<Option<ServedFile>> {
        let root = if root.is_empty() { "." } else { &root };
        let name = format!("{root}/{}", path.trim_start_matches('/'));
        let failure = |error| errors::cannot("serve", &name, &error);
        network.check_file_access().map_err(failure)?;
        let root = PathBuf::from(names::to_system(root));
        let path = PathBuf::from(names::to_system(path.trim_start_matches('/')));
        let (file, metadata, is_index) = match network.pool.run(move || open_within(&root, &path)).await {
            Ok(opened) => opened,
            Err(error) if means_absent(&error) => return Ok(None),
            Err(error) => return Err(failure(error)),
        };
        let present = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        let seconds = u64::try_from(metadata.mtime()).unwrap_or(0).min(present);
        Ok(Some(ServedFile {
            file: Arc::new(file),
            name,
            pool: network.pool,
            size: metadata.len(),
            modified: UNIX_EPOCH + Duration::from_secs(seconds),
            tag: format!("\"{:x}.{:x}-{:x}\"", metadata.mtime(), metadata.mtime_nsec(), metadata.len()),
            is_index,
        }))
    }

    /// Returns a reader of `count` bytes from this offset on. Any number of them may be in use at once.
    pub async fn range(&self, from: i64, count: u64) -> Fallible<AnyReader> {
        let file = File::reader(self.pool.clone(), self.name.clone(), Input::Seekable(self.file.clone()));
        file.seek(from).await?;
        Ok(AnyReader::new(FileRange { file, left: AtomicU64::new(count) }))
    }

    /// Returns the time of the last change as a header gives it.
    pub fn modified_text(&self) -> String {
        httpdate::fmt_http_date(self.modified)
    }

    /// Returns whether the file has changed since a header's date, or `None` if the text is no date.
    pub fn is_modified_since(&self, date: &str) -> Option<bool> {
        httpdate::parse_http_date(date).ok().map(|date| self.modified > date)
    }
}

fn open_within(root: &Path, path: &Path) -> io::Result<(fs::File, fs::Metadata, bool)> {
    // A path that leaves the root and comes back would tell a client the names above it.
    if climbs_out(path) {
        return Err(ErrorKind::NotFound.into());
    }
    let root = root.canonicalize()?;
    let mut found = resolve_within(&root, &root.join(path))?;
    let is_index = found.is_dir();
    if is_index {
        found = resolve_within(&root, &found.join(INDEX_NAME))?;
    }
    // Opening a FIFO or a device can block or have effects. The flags cover one that takes the file's place meanwhile.
    check_regular(&fs::metadata(&found)?)?;
    let file = OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOFOLLOW).open(found)?;
    let metadata = file.metadata()?;
    check_regular(&metadata)?;
    Ok((file, metadata, is_index))
}

fn climbs_out(path: &Path) -> bool {
    let descend = |depth: usize, part| match part {
        Component::Normal(_) => Some(depth + 1),
        Component::ParentDir => depth.checked_sub(1),
        _ => Some(depth),
    };
    path.components().try_fold(0, descend).is_none()
}

fn resolve_within(root: &Path, path: &Path) -> io::Result<PathBuf> {
    let resolved = path.canonicalize()?;
    if resolved.starts_with(root) { Ok(resolved) } else { Err(ErrorKind::NotFound.into()) }
}

fn check_regular(metadata: &fs::Metadata) -> io::Result<()> {
    if metadata.is_file() { Ok(()) } else { Err(ErrorKind::NotFound.into()) }
}

/// Returns whether a client's choice of path can cause the error, as opposed to a fault of the machine.
fn means_absent(error: &io::Error) -> bool {
    use ErrorKind::{InvalidFilename, InvalidInput, NotADirectory, NotFound, PermissionDenied};
    matches!(error.kind(), NotFound | NotADirectory | PermissionDenied | InvalidInput | InvalidFilename)
        || error.raw_os_error() == Some(libc::ELOOP)
}

impl Display for FileRange {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.file.source().fmt(formatter)
    }
}

impl ByteSource for FileRange {
    fn poll_fill(&self, context: &mut Context, bytes: &mut Vec<u8>) -> Poll<io::Result<usize>> {
        let left = self.left.load(Ordering::Relaxed);
        if left == 0 {
            return Poll::Ready(Ok(0));
        }
        let before = bytes.len();
        let count = ready!(self.file.source().poll_fill(context, bytes))?;
        if count == 0 {
            return Poll::Ready(Err(errors::with_code("other", "the file has shrunk while it was being sent")));
        }
        let kept = left.min(count as u64) as usize;
        bytes.truncate(before + kept);
        self.left.store(left - kept as u64, Ordering::Relaxed);
        Poll::Ready(Ok(kept))
    }

    fn close(&self) {
        self.file.close();
    }
}
