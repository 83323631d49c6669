//! The natives of WebSocket.

use std::future::poll_fn;
use std::sync::Arc;

use kl_runtime::failure::Fallible;
use kl_runtime::io::http::websocket::{Message, WebSocket, WebSocketConnection};
use kl_runtime::io::http::{self, Request};
use kl_runtime::scheduler::Worker;
use kl_runtime::task::Subject;
use kl_runtime::task::future::finish_future;
use kl_runtime::value::{Handle, Map, Text};

use crate::abi::{AsyncResult, HandleType, Name, NativeCall, ToSubject, Utf8, natives, wait_for, wait_on};

impl HandleType for WebSocket {
    const NAME: &str = "Socket";
}

/// What the task that drives a socket holds. Holding the socket itself would keep that from being dropped.
struct Driver {
    connection: Handle<WebSocketConnection>,
    peer: Arc<str>,
}

impl HandleType for Driver {
    const NAME: &str = "SocketDriver";
}

impl ToSubject for Handle<Driver> {
    fn to_subject(&self) -> Subject {
        Subject::Peer(self.peer.clone())
    }
}

/// Whether a message is a text, and then its text and its bytes, of which one is empty.
type MessageFields = (bool, Utf8, Text);

fn message_fields(message: Message) -> Fallible<MessageFields> {
    match message {
        Message::Text(text) => Ok((true, Utf8::new(text)?, Text::EMPTY)),
        Message::Binary(data) => Ok((false, Utf8::new("")?, Text::new(data)?)),
    }
}

natives!(
    #[native("http.open_socket", finish = finish_future)]
    fn open_socket(
        worker: &mut Worker,
        call: &NativeCall,
        url: Name<'_>,
        headers: &Map,
    ) -> AsyncResult<Handle<WebSocket>> {
        let request = Request::for_websocket(url.as_str(), http::header_map(headers.strings())?)?;
        let opening = worker.io().client.clone().connect(request);
        wait_for(worker, call, &|| Subject::Url(url.to_text()), async move { opening.await.map(Handle::new) })
    }

    #[native("http.Socket.send", finish = finish_future)]
    fn send(worker: &mut Worker, call: &NativeCall, socket: &Handle<WebSocket>, text: &Text) -> AsyncResult<()> {
        let text = text.clone();
        wait_on(worker, call, socket, |socket| async move { socket.send_text(&text).await })
    }

    #[native("http.Socket.send_bytes", finish = finish_future)]
    fn send_bytes(worker: &mut Worker, call: &NativeCall, socket: &Handle<WebSocket>, data: &Text) -> AsyncResult<()> {
        let data = data.clone();
        wait_on(worker, call, socket, |socket| async move { socket.send_binary(&data).await })
    }

    #[native("http.Socket._next", finish = finish_future)]
    fn next(worker: &mut Worker, call: &NativeCall, socket: &Handle<WebSocket>) -> AsyncResult<Option<MessageFields>> {
        wait_on(worker, call, socket, |socket| async move { socket.next().await?.map(message_fields).transpose() })
    }

    #[native("http.Socket.close", step = true)]
    fn close(socket: &Handle<WebSocket>, code: i64, reason: &str) -> Fallible<()> {
        socket.close(code, reason)
    }

    #[native("http.Socket.close_status", step = false)]
    fn close_status(socket: &Handle<WebSocket>) -> Fallible<Option<(i64, Utf8)>> {
        let Some((code, reason)) = socket.close_status() else { return Ok(None) };
        Ok(Some((code.into(), Utf8::new(reason)?)))
    }

    #[native("http.Socket._peer", step = false)]
    fn peer(socket: &Handle<WebSocket>) -> Fallible<Utf8> {
        Utf8::new(socket.peer())
    }

    #[native("http.Socket._driver", step = false)]
    fn driver(socket: &Handle<WebSocket>) -> Handle<Driver> {
        Handle::new(Driver { connection: socket.connection().clone(), peer: socket.peer().into() })
    }

    #[native("http.SocketDriver._wait_until_end_is_near", finish = finish_future)]
    fn wait_until_end_is_near(worker: &mut Worker, call: &NativeCall, driver: &Handle<Driver>) -> AsyncResult<()> {
        wait_on(worker, call, driver, |driver| poll_fn(move |context| driver.connection.poll_end_near(context).map(Ok)))
    }

    #[native("http.SocketDriver._answer_close", step = true)]
    fn answer_close(driver: &Handle<Driver>) {
        driver.connection.answer_close();
    }

    #[native("http.SocketDriver._wait_for_closing", finish = finish_future)]
    fn wait_for_closing(worker: &mut Worker, call: &NativeCall, driver: &Handle<Driver>) -> AsyncResult<()> {
        wait_on(worker, call, driver, |driver| poll_fn(move |context| driver.connection.poll_closing(context).map(Ok)))
    }

    #[native("http.SocketDriver._wait_for_closed", finish = finish_future)]
    fn wait_for_closed(worker: &mut Worker, call: &NativeCall, driver: &Handle<Driver>) -> AsyncResult<()> {
        wait_on(worker, call, driver, |driver| poll_fn(move |context| driver.connection.poll_closed(context).map(Ok)))
    }

    #[native("http.SocketDriver._leave", step = true)]
    fn leave(driver: &Handle<Driver>) {
        driver.connection.leave();
    }

    #[native("http.SocketDriver._undelivered_bytes", step = false)]
    fn undelivered_bytes(driver: &Handle<Driver>) -> usize {
        driver.connection.undelivered_bytes()
    }

    #[native("http.SocketDriver._abort", step = true)]
    fn abort(driver: &Handle<Driver>) {
        driver.connection.abort();
    }
);
