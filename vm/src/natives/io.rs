//! The natives of the module `io`.

use kl_runtime::io::reader::ReadMode;
use kl_runtime::scheduler::Worker;
use kl_runtime::task::future::finish_future;
use kl_runtime::value::Text;

use crate::abi::{AsyncResult, FromRead, NativeCall, Utf8, byte_count, natives, read};

fn read_input<R: FromRead>(worker: &mut Worker, call: &NativeCall, mode: ReadMode) -> AsyncResult<R> {
    let input = worker.io().input.clone();
    read(worker, call, &input, |input| input, mode)
}

natives!(
    #[native("io.read", finish = finish_future)]
    fn read_some(worker: &mut Worker, call: &NativeCall, max: i64) -> AsyncResult<Text> {
        read_input(worker, call, ReadMode::UpTo(byte_count(max)?))
    }

    #[native("io.read_line", finish = finish_future)]
    fn read_line(worker: &mut Worker, call: &NativeCall) -> AsyncResult<Option<Utf8>> {
        read_input(worker, call, ReadMode::Line)
    }

    #[native("io.read_line_bytes", finish = finish_future)]
    fn read_line_bytes(worker: &mut Worker, call: &NativeCall, max: i64) -> AsyncResult<Option<Text>> {
        read_input(worker, call, ReadMode::LineBytes(byte_count(max)?))
    }

    #[native("io.read_all", finish = finish_future)]
    fn read_all(worker: &mut Worker, call: &NativeCall) -> AsyncResult<Utf8> {
        read_input(worker, call, ReadMode::Rest)
    }
);
