//! Looks through the members of an object before they are read: for the one that names a variant, or for repeated keys.
//!
//! Each of many nested objects may be looked through, and each look passes over the objects inside. So the end of every
//! long array or object that has been passed over is remembered, which keeps the total linear in the text.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::collections::hash_map::Entry;

use foldhash::HashMap;

use super::scanner::{Container, LoneSurrogate, Position, Result, Scanner};
use crate::data::decode::OpenObject;

/// A shorter array or object is passed over again each time. A lower limit would save that work, and take more memory.
const LEAST_REMEMBERED_BYTES: usize = 64;

/// The rule for which of the members with one key a visitor sees.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Duplicates {
    All,
    /// The last member stands in the place of the first. This costs a pass over each object before it is read.
    LastOnly,
}

pub(super) struct Lookahead<'de> {
    pub(super) text: &'de str,
    pub(super) duplicates: Duplicates,
    /// The place just inside the object that the reader has opened last.
    object: Cell<Position>,
    /// The offset after each remembered array or object, by the offset of its opening bracket.
    ends: RefCell<HashMap<usize, usize>>,
}

impl<'de> Lookahead<'de> {
    pub(super) fn new(text: &'de str, duplicates: Duplicates) -> Lookahead<'de> {
        Lookahead { text, duplicates, object: Cell::default(), ends: RefCell::default() }
    }

    #[inline]
    pub(super) fn note_open_object(&self, scanner: &Scanner<'_>) {
        self.object.set(scanner.position());
    }

    fn open_object(&self) -> Scanner<'de> {
        Scanner::at(self.text, self.object.get())
    }

    /// Sets `found` to a scanner that stands at the member's value.
    fn find_member(&self, key: &str, found: &mut Option<Scanner<'de>>) -> Result<()> {
        let mut scanner = self.open_object();
        let mut is_first = true;
        while scanner.next_in(Container::Object, std::mem::take(&mut is_first))? {
            let is_wanted = scanner.string(LoneSurrogate::Replace)? == key;
            scanner.colon()?;
            if is_wanted {
                *found = Some(scanner);
                if self.duplicates == Duplicates::All {
                    break;
                }
            }
            self.skip_value(&mut scanner)?;
        }
        Ok(())
    }

    /// Passes over the object that has just been opened. Returns a scanner at the key of each member that is not
    /// repeated later, and one at the closing bracket.
    #[cold]
    pub(super) fn last_members(&self) -> Result<(Vec<Scanner<'de>>, Scanner<'de>)> {
        let mut scanner = self.open_object();
        let mut keys = Vec::new();
        let mut places = HashMap::default();
        while scanner.next_in(Container::Object, keys.is_empty())? {
            let key = scanner;
            match places.entry(scanner.string(LoneSurrogate::Replace)?) {
                Entry::Occupied(place) => keys[*place.get()] = key,
                Entry::Vacant(place) => {
                    place.insert(keys.len());
                    keys.push(key);
                }
            }
            scanner.colon()?;
            self.skip_value(&mut scanner)?;
        }
        Ok((keys, scanner))
    }

    fn skip_value(&self, scanner: &mut Scanner<'de>) -> Result<()> {
        let container = match scanner.peek_value()? {
            b'[' => Container::Array,
            b'{' => Container::Object,
            _ => return scanner.skip_value(),
        };
        let start = scanner.offset();
        if let Some(&end) = self.ends.borrow().get(&start) {
            scanner.jump_to(end);
            return Ok(());
        }
        scanner.skip_container(container, |scanner| self.skip_value(scanner))?;
        if scanner.offset() - start >= LEAST_REMEMBERED_BYTES {
            self.ends.borrow_mut().insert(start, scanner.offset());
        }
        Ok(())
    }
}

impl OpenObject for Lookahead<'_> {
    /// The search ends quietly where the text is malformed, since the reader reports that with its path.
    fn string_member(&self, key: &str) -> Option<Cow<'_, str>> {
        let mut found = None;
        _ = self.find_member(key, &mut found);
        let mut value = found?;
        if value.peek_value().ok()? == b'"' { value.string(LoneSurrogate::Refuse).ok() } else { None }
    }
}
