//! Opening Unix sockets, and removing the file that names one.

use std::fs;
use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::os::unix::net::{UnixDatagram, UnixListener, UnixStream};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use super::pool::Pool;
use super::{errors, names};

/// The file that a listener has made, which is removed when this is dropped.
pub(super) struct SocketFile {
    /// The path is `None` once the file has been removed.
    path: Mutex<Option<PathBuf>>,
    inode: u64,
}

impl SocketFile {
    /// Removes the file, unless another has taken its place.
    pub(super) fn remove(&self) {
        let Some(path) = self.path.lock().take() else { return };
        if fs::symlink_metadata(&path).is_ok_and(|found| found.file_type().is_socket() && found.ino() == self.inode) {
            // A file that stays is replaced by the next listener.
            _ = fs::remove_file(path);
        }
    }
}

impl Drop for SocketFile {
    fn drop(&mut self) {
        self.remove();
    }
}

/// Listens at a path, in place of a socket there that nothing listens on.
pub(super) fn bind(path: &str) -> io::Result<(OwnedFd, SocketFile)> {
    let path = checked(path)?;
    let listener = match UnixListener::bind(&path) {
        Err(error) if error.kind() == ErrorKind::AddrInUse && is_abandoned(&path) => {
            fs::remove_file(&path)?;
            UnixListener::bind(&path)?
        }
        bound => bound?,
    };
    let inode = fs::symlink_metadata(&path)?.ino();
    Ok((listener.into(), SocketFile { path: Mutex::new(Some(path)), inode }))
}

/// A live listener refuses a datagram socket for its type, and so is not troubled with a connection.
fn is_abandoned(path: &Path) -> bool {
    let is_socket = fs::symlink_metadata(path).is_ok_and(|found| found.file_type().is_socket());
    let probe = || UnixDatagram::unbound()?.connect(path);
    is_socket && probe().is_err_and(|error| error.kind() == ErrorKind::ConnectionRefused)
}

/// Returns a connected socket that does not block.
pub(super) async fn connect(pool: &Pool, path: &str) -> io::Result<OwnedFd> {
    let path = checked(path)?;
    match mio::net::UnixStream::connect(&path) {
        // The listener's queue is full, and no event tells when it has room.
        Err(error) if error.kind() == ErrorKind::WouldBlock => {
            let stream = pool.run(move || UnixStream::connect(path)).await?;
            stream.set_nonblocking(true)?;
            Ok(stream.into())
        }
        connected => Ok(connected?.into()),
    }
}

pub(super) fn checked(path: &str) -> io::Result<PathBuf> {
    let path = PathBuf::from(names::to_system(path));
    if path.as_os_str().is_empty() || std::os::unix::net::SocketAddr::from_pathname(&path).is_err() {
        return Err(errors::invalid_value("the path of a Unix socket has from 1 to about 100 bytes, and no zero"));
    }
    Ok(path)
}
