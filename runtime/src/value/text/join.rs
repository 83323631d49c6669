//! Joins a list of strings, in one allocation of the right size.

use super::{MAX_SHORT, Text, pack};
use crate::failure::Fallible;
use crate::value::representation::TextObject;
use crate::value::{List, MAX_BYTES, Word, check_size};

impl Text {
    /// Joins the items of a list with a separator between them, or returns `None` unless they are strings.
    pub fn join(list: &List, separator: &[u8]) -> Option<Fallible<Text>> {
        list.strings().map(|parts| Text::join_texts(parts, separator))
    }

    fn join_texts(parts: &[Text], separator: &[u8]) -> Fallible<Text> {
        let Some((first, rest)) = parts.split_first() else { return Ok(Text::EMPTY) };
        let total = rest.len() * separator.len() + parts.iter().map(|part| part.as_bytes().len()).sum::<usize>();
        check_size("string", total, 1)?;
        if total <= MAX_SHORT {
            let (mut bytes, mut len) = (first.short_bytes(), first.as_bytes().len());
            for part in rest {
                bytes |= (pack(separator) | part.short_bytes() << (8 * separator.len())) << (8 * len);
                len += separator.len() + part.as_bytes().len();
            }
            return Ok(Text::short(bytes, total));
        }
        let separator = Text::new(separator)?;
        if total + size_of::<Word>() > MAX_BYTES {
            // No text has room past the limit, so this one cannot have a word to spare.
            let mut text = first.clone();
            for part in rest.iter().flat_map(|part| [&separator, part]) {
                text.append(part.as_bytes())?;
            }
            return Ok(text);
        }
        let text = Text::long(&[], total + size_of::<Word>());
        let object = text.0 as *mut TextObject;
        // SAFETY: the object is new, and the parts and the separators add up to `total` bytes. It has room for a word
        // more than those, so a short text can be written as its whole word.
        unsafe {
            let mut end = first.write_to(object.add(1).cast());
            for part in rest {
                end = part.write_to(separator.write_to(end));
            }
            (*object).len = total;
        }
        Ok(text)
    }
}
