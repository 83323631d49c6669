//! The natives of the module `csv`.

use kl_runtime::data::csv::{self, Options, Parser};
use kl_runtime::failure::Fallible;
use kl_runtime::io::reader::{AnyReader, Buffer};
use kl_runtime::scheduler::Worker;
use kl_runtime::task::future::finish_future;
use kl_runtime::value::{Handle, List, Value};
use parking_lot::Mutex;

use crate::abi::{AsyncResult, HandleType, NativeCall, Utf8, natives, wait_for};

/// The rows of a stream. What the parser has consumed stays in it, so a read that is cancelled loses nothing.
struct Rows {
    reader: Handle<AnyReader>,
    parser: Mutex<Parser>,
}

impl HandleType for Rows {
    const NAME: &str = "Rows";
}

impl Rows {
    /// Passes the buffered bytes to the parser. Returns `None` if it needs more.
    fn advance(&self, buffer: &mut Buffer) -> Option<()> {
        let mut input = buffer.unread();
        let has_result = self.parser.lock().advance(&mut input, buffer.has_ended());
        let consumed = buffer.unread().len() - input.len();
        buffer.consume(consumed);
        has_result.then_some(())
    }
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
        let parser = Parser::new(call.result.argument(0), Options::new(separator, decimal)?);
        Ok(Handle::new(Rows { reader: reader.clone(), parser: Mutex::new(parser) }))
    }

    #[native("csv.take", step = true)]
    fn take(worker: &mut Worker, rows: &Handle<Rows>) -> Fallible<Option<Value>> {
        // A reader that has failed or is busy is left to `fill`, which reports that or waits.
        _ = rows.reader.try_scan(|buffer| rows.advance(buffer));
        rows.parser.lock().take(worker.constant_slots(), &mut Vec::new())
    }

    #[native("csv.fill", finish = finish_future)]
    fn fill(worker: &mut Worker, call: &NativeCall, rows: &Handle<Rows>) -> AsyncResult<bool> {
        let reader = &rows.reader;
        let rows = rows.clone();
        wait_for(worker, call, reader, async move {
            if !rows.parser.lock().has_ended() {
                // A stream that has failed would fail again at each later call.
                rows.reader.scan(|buffer| rows.advance(buffer)).await.inspect_err(|_| rows.parser.lock().end())?;
            }
            Ok(!rows.parser.lock().has_ended())
        })
    }
);
