//! The SQLite file of a store: its tables, and how it is made, opened, read and changed.

use std::fs::{self, OpenOptions};
use std::io::Read;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags, params};

use super::StoreError;
use crate::durable::Commit;
use crate::durable::format::{Key, Message};
use crate::durable::snapshot::{Records, verified};
use crate::io::sync_folder_of;

/// The version of the format. A release that raises it must go on reading every earlier one.
pub(super) const VERSION: i64 = 1;

/// The bytes of "kldu".
const APPLICATION_ID: i64 = 0x6b6c_6475;

/// What the header of an SQLite file with a write-ahead log has at offset 18.
const LOG_MODE: [u8; 2] = [2, 2];

/// How long a writer waits for another. Each holds the file for one commit.
const BUSY_TIMEOUT: Duration = Duration::from_secs(60);

/// The log is copied into the file after this many pages. More makes that rarer, but a log that has to grow is slower to
/// sync than one that is written over, and a resume reads all of it.
const LOG_PAGES: i64 = 64;

const TABLES: &str = "
    create table records (key integer primary key, data blob not null);
    create table messages (id integer primary key autoincrement, data blob not null);
    create table keys (inbox text, key text, primary key (inbox, key)) without rowid;";

/// The file gets its name only when it is complete, so one that is empty has been damaged.
pub(super) fn create(path: &Path) -> Result<(), StoreError> {
    let draft = path.with_extension("new");
    OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
    let connection = Connection::open_with_flags(&draft, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    connection.execute_batch(&format!(
        "pragma auto_vacuum = full; pragma journal_mode = off; begin; {TABLES}
         pragma application_id = {APPLICATION_ID}; pragma user_version = {VERSION}; commit; pragma journal_mode = wal;"
    ))?;
    connection.close().map_err(|(_, error)| error)?;
    fs::File::open(&draft)?.sync_all()?;
    fs::rename(&draft, path)?;
    Ok(sync_folder_of(path)?)
}

pub(super) fn open_to_write(path: &Path) -> Result<Connection, StoreError> {
    let connection =
        Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    let settings = format!(
        "pragma synchronous = full; pragma wal_autocheckpoint = {LOG_PAGES}; pragma journal_size_limit = 4194304"
    );
    checked(connection, &settings)
}

/// Without locks, and in exclusive mode, SQLite reads the log into its own memory and writes no index of it to the folder.
pub(super) fn open_at_rest(path: &Path) -> Result<Connection, StoreError> {
    // SQLite would take a file of one byte for a new one and remove its log, and one with another mode as read-only.
    let mut header = Vec::new();
    fs::File::open(path)?.take(20).read_to_end(&mut header)?;
    if header.get(18..) != Some(&LOG_MODE) {
        return Err(StoreError::Damaged("the file `store.db` has lost its header".into()));
    }
    let connection = Connection::open_with_flags_and_vfs(path, OpenFlags::SQLITE_OPEN_READ_ONLY, "unix-none")?;
    checked(connection, "pragma locking_mode = exclusive")
}

fn checked(connection: Connection, settings: &str) -> Result<Connection, StoreError> {
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    connection.execute_batch(settings)?;
    connection.execute_batch("pragma cell_size_check = on")?;
    let read = |pragma| connection.pragma_query_value(None, pragma, |row| row.get::<_, i64>(0));
    match (read("application_id")?, read("user_version")?) {
        (APPLICATION_ID, VERSION) => Ok(connection),
        (APPLICATION_ID, version) if version > VERSION => Err(StoreError::Newer(version)),
        _ => Err(StoreError::Damaged("the file `store.db` is not marked as the store of a durable run".into())),
    }
}

pub(super) fn records(connection: &Connection, with_rows: bool) -> Result<Records, StoreError> {
    // The scan below would not notice a damaged index of free pages, from which later writes could take a page in use.
    if with_rows && connection.pragma_query_value(None, "quick_check", |row| row.get::<_, String>(0))? != "ok" {
        return Err(StoreError::Damaged("the structure of the file `store.db` is broken".into()));
    }
    let mut statement = connection.prepare("select key, data from records where key < ?")?;
    let records = statement.query_map([if with_rows { Key::MAX } else { 0 }], |row| Ok((row.get(0)?, row.get(1)?)))?;
    Ok(records.collect::<Result<_, _>>()?)
}

pub(super) fn apply(connection: &Connection, commit: &Commit, delivered: Option<i64>) -> rusqlite::Result<()> {
    if commit.replaces_all {
        connection.execute("delete from records", [])?;
    }
    let mut put =
        connection.prepare_cached("insert into records values (?1, ?2) on conflict do update set data = ?2")?;
    for (key, record) in &commit.writes {
        match record {
            Some(record) => put.execute(params![key, record])?,
            None => connection.prepare_cached("delete from records where key = ?")?.execute([key])?,
        };
    }
    if let Some(id) = delivered {
        connection.prepare_cached("delete from messages where id <= ?")?.execute([id])?;
    }
    Ok(())
}

/// The ids of messages have no gaps.
pub(super) fn messages_after(connection: &Connection, id: i64) -> Result<Vec<(i64, Message)>, StoreError> {
    let mut statement = connection.prepare_cached("select id, data from messages where id > ? order by id")?;
    let rows = statement.query_map([id], |row| Ok((row.get::<_, i64>(0)?, row.get::<_, Vec<u8>>(1)?)))?;
    let decode = |(row, expected): (rusqlite::Result<(i64, Vec<u8>)>, i64)| {
        let (id, data) = row?;
        let message =
            verified(id, &data).filter(|_| id == expected).and_then(|(bytes, _)| postcard::from_bytes(bytes).ok());
        Ok((
            id,
            message
                .ok_or_else(|| StoreError::Damaged("a message is missing, or does not match its checksum".into()))?,
        ))
    };
    rows.zip(id + 1..).map(decode).collect()
}
