//! What a durable run saves of a database, and how it opens that again.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::session::{IN_MEMORY, Session};
use super::{Database, TransactionId, errors};
use crate::failure::{Error, Failure};
use crate::io::{self, Io, Lost, names};

/// The pragmas that belong to a connection, and that decide what its statements do or how safe they are.
const SETTINGS: [&str; 10] = [
    "cache_size",
    "foreign_keys",
    "ignore_check_constraints",
    "legacy_alter_table",
    "query_only",
    "recursive_triggers",
    "secure_delete",
    "synchronous",
    "temp_store",
    "trusted_schema",
];

/// What a connection remembers between statements. **This is part of the stored format.**
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Settings {
    last_rowid: i64,
    /// The value of each of [`SETTINGS`]. There are none until a script has used a pragma.
    pragmas: BTreeMap<String, i64>,
}

/// **This is part of the stored format.**
#[derive(Serialize, Deserialize)]
pub(crate) struct SavedDatabase {
    pub(crate) path: String,
    busy_ms: u64,
    last_transaction: i64,
    settings: Settings,
}

impl Database {
    /// Whether anything outside the program could notice a statement. Only its commit shows one inside a transaction.
    pub fn is_effect(&self, transaction: TransactionId, sql: &str) -> bool {
        let is_query = sql.trim_start().get(.."select".len()).is_some_and(|word| word.eq_ignore_ascii_case("select"));
        let is_one_query = is_query && !sql.trim_end().trim_end_matches(';').contains(';');
        self.path != IN_MEMORY && transaction == TransactionId::NONE && !is_one_query
    }

    pub(super) fn may_change_settings(&self, sql: &str) -> bool {
        let is_pragma = |word: &[u8]| word.eq_ignore_ascii_case(b"pragma");
        self.settings.is_some() && sql.as_bytes().windows("pragma".len()).any(is_pragma)
    }

    pub(super) fn follow_settings(&self, session: &Session, may_have_changed: bool) {
        let Some(settings) = &self.settings else { return };
        let mut settings = settings.lock();
        settings.last_rowid = session.connection.last_insert_rowid();
        if may_have_changed {
            let read = |name: &str| {
                Some((name.into(), session.connection.pragma_query_value(None, name, |row| row.get(0)).ok()?))
            };
            settings.pragmas.extend(SETTINGS.into_iter().filter_map(read));
        }
    }

    /// Replaces the error for a transaction that has ended, if it is a crash that has ended it.
    pub(super) fn blame_resume(&self, transaction: TransactionId, error: Error) -> Error {
        if (1..=self.last_lost).contains(&transaction.0) && error == errors::transaction_ended() {
            return Lost::reset("the transaction").failure("go on with").error().clone();
        }
        error
    }

    /// A crash may have come between a commit and the checkpoint after it.
    pub(super) fn check_commit(&self, transaction: TransactionId) -> Result<(), Error> {
        if !(1..=self.last_lost).contains(&transaction.0) {
            return Ok(());
        }
        let mut error = Lost::reset("the transaction").failure("commit").error().clone();
        error.message += ", and may or may not have been committed";
        Err(error)
    }

    pub(crate) fn save(&self) -> Result<SavedDatabase, Lost> {
        if self.is_closed.load(SeqCst) {
            return Err(Lost::closed("the database"));
        } else if self.path == IN_MEMORY {
            return Err(Lost::reset("the database in memory"));
        }
        Ok(SavedDatabase {
            path: self.path.clone(),
            busy_ms: self.busy_timeout.as_millis() as u64,
            last_transaction: self.last_begun.load(SeqCst),
            settings: self.settings.as_ref().expect("the run is durable").lock().clone(),
        })
    }

    /// Opens the file, which must be there: a new and empty database would hide the loss of the old. This blocks.
    pub(crate) fn reopen(io: &Io, saved: SavedDatabase) -> Result<Database, Failure> {
        let SavedDatabase { path, busy_ms, last_transaction, settings } = saved;
        let Settings { last_rowid, pragmas } = &settings;
        std::fs::metadata(names::to_system(&path)).map_err(|error| io::errors::cannot("open", &path, &error))?;
        let (session, busy_timeout) = (Session::open(&path)?, Duration::from_millis(busy_ms));
        let apply = || {
            session.connection.busy_timeout(busy_timeout)?;
            // Only an insert sets what `last_insert_rowid()` returns.
            if *last_rowid != 0 {
                session.connection.execute_batch(&format!(
                    "create temp table resumed (n); insert into temp.resumed (rowid) values ({last_rowid}); drop table temp.resumed"
                ))?;
            }
            for (name, value) in pragmas.iter().filter(|(name, _)| SETTINGS.contains(&name.as_str())) {
                session.connection.pragma_update(None, name, value)?;
            }
            session.connection.busy_timeout(Duration::ZERO)
        };
        apply().map_err(|error| errors::failed("restore the settings of the database", &error))?;
        let database = Database::new(io.database_pool.clone(), path, session, busy_timeout, Some(settings));
        Ok(Database { last_begun: last_transaction.into(), last_lost: last_transaction, ..database })
    }
}
