//! Fields and indexes.

use super::Checker;
use crate::check::environment::terms::Head;
use crate::check::environment::wording::enumerate;
use crate::diagnostic::Diagnostic;
use crate::source::Span;
use crate::syntax::ast::{self, Name};
use crate::tree::{DeclarationKind, Expr, ExprKind, Type};

impl<'c> Checker<'c, '_> {
    pub(super) fn field(&mut self, owner: &'c ast::Expr<'c>, name: Name<'c>, expected: Type, span: Span) -> Expr {
        let owner = self.infer(owner);
        let head = self.known_head(&owner);
        if matches!(head, Head::Variable | Head::Error) {
            return self.undecided(head, expected, span);
        }
        match self.find_field(owner.ty, name) {
            Some((index, ty)) => self.typed(ExprKind::Field(Box::new(owner), index), ty, expected, span),
            None => self.fail(self.no_member(owner.ty, "field", name), expected, span),
        }
    }

    pub(super) fn find_field(&mut self, owner: Type, name: Name<'c>) -> Option<(u32, Type)> {
        self.note_member_of(owner, name);
        let parts = self.terms.parts(owner);
        match self.terms.head(owner) {
            Head::Tuple => name.text.parse().ok().and_then(|index: u32| Some((index, *parts.get(index as usize)?))),
            Head::Declared(id) => {
                let declared = self.items.declaration(id);
                let &index = declared.members.get(name.text).filter(|_| declared.kind != DeclarationKind::Enum)?;
                if !self.items.shows_field(declared, &declared.syntax.fields(0)[index as usize], self.header.module) {
                    return None;
                }
                let ty = self.terms.substitute(declared.variants[0].fields[index as usize].ty, &parts);
                self.note_field(name, id, index, ty);
                Some((index, ty))
            }
            _ => None,
        }
    }

    pub(super) fn has_member(&self, head: Head, name: &str) -> bool {
        let is_field = |id| {
            let declared = self.items.declaration(id);
            declared.kind == DeclarationKind::Struct && declared.members.contains_key(name)
        };
        matches!(head, Head::Declared(id) if is_field(id))
            || self.items.method(self.header.module, head, name).is_some()
    }

    /// `sought` is "field" or "method".
    pub(super) fn no_member(&self, owner: Type, sought: &str, name: Name<'c>) -> Diagnostic {
        let (head, text) = (self.terms.head(owner), name.text);
        if let Some(error) = self.items.private_member(self.header.module, head, name) {
            return error;
        }
        let is_option = head == Head::Declared(self.context.known.option);
        let near = || self.items.suggest(text, self.items.member_names(head));
        let help = match (head, text) {
            _ if self.items.method(self.header.module, head, text).is_some() => {
                Some(format!("it is a method, so call it: `.{text}()`"))
            }
            _ if is_option && self.has_member(self.terms.head(self.terms.parts(owner)[0]), text) => {
                Some("take the value out of the option first, with `??`, `if let` or `unwrap()`".into())
            }
            (_, "await") => {
                Some("there is no `await`: call a `pausable` function like any other, or `join()` a task".into())
            }
            (_, "clone" | "copy") => Some("every assignment copies already".into()),
            (_, "to_string" | "toString") => Some("write `str(value)`".into()),
            (Head::Generator, "collect") => Some("write `to_list()`".into()),
            (_, "iter" | "into_iter" | "collect") => {
                Some("leave it out: `for`, `map` and `filter` work on the value itself".into())
            }
            (_, "unwrap_or") => Some("write `option ?? fallback`".into()),
            (_, "length" | "size" | "count") if self.has_member(head, "len") => Some("write `len()`".into()),
            (Head::List, "append" | "add") => Some("write `push(item)`".into()),
            (Head::Map, "insert" | "put" | "set") => Some("write `map[key] = value`".into()),
            (Head::Map, "contains_key" | "has") => Some("write `contains(key)`".into()),
            (Head::Map, "items") => Some("write `entries()`, or `for (key, value) in map`".into()),
            (Head::String, "strip") => Some("write `trim()`".into()),
            (Head::String, "substring" | "substr") => Some("write `slice(from, to)`".into()),
            (Head::String, "lower" | "upper" | "to_lowercase" | "to_uppercase" | "toLowerCase" | "toUpperCase") => {
                Some("write `to_lower()` or `to_upper()`".into())
            }
            (Head::String, "parse" | "to_int" | "to_float") => Some("write `parse_int()` or `parse_float()`".into()),
            (Head::String, "join") => Some("it is a method of the list: `items.join(\", \")`".into()),
            (Head::String, "push" | "push_str" | "append") => Some("write `text += more`".into()),
            (_, "includes") if self.has_member(head, "contains") => Some("write `contains(item)`".into()),
            (_, "send" | "recv" | "receive") if self.has_member(head, "put") => {
                Some("a mailbox has `put(message)` and `get()`".into())
            }
            (Head::Tuple, _) if owner == Type::UNIT => {
                Some("what made this gives no value; a method such as `sort` changes its variable in place".into())
            }
            (Head::Parameter(_), _) => {
                Some("a type parameter can be any type, so it has no members; pass a struct of closures".into())
            }
            (Head::Tuple, _) => Some("the fields of a tuple are numbered from `.0`".into()),
            (Head::Declared(id), _) if self.items.declaration(id).variant_fields.keys().any(|key| key.1 == text) => {
                Some("a pattern reaches the fields of a variant; with `match inout`, it can change them too".into())
            }
            (Head::Declared(id), _) if sought == "field" => near().or_else(|| {
                let declared = self.items.declaration(id);
                let fields = (declared.kind == DeclarationKind::Struct).then(|| declared.syntax.fields(0))?;
                let shown = fields.iter().filter(|field| self.items.shows_field(declared, field, self.header.module));
                let names = shown.map(|field| field.name.text).filter(|name| !name.starts_with('_'));
                Some(enumerate(names)).filter(|names| !names.is_empty()).map(|names| format!("it has {names}"))
            }),
            _ => near(),
        };
        Diagnostic::error(format!("`{}` has no {sought} `{text}`", self.show(owner)), name.span).maybe_help(help)
    }

    pub(super) fn index(
        &mut self,
        owner: &'c ast::Expr<'c>,
        index: &'c ast::Expr<'c>,
        expected: Type,
        span: Span,
    ) -> Expr {
        let owner = self.infer(owner);
        let head = self.known_head(&owner);
        let parts = self.terms.parts(owner.ty);
        let (key, item) = match head {
            Head::List | Head::Bytes if matches!(index.kind, ast::ExprKind::Range { .. }) => {
                let error = Diagnostic::error("an index cannot be a range", index.span);
                return self.fail(error.help("for a part of a list use `slice(from, to)`"), expected, span);
            }
            Head::List => (Type::INT, parts[0]),
            Head::Bytes => (Type::INT, Type::INT),
            Head::Map => (parts[0], parts[1]),
            _ => {
                self.infer(index);
                let help = match head {
                    Head::Variable | Head::Error => return self.undecided(head, expected, span),
                    Head::String => "use `chars()`, `slice(from, to)` or `to_bytes()`",
                    Head::Tuple => "the fields of a tuple are `.0`, `.1` and so on",
                    _ => "only a list, a map or `bytes` takes an index",
                };
                let error = Diagnostic::error(format!("`{}` cannot be indexed", self.show(owner.ty)), span);
                return self.fail(error.help(help), expected, span);
            }
        };
        let index = self.check(index, key);
        self.typed(ExprKind::Index(Box::new(owner), Box::new(index)), item, expected, span)
    }
}
