//! The rules of RFC 9112 for the head of a request that hyper leaves to the server.

use http::header::{HOST, HeaderValue, TRANSFER_ENCODING};
use http::{Request, StatusCode};

use crate::io::http::message::list_items;

/// Prepares a request for the handler, or returns the status that refuses it.
pub(super) fn validate<B>(request: &mut Request<B>) -> Result<(), StatusCode> {
    // Section 3.2 refuses a request with no host too, but scripts that write their own requests leave it out.
    if request.headers().get_all(HOST).iter().nth(1).is_some() {
        return Err(StatusCode::BAD_REQUEST);
    }
    check_transfer_codings(request)?;
    // By section 3.2.2, the host in an absolute target replaces the header.
    if let (Some(_), Some(authority)) = (request.uri().scheme(), request.uri().authority()) {
        let host = authority.as_str().rsplit('@').next().unwrap_or_default();
        let host = HeaderValue::from_str(host).map_err(|_| StatusCode::BAD_REQUEST)?;
        request.headers_mut().insert(HOST, host);
    }
    Ok(())
}

/// hyper undoes one final `chunked`, so the body would reach the handler with any other coding still on it (section
/// 6.1).
fn check_transfer_codings<B>(request: &Request<B>) -> Result<(), StatusCode> {
    let mut is_chunked = false;
    for coding in list_items(request.headers(), &TRANSFER_ENCODING) {
        if is_chunked {
            return Err(StatusCode::BAD_REQUEST);
        }
        is_chunked = coding.eq_ignore_ascii_case(b"chunked");
        if !is_chunked && !coding.eq_ignore_ascii_case(b"identity") {
            return Err(StatusCode::NOT_IMPLEMENTED);
        }
    }
    Ok(())
}
