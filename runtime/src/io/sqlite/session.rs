//! An open connection and its transactions, as the thread that holds them sees them.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::fallible_iterator::FallibleIterator;
use rusqlite::{Batch, Connection, ErrorCode, OpenFlags};

use super::call::{STEPS_PER_CHECK, Watch};
use super::errors::{self, CONTROLS_TRANSACTION, Outcome};
use super::plans::{CACHED_STATEMENTS, Plans};
use super::statement::{self, Output, Statement};
use super::{math, quotes};
use crate::io::names;

/// A transaction keeps this many changed pages of 4 KiB in memory. Beyond that a statement writes some out, even on a
/// worker, so more would spare larger transactions that wait, and cost memory.
const UNWRITTEN_PAGES: u32 = 8000;

/// A statement with more bytes of parameters never runs on a worker. Copying that many costs about as much as the trip
/// to a pool thread.
const MAX_SHORT_PARAMETER_BYTES: usize = 64 << 10;

pub(super) const IN_MEMORY: &str = ":memory:";

#[derive(Clone, Copy, PartialEq)]
pub struct TransactionId(pub i64);

impl TransactionId {
    /// The id that a call outside any transaction names.
    pub const NONE: TransactionId = TransactionId(0);
}

pub(super) struct Session {
    pub(super) connection: Connection,
    is_in_memory: bool,
    /// The open transactions, outermost first. All but the first are savepoints.
    transactions: Vec<TransactionId>,
    plans: Plans,
}

impl Session {
    pub(super) fn open(path: &str) -> Outcome<Session> {
        if path.is_empty() {
            // SQLite would make a temporary database, and lose the data.
            return Err(errors::invalid_value("cannot open a database: the path is empty".into()));
        }
        let file = PathBuf::from(names::to_system(path));
        let connection = connect(&file).map_err(|error| {
            let operation = format!("open the database {path}");
            match obstacle(&file).filter(|_| error.sqlite_error_code() == Some(ErrorCode::CannotOpen)) {
                Some(cause) => errors::cannot(operation, cause),
                None => errors::failed(operation, &error),
            }
        })?;
        Ok(Session { connection, is_in_memory: path == IN_MEMORY, transactions: Vec::new(), plans: Plans::default() })
    }

    /// Does `work` with handlers that wait for locks and that interrupt it. Without them, SQLite never waits for a lock.
    pub(super) fn watched<T>(
        &mut self,
        watch: &Watch,
        busy_timeout: Duration,
        must_stop: impl Fn() -> bool + Clone + Send + 'static,
        work: impl FnOnce(&mut Session) -> Outcome<T>,
    ) -> Outcome<T> {
        let connection = &mut self.connection;
        let on_progress = watch.progress_handler(connection.get_interrupt_handle(), must_stop.clone());
        let installed = connection
            .progress_handler(STEPS_PER_CHECK, Some(on_progress))
            .and_then(|()| connection.busy_handler(Some(watch.busy_handler(busy_timeout, must_stop))));
        let outcome = installed.map_err(|error| errors::failed("use the database", &error)).and_then(|()| work(self));
        // Removing a handler allocates nothing, and so cannot fail.
        _ = self.connection.progress_handler(0, None::<fn() -> bool>);
        _ = self.connection.busy_handler(None::<fn(i32) -> bool>);
        self.undo_stray_transaction(outcome)
    }

    /// Every task shares the connection, so a `BEGIN` that one of them leaves open would take in the others' work.
    fn undo_stray_transaction<T>(&mut self, outcome: Outcome<T>) -> Outcome<T> {
        if !self.transactions.is_empty() || self.connection.is_autocommit() {
            return outcome;
        }
        self.control("roll back", "ROLLBACK")?;
        outcome
            .and(Err(errors::cannot("leave a transaction open", "use `transaction`, or end it in the same `script`")))
    }

    /// A transaction holds the write lock from its start, and syncs only at its end.
    pub(super) fn try_run(
        &mut self,
        transaction: TransactionId,
        sql: &str,
        statement: &Statement,
    ) -> Option<Outcome<Output>> {
        let needs_no_lock = self.is_in_memory || transaction != TransactionId::NONE;
        if !needs_no_lock || statement.parameters.size() > MAX_SHORT_PARAMETER_BYTES || !self.plans.is_short(sql) {
            return None;
        }
        Some(self.check_innermost(transaction).and_then(|()| statement.run(&self.connection, sql, None)))
    }

    pub(super) fn run(
        &mut self,
        transaction: TransactionId,
        sql: &str,
        statement: &Statement,
        watch: &Watch,
    ) -> Outcome<Output> {
        self.check_innermost(transaction)?;
        statement::check_single(&mut self.connection, sql)?;
        let connection = &self.connection;
        let output = quotes::allow_if_schema_needs(connection, sql, || statement.run(connection, sql, Some(watch)))?;
        if self.has_lost_transaction() {
            return Err(errors::refused(sql, CONTROLS_TRANSACTION));
        }
        if self.is_in_memory || transaction != TransactionId::NONE {
            self.plans.note(&self.connection, sql);
        }
        Ok(output)
    }

