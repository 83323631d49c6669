//! The natives of the module `http`, and what they share.

pub(super) mod client;
pub(super) mod server;
pub(super) mod urls;

use kl_runtime::failure::Fallible;
use kl_runtime::value::{Map, ShapeKind, ShapeRef, Value};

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
