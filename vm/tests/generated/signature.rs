//! The signature of a generated function, and how it is declared and called.

use crate::features::Feature;
use crate::operation::Piece;
use crate::types::{Bindings, T, Type};
use crate::writer::{Variable, Writer};

#[derive(Default)]
pub(crate) struct Signature {
    pub(crate) name: String,
    /// Those that can change are `inout`. A method's first is called `self`.
    pub(crate) parameters: Vec<Variable>,
    /// A `pausable?` parameter, which follows the others.
    pub(crate) callback: Option<Variable>,
    /// The parameters with a default, in the order in which calls give them. The plain form has no defaults, and
    /// declares them in this order, so that its arguments are evaluated alike.
    pub(crate) optional: Vec<Optional>,
    /// What `T` is at the first call.
    pub(crate) argument: Option<Type>,
}

pub(crate) struct Optional {
    pub(crate) parameter: Variable,
    pub(crate) default: String,
    /// Where the woven form declares the parameter, among those with a default.
    pub(crate) position: usize,
    pub(crate) passing: Passing,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Passing {
    ByPosition,
    ByName,
    Omitted,
}

impl Signature {
    pub(crate) fn is_method(&self) -> bool {
        self.parameters.first().is_some_and(|first| first.name == "self")
    }

    pub(crate) fn head(&self) -> String {
        let plain = |it: &Optional| format!("{}: {}, ", it.parameter.name, it.parameter.ty);
        self.head_with(&self.optional.iter().map(plain).collect::<String>())
    }

    /// The head of a function, where the plain form has these in place of the parameters with a default.
    pub(crate) fn head_with(&self, plain_optional: &str) -> String {
        let mut parameters = String::new();
        for Variable { name, ty, can_change } in &self.parameters {
            let mode = if *can_change { "inout " } else { "" };
            parameters += &if name == "self" { format!("{mode}self, ") } else { format!("{mode}{name}: {ty}, ") };
        }
        if let Some(Variable { name, ty, .. }) = &self.callback {
            parameters += &format!("{}{name}: «pausable? ¦»{ty}, ", Feature::MaybePausableParameter);
        }
        let mut declared = Vec::from_iter(&self.optional);
        declared.sort_by_key(|optional| optional.position);
        let woven = |it: &Optional| format!("{}: {} = {}, ", it.parameter.name, it.parameter.ty, it.default);
        let optional: String = declared.into_iter().map(woven).collect();
        let is_in_generic_impl = self.is_method() && !self.parameters[0].ty.arguments.is_empty();
        let generics = if self.argument.is_some() && !is_in_generic_impl { "<T>" } else { "" };
        format!("fn {}{generics}({parameters}«{optional}¦{plain_optional}»)", self.name)
    }

    /// A type of the first call, as the function sees it.
    pub(crate) fn abstracted(&self, ty: &Type) -> Type {
        ty.rewrite(&mut |part| (Some(part) == self.argument.as_ref()).then_some(T))
    }

    pub(crate) fn bindings(&self) -> Bindings {
        self.argument.iter().map(|ty| ('T', ty.clone())).collect()
    }

    /// A call, whose arguments start with the text `first`.
    pub(crate) fn call(&self, first: &str) -> Vec<Piece> {
        let mut parameters = self.parameters.iter().map(|it| (it.can_change, it.ty.clone()));
        let mut pieces = Vec::new();
        if self.is_method() {
            let (inout, ty) = parameters.next().unwrap();
            pieces.extend([if inout { Piece::Place(ty) } else { Piece::Value(ty) }, Piece::Text(".".into())]);
        }
        pieces.push(Piece::Text(format!("{}({first}", self.name)));
        pieces.extend(Writer::arguments(parameters));
        if let Some(callback) = &self.callback {
            pieces.extend([Piece::Callback(callback.ty.clone()), Piece::Text(", ".into())]);
        }
        for Optional { parameter, default, passing, .. } in &self.optional {
            if *passing == Passing::Omitted {
                pieces.push(Piece::Text(format!("{}«¦{default}, »", Feature::DefaultArgument)));
                continue;
            }
            if *passing == Passing::ByName {
                pieces.push(Piece::Text(format!("{}«{}: ¦»", Feature::NamedArgument, parameter.name)));
            }
            pieces.extend([Piece::Value(parameter.ty.clone()), Piece::Text(", ".into())]);
        }
        pieces.push(Piece::Text(")".into()));
        pieces
    }
}