    pub(super) fn run_script(
        &mut self,
        transaction: TransactionId,
        mut sql: String,
        must_stop: &dyn Fn() -> bool,
    ) -> Outcome<()> {
        self.check_innermost(transaction)?;
        statement::check_no_nul(&sql)?;
        self.plans.forget();
        // Without a terminator, SQLite copies the rest of the text for each statement.
        sql.push('\0');
        let mut statements = Batch::new(&self.connection, &sql);
        for number in 1.. {
            let operation = format_args!("run statement {number} of the script");
            let failed = |error| errors::failed_in(operation, &sql, &error);
            let next = quotes::allow_if_schema_needs(&self.connection, &sql, || statements.next().map_err(failed));
            let Some(mut statement) = next? else { break };
            if must_stop() {
                return Err(errors::interrupted());
            }
            if statement.parameter_count() > 0 {
                return Err(errors::cannot(operation, "it has parameters, which only `exec` and `query` bind"));
            }
            quotes::allow_if_schema_needs(&self.connection, &sql, || {
                let mut rows = statement.raw_query();
                while rows.next().map_err(failed)?.is_some() {}
                Ok(())
            })?;
            if self.has_lost_transaction() {
                return Err(errors::cannot(operation, CONTROLS_TRANSACTION));
            }
        }
        Ok(())
    }

    pub(super) fn begin(&mut self, outer: TransactionId, transaction: TransactionId) -> Outcome<()> {
        self.check_innermost(outer)?;
        if outer == TransactionId::NONE {
            // Another connection may have changed the schema, which it cannot do from here on.
            if !self.is_in_memory {
                self.plans.forget();
            }
            // A transaction that read first could not wait for the write lock, since that might deadlock.
            self.control("begin a transaction", "BEGIN IMMEDIATE")?;
            self.refuse_commits(true)?;
        } else {
            self.control("begin a transaction", &format!("SAVEPOINT kl_{}", transaction.0))?;
        }
        self.transactions.push(transaction);
        Ok(())
    }

    /// A commit that fails leaves the transaction to be rolled back.
    pub(super) fn commit(&mut self, transaction: TransactionId) -> Outcome<()> {
        self.check_innermost(transaction)?;
        if self.transactions.len() == 1 {
            self.refuse_commits(false)?;
            self.control("commit", "COMMIT")?;
        } else {
            self.control("commit", &format!("RELEASE kl_{}", transaction.0))?;
        }
        self.transactions.pop();
        Ok(())
    }

    pub(super) fn roll_back(&mut self, transaction: TransactionId) -> Outcome<()> {
        let Some(depth) = self.transactions.iter().position(|&open| open == transaction) else { return Ok(()) };
        self.transactions.truncate(depth);
        self.plans.forget();
        if depth == 0 {
            self.refuse_commits(false)?;
        }
        if self.connection.is_autocommit() {
            Ok(())
        } else if depth == 0 {
            self.control("roll back", "ROLLBACK")
        } else {
            self.control("roll back", &format!("ROLLBACK TO kl_{0}; RELEASE kl_{0}", transaction.0))
        }
    }

    fn control(&self, operation: &str, sql: &str) -> Outcome<()> {
        self.connection.execute_batch(sql).map_err(|error| errors::failed(operation, &error))
    }

    /// While this is on, SQLite turns a `COMMIT` in the script's own SQL into a rollback.
    fn refuse_commits(&mut self, is_on: bool) -> Outcome<()> {
        self.connection
            .commit_hook(is_on.then_some(|| true))
            .map_err(|error| errors::failed("use the database", &error))
    }

    /// SQLite rolls back by itself after some errors, and when a write is interrupted.
    fn has_lost_transaction(&self) -> bool {
        !self.transactions.is_empty() && self.connection.is_autocommit()
    }

    fn check_innermost(&self, transaction: TransactionId) -> Outcome<()> {
        if *self.transactions.last().unwrap_or(&TransactionId::NONE) != transaction {
            return Err(errors::transaction_ended());
        }
        if self.has_lost_transaction() {
            return Err(errors::cannot("go on with the transaction", "an earlier error or cancel has rolled it back"));
        }
        Ok(())
    }
}

fn connect(path: &Path) -> rusqlite::Result<Connection> {
    // The bundled SQLite takes a name that starts with `file:` as a URI with options, whatever the flags say.
    let path = if path.as_os_str().as_bytes().starts_with(b"file:") { &Path::new(".").join(path) } else { path };
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let connection = Connection::open_with_flags(path, flags)?;
    connection.busy_timeout(Duration::ZERO)?;
    connection.set_prepared_statement_cache_capacity(CACHED_STATEMENTS);
    // This function takes a bound parameter as the address of code to call.
    connection.remove_function("fts3_tokenizer", 2)?;
    quotes::allow_strings(&connection, false)?;
    math::define(&connection)?;
    // SQLite reads nothing before the first statement. A file that another connection has locked is a database.
    match connection.execute_batch(&format!("PRAGMA cache_spill = {UNWRITTEN_PAGES}; PRAGMA schema_version")) {
        Err(error) if error.sqlite_error_code() != Some(ErrorCode::DatabaseBusy) => Err(error),
        _ => Ok(connection),
    }
}

/// Returns a common reason that a file cannot be opened, for which SQLite gives none.
fn obstacle(path: &Path) -> Option<&'static str> {
    if path.is_dir() {
        return Some("it is a folder");
    }
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty())?;
    matches!(folder.try_exists(), Ok(false)).then_some("its folder does not exist")
}
