//! The natives of the module `net`.

use kl_runtime::failure::Fallible;
use kl_runtime::io::net::{Connection, Listener};
use kl_runtime::io::reader::AnyReader;
use kl_runtime::io::writer::Writer;
use kl_runtime::scheduler::Worker;
use kl_runtime::task::future::finish_future;
use kl_runtime::value::{Handle, Text};

use crate::abi::{AsyncResult, HandleType, Name, NativeCall, Utf8, natives, wait_for, wait_on};

impl HandleType for Listener {
    const NAME: &str = "Listener";
}

impl HandleType for Connection {
    const NAME: &str = "Conn";
}

natives!(
    #[native("net.listen", step = false)]
    fn listen(worker: &mut Worker, address: &str) -> Fallible<Handle<Listener>> {
        Listener::bind(&worker.io().network(), address).map(Handle::new)
    }

    #[native("net.connect", finish = finish_future)]
    fn connect(worker: &mut Worker, call: &NativeCall, address: Name<'_>) -> AsyncResult<Handle<Connection>> {
        let opening = Connection::open(worker.io().network(), address.into());
        wait_for(worker, call, &address, async { opening.await.map(Handle::new) })
    }

    #[native("net.Listener.port", step = false)]
    fn port(listener: &Handle<Listener>) -> i64 {
        listener.address().port().into()
    }

    #[native("net.Listener.address", step = false)]
    fn address(listener: &Handle<Listener>) -> Fallible<Utf8> {
        Utf8::new(listener.address().to_string())
    }

    #[native("net.Listener.accept", finish = finish_future)]
    fn accept(worker: &mut Worker, call: &NativeCall, listener: &Handle<Listener>) -> AsyncResult<Handle<Connection>> {
        let sources = worker.io().sources().clone();
        wait_on(worker, call, listener, |listener| async move { listener.accept(&sources).await.map(Handle::new) })
    }

    #[native("net.Listener.close", step = true)]
    fn close_listener(listener: &Handle<Listener>) {
        listener.close();
    }

    #[native("net.Conn.reader", step = false)]
    fn reader(conn: &Handle<Connection>) -> Handle<AnyReader> {
        Handle::new(AnyReader::part_of(conn.clone(), |conn| conn.reader()))
    }

    #[native("net.Conn.writer", step = false)]
    fn writer(conn: &Handle<Connection>) -> Handle<Writer> {
        Handle::new(Writer::new(conn.clone()))
    }

    #[native("net.Conn.write_bytes", finish = finish_future)]
    fn write_bytes(worker: &mut Worker, call: &NativeCall, conn: &Handle<Connection>, data: &Text) -> AsyncResult<()> {
        let data = data.clone();
        wait_on(worker, call, conn, |conn| async move { conn.write(data.as_bytes()).await })
    }

    #[native("net.Conn.close_write", step = true)]
    fn close_write(conn: &Handle<Connection>) {
        conn.close_write();
    }

    #[native("net.Conn.close", step = true)]
    fn close(conn: &Handle<Connection>) {
        conn.reader().close();
    }

    #[native("net.Conn.peer", step = false)]
    fn peer(conn: &Handle<Connection>) -> Fallible<Utf8> {
        Utf8::new(conn.peer().to_string())
    }
);
