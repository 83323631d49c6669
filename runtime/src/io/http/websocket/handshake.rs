//! The headers of the opening handshake (RFC 6455 section 4), as each side makes and checks them.

use std::io;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::StatusCode;
use http::header::{
    CONNECTION, HeaderMap, HeaderName, HeaderValue, SEC_WEBSOCKET_ACCEPT, SEC_WEBSOCKET_EXTENSIONS, SEC_WEBSOCKET_KEY,
    SEC_WEBSOCKET_PROTOCOL, SEC_WEBSOCKET_VERSION, UPGRADE,
};
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use ring::rand::{SecureRandom, SystemRandom};

use crate::io::errors;
use crate::io::http::message::list_items;
use crate::io::net::Network;

const VERSION: &str = "13";

const KEY_BYTES: usize = 16;

/// The text that section 1.3 has a server append to the client's key.
const KEY_SUFFIX: &[u8] = b"258EAFA5-E914-47DA-95CA-C5AB0DC85B11";

/// Why a request does not open a WebSocket.
pub struct BadHandshake {
    /// The status is 426 if the client could ask again for version 13, and 400 if its request is malformed.
    pub status: StatusCode,
    pub reason: &'static str,
}

/// Checks a client's handshake, and returns the value for the `sec-websocket-accept` header of the 101 response.
pub fn accept_key(method: &str, headers: &HeaderMap) -> Result<String, BadHandshake> {
    let refuse = |status, reason| Err(BadHandshake { status, reason });
    if !names_upgrade(headers) {
        return refuse(StatusCode::UPGRADE_REQUIRED, "the request does not ask for an upgrade to WebSocket");
    }
    if method != "GET" {
        return refuse(StatusCode::BAD_REQUEST, "a WebSocket is opened with GET");
    }
    if !has_item(headers, &SEC_WEBSOCKET_VERSION, VERSION) {
        return refuse(StatusCode::UPGRADE_REQUIRED, "only version 13 of WebSocket is spoken");
    }
    match headers.get(SEC_WEBSOCKET_KEY) {
        Some(key) if BASE64_STANDARD.decode(key).is_ok_and(|nonce| nonce.len() == KEY_BYTES) => Ok(hash_key(key)),
        _ => refuse(StatusCode::BAD_REQUEST, "the header `sec-websocket-key` is not 16 bytes in base64"),
    }
}

/// Adds the headers with which a client asks for a WebSocket.
pub(in crate::io::http) fn add_request_headers(network: &Network, headers: &mut HeaderMap) -> io::Result<()> {
    let mut nonce = [0; KEY_BYTES];
    match &network.simulated {
        Some(simulated) => simulated.fill_nonce(&mut nonce),
        None => {
            SystemRandom::new().fill(&mut nonce).map_err(|_| io::Error::other("the system gives no random bytes"))?
        }
    }
    headers.insert(CONNECTION, HeaderValue::from_static("Upgrade"));
    headers.insert(UPGRADE, HeaderValue::from_static("websocket"));
    headers.insert(SEC_WEBSOCKET_VERSION, HeaderValue::from_static(VERSION));
    headers.insert(SEC_WEBSOCKET_KEY, BASE64_STANDARD.encode(nonce).try_into().expect("base64 is printable"));
    // An extension would change the frames, and the codec knows none.
    headers.remove(SEC_WEBSOCKET_EXTENSIONS);
    Ok(())
}

/// Checks a server's answer to a request that had the headers of [`add_request_headers`].
pub(in crate::io::http) fn check_response(
    request: &HeaderMap,
    status: StatusCode,
    response: &HeaderMap,
) -> io::Result<()> {
    let fault = |text| Err(errors::with_code("protocol", text));
    if status != StatusCode::SWITCHING_PROTOCOLS {
        return Err(errors::with_code("rejected", format!("the server answered {status}, and opened no WebSocket")));
    }
    if !names_upgrade(response) {
        return fault("the server switched to a protocol other than WebSocket");
    }
    if response.get(SEC_WEBSOCKET_ACCEPT).is_none_or(|accept| *accept != hash_key(&request[SEC_WEBSOCKET_KEY])) {
        return fault("the server's `sec-websocket-accept` does not match the key that was sent");
    }
    if list_items(response, &SEC_WEBSOCKET_EXTENSIONS).next().is_some() {
        return fault("the server chose an extension that was not offered");
    }
    let is_offered = |chosen| list_items(request, &SEC_WEBSOCKET_PROTOCOL).any(|offered| offered == chosen);
    if !list_items(response, &SEC_WEBSOCKET_PROTOCOL).all(is_offered) {
        return fault("the server chose a subprotocol that was not offered");
    }
    Ok(())
}

fn names_upgrade(headers: &HeaderMap) -> bool {
    has_item(headers, &CONNECTION, "upgrade") && has_item(headers, &UPGRADE, "websocket")
}

fn has_item(headers: &HeaderMap, name: &HeaderName, wanted: &str) -> bool {
    list_items(headers, name).any(|item| item.eq_ignore_ascii_case(wanted.as_bytes()))
}

fn hash_key(key: &HeaderValue) -> String {
    BASE64_STANDARD.encode(digest(&SHA1_FOR_LEGACY_USE_ONLY, &[key.as_bytes(), KEY_SUFFIX].concat()))
}
