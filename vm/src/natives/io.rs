//! The natives of the module `io`.

use kl_runtime::failure::Fallible;
use kl_runtime::io::reader::{AnyReader, ReadMode};
use kl_runtime::io::writer::Writer;
use kl_runtime::io::{Gunzip, Gzip, Memory};
use kl_runtime::scheduler::Worker;
use kl_runtime::task::Subject;
use kl_runtime::task::future::finish_future;
use kl_runtime::value::{Handle, Text};

use crate::abi::{
    AsyncResult, FromRead, HandleType, NativeCall, Utf8, byte_count, natives, read, ready, wait_for, wait_on,
};

impl HandleType for AnyReader {
    const NAME: &str = "Reader";
}

impl HandleType for Writer {
    const NAME: &str = "Writer";
}

fn read_input<R: FromRead>(worker: &mut Worker, call: &NativeCall, mode: ReadMode) -> AsyncResult<R> {
    let input = worker.io().input.clone();
    read(worker, call, &input, |input| &**input, mode)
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

    #[native("io.stdin", step = false)]
    fn stdin(worker: &mut Worker) -> Handle<AnyReader> {
        Handle::new(AnyReader::part_of(worker.io().input.clone(), |input| &**input))
    }

    #[native("io.stdout", step = false)]
    fn stdout(worker: &mut Worker) -> Handle<Writer> {
        Handle::new(worker.printer().stdout())
    }

    #[native("io.stderr", step = false)]
    fn stderr(worker: &mut Worker) -> Handle<Writer> {
        Handle::new(worker.printer().stderr())
    }

    #[native("io.gunzip", step = false)]
    fn gunzip(reader: &Handle<AnyReader>) -> Fallible<Handle<AnyReader>> {
        Ok(Handle::new(AnyReader::new(Gunzip::new(reader.clone())?)))
    }

    #[native("io.gzip", step = false)]
    fn gzip(worker: &mut Worker, writer: &Handle<Writer>) -> Fallible<Handle<Writer>> {
        Ok(Handle::new(Writer::new(Gzip::new(worker.io(), writer.clone())?)))
    }

    #[native("io.from_bytes")]
    fn from_bytes(data: &Text) -> Handle<AnyReader> {
        Handle::new(AnyReader::new(Memory::new(data)))
    }

    #[native("io.copy", finish = finish_future)]
    fn copy(
        worker: &mut Worker,
        call: &NativeCall,
        reader: &Handle<AnyReader>,
        writer: &Handle<Writer>,
    ) -> AsyncResult<i64> {
        let subject = || Subject::Copy(reader.clone(), writer.clone());
        // A durable run may have copied some bytes before it was resumed.
        let before = worker.mark().and_then(|start| reader.position()?.checked_sub(start)).unwrap_or(0);
        let reader = reader.clone();
        let writer = writer.clone();
        wait_for(worker, call, &subject, async move { Ok((before + writer.copy_from(&reader).await?) as i64) })
    }

    #[native("io.Reader.is_terminal", step = false)]
    fn reads_terminal(reader: &Handle<AnyReader>) -> bool {
        reader.source().traits().is_terminal
    }

    #[native("io.Reader.close", step = true)]
    fn close_reader(reader: &Handle<AnyReader>) {
        reader.close();
    }

    #[native("io.Writer.write_bytes", finish = finish_future)]
    fn write_bytes(worker: &mut Worker, call: &NativeCall, writer: &Handle<Writer>, data: &Text) -> AsyncResult<()> {
        if writer.try_write(data.as_bytes()) {
            return ready(call, ());
        }
        let data = data.clone();
        wait_on(worker, call, writer, |writer| async move { writer.write(data.as_bytes()).await })
    }

    #[native("io.Writer.flush", finish = finish_future)]
    fn flush(worker: &mut Worker, call: &NativeCall, writer: &Handle<Writer>) -> AsyncResult<()> {
        wait_on(worker, call, writer, |writer| async move { writer.flush().await })
    }

    #[native("io.Writer.close", finish = finish_future)]
    fn close_writer(worker: &mut Worker, call: &NativeCall, writer: &Handle<Writer>) -> AsyncResult<()> {
        wait_on(worker, call, writer, |writer| async move { writer.close().await })
    }

    #[native("io.Writer.is_terminal", step = false)]
    fn writes_terminal(writer: &Handle<Writer>) -> bool {
        writer.sink().is_terminal()
    }
);
