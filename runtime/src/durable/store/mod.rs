//! The store of a durable run: a folder with an SQLite file, which one process runs and any number may read or send to.

mod folder;
mod sender;
mod tables;

use std::fmt::{self, Display};
use std::io;
use std::path::{Path, PathBuf};

use rusqlite::{Connection, ErrorCode, TransactionBehavior};

pub use self::folder::Folder;
use self::folder::{LockFile, Watermark};
pub use self::sender::Sender;
use super::format::{JOURNAL, Message};
use super::{Commit, Snapshot};
use crate::io::system_message;

#[derive(Debug)]
pub enum StoreError {
    /// The folder has no checkpoint.
    Empty,
    /// Another process runs it.
    InUse,
    /// It has this version of the format.
    Newer(i64),
    Damaged(String),
    /// The system has refused, for this reason.
    Unusable(String),
}

impl Display for StoreError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            StoreError::Empty => formatter.write_str("it holds no durable program"),
            StoreError::InUse => formatter.write_str("another process is running it"),
            StoreError::Newer(version) => {
                let own = tables::VERSION;
                write!(formatter, "its store has version {version} of the format, and this `vm` knows none after {own}")
            }
            StoreError::Damaged(cause) => write!(formatter, "its store is damaged: {cause}"),
            StoreError::Unusable(cause) => formatter.write_str(cause),
        }
    }
}

impl From<io::Error> for StoreError {
    fn from(error: io::Error) -> StoreError {
        StoreError::Unusable(system_message(&error))
    }
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> StoreError {
        // The statements are fixed, so an error in one, or a value of another type, means that the file has changed.
        match error.sqlite_error_code() {
            None | Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase | ErrorCode::Unknown) => {
                StoreError::Damaged(error.to_string())
            }
            Some(_) => StoreError::Unusable(error.to_string()),
        }
    }
}

/// The store of the process that runs the program.
pub struct Store {
    folder: Folder,
    lock: LockFile,
    connection: Option<Connection>,
}

impl Store {
    /// Takes the folder for this process, and returns its checkpoint if it has one. That changes nothing in a store.
    pub fn take(path: &Path, may_create: bool) -> Result<(Store, Option<Snapshot>), StoreError> {
        let folder = Folder::open(path, may_create)?;
        let _alone = folder.lock()?;
        if !may_create && !folder.has_database() {
            return Err(StoreError::Empty);
        }
        let lock = LockFile::take(&folder)?;
        let snapshot = folder.read_at_rest(true)?;
        Ok((Store { folder, lock, connection: None }, snapshot))
    }

    /// Opens the file for writing, and makes it if there is none.
    pub fn connect(&mut self) -> Result<(), StoreError> {
        let _alone = self.folder.lock()?;
        if !self.folder.has_database() {
            tables::create(&self.folder.database())?;
        }
        self.connection = Some(tables::open_to_write(&self.folder.database())?);
        Ok(())
    }

    pub(crate) fn path(&self) -> &Path {
        self.folder.name()
    }

    pub(crate) fn children(&self) -> PathBuf {
        self.folder.children()
    }

    fn connection(&mut self) -> &mut Connection {
        self.connection.as_mut().expect("the store has been connected")
    }

    /// Returns once the changes are on the disk. The messages up to `delivered` go with them.
    pub(crate) fn commit(&mut self, commit: &Commit, sequence: u64, delivered: Option<i64>) -> Result<(), StoreError> {
        let transaction = self.connection().transaction_with_behavior(TransactionBehavior::Immediate)?;
        tables::apply(&transaction, commit, delivered)?;
        transaction.commit()?;
        Ok(self.lock.raise(Watermark::Checkpoint, sequence)?)
    }

    /// Removes the journal of the last checkpoint, which has been written. A crash that undoes this only repeats the
    /// journal, so there is no wait for the disk.
    pub fn clear_journal(&mut self) -> Result<(), StoreError> {
        let connection = self.connection();
        connection.execute_batch("pragma synchronous = normal")?;
        let cleared = connection.prepare_cached("delete from records where key = ?")?.execute([JOURNAL]);
        connection.execute_batch("pragma synchronous = full")?;
        Ok(cleared.map(drop)?)
    }

    pub(crate) fn messages_after(&mut self, id: i64) -> Result<Vec<(i64, Message)>, StoreError> {
        tables::messages_after(self.connection(), id)
    }

    /// Gives the space of a program that has finished back to the disk, unless another process is reading.
    pub(crate) fn shrink(&mut self) {
        _ = self.connection().execute_batch("pragma busy_timeout = 0; pragma wal_checkpoint(truncate)");
    }
}
