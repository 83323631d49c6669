//! The natives of the HTTP server's connections.

use std::future::poll_fn;
use std::time::Duration;

use kl_runtime::failure::Fallible;
use kl_runtime::io::http::websocket::{self, WebSocket};
use kl_runtime::io::http::{self, BodyMode, Certificate, Received, Session};
use kl_runtime::io::net::Connection;
use kl_runtime::io::reader::AnyReader;
use kl_runtime::io::writer::Writer;
use kl_runtime::scheduler::Worker;
use kl_runtime::task::future::finish_future;
use kl_runtime::value::{Handle, List, Map, ShapeKind, ShapeRef, Text, Value};

use super::{headers_to_send, repeated_headers, string_map};
use crate::abi::{AsyncResult, HandleType, Name, NativeCall, Utf8, natives, wait_for, wait_on};

/// The public fields of `http.Request`, and its `_repeated`.
type RequestFields = ((Utf8, Utf8, Map, Map, Text), Option<Map>);

fn request_fields(shape: ShapeRef, request: &Received) -> Fallible<RequestFields> {
    let query_text = request.uri().query().unwrap_or_default();
    let query = string_map(shape.field(0).field(2), http::query_pairs(query_text))?;
    let headers = string_map(shape.field(0).field(3), http::header_texts(request.headers()))?;
    let mut repeated = repeated_headers(shape.field(1), request.headers())?;
    if !query_text.is_empty() && query.len() < http::count_query_pairs(query_text) {
        let shape = shape.field(1).field(0);
        add_repeated_names(repeated.get_or_insert_with(|| Map::new(shape)), shape, query_text)?;
    }
    let method = Utf8::new(request.method().as_str())?;
    let path = Utf8::new(request.uri().path())?;
    Ok(((method, path, query, headers, Text::new(request.body())?), repeated))
}

/// Adds the values of each name that the query repeats, under that name after a `?`.
fn add_repeated_names(repeated: &mut Map, shape: ShapeRef, query: &str) -> Fallible<()> {
    let &ShapeKind::Map { key, value: list, .. } = shape.kind() else { unreachable!("{} is not a map", shape.name) };
    let mut pairs = Vec::from_iter(http::query_pairs(query));
    pairs.sort_by(|a, b| a.0.cmp(&b.0));
    for group in pairs.chunk_by(|a, b| a.0 == b.0).filter(|group| group.len() > 1) {
        let values = List::of_strings(list, group.iter().map(|(_, value)| value))?;
        repeated.insert(Value::string(key, &format!("?{}", group[0].0))?.borrow(), Value::list(list, values))?;
    }
    Ok(())
}

fn body_mode(max_body: i64, stream_bodies: bool) -> BodyMode {
    if stream_bodies { BodyMode::Streamed } else { BodyMode::Whole { max_bytes: max_body as usize } }
}

impl HandleType for Session {
    const NAME: &str = "Session";
}

impl HandleType for Certificate {
    const NAME: &str = "Certificate";
    const CONNECTS_TASKS: bool = false;
}

