//! Turns the compiler's types into the runtime's shapes, and its constants into words, and owns the results.
#![expect(unsafe_code, reason = "the image vouches for its arena and its shapes")]

use std::sync::Arc;

use foldhash::HashMap;
use kl_compiler::bytecode::{self, Constant, Type, TypeId, TypeKind, WordKind};
use kl_runtime::arena::{Arena, ArenaRef};
use kl_runtime::value::{
    Aggregate, Body, Class, ClassRef, Constants, Field, Form, Shape, ShapeKind, ShapeRef, Variant, Word, record,
};

use super::defaults::default_value;

/// The owner of everything in an image that values, states and compiled code point to.
pub(super) struct Storage {
    shapes: Box<[ShapeRef]>,
    /// The word of each folded value, by the address at which the program keeps that value and by its type.
    folded: HashMap<(usize, TypeId), Word>,
    /// Freeing a constant reads its class, so this field must be dropped before the arena.
    constants: Constants,
    arena: Arena,
}

/// The shapes of a session, by the numbers of their types. They are never freed.
#[derive(Default)]
pub(crate) struct SessionShapes(HashMap<u32, ShapeRef>);

impl Storage {
    /// Makes the shape of each type.
    pub(super) fn new(types: &[Type]) -> Storage {
        Storage::with_known(types, |_| None)
    }

    /// Makes the shape of each type that is new to a session.
    pub(super) fn in_session(types: &[Type], numbers: &[Option<u32>], shapes: &mut SessionShapes) -> Storage {
        let mut storage = Storage::with_known(types, |index| shapes.0.get(&(*numbers.get(index)?)?).copied());
        for ((ty, &shape), number) in types.iter().zip(&storage.shapes).zip(numbers) {
            let is_alike = shape.words == ty.words.len() && shape.counted == counted(&ty.words);
            assert!(is_alike, "`{}` has one layout in all the entries of a session", ty.name);
            shapes.0.extend(number.map(|number| (number, shape)));
        }
        // SAFETY: the new arena is dropped with its image, as the old one would have been. The old one, which holds
        // the shapes, is forgotten, so those outlive every later image.
        std::mem::forget(std::mem::replace(&mut storage.arena, unsafe { Arena::new() }));
        storage
    }

    /// `known` returns the shape that the type at an index has already, if it has one.
    fn with_known(types: &[Type], known: impl Fn(usize) -> Option<ShapeRef>) -> Storage {
        // SAFETY: the arena is dropped with its image, after the constants, and its items have no destructor that
        // follows an `ArenaRef`. Outside the image, the pointers are held by its engine, which owns the image, and by
        // values and states. Those belong to a run, which holds the engine until it has freed the last of them.
        let mut arena = unsafe { Arena::new() };
        let mut declare = |ty: &Type| arena.add(Shape::declare(ty.name.clone(), ty.words.len(), counted(&ty.words)));
        let shapes = types.iter().enumerate().map(|(index, ty)| known(index).unwrap_or_else(|| declare(ty))).collect();
        let mut storage = Storage { shapes, folded: HashMap::default(), constants: Constants::default(), arena };
        for (index, ty) in types.iter().enumerate().filter(|&(index, _)| known(index).is_none()) {
            let kind = storage.kind(ty, types);
            // SAFETY: the shape's words and its kind both come from the compiler's one layout of the type.
            unsafe { storage.shapes[index].define(kind) };
        }
        storage
    }

    #[inline]
    pub(super) fn shape(&self, ty: TypeId) -> ShapeRef {
        self.shapes[ty.index()]
    }

    pub(super) fn add<T: Send + Sync + 'static>(&mut self, item: T) -> ArenaRef<T> {
        self.arena.add(item)
    }

    /// Returns the word of a constant. A constant of several words has the same value in each.
    pub(super) fn constant(&mut self, constant: &Constant, ty: TypeId, types: &[Type]) -> Word {
        let shape = self.shape(ty);
        let fits = "a constant is within the limits of a value";
        match constant {
            Constant::Int(int) => *int as Word,
            Constant::Float(float) => float.to_bits(),
            Constant::Bool(truth) => Word::from(*truth),
            Constant::Function(function) => record::bare(function.0.into()),
            Constant::Zero => 0,
            Constant::String(text) => self.constants.string(text).expect(fits),
            Constant::Data(data) => *self
                .folded
                .entry((Arc::as_ptr(data).addr(), ty))
                .or_insert_with(|| self.constants.data(&default_value(data, ty, types), shape).expect(fits)),
            Constant::Empty => self.constants.empty(shape).expect(fits),
        }
    }

    fn class(&mut self, tag: u64, body: Body) -> ClassRef {
        self.arena.add(Class { tag, body })
    }

    fn kind(&mut self, ty: &Type, types: &[Type]) -> ShapeKind {
        match &ty.kind {
            TypeKind::Int => ShapeKind::Int,
            TypeKind::Float => ShapeKind::Float,
            TypeKind::Bool => ShapeKind::Bool,
            TypeKind::String => ShapeKind::String,
            TypeKind::Bytes => ShapeKind::Bytes,
            TypeKind::Function => ShapeKind::Function,
            TypeKind::Handle(arguments) => ShapeKind::Handle(arguments.iter().map(|&ty| self.shape(ty)).collect()),
            TypeKind::List(item) => {
                let item = self.shape(*item);
                ShapeKind::List { item, class: self.class(0, Body::List { item }) }
            }
            TypeKind::Map(key, value) => {
                let key = self.shape(*key);
                let value = self.shape(*value);
                ShapeKind::Map { key, value, class: self.class(0, Body::Map { key, value }) }
            }
            TypeKind::Aggregate(aggregate) => ShapeKind::Aggregate(Aggregate {
                name: aggregate.name.clone(),
                form: match aggregate.form {
                    bytecode::Form::Tuple => Form::Tuple,
                    bytecode::Form::Struct | bytecode::Form::Captures | bytecode::Form::Frame => Form::Struct,
                    bytecode::Form::Opaque => Form::Opaque,
                    bytecode::Form::Enum => Form::Enum,
                    bytecode::Form::Option => Form::Option,
                },
                boxed: aggregate.boxed,
                tag_member: aggregate.tag_member.clone(),
                variants: aggregate.variants.iter().map(|each| self.variant(each, aggregate.boxed, types)).collect(),
            }),
        }
    }

    fn variant(&mut self, variant: &bytecode::Variant, boxed: bool, types: &[Type]) -> Variant {
        let record = || Body::Record { words: variant.record.len(), counted: counted(&variant.record) };
        let class = (boxed && !variant.record.is_empty()).then(|| self.class(variant.tag, record()));
        let fields = |hidden: bool| {
            variant.fields.iter().filter(|field| field.hidden == hidden).map(|field| self.field(field, types)).collect()
        };
        Variant {
            name: variant.name.clone(),
            renamed: variant.data_name.clone(),
            comment: variant.comment.clone(),
            fields: fields(false),
            hidden: fields(true),
            class,
        }
    }

    fn field(&self, field: &bytecode::Field, types: &[Type]) -> Field {
        Field {
            name: field.name.clone(),
            renamed: field.data_name.clone(),
            comment: field.comment.clone(),
            shape: self.shape(field.ty),
            offset: field.offset,
            default: field.default.as_ref().map(|default| default_value(default, field.ty, types)),
        }
    }
}

/// Returns the offsets of the counted words.
fn counted(words: &[WordKind]) -> Box<[u32]> {
    (0..).zip(words).filter(|(_, kind)| **kind == WordKind::Counted).map(|(offset, _)| offset).collect()
}
