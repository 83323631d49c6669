//! The constants of a program: objects whose count is zero, so that no holder changes or frees them.

use super::{List, Map, ShapeKind, ShapeRef, Text, Word, object};
use crate::failure::Fallible;

/// Owns constant objects, and frees them when it is dropped. Freeing an object reads its class, so this owner must be
/// dropped before the arena of the shapes that it was given.
///
/// Its methods return raw words. Whoever makes a value of such a word must drop the value before this owner.
#[derive(Default)]
pub struct Constants {
    objects: Vec<Word>,
}

impl Constants {
    pub fn string(&mut self, text: &str) -> Fallible<Word> {
        let word = Text::new(text)?.into_word();
        // SAFETY: the text is new, so its one holder is given up here, and a text holds no object.
        Ok(unsafe { self.adopt(word) })
    }

    /// Returns an empty list or map, as the shape says.
    pub fn empty(&mut self, shape: ShapeRef) -> Fallible<Word> {
        let word = match shape.kind() {
            ShapeKind::Map { .. } => Map::new(shape).into_word(),
            _ => List::new(shape, 0)?.into_word(),
        };
        // SAFETY: the collection is new, so its one holder is given up here, and it is empty.
        Ok(unsafe { self.adopt(word) })
    }

    /// # Safety
    /// `word` is a live word with one holder, which the caller gives up. It holds no other object.
    unsafe fn adopt(&mut self, word: Word) -> Word {
        if object::is_object(word) {
            // SAFETY: the word is an object, which the caller alone held and which holds no other.
            unsafe { object::make_constant(word) };
            self.objects.push(word);
        }
        word
    }
}

impl Drop for Constants {
    fn drop(&mut self) {
        for &word in &self.objects {
            // SAFETY: `adopt` made the object a constant and listed it once. A value of its word can be made only by
            // unsafe code, which must keep this owner alive for as long as the value.
            unsafe { object::free_constant(word) };
        }
    }
}
