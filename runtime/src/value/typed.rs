//! Values of any type, owned or borrowed, together with their shapes: the safe interface to raw words.
//!
//! Both types keep one invariant: the words are a value of the shape, in which any part may be a placeholder, and each
//! counted word is valid. A [`Value`] owns one reference through each of its counted words.
#![expect(unsafe_code, reason = "values are raw words that point to counted objects")]

use std::marker::PhantomData;
use std::mem::ManuallyDrop;

use super::object::Constant;
use super::{
    Aggregate, Body, Field, Form, List, Map, NotSendOrSync, Shape, ShapeKind, ShapeRef, Text, View, Word, object,
    record,
};

#[derive(Clone, Copy)]
pub struct ValueRef<'a> {
    shape: ShapeRef,
    words: &'a [Word],
    _not_send: NotSendOrSync,
}

/// A value of up to this many words needs no allocation.
const INLINE_WORDS: usize = 4;

/// Taking, putting and dropping a value never take its address, so one that passes through a native stays in registers.
pub struct Value {
    shape: ShapeRef,
    /// The value's words if they fit. Otherwise the first is the address of a boxed slice of them.
    inline: [Word; INLINE_WORDS],
    _not_send: NotSendOrSync,
}

impl Shape {
    /// Completes a shape from [`Shape::declare`]. Every access to a value trusts what this says of its words.
    ///
    /// # Safety
    /// The kind agrees with the shape's words: its classes describe the objects that they point to, and its fields
    /// lie within them or within those objects.
    pub unsafe fn define(&self, kind: ShapeKind) {
        assert!(self.kind.set(kind).is_ok(), "a shape is defined once");
    }
}

