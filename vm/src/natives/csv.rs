//! The natives of the module `csv`.

use kl_runtime::data::csv::{self, Options};
use kl_runtime::failure::Fallible;
use kl_runtime::io::csv_rows::Rows;
use kl_runtime::io::reader::AnyReader;
use kl_runtime::scheduler::Worker;
use kl_runtime::task::future::finish_future;
use kl_runtime::value::{Handle, List, Value};

use crate::abi::{AsyncResult, HandleType, NativeCall, Utf8, natives, wait_for};

impl HandleType for Rows {
    const NAME: &str = "Rows";
}

natives!(
    #[native("csv.read", step = false)]
    fn read(worker: &mut Worker, call: &NativeCall, text: &str, separator: &str, decimal: &str) -> Fallible<List> {
        csv::decode(text, call.result, Options::new(separator, decimal)?, worker.constant_slots())
    }

    #[native("csv.write")]
    fn write(rows: &List, separator: &str, guards_formulas: bool, has_header: bool) -> Fallible<Utf8> {
        Utf8::checked(csv::encode(rows, separator, guards_formulas, has_header)?)
    }

    #[native("csv.start", step = false)]
    fn start(call: &NativeCall, reader: &Handle<AnyReader>, separator: &str, decimal: &str) -> Fallible<Handle<Rows>> {
        Rows::new(reader.clone(), call.result.argument(0), separator, decimal).map(Handle::new)
    }

    #[native("csv.take", step = true)]
    fn take(worker: &mut Worker, rows: &Handle<Rows>) -> Fallible<Option<Value>> {
        rows.take(worker.constant_slots())
    }

    #[native("csv.fill", finish = finish_future)]
    fn fill(worker: &mut Worker, call: &NativeCall, rows: &Handle<Rows>) -> AsyncResult<bool> {
        let reader = &rows.reader;
        let rows = rows.clone();
        wait_for(worker, call, reader, async move { rows.fill().await })
    }
);