natives!(
    #[native("http.load_certificate", finish = finish_future)]
    fn load_certificate(
        worker: &mut Worker,
        call: &NativeCall,
        cert_path: Name<'_>,
        key_path: Name<'_>,
    ) -> AsyncResult<Handle<Certificate>> {
        let loading = Certificate::load(worker.io(), cert_path.into(), key_path.into());
        wait_for(worker, call, &(cert_path, key_path), async { loading.await.map(Handle::new) })
    }

    #[native("http.check_handshake")]
    fn check_handshake(method: &str, headers: &Map) -> Fallible<(i64, Utf8)> {
        match websocket::accept_key(method, &http::header_map(headers.strings())?) {
            Ok(key) => Ok((101, Utf8::new(key)?)),
            Err(refusal) => Ok((refusal.status.as_u16().into(), Utf8::new(refusal.reason)?)),
        }
    }

    #[native("http.Session._new", step = false)]
    fn new_session(conn: &Handle<Connection>, max_body: i64, stream_bodies: bool) -> Fallible<Handle<Session>> {
        Session::new(conn.clone(), body_mode(max_body, stream_bodies), None).map(Handle::new)
    }

    #[native("http.Session._with_tls", step = false)]
    fn with_tls(
        conn: &Handle<Connection>,
        max_body: i64,
        stream_bodies: bool,
        certificate: &Handle<Certificate>,
    ) -> Fallible<Handle<Session>> {
        Session::new(conn.clone(), body_mode(max_body, stream_bodies), Some(certificate)).map(Handle::new)
    }

    #[native("http.Session._peer", step = false)]
    fn peer(session: &Handle<Session>) -> Fallible<Utf8> {
        Utf8::new(session.peer().to_string())
    }

    #[native("http.Session._next_request", finish = finish_future)]
    fn next_request(
        worker: &mut Worker,
        call: &NativeCall,
        session: &Handle<Session>,
    ) -> AsyncResult<Option<RequestFields>> {
        let shape = call.result.field(0);
        let fields =
            move |request: Option<Received>| request.map(|request| request_fields(shape, &request)).transpose();
        wait_on(worker, call, session, |session| poll_fn(move |context| session.poll_request(context).map(fields)))
    }

    #[native("http.Session._body_reader", step = false)]
    fn body_reader(session: &Handle<Session>) -> Option<Handle<AnyReader>> {
        session.body_reader().map(Handle::new)
    }

    #[native("http.Session._body_has_failed", step = false)]
    fn body_has_failed(session: &Handle<Session>) -> bool {
        session.body_has_failed()
    }

    #[native("http.Session._move_bodies", finish = finish_future)]
    fn move_bodies(worker: &mut Worker, call: &NativeCall, session: &Handle<Session>) -> AsyncResult<bool> {
        wait_on(worker, call, session, |session| poll_fn(move |context| session.poll_bodies(context).map(Ok)))
    }

    #[native("http.Session._respond", step = false)]
    fn respond(session: &Handle<Session>, status: i64, headers: &Map, repeated: &Map, body: &Text) -> Fallible<()> {
        session.respond(status, headers_to_send(headers, repeated)?, body)
    }

    #[native("http.Session._begin_stream", step = false)]
    fn begin_stream(
        session: &Handle<Session>,
        status: i64,
        headers: &Map,
        repeated: &Map,
    ) -> Fallible<Option<Handle<Writer>>> {
        Ok(session.begin_stream(status, headers_to_send(headers, repeated)?)?.map(Handle::new))
    }

    #[native("http.Session._finish_stream", step = true)]
    fn finish_stream(session: &Handle<Session>) -> Fallible<()> {
        session.finish_stream()
    }

    #[native("http.Session._abandon_stream", step = true)]
    fn abandon_stream(session: &Handle<Session>) {
        session.abandon_stream();
    }

    #[native("http.Session._end_stream", step = true)]
    fn end_stream(session: &Handle<Session>) {
        session.end_stream();
    }

    #[native("http.Session._upgrade", finish = finish_future)]
    fn upgrade(
        worker: &mut Worker,
        call: &NativeCall,
        session: &Handle<Session>,
        headers: &Map,
        repeated: &Map,
        stall_ms: i64,
    ) -> AsyncResult<Option<Handle<WebSocket>>> {
        let headers = headers_to_send(headers, repeated)?;
        let stall = Duration::from_millis(stall_ms as u64);
        wait_on(
            worker,
            call,
            session,
            |session| async move { Ok(session.upgrade(headers, stall).await.map(Handle::new)) },
        )
    }

    #[native("http.Session._claim_watch", step = false)]
    fn claim_watch(session: &Handle<Session>) -> bool {
        session.claim_watch()
    }

    #[native("http.Session._wait_for_input_end", finish = finish_future)]
    fn wait_for_input_end(worker: &mut Worker, call: &NativeCall, session: &Handle<Session>) -> AsyncResult<()> {
        wait_on(worker, call, session, |session| poll_fn(move |context| session.poll_input_end(context).map(Ok)))
    }

    #[native("http.Session._stalled_ms", step = false)]
    fn stalled_ms(session: &Handle<Session>) -> i64 {
        session.stalled_for().as_millis() as i64
    }

    #[native("http.Session._must_linger", step = false)]
    fn must_linger(session: &Handle<Session>) -> bool {
        session.must_linger()
    }

    #[native("http.Session._wind_down", step = true)]
    fn wind_down(session: &Handle<Session>) {
        session.wind_down();
    }

    #[native("http.Session._close", step = true)]
    fn close(session: &Handle<Session>) {
        session.close();
    }
);
