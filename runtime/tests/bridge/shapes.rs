//! Builds shapes as the compiler lays them out, except that every enum is boxed.
#![expect(unsafe_code, reason = "the tests define shapes by hand")]

use std::cell::RefCell;
use std::sync::{Mutex, MutexGuard, PoisonError};

use kl_runtime::arena::{Arena, ArenaRef};
use kl_runtime::value::{
    Aggregate, Body, Class, DefaultValue, Field, Form, Shape, ShapeKind, ShapeRef, Variant, object,
};

/// The shapes of one test. It must be the first variable of the test, so that it outlives every value.
pub(crate) struct Shapes {
    pub(crate) int: ShapeRef,
    pub(crate) float: ShapeRef,
    pub(crate) bool: ShapeRef,
    pub(crate) string: ShapeRef,
    pub(crate) bytes: ShapeRef,
    pub(crate) unit: ShapeRef,
    pub(crate) function: ShapeRef,
    arena: RefCell<Arena>,
    live_before: i64,
    /// Objects are counted for the whole process, so the tests take turns.
    _turn: MutexGuard<'static, ()>,
}

/// Lays fields out one after another from `start`, and returns them with the end and the counted words.
fn lay_out(fields: &[(&str, ShapeRef)], start: usize) -> (Vec<Field>, usize, Box<[u32]>) {
    let mut end = start;
    let mut counted = Vec::new();
    let mut laid_out = Vec::new();
    for &(name, shape) in fields {
        laid_out.push(Field {
            name: name.into(),
            renamed: None,
            comment: String::new(),
            shape,
            offset: end,
            default: None,
        });
        counted.extend(shape.counted.iter().map(|word| end as u32 + word));
        end += shape.words;
    }
    (laid_out, end, counted.into())
}

fn unnamed(shapes: &[ShapeRef]) -> Vec<(&'static str, ShapeRef)> {
    shapes.iter().map(|&shape| ("", shape)).collect()
}

fn aggregate(name: &str, form: Form, boxed: bool, variants: Vec<Variant>) -> ShapeKind {
    ShapeKind::Aggregate(Aggregate { name: name.into(), form, boxed, tag_member: None, variants: variants.into() })
}

fn define(shape: ShapeRef, kind: ShapeKind) -> ShapeRef {
    // SAFETY: each builder in this file derives a shape's words, its classes and its fields from one layout.
    unsafe { shape.define(kind) };
    shape
}

impl Shapes {
    pub(crate) fn new() -> Shapes {
        static TURN: Mutex<()> = Mutex::new(());
        let turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        object::start_counting();
        // SAFETY: each test makes its `Shapes` first, so it drops them after all of its values.
        let mut arena = unsafe { Arena::new() };
        let mut word =
            |name: &str, counted: &[u32], kind| define(arena.add(Shape::declare(name.into(), 1, counted.into())), kind);
        Shapes {
            int: word("int", &[], ShapeKind::Int),
            float: word("float", &[], ShapeKind::Float),
            bool: word("bool", &[], ShapeKind::Bool),
            string: word("string", &[0], ShapeKind::String),
            bytes: word("bytes", &[0], ShapeKind::Bytes),
            function: word("fn()", &[0], ShapeKind::Function),
            unit: Shape::unit(),
            arena: RefCell::new(arena),
            live_before: object::live_objects(),
            _turn: turn,
        }
    }

