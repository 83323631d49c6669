//! The files of a store, and the locks by which processes share them.
//!
//! The process that runs the program holds the lock of the file `lock`. The folder's own lock is held for a moment, by
//! whoever takes or tests that first lock, sends a message, or reads a store that nobody runs.

use std::fs::{DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use rusqlite::Connection;

use super::{StoreError, tables};
use crate::durable::Snapshot;
use crate::durable::format::HEAD;
use crate::io::sync_folder_of;

pub struct Folder {
    /// The path as the user gave it.
    name: PathBuf,
    /// The run may be in another working folder.
    absolute: PathBuf,
}

/// SQLite takes a log that has been cut for a whole one with fewer commits. So the lock file notes the number of the latest
/// commit of each kind, at these offsets. It is not synced, and so may be behind, but it is never ahead.
#[derive(Clone, Copy)]
pub(super) enum Watermark {
    Checkpoint = 0,
    Message = 8,
}

pub(super) struct LockFile(File);

impl LockFile {
    pub(super) fn open(folder: &Folder) -> io::Result<LockFile> {
        OpenOptions::new().write(true).create(true).truncate(false).mode(0o600).open(folder.lock_file()).map(LockFile)
    }

    pub(super) fn take(folder: &Folder) -> Result<LockFile, StoreError> {
        let lock = LockFile::open(folder)?;
        match lock.0.try_lock() {
            Ok(()) => Ok(lock),
            Err(TryLockError::WouldBlock) => Err(StoreError::InUse),
            Err(TryLockError::Error(error)) => Err(error.into()),
        }
    }

    pub(super) fn raise(&self, watermark: Watermark, number: u64) -> io::Result<()> {
        self.0.write_all_at(&number.to_le_bytes(), watermark as u64)
    }
}

impl Folder {
    pub fn open(path: &Path, may_create: bool) -> Result<Folder, StoreError> {
        if may_create && !path.is_dir() {
            let made = DirBuilder::new().recursive(true).mode(0o700).create(path);
            made.map_err(|error| {
                if error.kind() == ErrorKind::AlreadyExists { ErrorKind::NotADirectory.into() } else { error }
            })?;
            sync_folder_of(path)?;
        }
        let absolute = path.canonicalize()?;
        if absolute.is_dir() {
            Ok(Folder { name: path.into(), absolute })
        } else {
            Err(io::Error::from(ErrorKind::NotADirectory).into())
        }
    }

    pub(super) fn name(&self) -> &Path {
        &self.name
    }

    pub(super) fn database(&self) -> PathBuf {
        self.absolute.join("store.db")
    }

    pub(super) fn children(&self) -> PathBuf {
        self.absolute.join("children")
    }

    fn lock_file(&self) -> PathBuf {
        self.absolute.join("lock")
    }

    pub(super) fn has_database(&self) -> bool {
        !matches!(self.database().try_exists(), Ok(false))
    }

    /// The lock is held until the file is dropped.
    pub(super) fn lock(&self) -> io::Result<File> {
        let folder = File::open(&self.absolute)?;
        folder.lock()?;
        Ok(folder)
    }

    /// Returns the last checkpoint, and whether a process runs the program. This changes nothing in a store at rest.
    /// Without `with_rows`, the snapshot has no task and no value.
    pub fn read(&self, with_rows: bool) -> Result<(Snapshot, bool), StoreError> {
        let alone = self.lock()?;
        let is_running = File::open(self.lock_file()).is_ok_and(|file| file.try_lock_shared().is_err());
        let snapshot = if is_running && self.has_database() {
            let watermarks = self.watermarks()?;
            let connection = tables::open_to_write(&self.database())?;
            drop(alone);
            read_checkpoint(&connection, with_rows, watermarks)?
        } else {
            self.read_at_rest(with_rows)?
        };
        Ok((snapshot.ok_or(StoreError::Empty)?, is_running))
    }

    /// The caller holds the folder's lock, and no other process runs the program.
    pub(super) fn read_at_rest(&self, with_rows: bool) -> Result<Option<Snapshot>, StoreError> {
        match self.watermarks()? {
            watermarks if self.has_database() => {
                read_checkpoint(&tables::open_at_rest(&self.database())?, with_rows, watermarks)
            }
            [0, _] => Ok(None),
            _ => Err(StoreError::Damaged("the file `store.db` is missing".into())),
        }
    }

    fn watermarks(&self) -> io::Result<[u64; 2]> {
        let bytes = std::fs::read(self.lock_file())
            .or_else(|it| if it.kind() == ErrorKind::NotFound { Ok(Vec::new()) } else { Err(it) })?;
        let read =
            |at: usize| bytes.get(at..).and_then(<[u8]>::first_chunk).map_or(0, |&number| u64::from_le_bytes(number));
        Ok([Watermark::Checkpoint, Watermark::Message].map(|watermark| read(watermark as usize)))
    }
}

fn read_checkpoint(
    connection: &Connection,
    with_rows: bool,
    [last_checkpoint, last_message]: [u64; 2],
) -> Result<Option<Snapshot>, StoreError> {
    let damaged = |cause: &str| Err(StoreError::Damaged(cause.into()));
    let transaction = connection.unchecked_transaction()?;
    let records = tables::records(&transaction, with_rows)?;
    if records.is_empty() && last_checkpoint == 0 {
        return Ok(None);
    } else if !records.contains_key(&HEAD) {
        return damaged("it has lost its checkpoint");
    }
    let mut snapshot = Snapshot::new(records, with_rows).map_err(StoreError::Damaged)?;
    if snapshot.number() < last_checkpoint {
        return damaged("it has lost its latest checkpoint, so effects could repeat with other arguments");
    }
    snapshot.queued_messages = tables::messages_after(&transaction, snapshot.head.delivered)?.len();
    if snapshot.head.delivered as u64 + (snapshot.queued_messages as u64) < last_message {
        return damaged("it has lost a message that was sent to it");
    }
    Ok(Some(snapshot))
}
