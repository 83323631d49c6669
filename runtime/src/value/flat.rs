//! Finds the shapes that are *flat*: those whose words each hold the same kind of *leaf* in every value, so that values
//! can be compared and hashed word by word, without a look at their shape or their tags. The first word that differs
//! gives their order.
//!
//! An unboxed enum can be flat because the words that its variant does not use are zero. Its tag is an int.

use super::{Form, Shape, ShapeKind};

/// A type of more parts than this is not flat. That bounds the work on a recursive or a very deep type, and the depth
/// to which the leaves of lists are followed.
const MOST_PARTS: usize = 128;

#[derive(PartialEq, Eq)]
pub(super) enum Leaf {
    /// An `int`, a `bool` or a tag.
    Int,
    Float,
    /// A `string`, or `bytes`.
    Text,
    /// A `List<bool>`.
    Bools,
    /// Any other list, with the leaves of an item.
    List(Flat),
}

#[derive(PartialEq, Eq)]
pub(super) struct Flat {
    /// The leaf of each word.
    pub(super) leaves: Box<[Leaf]>,
    /// Every leaf is an int, so values are equal exactly if their words are.
    pub(super) is_ints: bool,
}

impl Shape {
    #[inline(always)]
    pub(super) fn flat(&self) -> Option<&Flat> {
        self.flat.get_or_init(|| flatten(self, &mut { MOST_PARTS })).as_ref()
    }
}

fn flatten(shape: &Shape, parts_left: &mut usize) -> Option<Flat> {
    let leaves = (0..shape.words).map(|_| None).collect();
    let mut flattener = Flattener { leaves, parts_left };
    flattener.add(shape, 0)?;
    let leaves: Box<[Leaf]> = flattener.leaves.into_iter().map(|leaf| leaf.unwrap_or(Leaf::Int)).collect();
    Some(Flat { is_ints: leaves.iter().all(|leaf| *leaf == Leaf::Int), leaves })
}

struct Flattener<'a> {
    leaves: Vec<Option<Leaf>>,
    parts_left: &'a mut usize,
}

impl Flattener<'_> {
    /// Adds the leaves of a part that starts at this word, or returns `None` if that keeps the whole from being flat.
    fn add(&mut self, shape: &Shape, start: usize) -> Option<()> {
        *self.parts_left = self.parts_left.checked_sub(1)?;
        let aggregate = match shape.kind() {
            ShapeKind::Int | ShapeKind::Bool => return self.set(start, Leaf::Int),
            ShapeKind::Float => return self.set(start, Leaf::Float),
            ShapeKind::String | ShapeKind::Bytes => return self.set(start, Leaf::Text),
            ShapeKind::List { item, .. } if item.is_bool() => return self.set(start, Leaf::Bools),
            ShapeKind::List { item, .. } => {
                let item = flatten(item, self.parts_left)?;
                return self.set(start, Leaf::List(item));
            }
            ShapeKind::Aggregate(aggregate) if !aggregate.boxed && !aggregate.is_heap() => aggregate,
            _ => return None,
        };
        if matches!(aggregate.form, Form::Enum | Form::Option) {
            self.set(start, Leaf::Int)?;
        }
        for variant in &aggregate.variants {
            let stored = variant.fields.iter().filter(|field| field.shape.words > 0);
            if !variant.hidden.is_empty() || !stored.map(|field| field.offset).is_sorted() {
                return None;
            }
            for field in &variant.fields {
                self.add(&field.shape, start + field.offset)?;
            }
        }
        Some(())
    }

    /// Gives a word its leaf, unless another variant has given it a different one.
    fn set(&mut self, word: usize, leaf: Leaf) -> Option<()> {
        let known = self.leaves.get_mut(word)?;
        if known.as_ref().is_some_and(|known| *known != leaf) {
            return None;
        }
        *known = Some(leaf);
        Some(())
    }
}
