//! Builds `==` and `<` for the type at hand, if its values are unboxed and hold only numbers and texts.
//!
//! Such values compare word by word. An enum starts with its tag, and the words that a variant does not use are zero.

use kl_compiler::bytecode::{Binary, Type, TypeId, TypeKind, WordKind};

use super::builder::{Builder, Expect};
use crate::engines::jit::ssa::{Edge, Exit, Op, Value};

/// Returns whether each counted word of the type is a text, and every field takes part in comparisons.
pub(super) fn compares_by_words(ty: TypeId, types: &[Type]) -> bool {
    /// Types share their parts, so a walk of fields without words could take exponential time.
    const MOST_PARTS: usize = 200;
    let mut pending = vec![ty];
    for _ in 0..MOST_PARTS {
        let Some(part) = pending.pop() else { return true };
        match &types[part.index()].kind {
            TypeKind::Int | TypeKind::Float | TypeKind::Bool | TypeKind::String | TypeKind::Bytes => {}
            TypeKind::Aggregate(aggregate) if !aggregate.boxed => {
                let fields = aggregate.variants.iter().flat_map(|variant| &variant.fields);
                if fields.clone().any(|field| field.hidden) {
                    return false;
                }
                pending.extend(fields.map(|field| field.ty));
            }
            _ => return false,
        }
    }
    false
}

impl Builder<'_> {
    pub(super) fn are_equal(&mut self, kinds: &[WordKind], left: &[Value], right: &[Value]) -> Value {
        let end = self.new_block(false);
        let mut are_equal = self.int(1);
        for (position, &kind) in kinds.iter().enumerate() {
            if position > 0 {
                let (next, no) = (self.new_block(false), self.int(0));
                self.end(Exit::branch(are_equal, Edge::bare(next), Edge { to: end, args: vec![no] }));
                self.block = next;
            }
            are_equal = self.words_are_equal(kind, left[position], right[position]);
        }
        self.go(end, &[are_equal]);
        self.join(end, &[WordKind::Int])[0]
    }

    fn words_are_equal(&mut self, kind: WordKind, a: Value, b: Value) -> Value {
        match kind {
            WordKind::Int => self.apply(Binary::Equal, a, b),
            WordKind::Float => self.apply(Binary::FloatEqual, a, b),
            WordKind::Counted => self.texts_are_equal(a, b),
        }
    }

    /// `operator` is `Less` or `LessOrEqual`. The first words that differ decide.
    pub(super) fn are_in_order(
        &mut self,
        operator: Binary,
        kinds: &[WordKind],
        left: &[Value],
        right: &[Value],
    ) -> Value {
        let Some((&kind, later)) = kinds.split_first() else {
            return self.int((operator == Binary::LessOrEqual).into());
        };
        let (a, b) = (left[0], right[0]);
        if later.is_empty() {
            return self.words_are_in_order(operator, kind, a, b);
        }
        let are_equal = self.words_are_equal(kind, a, b);
        self.choose(
            are_equal,
            Expect::Either,
            |this| this.are_in_order(operator, later, &left[1..], &right[1..]),
            |this| this.words_are_in_order(Binary::Less, kind, a, b),
        )
    }

    fn words_are_in_order(&mut self, operator: Binary, kind: WordKind, a: Value, b: Value) -> Value {
        match kind {
            WordKind::Int => self.apply(operator, a, b),
            WordKind::Float if operator == Binary::Less => self.apply(Binary::FloatLess, a, b),
            WordKind::Float => self.apply(Binary::FloatLessOrEqual, a, b),
            WordKind::Counted => self.texts_are_in_order(operator, a, b),
        }
    }

    fn is_short_constant(&self, text: Value) -> bool {
        self.graph.as_int(text).is_some()
    }

    /// A text that fits in its word is always there, so only two long texts can be equal without being the same word.
    fn texts_are_equal(&mut self, a: Value, b: Value) -> Value {
        let are_same = self.apply(Binary::Equal, a, b);
        if self.is_short_constant(a) || self.is_short_constant(b) {
            return are_same;
        }
        let both = self.apply(Binary::Or, a, b);
        let are_long = self.is_positive(both);
        self.choose(are_long, Expect::Either, |this| this.add(Op::TextsAreEqual, &[a, b]), |_| are_same)
    }

    fn texts_are_in_order(&mut self, operator: Binary, a: Value, b: Value) -> Value {
        let [left, right] = [a, b].map(|text| self.sort_key(text));
        let by_keys = |this: &mut Self| {
            if operator == Binary::Less {
                return this.add(Op::Below, &[left, right]);
            }
            let is_after = this.add(Op::Below, &[right, left]);
            this.apply_int(Binary::Equal, is_after, 0)
        };
        if self.is_short_constant(a) || self.is_short_constant(b) {
            return by_keys(self);
        }
        let are_tied = self.apply(Binary::Equal, left, right);
        let is_long = self.is_positive(a);
        let needs_all_bytes = self.apply(Binary::And, are_tied, is_long);
        let by_bytes = |this: &mut Self| {
            let order = this.add(Op::CompareTexts, &[a, b]);
            this.apply_int(operator, order, 0)
        };
        self.choose(needs_all_bytes, Expect::Either, by_bytes, by_keys)
    }
}
