//! A connection to SQLite that tasks share, and the choice of the thread on which each call runs.
//!
//! A call runs on a pool thread, where it may wait for a lock or the disk and can be interrupted. That trip costs many
//! times what an insert does, so a statement that is known to be short and to need no lock runs on the worker.
//!
//! Tasks take turns in `sqlite.kl`, where waits are fair and can be simulated. Nothing here relies on that for more
//! than the order: each call names its transaction, and is refused if that has ended.

mod call;
mod cells;
mod errors;
mod math;
mod plans;
mod quotes;
mod resuming;
mod rows;
mod session;
mod statement;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::SeqCst};
use std::time::Duration;

use parking_lot::Mutex;

pub use self::call::Call;
use self::call::Watch;
pub use self::cells::Parameters;
use self::errors::Outcome;
pub(crate) use self::resuming::SavedDatabase;
use self::resuming::Settings;
pub use self::rows::{Columns, Rows};
use self::session::Session;
pub use self::session::TransactionId;
pub use self::statement::{Output, Statement};
use super::Io;
use super::pool::Pool;
use crate::failure::Fallible;

/// SQLite recurses on the nesting of a statement, and its limits for that assume the stack of a main thread.
pub(super) const STACK_BYTES: usize = 8 << 20;

pub struct Database {
    path: String,
    pool: Pool,
    /// The session is `None` once the database has been closed and its last call has ended.
    session: Mutex<Option<Session>>,
    busy_timeout: Duration,
    is_closed: AtomicBool,
    /// This is set while the outermost transaction waits to be rolled back, which stops any call that is still in it.
    is_rolling_back: AtomicBool,
    last_begun: AtomicI64,
    /// The transactions up to this one were made before a resume.
    last_lost: i64,
    /// Only a durable run follows this.
    settings: Option<Mutex<Settings>>,
}

impl Database {
    pub fn open(io: &Io, path: String, busy_timeout: Duration) -> Call<Arc<Database>> {
        let (pool, settings) = (io.database_pool.clone(), io.is_durable().then(Settings::default));
        Call::start(&io.database_pool, move |_| {
            let session = Session::open(&path)?;
            Ok(Arc::new(Database::new(pool, path, session, busy_timeout, settings)))
        })
    }

    fn new(pool: Pool, path: String, session: Session, busy_timeout: Duration, settings: Option<Settings>) -> Database {
        Database {
            pool,
            session: Mutex::new(Some(session)),
            path,
            busy_timeout,
            is_closed: false.into(),
            is_rolling_back: false.into(),
            last_begun: 0.into(),
            last_lost: 0,
            settings: settings.map(Mutex::new),
        }
    }

    pub fn path(&self) -> &str {
        &self.path
    }

    /// Runs the statement at once if it can neither wait nor take long, or else returns `None`.
    pub fn try_run(&self, transaction: TransactionId, sql: &str, statement: &Statement) -> Option<Fallible<Output>> {
        let outcome = self.session.try_lock()?.as_mut().and_then(|session| {
            let outcome = session.try_run(transaction, sql, statement);
            self.follow_settings(session, false);
            outcome
        });
        self.finish_closing();
        Some(outcome?.map_err(|error| self.blame_resume(transaction, error).into()))
    }

    pub fn run(self: &Arc<Self>, transaction: TransactionId, sql: String, statement: Statement) -> Call<Output> {
        let database = self.clone();
        self.call(transaction, move |session, watch, _| {
            let output = session.run(transaction, &sql, &statement, watch);
            database.follow_settings(session, database.may_change_settings(&sql));
            output
        })
    }

    pub fn run_script(self: &Arc<Self>, transaction: TransactionId, sql: String) -> Call<()> {
        let database = self.clone();
        self.call(transaction, move |session, watch, must_stop| {
            watch.announce_write()?;
            let may_change_settings = database.may_change_settings(&sql);
            let outcome = session.run_script(transaction, sql, must_stop);
            database.follow_settings(session, may_change_settings);
            outcome
        })
    }

    /// A transaction has its id before it begins, so that it can be rolled back if the wait for its start is cancelled.
    pub fn new_transaction(&self) -> TransactionId {
        TransactionId(self.last_begun.fetch_add(1, SeqCst) + 1)
    }

    pub fn begin(self: &Arc<Self>, outer: TransactionId, transaction: TransactionId) -> Call<()> {
        self.call(outer, move |session, _, _| session.begin(outer, transaction))
    }

    pub fn commit(self: &Arc<Self>, transaction: TransactionId) -> Call<()> {
        let is_whole = self.check_commit(transaction);
        self.call(transaction, move |session, watch, _| {
            is_whole?;
            watch.announce_write()?;
            session.commit(transaction)
        })
    }

    /// Rolls the transaction back if it is open.
    pub fn roll_back(self: &Arc<Self>, outer: TransactionId, transaction: TransactionId) -> Call<()> {
        // Interrupting a write undoes the outer transactions too, so a nested one waits for the call in progress.
        let is_outermost = outer == TransactionId::NONE;
        self.is_rolling_back.fetch_or(is_outermost, SeqCst);
        let database = self.clone();
        Call::start(&self.pool, move |watch| {
            database.with_session(watch, |session| {
                database.is_rolling_back.fetch_and(!is_outermost, SeqCst);
                session.map_or(Ok(()), |session| session.roll_back(transaction))
            })
        })
    }

    /// Closes the file at once, or stops the call in progress, which then closes it.
    pub fn close(&self) {
        self.is_closed.store(true, SeqCst);
        self.finish_closing();
    }

    /// Whoever has held the session calls this afterwards, so the last of them finds it free.
    fn finish_closing(&self) {
        if self.is_closed.load(SeqCst)
            && let Some(mut session) = self.session.try_lock()
        {
            *session = None;
        }
    }

    /// Passes `work` the session. That is usually free, but a cancelled call may not have stopped yet, and a rollback
    /// does not wait for its turn.
    fn with_session<T>(&self, watch: &Watch, work: impl FnOnce(Option<&mut Session>) -> T) -> T {
        let mut session = self.session.try_lock().unwrap_or_else(|| {
            watch.report_slow();
            self.session.lock()
        });
        let result = work(session.as_mut());
        drop(session);
        self.finish_closing();
        result
    }

    fn check_usable(&self) -> Outcome<()> {
        if self.is_closed.load(SeqCst) {
            Err(errors::closed())
        } else if self.is_rolling_back.load(SeqCst) {
            Err(errors::transaction_ended())
        } else {
            Ok(())
        }
    }

    /// Starts `work`, which is part of a transaction or of none, on the pool. It is passed a function that says whether
    /// it has to stop.
    fn call<T: Send + 'static>(
        self: &Arc<Self>,
        transaction: TransactionId,
        work: impl FnOnce(&mut Session, &Watch, &dyn Fn() -> bool) -> Outcome<T> + Send + 'static,
    ) -> Call<T> {
        let database = self.clone();
        Call::start(&self.pool, move |watch| {
            let must_stop = {
                let database = database.clone();
                let watch = watch.clone();
                move || watch.is_abandoned() || database.check_usable().is_err()
            };
            database.with_session(watch, |session| {
                let session = session.ok_or_else(errors::closed)?;
                // A call that was given up before it got the session may have been overtaken, and must do nothing.
                let outcome = if must_stop() {
                    Err(errors::interrupted())
                } else {
                    session.watched(watch, database.busy_timeout, must_stop.clone(), |session| {
                        work(session, watch, &must_stop)
                    })
                };
                outcome.or_else(|error| database.check_usable().and(Err(database.blame_resume(transaction, error))))
            })
        })
    }
}
