//! The headers that kl sends and reads. Text of a script stands in one only in an escaped form.

use async_nats::HeaderMap;
use async_nats::header::{HeaderValue, NATS_MESSAGE_ID};
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};

/// These two mark a reply as an error in the NATS framework for services, which other clients know.
const SERVICE_ERROR: &str = "Nats-Service-Error";
const SERVICE_ERROR_CODE: &str = "Nats-Service-Error-Code";

/// How many attempts a job had used before it was handed back.
const ATTEMPTS: &str = "Kl-Attempts";

/// The last error of a failed job, as percent-encoded JSON.
const LAST_ERROR: &str = "Kl-Error";

/// The sequence number of the failed job that an error belongs to, if that is not the message itself.
const ERROR_OF: &str = "Kl-Error-Of";

const ESCAPED: &AsciiSet = &CONTROLS.add(b'%');

fn escaped(text: &str) -> HeaderValue {
    HeaderValue::from_lossy(&utf8_percent_encode(text, ESCAPED).to_string())
}

fn unescaped(value: &HeaderValue) -> String {
    percent_decode_str(value.as_str()).decode_utf8_lossy().into_owned()
}

/// Returns the size that a server holds against its limit, which counts the headers too.
pub(in crate::io::cluster) fn message_bytes(headers: Option<&HeaderMap>, payload: &[u8]) -> usize {
    headers.map_or(0, header_bytes) + payload.len()
}

fn header_bytes(headers: &HeaderMap) -> usize {
    let line = |name: &str, value: &HeaderValue| name.len() + ": ".len() + value.as_str().len() + "\r\n".len();
    let lines = headers.iter().flat_map(|(name, values)| values.iter().map(move |value| line(name.as_ref(), value)));
    "NATS/1.0\r\n\r\n".len() + lines.sum::<usize>()
}

pub(in crate::io::cluster) fn error_headers(summary: &str) -> HeaderMap {
    let mut headers = HeaderMap::new();
    headers.insert(SERVICE_ERROR, escaped(summary));
    headers.insert(SERVICE_ERROR_CODE, "500");
    headers
}

pub(super) fn error_summary(headers: &HeaderMap) -> Option<String> {
    headers.get(SERVICE_ERROR).map(unescaped)
}

pub(in crate::io::cluster) fn id_headers(id: &str) -> HeaderMap {
    let mut headers = HeaderMap::new();
    headers.insert(NATS_MESSAGE_ID, HeaderValue::from_lossy(id));
    headers
}

pub(super) fn handed_back_headers(id: &str, used_attempts: i64) -> HeaderMap {
    let mut headers = id_headers(id);
    headers.insert(ATTEMPTS, HeaderValue::from(used_attempts));
    headers
}

pub(super) fn used_attempts(headers: &HeaderMap) -> Option<u32> {
    headers.get(ATTEMPTS)?.as_str().parse().ok()
}

pub(super) fn failure_headers(id: &str, error: &str, error_of: Option<u64>) -> HeaderMap {
    let mut headers = id_headers(id);
    headers.insert(LAST_ERROR, escaped(error));
    if let Some(sequence) = error_of {
        headers.insert(ERROR_OF, HeaderValue::from(sequence));
    }
    headers
}

pub(super) fn last_error(headers: &HeaderMap) -> Option<String> {
    headers.get(LAST_ERROR).map(unescaped)
}

pub(super) fn error_of(headers: &HeaderMap) -> Option<u64> {
    headers.get(ERROR_OF)?.as_str().parse().ok()
}
