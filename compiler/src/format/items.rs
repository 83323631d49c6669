//! Lays out a file and its items.

use super::layout::Layout;
use super::lists::Style;
use super::printer::Printer;
use crate::syntax::Token;
use crate::syntax::ast::{Declaration, Field, Function, Import, Item, Name, Parameter, Shape, Type, Variant};

impl<'a> Printer<'a> {
    pub(super) fn file(&mut self, items: &[Item<'_>]) -> Layout<'a> {
        let mut layout = match self.comments() {
            Some(comments) if items.is_empty() => return comments.layout + self.put.hard_line,
            Some(comments) => comments.layout + self.breaks(comments.after),
            None if items.is_empty() => return self.put.nothing,
            None => self.put.nothing,
        };
        for (index, item) in items.iter().enumerate() {
            if index > 0 {
                layout += self.paragraph_separator(self.put.hard_line);
            }
            layout += self.item(item);
        }
        let before = self.gap().breaks();
        if let Some(comments) = self.comments() {
            layout += self.breaks(before) + comments.layout;
        }
        layout + self.put.hard_line
    }

    fn item(&mut self, item: &Item<'_>) -> Layout<'a> {
        match *item {
            Item::Import(import) => self.import(import),
            Item::Constant(constant) => {
                let head = self.name_after_keywords(constant.name) + self.annotation(constant.ty);
                head + self.initialiser(Some(constant.value)) + self.token()
            }
            Item::Declaration(declaration) => self.declaration(declaration),
            Item::Alias(alias) => {
                let head = self.name_after_keywords(alias.name) + self.generics(alias.generics);
                head + self.infix() + self.ty(alias.ty) + self.token()
            }
            Item::Impl(block) => {
                let head = self.name_after_keywords(block.name) + self.generics(block.generics);
                (head + self.before_brace() + self.braces(block.functions, |this, it| this.function(it))).group()
            }
            Item::Function(function) | Item::Test(function) => self.function(function),
        }
    }

    /// Takes a name, and the keywords before it.
    fn name_after_keywords(&mut self, name: Name<'_>) -> Layout<'a> {
        // A `///` comment belongs to a name only if that is on the next line, so no name may be moved there.
        let follows_doc_comment = self.gap().any(|(_, comment)| comment.contains("///"));
        let mut layout = self.put.nothing;
        while self.tokens.span(self.at).start < name.span.start {
            layout += self.token();
            let keeps_break = follows_doc_comment && self.is_at_line_break();
            layout += if keeps_break { self.separator(self.put.hard_line) } else { self.space() };
        }
        layout + self.token()
    }

    /// Takes `as` and the name after it, if they come next.
    fn other_name(&mut self) -> Layout<'a> {
        if self.peek() == Token::As { self.infix() + self.token() } else { self.put.nothing }
    }

    fn import(&mut self, import: &Import<'_>) -> Layout<'a> {
        let mut layout = self.name_after_keywords(import.target) + self.other_name();
        if !import.names.is_empty() {
            layout += self.before_brace() + self.list(Style::Names, import.names, |this, _| this.token()).grouped;
        }
        layout + self.token()
    }

    fn generics(&mut self, names: &[Name<'_>]) -> Layout<'a> {
        if names.is_empty() {
            return self.put.nothing;
        }
        self.list(Style::Joined, names, |this, _| this.token()).compact()
    }

    fn declaration(&mut self, declaration: &Declaration<'_>) -> Layout<'a> {
        let head = self.name_after_keywords(declaration.name) + self.generics(declaration.generics) + self.other_name();
        head + match declaration.shape {
            Shape::Struct(fields) => self.before_brace() + self.list(Style::Members, fields, Self::field).grouped,
            Shape::Enum(variants) => self.before_brace() + self.list(Style::Members, variants, Self::variant).grouped,
            Shape::Handle => self.token(),
        }
    }

    fn field(&mut self, field: &Field<'_>) -> Layout<'a> {
        if field.name.text.is_empty() {
            return self.ty(field.ty);
        }
        let head = self.name_after_keywords(field.name) + self.annotation(Some(field.ty));
        head + self.other_name() + self.initialiser(field.default)
    }

    fn variant(&mut self, variant: &Variant<'_>) -> Layout<'a> {
        let mut layout = self.token();
        if !variant.fields.is_empty() {
            layout += self.list(Style::Record, variant.fields, Self::field).grouped;
        }
        layout + self.other_name()
    }

    fn function(&mut self, function: &Function<'_>) -> Layout<'a> {
        let mut head = self.name_after_keywords(function.name) + self.generics(function.generics);
        // A test has no parameters.
        if self.peek() == Token::OpenParen {
            head += self.signature(function.parameters, function.result);
        }
        if let Some(body) = function.body {
            return (head + self.body(body)).group();
        }
        for index in 0..function.needs.len() {
            head += if index == 0 { self.infix() } else { self.keyword() };
            head += self.token() + self.keyword() + self.token();
        }
        head + self.comma(self.put.nothing) + self.token()
    }

    pub(super) fn signature(&mut self, parameters: &[Parameter<'_>], result: Option<&Type<'_>>) -> Layout<'a> {
        self.list(Style::Joined, parameters, Self::parameter).grouped + self.result(result)
    }

    fn parameter(&mut self, parameter: &Parameter<'_>) -> Layout<'a> {
        let mark = self.keyword_if(parameter.inout);
        let name = match parameter.pattern {
            Some(pattern) => self.pattern(pattern),
            None => self.in_parentheses_before(parameter.name.span, Self::token),
        };
        mark + name + self.annotation(parameter.ty) + self.initialiser(parameter.default)
    }
}