impl<'a> ValueRef<'a> {
    /// # Safety
    /// `words` points to a value of this shape, or to a placeholder, that its owner keeps unchanged for `'a`.
    #[inline(always)]
    pub unsafe fn new(shape: ShapeRef, words: *const Word) -> ValueRef<'a> {
        // SAFETY: a value of this shape is `shape.words` initialised words, and these do not change for `'a`.
        let words = unsafe { std::slice::from_raw_parts(words, shape.words) };
        ValueRef { shape, words, _not_send: PhantomData }
    }

    #[inline]
    pub fn shape(self) -> ShapeRef {
        self.shape
    }

    #[inline]
    pub fn kind(self) -> &'a ShapeKind {
        self.borrowed_shape().kind()
    }

    #[inline(always)]
    pub(super) fn borrowed_shape(self) -> &'a Shape {
        // SAFETY: the value lives for `'a`, and the arena of a shape outlives every value of that shape.
        unsafe { &*self.shape.as_ptr() }
    }

    #[inline]
    pub fn words(self) -> &'a [Word] {
        self.words
    }

    #[inline]
    pub(super) fn counted(self) -> impl Iterator<Item = Word> {
        self.borrowed_shape().counted.iter().map(move |&offset| self.words[offset as usize])
    }

    /// Adds a reference to each object in the value. The caller must give those references an owner.
    #[inline]
    pub fn retain(self) {
        for word in self.counted() {
            // SAFETY: the value's owner keeps each of its counted words valid while it is borrowed.
            unsafe { object::retain(word) };
        }
    }

    /// # Safety
    /// The caller owns the value, and does not use it again.
    #[inline]
    pub unsafe fn release(self) {
        for word in self.counted() {
            // SAFETY: the value owns one reference through each counted word, and the caller gives up the value.
            unsafe { object::release(word) };
        }
    }

    /// Marks the value as shared, so that it may reach another task.
    #[inline]
    pub fn share(self) {
        for word in self.counted() {
            // SAFETY: the value's owner keeps each of its counted words valid while it is borrowed.
            unsafe { object::share(word) };
        }
    }

    #[inline(always)]
    pub fn to_owned(self) -> Value {
        self.retain();
        // SAFETY: the words are a value of this shape, and the copy takes the references that were just added.
        unsafe { Value::take(self.shape, self.words.as_ptr()) }
    }

    /// Opens the value one level deep.
    #[inline(always)]
    pub fn view(self) -> View<'a> {
        let kind = self.kind();
        if let ShapeKind::Aggregate(aggregate) = kind {
            return self.view_aggregate(aggregate).unwrap_or(View::Placeholder);
        }
        let word = &self.words[0];
        // SAFETY: zero is ruled out first, so the word is a valid text, list or map, whichever the shape says. The text
        // of a `string` is always UTF-8.
        unsafe {
            match kind {
                ShapeKind::Int => View::Int(*word as i64),
                ShapeKind::Float => View::Float(f64::from_bits(*word)),
                ShapeKind::Bool => View::Bool(*word != 0),
                _ if *word == 0 => View::Placeholder,
                ShapeKind::String => View::String(Text::borrow(word).as_str()),
                ShapeKind::Bytes => View::Bytes(Text::borrow(word).as_bytes()),
                ShapeKind::List { .. } => View::List(List::borrow(word)),
                ShapeKind::Map { .. } => View::Map(Map::borrow(word)),
                _ => View::Identity(*word),
            }
        }
    }

    /// Returns the hidden fields of a struct. A value of any other shape has none.
    pub(crate) fn hidden_fields(self) -> impl Iterator<Item = ValueRef<'a>> {
        let hidden = match self.view() {
            View::Aggregate { variant, fields, .. } => Some(Fields { fields: variant.hidden.iter(), ..fields }),
            _ => None,
        };
        hidden.into_iter().flatten()
    }

    /// Returns the number of the function that the value is, unless it is a placeholder.
    pub(crate) fn function(self) -> Option<u32> {
        assert!(self.shape.is_function());
        // SAFETY: the word of a function is a live record or a bare tag, if it is not zero.
        (self.words[0] != 0).then(|| unsafe { record::tag(self.words[0]) } as u32)
    }

    /// Returns what a closure has captured.
    ///
    /// # Panics
    /// If the record of its captures is not of this shape.
    pub(crate) fn captures(self, record: ShapeRef) -> Fields<'a> {
        let ShapeKind::Aggregate(aggregate) = ValueRef { shape: record, ..self }.kind() else { unreachable!() };
        let is_closure = self.shape.is_function() && object::is_object(self.words[0]);
        // SAFETY: the word of a function points to a live record if it is an object.
        let class = is_closure.then(|| unsafe { object::class(self.words[0]) });
        assert!(class.is_some() && class == aggregate.variants[0].class);
        Fields { fields: aggregate.variants[0].fields.iter(), words: record::fields(self.words[0]), value: PhantomData }
    }

    /// Opens a value whose shape is `aggregate`, or returns `None` for a placeholder that has no variant.
    #[inline(always)]
    fn view_aggregate(self, aggregate: &'a Aggregate) -> Option<View<'a>> {
        let (tag, words) = match (aggregate.boxed, aggregate.form) {
            (true, _) if self.words[0] == 0 => return None,
            // SAFETY: the valid word of a boxed aggregate is a live record or a bare tag.
            (true, _) => (unsafe { record::tag(self.words[0]) }, record::fields(self.words[0]).cast_const()),
            (false, Form::Enum | Form::Option) => (self.words[0], self.words.as_ptr()),
            (false, _) => (0, self.words.as_ptr()),
        };
        let variant = aggregate.variants.get(tag as usize)?;
        let fields = Fields { fields: variant.fields.iter(), words, value: PhantomData };
        Some(View::Aggregate { aggregate, tag, variant, fields })
    }
}

/// The values of the fields of a tuple, a struct or a variant.
pub struct Fields<'a> {
    fields: std::slice::Iter<'a, Field>,
    words: *const Word,
    value: PhantomData<ValueRef<'a>>,
}

impl<'a> Iterator for Fields<'a> {
    type Item = ValueRef<'a>;

    #[inline]
    fn next(&mut self) -> Option<ValueRef<'a>> {
        let field = self.fields.next()?;
        // SAFETY: the field belongs to the variant that the value has, so a value of its shape lies at its offset. The
        // whole value is borrowed for `'a`, and a record does not change while a borrowed value refers to it.
        Some(unsafe { ValueRef::new(field.shape, self.words.add(field.offset)) })
    }
}

impl Value {
    /// Moves a value out of raw words.
    ///
    /// # Safety
    /// `words` points to a value of this shape, which the caller owns and gives up.
    #[inline(always)]
    pub unsafe fn take(shape: ShapeRef, words: *const Word) -> Value {
        // SAFETY: a value of this shape is `shape.words` initialised words, and no more than those are read.
        unsafe {
            let inline = match shape.words {
                0 => [0; INLINE_WORDS],
                1 => [*words, 0, 0, 0],
                // A wider load would wait for the stores that have often just made these words.
                len @ ..=INLINE_WORDS => {
                    [*words, words.add(1).read_volatile(), *words.add(2.min(len - 1)), *words.add(len - 1)]
                }
                len => [spill(std::slice::from_raw_parts(words, len).into()), 0, 0, 0],
            };
            Value { shape, inline, _not_send: PhantomData }
        }
    }

