//! What each name in the source was found to mean. Only the checker of an editor keeps this.

use foldhash::{HashMap, HashMapExt};

use super::item::Item;
use crate::source::Span;
use crate::tree::{DeclarationId, FunctionId, Type};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Meaning {
    Item(Item),
    Field {
        owner: DeclarationId,
        variant: u32,
        index: u32,
    },
    /// A variable or a parameter, by the name in its declaration.
    Variable(Span),
    /// A type parameter, by the name in its declaration.
    TypeParameter(Span),
    /// A loop, by the label before it.
    Loop(Span),
}

/// A type, with the function whose type parameters it may have.
#[derive(Clone, Copy)]
pub(crate) struct TypeIn {
    pub(crate) ty: Type,
    pub(crate) within: FunctionId,
}

#[derive(Clone, Copy)]
pub(crate) struct Variable {
    pub(crate) ty: TypeIn,
    /// What a description puts before its name, such as `var `.
    pub(crate) mark: &'static str,
}

/// What kind of name can stand in a place.
pub(crate) enum Expected {
    /// These variables are in scope.
    Value(Vec<Span>),
    /// These type parameters are in scope.
    Type(Vec<String>),
    Pattern,
    MemberOfItem(Item),
    MemberOfValue(TypeIn),
}

/// A body may be checked several times, and what the last round notes takes the place of the rest.
#[derive(Default)]
pub(crate) struct Index {
    /// The file that the editor shows. If it is in the library, all its bodies are checked.
    pub(crate) focus: Span,
    pub(crate) cursor: Option<u32>,
    /// What can stand at the cursor, if the checker has met a name there.
    pub(crate) expected: Option<Expected>,
    pub(crate) names: HashMap<Span, Meaning>,
    /// The names of fields are apart, since the `x` in `Point(x)` also names a variable.
    pub(crate) fields: HashMap<Span, Meaning>,
    /// The type that a field has where it is read.
    pub(crate) field_types: HashMap<Span, TypeIn>,
    pub(crate) variables: HashMap<Span, Variable>,
    /// Whether there is an error in a declaration, a signature or a constant.
    pub(crate) items_have_errors: bool,
    pub(crate) constants: HashMap<FunctionId, Type>,
}

impl Index {
    pub(crate) fn new(focus: Span, cursor: Option<u32>) -> Index {
        // Usual code has a name in about every 12 bytes. Growing to that size would take longer than filling it.
        let names = HashMap::with_capacity((focus.end - focus.start) as usize / 12);
        Index { focus, cursor, names, ..Index::default() }
    }

    pub(crate) fn name(&mut self, span: Span, meaning: Meaning) {
        let table = if let Meaning::Field { .. } = meaning { &mut self.fields } else { &mut self.names };
        table.insert(span, meaning);
    }

    pub(crate) fn item(&mut self, span: Span, item: Item) {
        self.name(span, Meaning::Item(item));
    }

    pub(crate) fn type_parameter(&mut self, span: Span, declaration: Span) {
        self.name(span, Meaning::TypeParameter(declaration));
    }

    pub(crate) fn variable(&mut self, span: Span, variable: Variable) {
        self.name(span, Meaning::Variable(span));
        self.variables.insert(span, variable);
    }

    pub(crate) fn expect(&mut self, name: Span, expected: impl FnOnce() -> Expected) {
        if self.cursor.is_some_and(|cursor| name.touches(cursor)) {
            self.expected = Some(expected());
        }
    }
}