    fn add<T: Send + Sync + 'static>(&self, item: T) -> ArenaRef<T> {
        self.arena.borrow_mut().add(item)
    }

    /// Declares a type that is one counted word.
    pub(crate) fn declare(&self, name: &str) -> ShapeRef {
        self.add(Shape::declare(name.into(), 1, [0].into()))
    }

    pub(crate) fn list(&self, item: ShapeRef) -> ShapeRef {
        let class = self.add(Class { tag: 0, body: Body::List { item } });
        define(self.declare(&format!("List<{}>", item.name)), ShapeKind::List { item, class })
    }

    pub(crate) fn map(&self, key: ShapeRef, value: ShapeRef) -> ShapeRef {
        let class = self.add(Class { tag: 0, body: Body::Map { key, value } });
        define(self.declare(&format!("Map<{}, {}>", key.name, value.name)), ShapeKind::Map { key, value, class })
    }

    pub(crate) fn handle(&self, name: &str, argument: ShapeRef) -> ShapeRef {
        define(self.declare(&format!("{name}<{}>", argument.name)), ShapeKind::Handle([argument].into()))
    }

    pub(crate) fn option(&self, content: ShapeRef) -> ShapeRef {
        let (fields, words, counted) = lay_out(&[("", content)], 1);
        let none = Variant::new("None", [].into(), None);
        let some = Variant::new("Some", fields.into(), None);
        let shape = self.add(Shape::declare(format!("Option<{}>", content.name), words, counted));
        define(shape, aggregate("Option", Form::Option, false, vec![none, some]))
    }

    pub(crate) fn tuple(&self, parts: &[ShapeRef]) -> ShapeRef {
        let names: Vec<&str> = parts.iter().map(|part| part.name.as_str()).collect();
        self.unboxed(&format!("({})", names.join(", ")), Form::Tuple, &unnamed(parts))
    }

    /// Builds a struct. An `int` field whose name is written as `name=7` has that default.
    pub(crate) fn structure(&self, name: &str, fields: &[(&str, ShapeRef)]) -> ShapeRef {
        self.unboxed(name, Form::Struct, fields)
    }

    pub(crate) fn opaque(&self, name: &str, content: ShapeRef) -> ShapeRef {
        self.unboxed(name, Form::Opaque, &[("_content", content)])
    }

    pub(crate) fn set(&self, item: ShapeRef) -> ShapeRef {
        self.opaque("Set", self.map(item, self.unit))
    }

    fn unboxed(&self, name: &str, form: Form, fields: &[(&str, ShapeRef)]) -> ShapeRef {
        let (mut fields, words, counted) = lay_out(fields, 0);
        for field in &mut fields {
            if let Some((name, default)) = field.name.clone().split_once('=') {
                assert!(field.shape == self.int);
                field.name = name.into();
                field.default = Some(DefaultValue::Scalar(default.parse().unwrap()));
            }
        }
        let variant = Variant::new("", fields.into(), None);
        define(self.add(Shape::declare(name.into(), words, counted)), aggregate(name, form, false, vec![variant]))
    }

    fn boxed_variant(&self, tag: u64, name: &str, fields: &[(&str, ShapeRef)]) -> Variant {
        let (fields, words, counted) = lay_out(fields, 0);
        let class = (words > 0).then(|| self.add(Class { tag, body: Body::Record { words, counted } }));
        Variant::new(name, fields.into(), class)
    }

    /// Defines a shape from [`Shapes::declare`] as a boxed struct, which may refer to itself.
    pub(crate) fn define_struct(&self, shape: ShapeRef, fields: &[(&str, ShapeRef)]) -> ShapeRef {
        define(shape, aggregate(&shape.name, Form::Struct, true, vec![self.boxed_variant(0, "", fields)]))
    }

    /// Defines a shape from [`Shapes::declare`] as an enum, which may refer to itself.
    pub(crate) fn define_enum(&self, shape: ShapeRef, variants: &[(&str, &[ShapeRef])]) -> ShapeRef {
        let variants = (0..).zip(variants).map(|(tag, (name, fields))| self.boxed_variant(tag, name, &unnamed(fields)));
        define(shape, aggregate(&shape.name, Form::Enum, true, variants.collect()))
    }

    pub(crate) fn enumeration(&self, name: &str, variants: &[(&str, &[ShapeRef])]) -> ShapeRef {
        self.define_enum(self.declare(name), variants)
    }

    pub(crate) fn json(&self) -> ShapeRef {
        let value = self.declare("Value");
        self.define_enum(
            value,
            &[
                ("Null", &[]),
                ("Bool", &[self.bool]),
                ("Int", &[self.int]),
                ("Float", &[self.float]),
                ("String", &[self.string]),
                ("Array", &[self.list(value)]),
                ("Object", &[self.map(self.string, value)]),
            ],
        )
    }
}

impl Drop for Shapes {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            assert_eq!(object::live_objects(), self.live_before, "the test leaked objects, or freed some twice");
        }
    }
}