    /// Returns a value whose storage starts with this word.
    #[inline(always)]
    fn of_word(shape: ShapeRef, word: Word) -> Value {
        Value { shape, inline: [word, 0, 0, 0], _not_send: PhantomData }
    }

    /// Returns the byte that a list keeps for the value, if it is a `bool`.
    #[inline(always)]
    pub(super) fn as_bool_byte(&self) -> Option<u8> {
        self.shape.is_bool().then_some(self.inline[0] as u8)
    }

    /// Moves the value into raw words, without releasing what was there.
    ///
    /// # Safety
    /// `to` is valid for writing as many words as the value's shape has.
    #[inline(always)]
    pub unsafe fn put(self, to: *mut Word) {
        let Value { shape, inline: [first, second, third, fourth], .. } = *ManuallyDrop::new(self);
        // SAFETY: `to` has room for the shape's words, and each arm writes no others. The box of a wide value holds as
        // many, and is freed once, since the value is not dropped.
        unsafe {
            match shape.words {
                0 => {}
                1 => *to = first,
                len @ ..=INLINE_WORDS => {
                    *to = first;
                    *to.add(1) = second;
                    if len > 2 {
                        *to.add(2) = third;
                    }
                    if len > 3 {
                        *to.add(3) = fourth;
                    }
                }
                len => to.copy_from_nonoverlapping(unspill(first, len).as_ptr(), len),
            }
        }
    }

    pub fn unit() -> Value {
        Value::of_word(Shape::unit(), 0)
    }

    pub fn int(value: i64) -> Value {
        Value::of_word(Shape::int(), value as Word)
    }

    /// Returns an `int`, a `float` or a `bool`.
    ///
    /// # Panics
    /// If the shape is none of those, or the word of a `bool` is neither 0 nor 1.
    #[inline]
    pub fn scalar(shape: ShapeRef, word: Word) -> Value {
        assert!(matches!((shape.kind(), word), (ShapeKind::Int | ShapeKind::Float, _) | (ShapeKind::Bool, 0 | 1)));
        Value::of_word(shape, word)
    }

    /// Returns the function of this number, which captures nothing and has the type that the shape stands for.
    pub(crate) fn function(shape: ShapeRef, function: u32) -> Value {
        assert!(shape.is_function());
        Value::of_word(shape, record::bare(function.into()))
    }

    /// Returns the same object as a value of another shape: a record of captures or a function as a function, or a handle
    /// as a handle. The caller vouches for the signature or the type arguments, as it does for [`Value::handle`].
    pub(crate) fn retyped(self, shape: ShapeRef) -> Value {
        let is_handle = |shape: ShapeRef| matches!(shape.kind(), ShapeKind::Handle(_)) && !shape.is_function();
        let is_record = matches!(self.shape.kind(), ShapeKind::Aggregate(Aggregate { boxed: true, .. }));
        let is_function = shape.is_function() && (is_record || self.shape.is_function());
        assert!(is_function || (is_handle(shape) && is_handle(self.shape)));
        Value::of_word(shape, ManuallyDrop::new(self).inline[0])
    }

    /// Returns what a move leaves behind.
    #[inline]
    pub fn placeholder(shape: ShapeRef) -> Value {
        Value::of_word(shape, if shape.words > INLINE_WORDS { spill(vec![0; shape.words].into()) } else { 0 })
    }

    /// Returns a tuple or a struct, whose tag is 0, or a variant. Any values past those of the fields go to the hidden
    /// fields, which otherwise have their defaults.
    ///
    /// # Panics
    /// If the shape has no such variant, or `values` does not start with one value of the right shape for each field.
    #[inline]
    pub fn aggregate(shape: ShapeRef, tag: usize, values: impl IntoIterator<Item = Value>) -> Value {
        let ShapeKind::Aggregate(aggregate) = shape.kind() else { unreachable!("{} has no fields", shape.name) };
        let variant = &aggregate.variants[tag];
        // The value starts with placeholders as its fields, so that a panic below frees those that have been filled.
        let mut whole = Value::placeholder(shape);
        let words = if shape.words > INLINE_WORDS { whole.inline[0] as *mut Word } else { whole.inline.as_mut_ptr() };
        let first = match (variant.class, aggregate.boxed, aggregate.form) {
            (Some(class), ..) => record::blank(class),
            (None, true, _) => record::bare(tag as u64),
            (None, false, Form::Enum | Form::Option) => tag as Word,
            (None, false, _) => 0,
        };
        // SAFETY: the address is that of the new value's storage, which has at least one word whatever its shape.
        unsafe { words.write(first) };
        let start = if variant.class.is_some() { record::fields(first) } else { words };
        let mut values = values.into_iter();
        let put = |field: &Field, value: Value| {
            assert!(value.shape == field.shape, "each field has a value of its own shape");
            // SAFETY: the field lies within the new value or its new record, and is as wide as a value of its shape.
            unsafe { value.put(start.add(field.offset)) };
        };
        for field in &variant.fields {
            put(field, values.next().expect("each field has a value"));
        }
        for (field, value) in variant.hidden.iter().zip(values) {
            put(field, value);
        }
        whole
    }

