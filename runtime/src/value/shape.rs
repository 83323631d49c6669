//! What the runtime knows of a type: enough to free, compare, hash and print its values.

use std::any::TypeId;
use std::sync::{LazyLock, OnceLock};

use super::Word;
use super::flat::Flat;
use crate::arena::ArenaRef;

pub type ShapeRef = ArenaRef<Shape>;
pub type ClassRef = ArenaRef<Class>;

/// A type at run time. Shapes refer to one another in cycles, so they are declared first and defined afterwards.
pub struct Shape {
    /// The type as a script writes it.
    pub name: String,
    pub words: usize,
    /// The offsets of the words that may point to an object, which do not depend on an enum's variant.
    pub counted: Box<[u32]>,
    /// Only [`Shape::define`] sets this.
    pub(super) kind: OnceLock<ShapeKind>,
    /// This is worked out when values of the shape are first compared or hashed.
    pub(super) flat: OnceLock<Option<Flat>>,
}

pub enum ShapeKind {
    Int,
    Float,
    Bool,
    String,
    Bytes,
    List {
        item: ShapeRef,
        class: ClassRef,
    },
    Map {
        key: ShapeRef,
        value: ShapeRef,
        class: ClassRef,
    },
    Aggregate(Aggregate),
    Function,
    /// An object of the runtime, such as a mailbox, with its type arguments.
    Handle(Box<[ShapeRef]>),
}

/// A tuple, a struct or an enum. An unboxed enum starts with its tag; a boxed one is a [`super::record`].
pub struct Aggregate {
    /// The declared name, without type arguments.
    pub name: String,
    pub form: Form,
    pub boxed: bool,
    /// The member that holds the variant's name in data formats, if the enum is declared with `as`.
    pub tag_member: Option<String>,
    pub variants: Box<[Variant]>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Tuple,
    Struct,
    /// A struct of the library that scripts see as a handle.
    Opaque,
    Enum,
    /// An option is never boxed: its tag is 0 for `None` and 1 for `Some`, and the content follows it.
    Option,
}

pub struct Variant {
    pub name: String,
    /// The name that `as` gives the variant. Data formats use [`Variant::data_name`].
    pub renamed: Option<String>,
    /// The `///` comment of the variant, or of the struct. It is empty unless the program reads flags.
    pub comment: String,
    pub fields: Box<[Field]>,
    /// The fields that comparing, hashing, printing and converting skip. The default of each is all zeros.
    pub hidden: Box<[Field]>,
    /// The class of the variant's record, if the aggregate is boxed and the variant has fields.
    pub class: Option<ClassRef>,
}

pub struct Field {
    /// The name, which is empty for a field of a tuple and for an unnamed field of a variant.
    pub name: String,
    /// The name that `as` gives the field. Data formats use [`Field::data_name`].
    pub renamed: Option<String>,
    /// The `///` comment of the field. It is empty unless the program reads flags.
    pub comment: String,
    pub shape: ShapeRef,
    /// The offset in words, from the start of the value or of its record's fields.
    pub offset: usize,
    pub default: Option<DefaultValue>,
}

/// The default of a field, or a folded constant. Its shape says what each part is.
pub enum DefaultValue {
    /// An `int`, a `float` or a `bool`.
    Scalar(Word),
    /// A `string`, or `bytes`.
    Text(Box<str>),
    /// The number of a function that captures nothing.
    Function(u32),
    /// A tag and the fields that are not hidden, or the items of a list, or the keys and values of a map in turns.
    Compound(u32, Box<[DefaultValue]>),
    /// The value in the run's constant slot of this number. It is only ever the whole default of a field.
    Computed(u32),
}

/// The description that all objects of one kind share, by which they are walked and freed.
#[repr(C)]
pub struct Class {
    /// The variant of a record's enum, or the function of its closure. Other objects have 0.
    pub tag: u64,
    pub body: Body,
}

pub enum Body {
    Record {
        words: usize,
        counted: Box<[u32]>,
    },
    Text,
    List {
        item: ShapeRef,
    },
    Map {
        key: ShapeRef,
        value: ShapeRef,
    },
    Handle {
        /// The type of the Rust value in the object.
        type_id: TypeId,
        /// Drops the Rust value in a dead object, and returns the size of the whole object.
        drop: unsafe fn(Word) -> usize,
    },
}

impl Aggregate {
    /// The tag of an option's `None`.
    pub const NONE: usize = 0;
    /// The tag of an option's `Some`.
    pub const SOME: usize = 1;

    /// Returns whether this is the library's `Set`, whose one field is a map from the items to `()`.
    pub(crate) fn is_set(&self) -> bool {
        self.form == Form::Opaque && self.name == "Set"
    }
}

impl Variant {
    /// Returns a variant that has no hidden field, and no other name in data formats.
    pub fn new(name: &str, fields: Box<[Field]>, class: Option<ClassRef>) -> Variant {
        Variant { name: name.into(), renamed: None, comment: String::new(), fields, hidden: [].into(), class }
    }

    /// Returns the name that data formats such as JSON know the variant by.
    #[inline]
    pub fn data_name(&self) -> &str {
        self.renamed.as_ref().unwrap_or(&self.name)
    }

    /// Returns whether the variant has fields, and they have names.
    #[inline]
    pub fn has_named_fields(&self) -> bool {
        self.fields.first().is_some_and(|field| !field.name.is_empty())
    }
}

