//! The value of a constant or a default, and the expression that it becomes where it is used.

use std::rc::Rc;

use super::fold;
use crate::check::environment::terms::{Head, Terms};
use crate::source::Span;
use crate::tree::{DeclarationId, DefaultValue, Expr, ExprKind, Literal, Pattern, Type};

#[derive(Clone)]
pub(crate) enum Value {
    Scalar(Literal),
    Compound(Rc<Compound>),
}

pub(crate) struct Compound {
    compound_kind: CompoundKind,
    parts: Vec<Value>,
    size: usize,
    depth: usize,
}

#[derive(Clone, Copy)]
pub(crate) enum CompoundKind {
    Tuple,
    List,
    /// Keys and values take turns in its parts.
    Map,
    /// An `Option`, which is `Some` if it has a part.
    Option(DeclarationId),
    /// A variant without fields, of an enum with this many type parameters.
    Variant(DeclarationId, u32, usize),
}

impl Value {
    pub(crate) fn compound(compound_kind: CompoundKind, parts: Vec<Value>) -> Value {
        let size = parts.iter().map(Value::size).fold(1, usize::saturating_add);
        let depth = parts.iter().map(Value::depth).max().unwrap_or(0) + 1;
        Value::Compound(Rc::new(Compound { compound_kind, parts, size, depth }))
    }

    pub(crate) fn items(&self) -> Option<&[Value]> {
        match self {
            Value::Compound(compound) if matches!(compound.compound_kind, CompoundKind::List) => Some(&compound.parts),
            _ => None,
        }
    }

    /// How many expressions it becomes.
    pub(crate) fn size(&self) -> usize {
        if let Value::Compound(compound) = self { compound.size } else { 1 }
    }

    pub(crate) fn depth(&self) -> usize {
        if let Value::Compound(compound) = self { compound.depth } else { 0 }
    }

    /// The pattern that takes only this value. Lists and maps have none.
    pub(crate) fn pattern(&self) -> Option<Pattern> {
        let Compound { compound_kind, parts, .. } = match self {
            Value::Scalar(value) => return Some(Pattern::Literal(value.clone())),
            Value::Compound(compound) => &**compound,
        };
        let parts: Vec<Pattern> = parts.iter().map(Value::pattern).collect::<Option<_>>()?;
        match *compound_kind {
            CompoundKind::Tuple => Some(Pattern::Tuple(parts)),
            CompoundKind::Option(_) => Some(Pattern::Variant(parts.len() as u32, parts)),
            CompoundKind::Variant(_, variant, _) => Some(Pattern::Variant(variant, parts)),
            CompoundKind::List | CompoundKind::Map => None,
        }
    }

    pub(crate) fn to_default_value(&self) -> DefaultValue {
        let Compound { compound_kind, parts, .. } = match self {
            Value::Scalar(value) => return DefaultValue::Scalar(value.clone()),
            Value::Compound(compound) => &**compound,
        };
        let variant = match *compound_kind {
            CompoundKind::Tuple | CompoundKind::List | CompoundKind::Map => 0,
            CompoundKind::Option(_) => parts.len() as u32,
            CompoundKind::Variant(_, variant, _) => variant,
        };
        DefaultValue::Compound(variant, parts.iter().map(Value::to_default_value).collect())
    }

    /// Returns nothing if the value cannot have the type.
    pub(crate) fn expression(&self, terms: &mut Terms, ty: Type, span: Span) -> Option<Expr> {
        let Compound { compound_kind, parts, .. } = match self {
            Value::Scalar(value) => {
                let kind = ExprKind::Literal(value.clone());
                return terms.unify(fold::type_of(value), ty).then_some(Expr { kind, ty, span });
            }
            Value::Compound(compound) => &**compound,
        };
        let (head, arity) = match *compound_kind {
            CompoundKind::Tuple => (Head::Tuple, parts.len()),
            CompoundKind::List => (Head::List, 1),
            CompoundKind::Map => (Head::Map, 2),
            CompoundKind::Option(id) => (Head::Declared(id), 1),
            CompoundKind::Variant(id, _, arity) => (Head::Declared(id), arity),
        };
        let arguments = terms.fresh_list(arity);
        let shape = terms.make(head, &arguments);
        terms.unify(shape, ty).then_some(())?;
        let typed = parts.iter().zip(arguments.iter().cycle());
        let parts: Vec<Expr> = typed.map(|(part, &ty)| part.expression(terms, ty, span)).collect::<Option<_>>()?;
        let construct = |variant, parts: Vec<Expr>| ExprKind::Construct { variant, fields: (0..).zip(parts).collect() };
        let kind = match *compound_kind {
            CompoundKind::Tuple => construct(0, parts),
            CompoundKind::Option(_) => construct(parts.len() as u32, parts),
            CompoundKind::Variant(_, variant, _) => construct(variant, parts),
            CompoundKind::List => ExprKind::List(parts),
            CompoundKind::Map => {
                let mut parts = parts.into_iter();
                ExprKind::Map(std::iter::from_fn(|| parts.next().zip(parts.next())).collect())
            }
        };
        Some(Expr { kind, ty, span })
    }
}
