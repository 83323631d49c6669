//! Queues a message or a cancel for a program, whether or not that runs.

use rusqlite::{Connection, TransactionBehavior, params};

use super::folder::{LockFile, Watermark};
use super::{Folder, StoreError, tables};
use crate::durable::format::{Message, OUTCOME, Outcome, to_bytes};
use crate::durable::snapshot::{checksum, verified, with_checksum};
use crate::io::Clock;

pub struct Sender<'f>(pub &'f Folder);

impl Sender<'_> {
    /// Returns false if the program has finished. A message whose key the inbox has had before is dropped.
    pub fn send(&self, inbox: &str, json: &str, key: Option<&str>) -> Result<bool, StoreError> {
        let unix_ms = Clock::start(false).unix_ms();
        self.queue(&Message::Send { inbox: inbox.into(), json: json.into(), unix_ms }, key.map(|key| [inbox, key]))
    }

    pub fn cancel(&self) -> Result<bool, StoreError> {
        self.queue(&Message::Cancel, None)
    }

    pub fn has_key(&self, inbox: &str, key: &str) -> Result<bool, StoreError> {
        let _alone = self.0.lock()?;
        let connection = tables::open_to_write(&self.0.database())?;
        Ok(connection.prepare("select 1 from keys where inbox = ? and key = ?")?.exists([inbox, key])?)
    }

    fn queue(&self, message: &Message, key: Option<[&str; 2]>) -> Result<bool, StoreError> {
        let _alone = self.0.lock()?;
        let lock = LockFile::open(self.0)?;
        let mut connection = tables::open_to_write(&self.0.database())?;
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        if let Some(key) = key
            && transaction.execute("insert or ignore into keys values (?, ?)", key)? == 0
        {
            return Ok(true);
        } else if has_finished(&transaction)? {
            return Ok(false);
        }
        transaction.execute("insert into messages (data) values (x'')", [])?;
        let (id, bytes) = (transaction.last_insert_rowid(), to_bytes(message));
        let sum = checksum(id, &bytes);
        transaction.execute("update messages set data = ? where id = ?", params![with_checksum(bytes, sum), id])?;
        transaction.commit()?;
        lock.raise(Watermark::Message, id as u64)?;
        Ok(true)
    }
}

fn has_finished(connection: &Connection) -> rusqlite::Result<bool> {
    let mut statement = connection.prepare("select data from records where key = ?")?;
    let record: Option<Vec<u8>> = statement.query_map([OUTCOME], |row| row.get(0))?.next().transpose()?;
    let outcome = record.and_then(|record| postcard::from_bytes(verified(OUTCOME, &record)?.0).ok());
    Ok(matches!(outcome, Some(Outcome::Finished { .. })))
}
