//! The natives of the HTTP client.

use kl_runtime::failure::{Failure, Fallible};
use kl_runtime::io::http::{self, Reply, Request};
use kl_runtime::io::reader::AnyReader;
use kl_runtime::scheduler::Worker;
use kl_runtime::task::Subject;
use kl_runtime::task::future::finish_future;
use kl_runtime::value::{Handle, MAX_BYTES, Map, ShapeRef, Text, ValueRef, View};

use super::{repeated_headers, string_map};
use crate::abi::{AsyncResult, Name, NativeCall, Utf8, natives, wait_for};

/// The library's `Reply<B>`: a response's status, headers, body, URL and repeated headers.
type ReplyFields<B> = (i64, Map, B, Utf8, Option<Map>);

fn reply_fields<A, B>(
    shape: ShapeRef,
    reply: Reply<A>,
    body: impl FnOnce(A) -> Fallible<B>,
) -> Fallible<ReplyFields<B>> {
    let headers = string_map(shape.field(1), http::header_texts(&reply.headers))?;
    let repeated = repeated_headers(shape.field(4), &reply.headers)?;
    Ok((reply.status.as_u16().into(), headers, body(reply.body)?, Utf8::new(&reply.url)?, repeated))
}

/// Returns the content of an `Option<io.Reader>`.
pub(in crate::natives) fn optional_reader(option: ValueRef<'_>) -> Option<Handle<AnyReader>> {
    let View::Aggregate { mut fields, .. } = option.view() else { return None };
    Handle::from_value(fields.next()?)
}

fn int_pair(pair: ValueRef<'_>) -> (i64, i64) {
    let &[first, second] = pair.words() else { unreachable!("a pair of ints is two words") };
    (first as i64, second as i64)
}

fn limit(name: &str, value: i64) -> Fallible<usize> {
    usize::try_from(value).map_err(|_| Failure::new("value", format!("`{name}` cannot be negative, and is {value}")))
}

natives!(
    #[native("http.fetch", finish = finish_future)]
    fn fetch(
        worker: &mut Worker,
        call: &NativeCall,
        method: &str,
        url: Name<'_>,
        headers: &Map,
        body: &Text,
        limits: ValueRef<'_>,
    ) -> AsyncResult<ReplyFields<Text>> {
        let request = Request::new(method, url.as_str(), http::header_map(headers.strings())?, body)?;
        let (redirects, max_body) = int_pair(limits);
        let max_body = limit("max_body", max_body)?.min(MAX_BYTES);
        let reply = worker.io().client.clone().fetch(request, limit("redirects", redirects)?, max_body);
        let shape = call.result;
        wait_for(
            worker,
            call,
            &|| Subject::Url(url.to_text()),
            async move { reply_fields(shape, reply.await?, Text::new) },
        )
    }

    #[native("http.fetch_head", finish = finish_future)]
    fn fetch_head(
        worker: &mut Worker,
        call: &NativeCall,
        method: &str,
        url: Name<'_>,
        headers: &Map,
        body: ValueRef<'_>,
        redirects: i64,
    ) -> AsyncResult<ReplyFields<Handle<AnyReader>>> {
        let headers = http::header_map(headers.strings())?;
        let request = match optional_reader(body) {
            Some(reader) => {
                // A durable run may have sent a part of the body before it was resumed.
                if let Some(start) = worker.mark().filter(|&start| reader.position() != Some(start)) {
                    reader.start_at(start);
                }
                Request::streamed(method, url.as_str(), headers, reader)?
            }
            None => Request::new(method, url.as_str(), headers, &Text::EMPTY)?,
        };
        let reply = worker.io().client.clone().open(request, limit("redirects", redirects)?);
        let shape = call.result;
        wait_for(worker, call, &|| Subject::Url(url.to_text()), async move {
            reply_fields(shape, reply.await?, |reader| Ok(Handle::new(reader)))
        })
    }
);
