//! Shows values as they are written in source.

use std::io::{self, Write};

use super::brief::shown_in_word;
use super::view::{Children, View};
use super::{Field, Fields, Form, MAX_BYTES, ValueRef, Word, check_size, heap, reserve_within_limit};
use crate::failure::Fallible;

/// Adds a value to UTF-8 text as `print` shows it: a string on its own has no quotes.
#[inline(always)]
pub fn append(value: ValueRef<'_>, text: &mut Vec<u8>) -> Fallible<()> {
    let has_room = text.capacity().min(MAX_BYTES).saturating_sub(text.len()) >= size_of::<Word>();
    let Some((bytes, len)) = shown_in_word(value).filter(|_| has_room) else { return append_any(value, text) };
    // One store of a whole word is quicker than a copy of the bytes that count.
    let end = text.len() + len;
    text.extend_from_slice(&bytes.to_le_bytes());
    text.truncate(end);
    Ok(())
}

fn append_any(value: ValueRef<'_>, text: &mut Vec<u8>) -> Fallible<()> {
    let mut add = |bytes: &[u8]| {
        check_size("string", text.len() + bytes.len(), 1)?;
        reserve_within_limit(text, bytes.len());
        text.extend_from_slice(bytes);
        Ok(())
    };
    match value.view() {
        View::String(string) => add(string.as_bytes()),
        View::Int(int) => add(itoa::Buffer::new().format(int).as_bytes()),
        View::Bool(bool) => add(if bool { b"true" } else { b"false" }),
        _ => append_as_source(value, text),
    }
}

/// Adds a value to UTF-8 text as it is shown inside a list, so a string has its quotes.
pub fn append_as_source(value: ValueRef<'_>, text: &mut Vec<u8>) -> Fallible<()> {
    write(value, &mut BoundedText { text, limit: MAX_BYTES }).or_else(|_| check_size("string", usize::MAX, 1))
}

/// Returns a value as source text, cut short after `max_chars`.
pub fn abridged(value: ValueRef<'_>, max_chars: usize) -> String {
    let mut text = Vec::new();
    // The write fails only once there are more than `max_chars` characters, and those are cut below.
    _ = write(value, &mut BoundedText { text: &mut text, limit: (max_chars + 1) * char::MAX.len_utf8() });
    let text = String::from_utf8_lossy(&text);
    match text.char_indices().nth(max_chars) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into_owned(),
    }
}

/// A text that takes bytes up to its limit, and then fails.
struct BoundedText<'t> {
    text: &'t mut Vec<u8>,
    limit: usize,
}

impl Write for BoundedText<'_> {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let fitting = &bytes[..bytes.len().min(self.limit - self.text.len())];
        reserve_within_limit(self.text, fitting.len());
        self.text.extend_from_slice(fitting);
        Ok(fitting.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A value whose opening bracket has been written.
struct OpenBracket<'a> {
    parts: Children<'a>,
    written: usize,
    /// The fields of a struct or a variant, if they are written with their names.
    names: &'a [Field],
    /// A set is a map of which only the keys are shown.
    is_set: bool,
    close: &'static str,
}

fn write(value: ValueRef<'_>, text: &mut BoundedText<'_>) -> io::Result<()> {
    let mut stack: Vec<OpenBracket<'_>> = Vec::from_iter(begin(value, text)?);
    while let Some(open) = stack.last_mut() {
        let Some(part) = open.parts.next() else {
            text.write_all(open.close.as_bytes())?;
            stack.pop();
            continue;
        };
        let is_map_value = matches!(open.parts, Children::Entries { value: None, .. });
        if is_map_value && open.is_set {
            continue;
        }
        if open.written > 0 {
            text.write_all(if is_map_value { b": " } else { b", " })?;
        }
        if let Some(field) = open.names.get(open.written) {
            write!(text, "{}: ", field.name)?;
        }
        open.written += 1;
        stack.extend(begin(part, text)?);
    }
    Ok(())
}

/// Writes all of a simple value, or the start of one that has parts.
fn begin<'a>(value: ValueRef<'a>, text: &mut BoundedText<'_>) -> io::Result<Option<OpenBracket<'a>>> {
    let open = |parts, close| OpenBracket { parts, written: 0, names: &[], is_set: false, close };
    let (opened, written) = match value.view() {
        View::Int(int) => (None, text.write_all(itoa::Buffer::new().format(int).as_bytes())),
        View::Float(float) => (None, write!(text, "{float:?}")),
        View::Bool(bool) => (None, write!(text, "{bool}")),
        View::String(string) => (None, quote(string, text)),
        View::Bytes(bytes) => (None, write!(text, "bytes{bytes:?}")),
        View::Placeholder => (None, write!(text, "_")),
        View::Identity(_) => (None, write!(text, "<{}>", value.shape().name)),
        View::List(list) => (Some(open(Children::Items(list, 0), "]")), write!(text, "[")),
        View::Map(map) if map.is_empty() => (None, write!(text, "[:]")),
        View::Map(map) => (Some(open(Children::entries(map), "]")), write!(text, "[")),
        View::Aggregate { aggregate, variant, mut fields, .. } => match aggregate.form {
            Form::Tuple => {
                let close = if variant.fields.len() == 1 { ",)" } else { ")" };
                (Some(open(Children::Fields(fields), close)), write!(text, "("))
            }
            Form::Struct => {
                let open = OpenBracket { names: &variant.fields, ..open(Children::Fields(fields), ")") };
                (Some(open), write!(text, "{}(", aggregate.name))
            }
            Form::Opaque if aggregate.is_heap() => (None, write_heap(fields, text)),
            Form::Opaque => match fields.next().map(ValueRef::view) {
                Some(View::Map(items)) if aggregate.is_set() => (
                    Some(OpenBracket { is_set: true, ..open(Children::entries(items), "])") }),
                    write!(text, "Set.of(["),
                ),
                _ => (None, write!(text, "<{}>", value.shape().name)),
            },
            Form::Enum | Form::Option => {
                if aggregate.form == Form::Enum {
                    write!(text, "{}.", aggregate.name)?;
                }
                if variant.fields.is_empty() {
                    (None, write!(text, "{}", variant.name))
                } else {
                    let names = if variant.has_named_fields() { &*variant.fields } else { &[] };
                    let open = OpenBracket { names, ..open(Children::Fields(fields), ")") };
                    (Some(open), write!(text, "{}(", variant.name))
                }
            }
        },
    };
    written.map(|()| opened)
}

#[cold]
fn write_heap(fields: Fields<'_>, text: &mut BoundedText<'_>) -> io::Result<()> {
    text.write_all(b"Heap.of([")?;
    for (index, item) in heap::sorted(heap::items(fields)).into_iter().enumerate() {
        if index > 0 {
            text.write_all(b", ")?;
        }
        write(item, text)?;
    }
    text.write_all(b"])")
}

fn quote(string: &str, text: &mut BoundedText<'_>) -> io::Result<()> {
    text.write_all(b"\"")?;
    for (at, character) in string.char_indices() {
        match character {
            '\n' => text.write_all(b"\\n"),
            '\r' => text.write_all(b"\\r"),
            '\t' => text.write_all(b"\\t"),
            '\0' => text.write_all(b"\\0"),
            '"' | '\\' => text.write_all(&[b'\\', character as u8]),
            '$' if string[at..].starts_with("${") => text.write_all(b"\\$"),
            _ if character.is_control() => write!(text, "\\u{{{:x}}}", u32::from(character)),
            _ => text.write_all(character.encode_utf8(&mut [0; 4]).as_bytes()),
        }?;
    }
    text.write_all(b"\"")
}
