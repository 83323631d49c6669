//! The natives of the HTTP server.

use std::future::poll_fn;

use kl_runtime::failure::Fallible;
use kl_runtime::io::http::{self, Received, Session};
use kl_runtime::io::net::Connection;
use kl_runtime::scheduler::Worker;
use kl_runtime::task::future::finish_future;
use kl_runtime::value::{Handle, Map, ShapeRef, Text};

use super::{headers_to_send, string_map};
use crate::abi::{AsyncResult, HandleType, NativeCall, Utf8, natives, wait};

/// The fields of `http.Request`.
type RequestFields = (Utf8, Utf8, Map, Map, Text);

fn request_fields(shape: ShapeRef, request: &Received) -> Fallible<RequestFields> {
    let query = string_map(shape.field(2), http::query_pairs(request.uri().query().unwrap_or_default()))?;
    let headers = string_map(shape.field(3), http::header_texts(request.headers()))?;
    let method = Utf8::new(request.method().as_str())?;
    let path = Utf8::new(request.uri().path())?;
    Ok((method, path, query, headers, Text::new(request.body())?))
}

impl HandleType for Session {
    const NAME: &str = "Session";
}

natives!(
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
    fn respond(session: &Handle<Session>, status: i64, headers: &Map, repeated: &Map, body: &Text) -> Fallible<()> {
        session.respond(status, headers_to_send(headers, repeated)?, body)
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
