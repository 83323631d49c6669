//! The constants of a program: objects whose count is zero, so that no value changes or frees them.

use super::object::Constant;
use super::{DefaultValue, List, Map, ShapeKind, ShapeRef, Text, Word};
use crate::failure::Fallible;

/// Owns constant objects, and frees them when it is dropped. Freeing an object reads its class, so this owner must be
/// dropped before the arena of the shapes that it was given.
///
/// The methods return raw words. Whoever makes a value of such a word must drop the value before this owner.
#[derive(Default)]
pub struct Constants(Vec<Constant>);

impl Constants {
    pub fn string(&mut self, text: &str) -> Fallible<Word> {
        Ok(self.keep(Text::constant(text)?))
    }

    /// Returns an empty list or map, as the shape says.
    pub fn empty(&mut self, shape: ShapeRef) -> Fallible<Word> {
        Ok(self.keep(match shape.kind() {
            ShapeKind::Map { .. } => Map::empty_constant(shape),
            _ => List::empty_constant(shape)?,
        }))
    }

    /// Returns a list, a map or a boxed aggregate, as the shape says. Every object in it is a constant.
    pub fn data(&mut self, data: &DefaultValue, shape: ShapeRef) -> Fallible<Word> {
        Ok(self.keep(data.build(shape)?.into_constant()))
    }

    fn keep(&mut self, constant: Constant) -> Word {
        let word = constant.word();
        self.0.push(constant);
        word
    }
}