impl Field {
    /// Returns the name that data formats such as JSON know the field by.
    #[inline]
    pub fn data_name(&self) -> &str {
        self.renamed.as_ref().unwrap_or(&self.name)
    }
}

impl Shape {
    pub fn declare(name: String, words: usize, counted: Box<[u32]>) -> Shape {
        Shape { name, words, counted, kind: OnceLock::new(), flat: OnceLock::new() }
    }

    #[inline]
    pub fn kind(&self) -> &ShapeKind {
        self.kind.get().expect("every shape is defined before a script runs")
    }

    #[inline]
    pub fn is_bool(&self) -> bool {
        matches!(self.kind.get(), Some(ShapeKind::Bool))
    }

    /// Returns the bytes that a value takes in a list. A `bool` takes one, which is 0 or 1.
    #[inline]
    pub fn item_bytes(&self) -> usize {
        if self.is_bool() { 1 } else { self.words * size_of::<Word>() }
    }

    /// Panics unless a place of this shape can hold a value of that one. Each type of a program has one shape. But
    /// a plain function can stand in for a pausable one, and the runtime has shapes of its own for `int` and `()`.
    #[inline(always)]
    pub(crate) fn expect_to_hold(&self, value: &Shape) {
        #[cold]
        fn expect_alike(place: &Shape, value: &Shape) {
            let are_alike = matches!(
                (place.kind(), value.kind()),
                (ShapeKind::Function, ShapeKind::Function) | (ShapeKind::Int, ShapeKind::Int)
            );
            let are_empty = place.words == 0 && value.words == 0;
            assert!(are_alike || are_empty, "a `{}` cannot be stored as a `{}`", value.name, place.name);
        }
        if !std::ptr::eq(self, value) {
            expect_alike(self, value);
        }
    }

    /// Returns the shape of `()`.
    pub fn unit() -> ShapeRef {
        static UNIT: LazyLock<Shape> = LazyLock::new(|| {
            let variants = [Variant::new("", [].into(), None)].into();
            let tuple = Aggregate { name: String::new(), form: Form::Tuple, boxed: false, tag_member: None, variants };
            Shape { kind: ShapeKind::Aggregate(tuple).into(), ..Shape::declare("()".into(), 0, [].into()) }
        });
        ShapeRef::from_static(&UNIT)
    }

    /// Returns the shape of `int`.
    pub fn int() -> ShapeRef {
        static INT: LazyLock<Shape> =
            LazyLock::new(|| Shape { kind: ShapeKind::Int.into(), ..Shape::declare("int".into(), 1, [].into()) });
        ShapeRef::from_static(&INT)
    }

    /// Returns the shape of `bytes`.
    pub(crate) fn bytes() -> ShapeRef {
        static BYTES: LazyLock<Shape> =
            LazyLock::new(|| Shape { kind: ShapeKind::Bytes.into(), ..Shape::declare("bytes".into(), 1, [0].into()) });
        ShapeRef::from_static(&BYTES)
    }

    /// Returns a shape for a handle of any type, which no script sees.
    pub(crate) fn any_handle() -> ShapeRef {
        static HANDLE: LazyLock<Shape> = LazyLock::new(|| Shape {
            kind: ShapeKind::Handle([].into()).into(),
            ..Shape::declare("handle".into(), 1, [0].into())
        });
        ShapeRef::from_static(&HANDLE)
    }

    /// Returns whether a value is a function. Lowering uses the handle type `fn` for one whose type does not matter.
    pub fn is_function(&self) -> bool {
        matches!(self.kind(), ShapeKind::Function) || self.name == "fn"
    }

    /// Returns the shape of a struct's field, or of a field of an enum's last variant, such as the content of an
    /// option.
    #[inline]
    pub fn field(&self, index: usize) -> ShapeRef {
        match self.kind() {
            ShapeKind::Aggregate(Aggregate { variants, .. }) => variants[variants.len() - 1].fields[index].shape,
            _ => unreachable!("{} has no fields", self.name),
        }
    }

    /// Returns the fields of a struct, or `None` for any other shape.
    #[inline]
    pub(crate) fn struct_fields(&self) -> Option<&[Field]> {
        match self.kind() {
            ShapeKind::Aggregate(Aggregate { form: Form::Struct, variants, .. }) => Some(&variants[0].fields),
            _ => None,
        }
    }

    #[inline]
    pub(crate) fn is_option(&self) -> bool {
        matches!(self.kind(), ShapeKind::Aggregate(Aggregate { form: Form::Option, .. }))
    }

    /// Returns the content of any number of options, or the shape itself if it is no option.
    #[inline]
    pub fn inside_options(&self) -> &Shape {
        let mut shape = self;
        while let ShapeKind::Aggregate(Aggregate { form: Form::Option, variants, .. }) = shape.kind() {
            shape = &variants[Aggregate::SOME].fields[0].shape;
        }
        shape
    }

    /// Returns whether this is `Mailbox<T>`. Only the library declares handles, so the name suffices.
    pub fn is_mailbox(&self) -> bool {
        matches!(self.kind(), ShapeKind::Handle(_)) && self.name.starts_with("Mailbox<")
    }

    /// Returns a type argument of a handle, such as the messages of a mailbox.
    #[inline]
    pub fn argument(&self, index: usize) -> ShapeRef {
        match self.kind() {
            ShapeKind::Handle(arguments) => arguments[index],
            _ => unreachable!("{} is not a handle", self.name),
        }
    }
}
