//! The natives of the module `sqlite`.

use std::sync::Arc;
use std::time::Duration;

use kl_runtime::data::Types;
use kl_runtime::failure::Fallible;
use kl_runtime::io::sqlite::{Call, Columns, Database, Output, Parameters, Statement, TransactionId};
use kl_runtime::scheduler::Worker;
use kl_runtime::task::future::finish_future;
use kl_runtime::value::{Handle, List, ValueRef};

use crate::abi::{AsyncResult, HandleType, IntoWords, Name, NativeCall, ToSubject, natives, ready, wait_or_stop};

type Connection = Handle<Arc<Database>>;

impl HandleType for Arc<Database> {
    const NAME: &str = "Connection";
}

/// Starts a call unless the task's cancel is pending, and waits for it. A simulated run waits without a pause.
fn complete<T: Send + 'static, R: IntoWords>(
    worker: &mut Worker,
    call: &NativeCall,
    subject: &impl ToSubject,
    start: impl FnOnce(&Worker) -> Call<T>,
    convert: impl FnOnce(T) -> Fallible<R> + 'static,
) -> AsyncResult<R> {
    worker.current().check_cancel()?;
    let mut started = start(worker);
    if worker.simulated().is_some()
        && let Some(result) = started.block_while_quick()
    {
        return ready(call, convert(result?)?);
    }
    let stop = started.stop_flag();
    wait_or_stop(worker, call, subject, async { convert(started.await?) }, stop)
}

natives!(
    #[native("sqlite.connect", finish = finish_future)]
    fn connect(worker: &mut Worker, call: &NativeCall, path: Name<'_>, busy_ms: i64) -> AsyncResult<Connection> {
        let busy_timeout = Duration::from_millis(busy_ms.max(0) as u64);
        let start = |worker: &Worker| Database::open(worker.io(), path.into(), busy_timeout);
        complete(worker, call, &path, start, |database| Ok(Handle::new(database)))
    }

    #[native("sqlite.Connection._exec", finish = finish_future)]
    fn exec(
        worker: &mut Worker,
        call: &NativeCall,
        database: &Connection,
        transaction: i64,
        sql: &str,
        parameters: ValueRef<'_>,
    ) -> AsyncResult<i64> {
        let transaction = TransactionId(transaction);
        let statement = Statement { parameters: Parameters::of(parameters, sql)?, columns: None };
        if let Some(output) = database.try_run(transaction, sql, &statement) {
            return ready(call, output?.changed_rows);
        }
        complete(
            worker,
            call,
            database,
            |_| database.run(transaction, sql.into(), statement),
            |output| Ok(output.changed_rows),
        )
    }

    /// The sample is a `json.Value`, which is passed only for its shape.
    #[native("sqlite.Connection._query", finish = finish_future)]
    fn query(
        worker: &mut Worker,
        call: &NativeCall,
        database: &Connection,
        transaction: i64,
        sql: &str,
        parameters: ValueRef<'_>,
        sample: ValueRef<'_>,
    ) -> AsyncResult<List> {
        let transaction = TransactionId(transaction);
        let statement =
            Statement { parameters: Parameters::of(parameters, sql)?, columns: Some(Columns::of(call.result)) };
        let decode = {
            let list = call.result;
            let json_value = Some(sample.shape());
            let sql = sql.to_owned();
            let constants = worker.hold_constant_slots();
            move |output: Output| output.rows.decode(list, Types { json_value, constants: constants.as_deref() }, &sql)
        };
        if let Some(output) = database.try_run(transaction, sql, &statement) {
            return ready(call, decode(output?)?);
        }
        complete(worker, call, database, |_| database.run(transaction, sql.into(), statement), decode)
    }

    #[native("sqlite.Connection._script", finish = finish_future)]
    fn script(
        worker: &mut Worker,
        call: &NativeCall,
        database: &Connection,
        transaction: i64,
        sql: &str,
    ) -> AsyncResult<()> {
        complete(worker, call, database, |_| database.run_script(TransactionId(transaction), sql.into()), Ok)
    }

    #[native("sqlite.Connection._new_transaction", step = false)]
    fn new_transaction(database: &Connection) -> i64 {
        database.new_transaction().0
    }

    #[native("sqlite.Connection._begin", finish = finish_future)]
    fn begin(worker: &mut Worker, call: &NativeCall, database: &Connection, outer: i64, id: i64) -> AsyncResult<()> {
        complete(worker, call, database, |_| database.begin(TransactionId(outer), TransactionId(id)), Ok)
    }

    #[native("sqlite.Connection._commit", finish = finish_future)]
    fn commit(worker: &mut Worker, call: &NativeCall, database: &Connection, id: i64) -> AsyncResult<()> {
        complete(worker, call, database, |_| database.commit(TransactionId(id)), Ok)
    }

    #[native("sqlite.Connection._roll_back", finish = finish_future)]
    fn roll_back(
        worker: &mut Worker,
        call: &NativeCall,
        database: &Connection,
        outer: i64,
        id: i64,
    ) -> AsyncResult<()> {
        complete(worker, call, database, |_| database.roll_back(TransactionId(outer), TransactionId(id)), Ok)
    }

    #[native("sqlite.Connection._close", step = true)]
    fn close(database: &Connection) {
        database.close();
    }
);
