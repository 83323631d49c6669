//! Expands the types of the tree for their type arguments, and lays them out in words.

use foldhash::{HashMap, HashSet};

use crate::analysis::cycles;
use crate::bytecode::{Aggregate, Constant, DefaultValue, Field, Form, Type, TypeId, TypeKind, Variant, WordKind};
use crate::stack::deeper;
use crate::tree::{self, DeclarationId, DeclarationKind, Literal, Pausing};

/// A larger value is boxed. Unboxed it needs no allocation, but every move of it copies all its words.
const MAX_UNBOXED_WORDS: usize = 12;
/// Only generics that feed on themselves come near these two.
const MAX_DEPTH: u32 = 1024;
const MAX_TYPES: usize = 500_000;
const MAX_NAME_CHARS: usize = 80;

#[derive(Clone, PartialEq, Eq, Hash)]
enum Head {
    Primitive(&'static str),
    Tuple,
    List,
    Map,
    Generator,
    /// Whether it is pausable, and which parameters are `inout`. The result is the last argument.
    Function(bool, Vec<bool>),
    Declared(DeclarationId),
    /// A handle that only lowered code sees.
    Internal(&'static str),
}

struct Entry {
    head: Head,
    arguments: Vec<TypeId>,
    depth: u32,
    laid_out: bool,
}

/// Gives each type one number in all the programs of a session.
#[derive(Default)]
pub(super) struct TypeNumbers(HashMap<(Head, Vec<u32>), u32>);

/// What each type of the tree stands for, in one instance of a function or a declaration.
#[derive(Default)]
pub(super) struct Substitution {
    pub(super) arguments: Vec<TypeId>,
    /// Whether the instance is pausable, and with it each of its `pausable?` parameters.
    pub(super) is_pausable: bool,
    known: HashMap<tree::Type, TypeId>,
}

impl Substitution {
    pub(super) fn new(arguments: Vec<TypeId>, is_pausable: bool) -> Substitution {
        Substitution { arguments, is_pausable, known: HashMap::default() }
    }

    pub(super) fn pauses(&self, pausing: Pausing) -> bool {
        pausing == Pausing::Always || pausing == Pausing::Maybe && self.is_pausable
    }
}

pub(super) struct TypeTable<'t> {
    tree: &'t tree::Program,
    pub(super) types: Vec<Type>,
    /// The types have grown past a limit, and some were left without fields.
    pub(super) overgrown: bool,
    entries: Vec<Entry>,
    ids: HashMap<(Head, Vec<TypeId>), TypeId>,
    waiting: Vec<TypeId>,
    recursive: Vec<bool>,
    any_resource: bool,
    mentions_resource: HashMap<TypeId, bool>,
}

impl<'t> TypeTable<'t> {
    pub(super) fn new(tree: &'t tree::Program) -> TypeTable<'t> {
        let mut table = TypeTable {
            tree,
            types: Vec::new(),
            overgrown: false,
            entries: Vec::new(),
            ids: HashMap::default(),
            waiting: Vec::new(),
            recursive: recursive_declarations(tree),
            any_resource: false,
            mentions_resource: HashMap::default(),
        };
        table.complete(Head::Tuple, Vec::new());
        for name in ["int", "float", "bool", "string", "bytes"] {
            table.complete(Head::Primitive(name), Vec::new());
        }
        table
    }

    pub(super) fn resolve(&mut self, ty: tree::Type, substitution: &mut Substitution) -> TypeId {
        let id = self.substitute(ty, substitution);
        self.lay_out_waiting();
        id
    }

    pub(super) fn option(&mut self, content: TypeId) -> TypeId {
        self.complete(Head::Declared(self.tree.option), vec![content])
    }

    pub(super) fn tuple(&mut self, parts: Vec<TypeId>) -> TypeId {
        self.complete(Head::Tuple, parts)
    }

    pub(super) fn internal(&mut self, name: &'static str) -> TypeId {
        self.complete(Head::Internal(name), Vec::new())
    }

    /// The type of a `select` whose arms wait on values of these types.
    pub(super) fn select(&mut self, operands: Vec<TypeId>) -> TypeId {
        self.complete(Head::Internal("Select"), operands)
    }

    /// The captures of a closure.
    pub(super) fn captures(&mut self, function: u64, fields: Vec<(String, TypeId)>) -> TypeId {
        self.entries.push(Entry { head: Head::Internal(""), arguments: Vec::new(), depth: 0, laid_out: true });
        let record = Type::record("captures", Form::Captures, function, fields, &self.types);
        TypeId::push(&mut self.types, record)
    }

    /// The type arguments of a list, a map, a generator, an option or a handle.
    pub(super) fn arguments(&self, ty: TypeId) -> &[TypeId] {
        &self.entries[ty.index()].arguments
    }

    pub(super) fn declaration(&self, ty: TypeId) -> Option<DeclarationId> {
        if let Head::Declared(id) = self.entries[ty.index()].head { Some(id) } else { None }
    }

    pub(super) fn mentions_resource(&mut self, ty: TypeId) -> bool {
        if !self.any_resource {
            return false;
        }
        let (mut pending, mut seen) = (vec![ty], HashSet::from_iter([ty]));
        while let Some(next) = pending.pop() {
            let (entry, known) = (&self.entries[next.index()], self.mentions_resource.get(&next).copied());
            if known == Some(true) || self.is_resource(&entry.head) {
                self.mentions_resource.insert(ty, true);
                return true;
            }
            if known.is_none() && !matches!(entry.head, Head::Function(..)) {
                pending.extend(entry.arguments.iter().filter(|&&part| seen.insert(part)));
                if let TypeKind::Aggregate(aggregate) = &self.types[next].kind {
                    // A script cannot see a hidden field, so that field does not change when a value is freed.
                    let fields = aggregate.variants.iter().flat_map(|variant| &variant.fields).filter(|it| !it.hidden);
                    pending.extend(fields.map(|field| field.ty).filter(|&part| seen.insert(part)));
                }
            }
        }
        self.mentions_resource.extend(seen.into_iter().map(|ty| (ty, false)));
        false
    }

    /// Returns the head and the arguments of each type, by which a stored value's type is found in a later program.
    pub(super) fn stable_names(&self) -> Vec<(String, Vec<TypeId>)> {
        let head = |head: &Head| match head {
            Head::Primitive(name) | Head::Internal(name) => format!("<{name}>"),
            Head::Tuple => "<tuple>".into(),
            Head::List => "<List>".into(),
            Head::Map => "<Map>".into(),
            Head::Generator => "<Generator>".into(),
            Head::Function(is_pausable, inouts) => {
                let passing = String::from_iter(inouts.iter().map(|&is_inout| if is_inout { '&' } else { '_' }));
                format!("<{}fn({passing})>", if *is_pausable { "pausable " } else { "" })
            }
            Head::Declared(id) => {
                let tree::Declaration { module, name, .. } = &self.tree.declarations[id.0 as usize];
                format!("{module}.{name}")
            }
        };
        self.entries.iter().map(|entry| (head(&entry.head), entry.arguments.clone())).collect()
    }

    /// Adds the number of each further type to `numbers`. The captures of a closure have none.
    pub(super) fn number(&self, known: &mut TypeNumbers, numbers: &mut Vec<Option<u32>>) {
        for Entry { head, arguments, .. } in &self.entries[numbers.len()..] {
            let arguments = arguments.iter().map(|argument| numbers[argument.index()]).collect::<Option<_>>();
            let next = known.0.len() as u32;
            let key = arguments.filter(|_| *head != Head::Internal("")).map(|arguments| (head.clone(), arguments));
            numbers.push(key.map(|key| *known.0.entry(key).or_insert(next)));
        }
    }

    fn is_resource(&self, head: &Head) -> bool {
        matches!(head, Head::Declared(id) if self.tree.declarations[id.0 as usize].kind == DeclarationKind::Resource)
    }

    fn complete(&mut self, head: Head, arguments: Vec<TypeId>) -> TypeId {
        let id = self.intern(head, arguments);
        self.lay_out_waiting();
        id
    }

    fn substitute(&mut self, ty: tree::Type, substitution: &mut Substitution) -> TypeId {
        use tree::TypeKind as Kind;
        if let Some(&id) = substitution.known.get(&ty) {
            return id;
        }
        let (head, arguments) = match self.tree.types.kind(ty) {
            Kind::Int => return TypeId::INT,
            Kind::Float => return TypeId::FLOAT,
            Kind::Bool => return TypeId::BOOL,
            Kind::String => return TypeId::STRING,
            Kind::Bytes => return TypeId::BYTES,
            &Kind::Parameter(index) => return substitution.arguments[index as usize],
            Kind::Tuple(parts) => (Head::Tuple, parts.clone()),
            &Kind::List(item) => (Head::List, vec![item]),
            &Kind::Map(key, value) => (Head::Map, vec![key, value]),
            &Kind::Generator(yielded, sent) => (Head::Generator, vec![yielded, sent]),
            Kind::Declared(id, arguments) => (Head::Declared(*id), arguments.clone()),
            Kind::Function(signature) => {
                let parameters = signature.parameters.iter();
                let head = Head::Function(
                    substitution.pauses(signature.pausing),
                    parameters.clone().map(|each| each.inout).collect(),
                );
                (head, parameters.map(|each| each.ty).chain([signature.result]).collect())
            }
        };
        let arguments = arguments.into_iter().map(|argument| self.substitute(argument, substitution)).collect();
        let id = self.intern(head, arguments);
        substitution.known.insert(ty, id);
        id
    }

    /// Until it is laid out, a type is one counted word, which is all that a recursive type needs to know of itself.
    fn intern(&mut self, head: Head, arguments: Vec<TypeId>) -> TypeId {
        let key = (head, arguments);
        if let Some(&id) = self.ids.get(&key) {
            return id;
        }
        let (head, arguments) = key.clone();
        let depth = 1 + arguments.iter().map(|argument| self.entries[argument.index()].depth).max().unwrap_or(0);
        self.overgrown |= depth > MAX_DEPTH || self.types.len() > MAX_TYPES;
        self.any_resource |= self.is_resource(&head);
        let (word, kind) = match head {
            Head::Primitive("int") => (WordKind::Int, TypeKind::Int),
            Head::Primitive("float") => (WordKind::Float, TypeKind::Float),
            Head::Primitive("bool") => (WordKind::Int, TypeKind::Bool),
            Head::Primitive("string") => (WordKind::Counted, TypeKind::String),
            Head::Primitive(_) => (WordKind::Counted, TypeKind::Bytes),
            Head::List => (WordKind::Counted, TypeKind::List(arguments[0])),
            Head::Map => (WordKind::Counted, TypeKind::Map(arguments[0], arguments[1])),
            Head::Function(..) => (WordKind::Counted, TypeKind::Function),
            _ => (WordKind::Counted, TypeKind::Handle(arguments.clone())),
        };
        let name = self.name(&head, &arguments);
        let id = TypeId::push(&mut self.types, Type { name, words: vec![word], kind });
        self.entries.push(Entry { head, arguments, depth, laid_out: false });
        self.ids.insert(key, id);
        self.waiting.push(id);
        id
    }

    fn name(&self, head: &Head, arguments: &[TypeId]) -> String {
        let mut names: Vec<String> = arguments.iter().map(|&argument| self.types[argument].name.clone()).collect();
        let applied = |name: &str| if names.is_empty() { name.into() } else { format!("{name}<{}>", names.join(", ")) };
        let name = match head {
            Head::Primitive(name) | Head::Internal(name) => applied(name),
            Head::Tuple => format!("({})", names.join(", ")),
            Head::List => applied("List"),
            Head::Map => applied("Map"),
            Head::Generator => applied("Generator"),
            Head::Declared(id) => applied(&self.tree.declarations[id.0 as usize].name),
            Head::Function(pausable, inouts) => {
                let result = names.pop().filter(|name| name != "()").map(|name| format!(" -> {name}"));
                for each in names.iter_mut().zip(inouts).filter(|each| *each.1) {
                    each.0.insert_str(0, "inout ");
                }
                let keyword = if *pausable { "pausable fn" } else { "fn" };
                format!("{keyword}({}){}", names.join(", "), result.unwrap_or_default())
            }
        };
        match name.char_indices().nth(MAX_NAME_CHARS) {
            Some((end, _)) => format!("{}…", &name[..end]),
            None => name,
        }
    }

    fn lay_out_waiting(&mut self) {
        while let Some(id) = self.waiting.pop() {
            self.lay_out(id);
        }
    }

    fn is_recursive(&self, id: TypeId) -> bool {
        matches!(self.entries[id.index()].head, Head::Declared(declaration) if self.recursive[declaration.0 as usize])
    }

    fn lay_out(&mut self, id: TypeId) {
        if std::mem::replace(&mut self.entries[id.index()].laid_out, true) || self.overgrown {
            return;
        }
        let Some(mut aggregate) = self.aggregate(id) else { return };
        for variant in &mut aggregate.variants {
            for field in &mut variant.fields {
                if !self.is_recursive(field.ty) {
                    deeper(|| self.lay_out(field.ty));
                }
                field.offset = variant.record.len();
                variant.record.extend(&self.types[field.ty].words);
            }
        }
        let mut words = if aggregate.is_enum() { vec![WordKind::Int] } else { Vec::new() };
        let first = words.len();
        let starts: Vec<usize> =
            aggregate.variants.iter().map(|each| overlay(&mut words, first, &each.record)).collect();
        aggregate.boxed = self.is_recursive(id) || (words.len() > MAX_UNBOXED_WORDS && aggregate.form != Form::Option);
        if !aggregate.boxed {
            for (variant, start) in aggregate.variants.iter_mut().zip(starts) {
                variant.record.clear();
                for field in &mut variant.fields {
                    field.offset += start;
                }
            }
            self.types[id].words = words;
        }
        self.types[id].kind = TypeKind::Aggregate(aggregate);
    }

    /// The variants and fields of a type that has them, still without offsets.
    fn aggregate(&mut self, id: TypeId) -> Option<Aggregate> {
        let Entry { head, arguments, .. } = &self.entries[id.index()];
        let &Head::Declared(declared) = head else {
            let fields = arguments.iter().map(|&ty| Field {
                name: String::new(),
                data_name: None,
                comment: String::new(),
                hidden: false,
                ty,
                offset: 0,
                default: None,
            });
            let variants = vec![Variant {
                name: String::new(),
                data_name: None,
                comment: String::new(),
                tag: 0,
                fields: fields.collect(),
                record: Vec::new(),
            }];
            let tuple = Aggregate { name: String::new(), form: Form::Tuple, boxed: false, tag_member: None, variants };
            return (*head == Head::Tuple).then_some(tuple);
        };
        let declaration = &self.tree.declarations[declared.0 as usize];
        let form = match declaration.kind {
            DeclarationKind::Handle | DeclarationKind::Resource => return None,
            DeclarationKind::Struct => Form::Struct,
            DeclarationKind::Opaque => Form::Opaque,
            DeclarationKind::Enum if declared == self.tree.option => Form::Option,
            DeclarationKind::Enum => Form::Enum,
        };
        let mut substitution = Substitution::new(arguments.clone(), false);
        let mut field = |field: &tree::Field| Field {
            name: field.name.clone(),
            data_name: field.data_name.clone(),
            comment: field.comment.clone(),
            hidden: field.hidden,
            ty: self.substitute(field.ty, &mut substitution),
            offset: 0,
            default: field.default.and_then(|default| match &self.tree.functions[default.0 as usize].body {
                tree::Body::Data(data) => Some(lower_data(data)),
                _ => None,
            }),
        };
        let variants = declaration.variants.iter().zip(0..);
        let variants = variants.map(|(each, tag)| Variant {
            name: each.name.clone(),
            data_name: each.data_name.clone(),
            comment: each.comment.clone(),
            tag,
            fields: each.fields.iter().map(&mut field).collect(),
            record: Vec::new(),
        });
        Some(Aggregate {
            name: declaration.name.clone(),
            form,
            boxed: false,
            tag_member: declaration.tag_member.clone(),
            variants: variants.collect(),
        })
    }
}

pub(super) fn constant(literal: &Literal) -> Constant {
    match literal {
        Literal::Int(value) => Constant::Int(*value),
        Literal::Float(value) => Constant::Float(*value),
        Literal::Bool(value) => Constant::Bool(*value),
        Literal::String(value) => Constant::String((**value).into()),
    }
}

pub(super) fn lower_data(data: &tree::Data) -> DefaultValue {
    match data {
        tree::Data::Scalar(literal) => DefaultValue::Scalar(constant(literal)),
        tree::Data::Compound(variant, parts) => {
            DefaultValue::Compound(*variant, parts.iter().map(lower_data).collect())
        }
    }
}

/// Finds the first place from `first` on where a variant's words agree in kind with those of the variants before it.
fn overlay(words: &mut Vec<WordKind>, first: usize, variant: &[WordKind]) -> usize {
    let fits = |&start: &usize| words[start..].iter().zip(variant).all(|(have, want)| have == want);
    let start = (first..words.len().min(MAX_UNBOXED_WORDS)).find(fits).unwrap_or(words.len());
    words.extend(variant.iter().skip(words.len() - start));
    start
}

/// Which declarations contain themselves, other than through a list, a map, a function or a handle.
fn recursive_declarations(tree: &tree::Program) -> Vec<bool> {
    let contained = |declaration: &tree::Declaration| {
        let mut found = Vec::new();
        let mut pending: Vec<_> =
            declaration.variants.iter().flat_map(|each| &each.fields).map(|each| each.ty).collect();
        while let Some(ty) = pending.pop() {
            match tree.types.kind(ty) {
                tree::TypeKind::Tuple(parts) => pending.extend(parts),
                tree::TypeKind::Declared(id, arguments) if !tree.declarations[id.0 as usize].variants.is_empty() => {
                    found.push(id.0 as usize);
                    pending.extend(arguments);
                }
                _ => {}
            }
        }
        found
    };
    cycles::find(&tree.declarations.iter().map(contained).collect::<Vec<_>>()).on_cycle
}
