//! The natives of the module `http`.

use std::future::poll_fn;

use kl_runtime::failure::Fallible;
use kl_runtime::io::http::{self, Received, Reply, Request, Session};
use kl_runtime::io::net::Connection;
use kl_runtime::scheduler::Worker;
use kl_runtime::task::future::finish_future;
use kl_runtime::value::{Handle, Map, ShapeKind, ShapeRef, Text, Value};

use super::text::check_expansion;
use crate::abi::{AsyncResult, HandleType, NativeCall, Utf8, natives, wait};

/// Builds a map of strings. Of two entries with one key, the later wins.
fn string_map(shape: ShapeRef, entries: impl Iterator<Item = (impl AsRef<str>, impl AsRef<str>)>) -> Fallible<Map> {
    let &ShapeKind::Map { key: string, .. } = shape.kind() else { unreachable!("{} is not a map", shape.name) };
    let value = |text: &str| Value::string(string, text);
    let mut map = Map::new(shape);
    for (name, text) in entries {
        map.insert(value(name.as_ref())?.borrow(), value(text.as_ref())?)?;
    }
    Ok(map)
}

/// The fields of `http.Request`.
type RequestFields = (Utf8, Utf8, Map, Map, Text);

/// The fields of `http.Response`.
type ResponseFields = (i64, Map, Text, Utf8);

fn request_fields(shape: ShapeRef, request: &Received) -> Fallible<RequestFields> {
    let query = string_map(shape.field(2), http::query_pairs(request.uri().query().unwrap_or_default()))?;
    let headers = string_map(shape.field(3), http::header_texts(request.headers()))?;
    let method = Utf8::new(request.method().as_str())?;
    let path = Utf8::new(request.uri().path())?;
    Ok((method, path, query, headers, Text::new(request.body())?))
}

fn response_fields(shape: ShapeRef, reply: &Reply) -> Fallible<ResponseFields> {
    let headers = string_map(shape.field(1), http::header_texts(&reply.headers))?;
    Ok((reply.status.as_u16().into(), headers, Text::new(&reply.body)?, Utf8::new(&reply.url)?))
}

impl HandleType for Session {
    const NAME: &str = "Session";
}

natives!(
    #[native("http.request", finish = finish_future)]
    fn request(
        worker: &mut Worker,
        call: &NativeCall,
        method: &str,
        url: &str,
        headers: &Map,
        body: &Text,
    ) -> AsyncResult<ResponseFields> {
        let request = Request::new(method, url, http::header_map(headers.strings())?, body)?;
        let reply = worker.io().client.clone().fetch(request);
        let shape = call.result;
        wait(worker, call, async move { response_fields(shape, &reply.await?) })
    }

    #[native("http.resolve")]
    fn resolve(base: &str, link: &str) -> Fallible<Utf8> {
        Utf8::new(http::resolve(base, link)?)
    }

    #[native("http.encode")]
    fn encode(text: &str) -> Fallible<Utf8> {
        check_expansion(text.len(), || http::encoded_len(text))?;
        Utf8::new(&*http::encode(text))
    }

    #[native("http.decode")]
    fn decode(text: &str) -> Fallible<Utf8> {
        Utf8::new(&*http::decode(text))
    }

    #[native("http.Session._new", step = false)]
    fn new_session(conn: &Handle<Connection>, max_body: i64) -> Handle<Session> {
        Handle::new(Session::new(conn.clone(), max_body as usize))
    }

    #[native("http.Session._next_request", finish = finish_future)]
    fn next_request(
        worker: &mut Worker,
        call: &NativeCall,
        session: &Handle<Session>,
    ) -> AsyncResult<Option<RequestFields>> {
        let session = session.clone();
        let shape = call.result.field(0);
        let fields =
            move |request: Option<Received>| request.map(|request| request_fields(shape, &request)).transpose();
        wait(worker, call, poll_fn(move |context| session.poll_request(context).map(fields)))
    }

    #[native("http.Session._respond", step = false)]
    fn respond(session: &Handle<Session>, status: i64, headers: &Map, body: &Text) -> Fallible<()> {
        session.respond(status, http::header_map(headers.strings())?, body)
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
);
