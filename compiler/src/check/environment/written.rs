//! Resolves a type that is written in the source.

use super::index::Expected;
use super::items::{AliasMeaning, Item, Items, TypeScope};
use super::terms::{ERROR, Head, Terms};
use super::wording::{count, type_too_large};
use crate::diagnostic::Diagnostic;
use crate::stack::deeper;
use crate::syntax::ast::{self, Name, TypeKind};
use crate::tree::{ParameterType, Pausing, Type};

/// What a name means where a type stands.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum NamedType {
    Head(Head),
    /// An index into [`Items::aliases`].
    Alias(usize),
}

pub(crate) struct TypeReader<'r, 'a> {
    pub(crate) items: &'r Items<'a>,
    pub(crate) terms: &'r mut Terms,
    pub(crate) errors: &'r mut Vec<Diagnostic>,
    pub(crate) type_scope: TypeScope<'r>,
}

impl<'a> TypeReader<'_, 'a> {
    pub(crate) fn read(&mut self, written: &ast::Type<'a>) -> Type {
        if let TypeKind::Function { pausing: Pausing::Maybe, .. } = written.kind {
            let error = Diagnostic::error("only a parameter of a named function can be `pausable?`", written.span);
            self.errors.push(error.help("write `pausable fn`, which a plain function also fits"));
            return ERROR;
        }
        self.read_parameter(written)
    }

    /// Reads the type of a named function's parameter, which may be `pausable?`.
    pub(crate) fn read_parameter(&mut self, written: &ast::Type<'a>) -> Type {
        let ty = match written.kind {
            TypeKind::Tuple(parts) => {
                let parts = self.read_all(parts);
                self.terms.make(Head::Tuple, &parts)
            }
            TypeKind::Function { pausing, parameters, result } => {
                let parameter = |&(inout, ty)| ParameterType { ty: self.read(ty), inout };
                let parameters: Vec<_> = parameters.iter().map(parameter).collect();
                let result = result.map_or(Type::UNIT, |result| self.read(result));
                self.terms.function(pausing, &parameters, result)
            }
            TypeKind::Named { module, name, arguments } => {
                let arguments = self.read_all(arguments);
                self.named(module, name, arguments).map_err(|error| self.errors.push(error)).unwrap_or(ERROR)
            }
        };
        if self.terms.take_passed_limit() {
            self.errors.push(type_too_large(written.span));
        }
        ty
    }

    fn read_all(&mut self, written: &[&ast::Type<'a>]) -> Vec<Type> {
        written.iter().map(|ty| self.read(ty)).collect()
    }

    fn named(&mut self, module: Option<Name<'a>>, name: Name<'a>, mut parts: Vec<Type>) -> Result<Type, Diagnostic> {
        let named = match module {
            Some(module) => self.in_module(module, name)?,
            None => self.unqualified(name)?,
        };
        let is_generator = named == NamedType::Head(Head::Generator);
        if is_generator && parts.len() == 1 {
            parts.push(Type::UNIT);
        }
        let arity = match named {
            NamedType::Head(head) => self.items.arity(head),
            NamedType::Alias(index) => self.items.aliases[index].generics.len(),
        };
        if parts.len() != arity {
            let wanted = if is_generator { "1 or 2 type arguments".into() } else { count(arity, "type argument") };
            let example = vec!["int"; arity].join(", ");
            return Err(Diagnostic::error(format!("`{}` takes {wanted}, not {}", name.text, parts.len()), name.span)
                .maybe_help((arity > 0).then(|| format!("for example, `{}<{example}>`", name.text))));
        }
        Ok(match named {
            NamedType::Head(head) => self.terms.make(head, &parts),
            NamedType::Alias(index) => {
                let meaning = self.alias(index, name)?;
                self.terms.substitute(meaning, &parts)
            }
        })
    }

    /// Returns what an alias stands for, in terms of its own type parameters.
    pub(crate) fn alias(&mut self, index: usize, used: Name<'a>) -> Result<Type, Diagnostic> {
        let alias = &self.items.aliases[index];
        match alias.meaning.get() {
            AliasMeaning::Read(ty, _) => Ok(ty),
            AliasMeaning::BeingRead => {
                Err(Diagnostic::error(format!("the type `{}` is defined in terms of itself", used.text), used.span)
                    .help("only a struct or an enum can be recursive"))
            }
            AliasMeaning::Unread => {
                alias.meaning.set(AliasMeaning::BeingRead);
                let type_scope = TypeScope { module: alias.module, generics: &alias.generics };
                let mut reader = TypeReader { items: self.items, terms: self.terms, errors: self.errors, type_scope };
                let ty = deeper(|| reader.read(alias.syntax.ty));
                alias.meaning.set(AliasMeaning::Read(ty, self.terms.head(ty)));
                Ok(ty)
            }
        }
    }

    fn in_module(&self, module: Name<'a>, name: Name<'a>) -> Result<NamedType, Diagnostic> {
        let from = self.type_scope.module;
        let owner = self.items.qualifier(from, module.text).filter(|item| matches!(item, Item::Module(_)));
        if let Some(owner) = owner {
            self.items.note(|index| index.item(module.span, owner));
        }
        match owner.and_then(|owner| self.items.member(from, owner, name)).transpose()? {
            Some(item) => as_type(item)
                .ok_or_else(|| Diagnostic::error(format!("`{}.{}` is not a type", module.text, name.text), name.span)),
            None if self.look_up(module).is_ok() => {
                let error = Diagnostic::error(
                    format!("`{}.{}` is not a type", module.text, name.text),
                    module.span.to(name.span),
                );
                Err(error.help(format!("the type is `{}`; a `match` or a guard tells its variants apart", module.text)))
            }
            None => Err(Diagnostic::error(format!("unknown module `{}`", module.text), module.span)
                .maybe_help(self.items.advice(from, module.text))),
        }
    }

    /// Looks up a name that is a use of a type.
    pub(crate) fn unqualified(&self, name: Name<'a>) -> Result<NamedType, Diagnostic> {
        let generics = || self.type_scope.generics.iter().map(|generic| generic.text.into()).collect();
        self.items.note(|index| index.expect(name.span, || Expected::Type(generics())));
        let named = self.look_up(name)?;
        self.items.note(|index| match named {
            NamedType::Head(Head::Parameter(position)) => {
                index.type_parameter(name.span, self.type_scope.generics[position as usize].span);
            }
            NamedType::Head(head) => index.item(name.span, Item::Type(head)),
            NamedType::Alias(alias) => index.item(name.span, Item::Alias(alias)),
        });
        Ok(named)
    }

    pub(crate) fn look_up(&self, name: Name<'a>) -> Result<NamedType, Diagnostic> {
        let TypeScope { module, generics } = self.type_scope;
        if let Some(index) = generics.iter().position(|generic| generic.text == name.text) {
            return Ok(NamedType::Head(Head::Parameter(index as u32)));
        }
        self.items.meanings(module, name.text).find_map(as_type).ok_or_else(|| {
            let types = self.items.visible(module).filter(|&(_, item)| as_type(item).is_some()).map(|(name, _)| name);
            let help = habit(name.text)
                .or_else(|| self.items.suggest(name.text, types.chain(generics.iter().map(|it| it.text))));
            Diagnostic::error(format!("unknown type `{}`", name.text), name.span).maybe_help(help)
        })
    }
}

fn as_type(item: Item) -> Option<NamedType> {
    match item {
        Item::Type(head) => Some(NamedType::Head(head)),
        Item::Alias(index) => Some(NamedType::Alias(index)),
        _ => None,
    }
}

fn habit(name: &str) -> Option<String> {
    let form = match name {
        "i8" | "i16" | "i32" | "i64" | "u8" | "u16" | "u32" | "u64" | "usize" | "long" | "int64" | "number" => "int",
        "f32" | "f64" | "double" | "float64" => "float",
        "str" | "char" => "string",
        "boolean" => "bool",
        "void" | "unit" => "()",
        "Vec" | "Array" => "List<T>",
        "HashMap" | "Dict" | "dict" => "Map<K, V>",
        "Channel" | "chan" => "Mailbox<T>",
        "Self" => return Some("write the name of the type itself".into()),
        "Result" => {
            return Some(
                "a function that fails uses `throw`, with a struct or an enum if you like; its type does not show that"
                    .into(),
            );
        }
        _ if name.len() == 1 => return Some(format!("declare a type parameter after the name: `fn name<{name}>(…)`")),
        _ => return None,
    };
    Some(format!("in kl this is `{form}`"))
}
