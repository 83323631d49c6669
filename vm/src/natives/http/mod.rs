//! The natives of the module `http`, and what they share.

pub(super) mod client;
pub(super) mod files;
pub(super) mod server;
pub(super) mod urls;
pub(super) mod websocket;

use kl_runtime::failure::Fallible;
use kl_runtime::io::http::{self, HeaderMap};
use kl_runtime::value::{List, Map, ShapeKind, ShapeRef, Value, View};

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

/// Builds a message's `Option<RepeatedHeaders>`, which has the shape `option`. It is `None` if no header is repeated.
fn repeated_headers(option: ShapeRef, headers: &HeaderMap) -> Fallible<Option<Map>> {
    if headers.len() == headers.keys_len() {
        return Ok(None);
    }
    let shape = option.field(0);
    let &ShapeKind::Map { key, value: list, .. } = shape.kind() else { unreachable!("{} is not a map", shape.name) };
    let mut map = Map::new(shape);
    for (name, lines) in http::repeated_headers(headers) {
        map.insert(Value::string(key, name)?.borrow(), Value::list(list, List::of_strings(list, lines)?))?;
    }
    Ok(Some(map))
}

/// Returns the headers to send, of which those in the `RepeatedHeaders` have several lines.
fn headers_to_send(headers: &Map, repeated: &Map) -> Fallible<HeaderMap> {
    if repeated.is_empty() {
        return http::header_map(headers.strings());
    }
    let mut lines = Vec::new();
    for (name, joined) in headers.strings() {
        let separate = repeated.iter().find(|(key, _)| key.as_string() == Some(name));
        if let Some(View::List(values)) = separate.map(|(_, values)| values.view()) {
            lines.extend(values.iter().filter_map(|value| Some((name, value.as_string()?))));
        } else {
            lines.push((name, joined));
        }
    }
    http::header_map(lines.into_iter())
}
