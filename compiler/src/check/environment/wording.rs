//! Puts types and lists into the words of a message.

use super::items::{Items, TypeScope};
use super::terms::{Head, Terms};
use crate::diagnostic::Diagnostic;
use crate::limits::{MAX_NESTING, MAX_PARAMETERS, MAX_TYPE_PARTS};
use crate::source::Span;
use crate::syntax::ast;
use crate::tree::Type;

/// A message cuts a type well before this, so there is no point in writing more.
const TYPE_BYTES: usize = 200;

/// A list in a message names at most this many things.
pub(crate) const LISTED: usize = 6;

/// The type as it would be written in the scope, with `_` for what is not known.
pub(crate) fn show(items: &Items<'_>, terms: &Terms, type_scope: TypeScope<'_>, ty: Type) -> String {
    let mut printer = Printer { items, terms, type_scope, text: String::new() };
    printer.ty(ty);
    printer.text
}

struct Printer<'p> {
    items: &'p Items<'p>,
    terms: &'p Terms,
    type_scope: TypeScope<'p>,
    text: String,
}

impl Printer<'_> {
    fn ty(&mut self, ty: Type) {
        let parts = self.terms.parts(ty);
        match self.terms.head(ty) {
            Head::Parameter(index) => {
                self.text += self.type_scope.generics.get(index as usize).map_or("_", |it| it.text)
            }
            Head::Tuple => self.list("(", &parts, if parts.len() == 1 { ",)" } else { ")" }),
            Head::Inout => self.list("inout ", &parts, ""),
            Head::Generator if self.terms.follow(parts[1]) == Type::UNIT => self.list("Generator<", &parts[..1], ">"),
            Head::Function(pausing) => {
                let (parameters, result) = parts.split_at(parts.len() - 1);
                self.text += pausing.keywords();
                self.list("(", parameters, ")");
                if self.terms.follow(result[0]) != Type::UNIT {
                    self.list(" -> ", result, "");
                }
            }
            head => {
                self.text += &self.items.type_name(head, self.type_scope.module);
                if !parts.is_empty() {
                    self.list("<", &parts, ">");
                }
            }
        }
    }

    fn list(&mut self, open: &str, parts: &[Type], close: &str) {
        self.text += open;
        for (index, &part) in parts.iter().enumerate() {
            if self.text.len() > TYPE_BYTES {
                break;
            }
            self.text += if index > 0 { ", " } else { "" };
            self.ty(part);
        }
        self.text += close;
    }
}

/// `1 argument`, `2 arguments`.
pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// `` `a`, `b` and `c` ``, cut short if there are many.
pub(crate) fn enumerate(things: impl Iterator<Item = impl AsRef<str>>) -> String {
    let mut words: Vec<String> = things.take(LISTED + 1).map(|thing| format!("`{}`", thing.as_ref())).collect();
    if let Some(extra) = words.get_mut(LISTED) {
        *extra = "more".into();
    }
    match words.pop() {
        Some(last) if !words.is_empty() => format!("{} and {last}", words.join(", ")),
        last => last.unwrap_or_default(),
    }
}

pub(crate) fn type_too_large(span: Span) -> Diagnostic {
    let message = format!("this type passes the limit of {MAX_NESTING} levels of nesting or {MAX_TYPE_PARTS} parts");
    Diagnostic::error(message, span).help("give an inner part a name, with a struct")
}

pub(crate) fn too_many_parameters(parameters: &[ast::Parameter<'_>]) -> Option<Diagnostic> {
    let message = || format!("there are more parameters than the limit of {MAX_PARAMETERS}");
    parameters.get(MAX_PARAMETERS).map(|extra| Diagnostic::error(message(), extra.name.span))
}

pub(crate) fn declared_twice(name: &str, span: Span, first: Span) -> Diagnostic {
    Diagnostic::error(format!("`{name}` is declared twice"), span).also(first, "the first is here").help("rename one")
}
