//! What requests and responses have in common: their limits, their headers and their bodies.

use std::borrow::Cow;
use std::convert::Infallible;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use http::header::{COOKIE, HeaderMap, HeaderName, HeaderValue};
use hyper::body::{Body, Frame, SizeHint};

use crate::failure::{Failure, Fallible};
use crate::value::{SharedText, Text};

pub(super) const MAX_HEAD_BYTES: usize = 64 << 10;

/// hyper sets aside room for this many headers for each message that it parses.
pub(super) const MAX_HEADERS: usize = 1000;

/// A body up to this size is copied. More would cost memory for each connection, and less would mark more texts as
/// shared, which makes their counts atomic.
const MAX_COPIED_BYTES: usize = 4 << 10;

/// Checks a script's headers, so that none can be read as more than one.
pub fn header_map<'a>(pairs: impl Iterator<Item = (&'a str, &'a str)>) -> Fallible<HeaderMap> {
    let invalid = |message: String| Failure::new("value", message);
    let mut headers = HeaderMap::new();
    for (name, value) in pairs {
        let key =
            HeaderName::try_from(name).map_err(|_| invalid(format!("{name:?} cannot be the name of a header")))?;
        let value = HeaderValue::from_bytes(value.as_bytes())
            .map_err(|_| invalid(format!("the header `{name}` holds a line break or another control character")))?;
        if headers.len() == MAX_HEADERS {
            return Err(invalid(format!("a message cannot have more than {MAX_HEADERS} headers")));
        }
        headers.append(key, value);
    }
    Ok(headers)
}

/// Returns each name once, with its values joined.
pub fn header_texts(headers: &HeaderMap) -> impl Iterator<Item = (&str, Cow<'_, str>)> {
    // The values of one name come one after another, so joining them needs no look-up.
    let mut lines = headers.iter().map(|(name, value)| (name, header_text(value))).peekable();
    std::iter::from_fn(move || {
        let (name, mut joined) = lines.next()?;
        while let Some((_, value)) = lines.next_if(|&(next, _)| next == name) {
            joined = joined + if name == COOKIE { "; " } else { ", " } + value;
        }
        Some((name.as_str(), joined))
    })
}

fn header_text(value: &HeaderValue) -> Cow<'_, str> {
    String::from_utf8_lossy(value.as_bytes())
}

/// Returns each name that has several lines, with those lines.
pub fn repeated_headers(headers: &HeaderMap) -> impl Iterator<Item = (&str, impl Iterator<Item = Cow<'_, str>>)> {
    let lines = |name| headers.get_all(name).into_iter().map(header_text);
    headers.keys().filter(move |&name| lines(name).nth(1).is_some()).map(move |name| (name.as_str(), lines(name)))
}

/// Returns the items of a header whose values are lists with commas.
pub(super) fn list_items<'a>(headers: &'a HeaderMap, name: &HeaderName) -> impl Iterator<Item = &'a [u8]> + use<'a> {
    let items = headers.get_all(name).into_iter().flat_map(|value| value.as_bytes().split(|&byte| byte == b','));
    items.map(<[u8]>::trim_ascii).filter(|item| !item.is_empty())
}

/// Lends a script's bytes to hyper, so that a body which goes to many connections is in memory once. The result may
/// hold a script value, so it must be dropped on a worker.
pub(super) fn body_bytes(text: &Text) -> Bytes {
    if text.as_bytes().len() <= MAX_COPIED_BYTES {
        Bytes::copy_from_slice(text.as_bytes())
    } else {
        Bytes::from_owner(SharedText::new(text))
    }
}

/// A body that is all in memory.
pub(super) struct FullBody(pub(super) Bytes);

impl Body for FullBody {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(mut self: Pin<&mut Self>, _: &mut Context) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        Poll::Ready((!self.0.is_empty()).then(|| Ok(Frame::data(std::mem::take(&mut self.0)))))
    }

    fn is_end_stream(&self) -> bool {
        self.0.is_empty()
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.0.len() as u64)
    }
}
