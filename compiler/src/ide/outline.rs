//! Lists the declarations of one file. This needs only its syntax.

use std::ops::Range;

use bumpalo::Bump;

use super::Kind;
use crate::source::Span;
use crate::stack::{self, NewStack};
use crate::syntax::ast::{Field, Function, Item, Name, Shape};
use crate::syntax::{Lexeme, Token, recover};

pub struct Heading {
    pub name: String,
    pub kind: Kind,
    pub name_bytes: Range<usize>,
    /// The whole declaration.
    pub bytes: Range<usize>,
    pub children: Vec<Heading>,
}

pub fn outline(text: &str, new_stack: NewStack) -> Vec<Heading> {
    stack::on_segment(new_stack, || {
        let arena = Bump::new();
        let recovered = recover(&arena, text, 0);
        recovered.items.iter().filter_map(|&item| Outliner(&recovered.lexemes).item(item)).collect()
    })
}

struct Outliner<'l>(&'l [Lexeme]);

impl Outliner<'_> {
    fn item(&self, item: Item<'_>) -> Option<Heading> {
        match item {
            Item::Import(_) => None,
            Item::Constant(it) => self.heading(it.name, Kind::Constant, it.value.span, Vec::new()),
            Item::Alias(it) => self.heading(it.name, Kind::Type, it.ty.span, Vec::new()),
            Item::Function(it) => self.function(it, Kind::Function),
            Item::Test(it) => self.function(it, Kind::Test),
            Item::Impl(it) => {
                let methods = it.functions.iter().filter_map(|function| self.function(function, Kind::Method));
                self.heading(it.name, Kind::Impl, self.end_of_braces(it.name), methods.collect())
            }
            Item::Declaration(it) => {
                let (kind, members) = match it.shape {
                    Shape::Handle => (Kind::Struct, Vec::new()),
                    Shape::Struct(fields) => (Kind::Struct, self.fields(fields)),
                    Shape::Enum(variants) => {
                        let variants = variants.iter().filter_map(|variant| {
                            let last = variant.fields.last().map_or(variant.name.span, last_span);
                            self.heading(variant.name, Kind::Variant, last, self.fields(variant.fields))
                        });
                        (Kind::Enum, variants.collect())
                    }
                };
                self.heading(it.name, kind, self.end_of_braces(it.name), members)
            }
        }
    }

    fn function(&self, function: &Function<'_>, kind: Kind) -> Option<Heading> {
        self.heading(function.name, kind, function.body.map_or(function.name.span, |body| body.span), Vec::new())
    }

    fn fields(&self, fields: &[Field<'_>]) -> Vec<Heading> {
        fields.iter().filter_map(|field| self.heading(field.name, Kind::Field, last_span(field), Vec::new())).collect()
    }

    /// Returns nothing for a declaration that has no name yet.
    fn heading(&self, name: Name<'_>, kind: Kind, last: Span, children: Vec<Heading>) -> Option<Heading> {
        let before = self.0[..self.position(name)].iter().rev();
        let keywords = before.take_while(|lexeme| lexeme.token.starts_item() || lexeme.token == Token::Priv);
        let start = keywords.last().map_or(name.span, |first| first.span).start;
        let name_bytes = name.span.start as usize..name.span.end as usize;
        let bytes = start as usize..last.end.max(name.span.end) as usize;
        (!name.text.trim().is_empty()).then(|| Heading { name: name.text.into(), kind, name_bytes, bytes, children })
    }

    fn position(&self, name: Name<'_>) -> usize {
        self.0.partition_point(|lexeme| lexeme.span.start < name.span.start)
    }

    /// Returns the `}` or the `;` that ends the item with this name.
    fn end_of_braces(&self, name: Name<'_>) -> Span {
        let mut depth = 0;
        let is_last = |lexeme: &&Lexeme| {
            depth += lexeme.token.depth_change();
            depth == 0 && matches!(lexeme.token, Token::CloseBrace | Token::Semicolon)
        };
        self.0[self.position(name)..].iter().find(is_last).map_or(name.span, |last| last.span)
    }
}

fn last_span(field: &Field<'_>) -> Span {
    field.default.map_or(field.ty.span, |default| default.span)
}