    /// Turns a value, and all that it reaches, into a constant.
    ///
    /// # Panics
    /// If the value is not one counted word, or reaches a handle or an object that has another reference.
    pub(super) fn into_constant(self) -> Constant {
        assert!(self.shape.words == 1 && self.shape.counted.len() == 1, "a constant is one counted word");
        // SAFETY: the value's one word is counted and valid, and its reference is given up without a drop.
        unsafe { Constant::new(ManuallyDrop::new(self).inline[0]) }
    }

    #[inline(always)]
    pub fn borrow(&self) -> ValueRef<'_> {
        let words = if self.shape.words > INLINE_WORDS { self.inline[0] as *const Word } else { self.inline.as_ptr() };
        // SAFETY: a value of this shape lies at that address, and `self` owns it and does not change while it is borrowed.
        unsafe { ValueRef::new(self.shape, words) }
    }
}

impl Clone for Value {
    #[inline]
    fn clone(&self) -> Value {
        self.borrow().to_owned()
    }
}

impl Drop for Value {
    #[inline(always)]
    fn drop(&mut self) {
        /// # Safety
        /// The words are the storage of a value of this shape, which the caller owns and gives up.
        #[inline(never)]
        unsafe fn release(shape: ShapeRef, first: Word, second: Word, third: Word, fourth: Word) {
            // SAFETY: the value lies in the words or in their box, as its shape says, and is released once.
            unsafe {
                if shape.words > INLINE_WORDS {
                    ValueRef::new(shape, unspill(first, shape.words).as_ptr()).release();
                } else {
                    ValueRef::new(shape, [first, second, third, fourth].as_ptr()).release();
                }
            }
        }
        if self.shape.words > INLINE_WORDS || !self.shape.counted.is_empty() {
            let [first, second, third, fourth] = self.inline;
            // SAFETY: a `Value` owns its references and its storage, and is not used after its drop.
            unsafe { release(self.shape, first, second, third, fourth) }
        }
    }
}

/// Returns the word by which a [`Value`] owns words that do not fit in it.
fn spill(words: Box<[Word]>) -> Word {
    Box::into_raw(words).cast::<Word>() as Word
}

/// # Safety
/// [`spill`] has made the word from `len` words, and the caller owns it and gives it up.
unsafe fn unspill(word: Word, len: usize) -> Box<[Word]> {
    // SAFETY: the word is the address of a boxed slice of this length, which nothing else owns.
    unsafe { Box::from_raw(std::ptr::slice_from_raw_parts_mut(word as *mut Word, len)) }
}

/// Returns an object equal to this one, to which the caller owns the only reference.
///
/// # Safety
/// `word` points to a record, a list or a map, whose reference the caller owns and gives up.
pub unsafe fn make_unique(mut word: Word) -> Word {
    // SAFETY: the object is live, and its class says which of the three it is. `List` and `Map` are transparent words
    // that own one reference, as `word` does.
    unsafe {
        match object::class(word).body {
            Body::List { .. } => (*(&raw mut word).cast::<List>()).make_unique(),
            Body::Map { .. } => (*(&raw mut word).cast::<Map>()).make_unique(),
            _ => word = record::make_unique(word),
        }
    }
    word
}

/// Copies words. Most values are a few words, for which a call to `memcpy` costs more than the copy.
///
/// # Safety
/// `from` is valid for reading `len` words, `to` is valid for writing as many, and the two do not overlap.
#[inline(always)]
pub unsafe fn copy_words(from: *const Word, to: *mut Word, len: usize) {
    // SAFETY: each arm reads and writes exactly `len` words, for which both pointers are valid and do not overlap.
    unsafe {
        match len {
            0 => {}
            1 => *to = *from,
            2..=4 => {
                // The words have often just been stored one by one, and a wider load would wait for those stores.
                for index in [0, 1, len - 2, len - 1] {
                    *to.add(index) = *from.add(index);
                }
            }
            _ => to.copy_from_nonoverlapping(from, len),
        }
    }
}
