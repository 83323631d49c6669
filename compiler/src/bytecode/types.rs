//! Types as the engines need them: with no parameters left, and laid out in words.

use std::sync::Arc;

use super::id::TypeId;

pub struct Type {
    /// The name as a script writes it, cut short if it is long.
    pub name: String,
    pub words: Vec<WordKind>,
    pub kind: TypeKind,
}

/// A word keeps its kind whatever variant an enum has, so that values are retained and released without a look at
/// their tags. The words that a variant does not use are zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WordKind {
    Int,
    Float,
    /// May point to a counted object.
    Counted,
}

pub enum TypeKind {
    Int,
    Float,
    Bool,
    String,
    Bytes,
    List(TypeId),
    Map(TypeId, TypeId),
    Aggregate(Aggregate),
    /// A boxed aggregate whose tag is the function and whose fields are the captures.
    Function,
    /// An object of the runtime, with its type arguments.
    Handle(Vec<TypeId>),
}

pub struct Aggregate {
    pub name: String,
    pub form: Form,
    /// A boxed value is one word, which points to a record of the fields. Otherwise an enum's tag is its first word.
    pub boxed: bool,
    /// The member that holds the variant's name in data formats, if the enum is declared with `as`.
    pub tag_member: Option<String>,
    pub variants: Vec<Variant>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Tuple,
    Struct,
    Opaque,
    Enum,
    Option,
    /// What a closure has captured. The tag is its function.
    Captures,
    /// The variables of a crowded function. It never has a second holder.
    Frame,
}

pub struct Variant {
    pub name: String,
    /// The name in data formats, if `as` gives it one.
    pub data_name: Option<String>,
    /// The `///` comment, which is kept only for a program that reads flags.
    pub comment: String,
    pub tag: u64,
    pub fields: Vec<Field>,
    /// The words of its record, if the aggregate is boxed.
    pub record: Vec<WordKind>,
}

pub struct Field {
    /// The name, which is empty for a field of a tuple and for an unnamed field of a variant.
    pub name: String,
    /// The name in data formats, if `as` gives it one.
    pub data_name: Option<String>,
    /// The `///` comment, which is kept only for a program that reads flags.
    pub comment: String,
    /// Whether comparing, hashing, printing and converting skip the field. The default of such a field is all zeros.
    pub hidden: bool,
    pub ty: TypeId,
    /// The distance in words from the start of the value or of the record.
    pub offset: usize,
    pub default: Option<DefaultValue>,
}

/// The default of a field, or a folded constant. Its type says what each part is.
#[derive(Clone, Debug, PartialEq)]
pub enum DefaultValue {
    /// A value without parts. A string stands for `bytes` too.
    Scalar(Constant),
    /// A tag and the fields, or the items of a list, or the keys and values of a map in turns.
    Compound(u32, Vec<DefaultValue>),
    /// The value in the run's constant slot of this number. It is only ever the whole default of a field.
    Computed(u32),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Constant {
    Int(i64),
    Float(f64),
    Bool(bool),
    String(Box<str>),
    /// A function value that captures nothing.
    Function(super::id::FunctionId),
    /// A list, a map or a boxed aggregate that the compiler folded. No part of it is [`DefaultValue::Computed`].
    Data(Arc<DefaultValue>),
    /// An empty list or map, or a new frame that holds only placeholders.
    Empty,
    /// All zeros: the number 0, or the placeholder of any other type.
    Zero,
}

impl Type {
    pub fn is_counted(&self) -> bool {
        self.words.contains(&WordKind::Counted)
    }

    /// # Panics
    /// If it is not a tuple, a struct or an enum.
    pub fn aggregate(&self) -> &Aggregate {
        match &self.kind {
            TypeKind::Aggregate(aggregate) => aggregate,
            _ => panic!("{} has no fields", self.name),
        }
    }

    pub fn field(&self, variant: u32, index: u32) -> &Field {
        &self.aggregate().variants[variant as usize].fields[index as usize]
    }

    /// Returns the type of the part at this index of a [`DefaultValue::Compound`].
    pub(crate) fn part(&self, variant: u32, index: u32) -> TypeId {
        match self.kind {
            TypeKind::Map(key, _) if index.is_multiple_of(2) => key,
            TypeKind::List(item) | TypeKind::Map(_, item) => item,
            _ => self.field(variant, index).ty,
        }
    }

    pub(crate) fn set_default(&mut self, variant: u32, index: u32, default: DefaultValue) {
        if let TypeKind::Aggregate(aggregate) = &mut self.kind {
            aggregate.variants[variant as usize].fields[index as usize].default = Some(default);
        }
    }

    /// A boxed struct of these names and types.
    pub(crate) fn record(name: &str, form: Form, tag: u64, fields: Vec<(String, TypeId)>, types: &[Type]) -> Type {
        let mut record = Vec::new();
        let mut place = |(name, ty): (String, TypeId)| {
            let offset = record.len();
            record.extend(&types[ty.index()].words);
            Field { name, data_name: None, comment: String::new(), hidden: false, ty, offset, default: None }
        };
        let fields = fields.into_iter().map(&mut place).collect();
        let variants =
            vec![Variant { name: name.into(), data_name: None, comment: String::new(), tag, fields, record }];
        let kind = TypeKind::Aggregate(Aggregate { name: name.into(), form, boxed: true, tag_member: None, variants });
        Type { name: name.into(), words: vec![WordKind::Counted], kind }
    }
}

impl Aggregate {
    pub fn is_enum(&self) -> bool {
        matches!(self.form, Form::Enum | Form::Option)
    }
}

impl TypeId {
    pub const UNIT: TypeId = TypeId(0);
    pub const INT: TypeId = TypeId(1);
    pub(crate) const FLOAT: TypeId = TypeId(2);
    pub const BOOL: TypeId = TypeId(3);
    pub const STRING: TypeId = TypeId(4);
    pub(crate) const BYTES: TypeId = TypeId(5);
}
