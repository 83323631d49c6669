//! The natives of the HTTP client.

use kl_runtime::failure::Fallible;
use kl_runtime::io::http::{self, Reply, Request};
use kl_runtime::scheduler::Worker;
use kl_runtime::task::future::finish_future;
use kl_runtime::value::{Map, ShapeRef, Text};

use super::{repeated_headers, string_map};
use crate::abi::{AsyncResult, NativeCall, Utf8, natives, wait};

/// The fields of `http.Response`.
type ResponseFields = (i64, Map, Text, Utf8, Option<Map>);

fn response_fields(shape: ShapeRef, reply: &Reply) -> Fallible<ResponseFields> {
    let headers = string_map(shape.field(1), http::header_texts(&reply.headers))?;
    Ok((
        reply.status.as_u16().into(),
        headers,
        Text::new(&reply.body)?,
        Utf8::new(&reply.url)?,
        repeated_headers(shape.field(4), &reply.headers)?,
    ))
}

natives!(
    #[native("http.fetch", finish = finish_future)]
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
);
