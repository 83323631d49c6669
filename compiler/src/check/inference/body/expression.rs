//! Sends each kind of expression to its rule, and has the rules for names and literals.

use super::Checker;
use crate::check::constants::operators;
use crate::check::environment::items::Item;
use crate::check::environment::terms::Head;
use crate::diagnostic::Diagnostic;
use crate::source::Span;
use crate::stack::deeper;
use crate::syntax::ast::{self, ExprKind as Syntax};
use crate::tree::{DeclarationKind, Expr, ExprKind, Type};

impl<'c> Checker<'c, '_> {
    pub(super) fn infer(&mut self, expr: &'c ast::Expr<'c>) -> Expr {
        let unknown = self.terms.fresh();
        self.check(expr, unknown)
    }

    pub(super) fn check(&mut self, expr: &'c ast::Expr<'c>, expected: Type) -> Expr {
        if self.has_given_up() {
            return self.poison(expected, expr.span);
        }
        deeper(|| self.dispatch(expr, expected))
    }

    fn dispatch(&mut self, expr: &'c ast::Expr<'c>, expected: Type) -> Expr {
        let span = expr.span;
        match expr.kind {
            Syntax::Literal(written) => match operators::literal(written, span) {
                Ok(value) => self.typed(ExprKind::Literal(value.clone()), operators::type_of(&value), expected, span),
                Err(error) => self.fail(error, expected, span),
            },
            Syntax::Interpolation(parts) => {
                let parts = parts.iter().map(|part| self.infer(part)).collect();
                self.typed(ExprKind::Interpolation(parts), Type::STRING, expected, span)
            }
            Syntax::Formatted(value, &(format, span)) => self.formatted(value, format, span, expected),
            Syntax::Range { from, to, inclusive } => self.range([from, to], inclusive, expected, span),
            Syntax::Inout(_) => unreachable!("the grammar has `inout` only where a pattern meets it"),
            Syntax::Name(name) => self.name(expr, name, expected),
            Syntax::Member(owner, name) => match self.item(expr) {
                Some(item) => self.item_value(item, expr, expected),
                None => self.field(owner, name, expected, span),
            },
            Syntax::Tuple(parts) => self.tuple(parts, expected, span),
            Syntax::List(items) => self.list(items, expected, span),
            Syntax::Map(entries) => self.map(entries, expected, span),
            Syntax::Closure(closure) => self.closure(closure, expected, span),
            Syntax::Index(owner, index) => self.index(owner, index, expected, span),
            Syntax::Call(callee, arguments) => self.call(callee, arguments, expected, span),
            Syntax::Unary(operator, operand) => self.unary(operator, operand, expected, span),
            Syntax::Binary(operator, left, right) => self.binary(operator, left, right, expected, span),
            Syntax::Assign(operator, place, value) => self.assign(operator, place, value, expected, span),
            Syntax::Block(statements, last) => self.scoped(|this| this.block(statements, last, expected, span)),
            Syntax::If(condition, then, otherwise) => self.conditional(condition, then, otherwise, expected, span),
            Syntax::Match(value, arms) => self.match_arms(value, arms, expected, span),
            Syntax::While(..) | Syntax::Loop(_) | Syntax::For(..) => self.any_loop(None, expr, expected),
            Syntax::Labelled(&label, repeated) => self.any_loop(Some(label), repeated, expected),
            Syntax::Break(label) => self.jump(true, label, expected, span),
            Syntax::Continue(label) => self.jump(false, label, expected, span),
            Syntax::Return(value) => self.return_value(value, expected, span),
            Syntax::Throw(value) => self.throw(value, expected, span),
            Syntax::Yield(value) => self.yield_value(value, expected, span),
            Syntax::Try(body, clauses) => self.try_catch(body, clauses, expected, span),
            Syntax::Spawn(call) => self.spawn(call, expected, span),
            Syntax::SpawnBlock(body) => self.spawn_block(body, expected, span),
            Syntax::Select(arms) => self.select(arms, expected, span),
        }
    }

    fn name(&mut self, expr: &'c ast::Expr<'c>, name: &'c str, expected: Type) -> Expr {
        let span = expr.span;
        self.note_name(name, span);
        if name == "_" {
            let error = Diagnostic::error("`_` is not a value", span);
            return self.fail(
                error.help("it skips a part of a pattern, or of a tuple that is assigned: `(a, _) = pair;`"),
                expected,
                span,
            );
        }
        if let Some(&local) = self.scope.visible.get(name) {
            if self.is_maybe_pausable(self.variable(local).ty)
                && let Err(error) = self.use_maybe_pausable(local, expected, span)
            {
                return self.fail(error, expected, span);
            }
            self.capture(local, span);
            return self.typed(ExprKind::Local(local), self.variable(local).ty, expected, span);
        }
        match self.item(expr) {
            Some(item) => self.item_value(item, expr, expected),
            None if self.unknown_names.insert(name) => self.fail(self.unknown_name(name, span), expected, span),
            None => self.poison(expected, span),
        }
    }

    /// The item that a name, or names joined by dots, stands for. It is `Err` if a module or a type lacks the member.
    pub(super) fn item(&self, expr: &'c ast::Expr<'c>) -> Option<Result<Item, Diagnostic>> {
        Some(self.item_or_alias(expr)?.map(|item| self.items.behind_alias(item)))
    }

    fn item_or_alias(&self, expr: &'c ast::Expr<'c>) -> Option<Result<Item, Diagnostic>> {
        let module = self.header.module;
        let global = |name| Some(name).filter(|name| !self.scope.visible.contains_key(name));
        let (owner, name) = match expr.kind {
            Syntax::Name(name) => {
                let item = self.items.meanings(module, global(name)?).next()?;
                return Some(Ok(self.noted(expr.span, item)));
            }
            Syntax::Member(owner, name) => (owner, name),
            _ => return None,
        };
        let owner = match owner.kind {
            Syntax::Name(first) => Ok(self.noted(owner.span, self.items.qualifier(module, global(first)?)?)),
            Syntax::Member(ast::Expr { kind: Syntax::Name(_), .. }, _) => self.item(owner)?,
            _ => return None,
        };
        owner.map_or_else(|error| Some(Err(error)), |owner| self.items.member(module, owner, name))
    }

    pub(super) fn unknown_name(&self, name: &str, span: Span) -> Diagnostic {
        let module = self.header.module;
        let receiver = self.header.parameters.first().filter(|_| self.header.has_receiver());
        let is_own_member = receiver.is_some_and(|it| self.has_member(self.terms.head(it.ty), name));
        let help = match name {
            _ if is_own_member => Some(format!("a member is reached through `self`: `self.{name}`")),
            "self" => Some("a method takes `self`, or `inout self`, as its first parameter".into()),
            "this" => Some("write `self`".into()),
            "null" | "nil" | "undefined" | "NULL" => {
                Some("there is no null: an `Option` is `Some(value)` or `None`".into())
            }
            "println" | "printf" | "puts" | "console" => Some("write `print(value)`".into()),
            "len" | "abs" | "sqrt" | "round" | "floor" | "ceil" | "sum" | "enumerate" => {
                Some(format!("it is a method: `value.{name}()`"))
            }
            "args" | "exit" | "env" if self.items.can_import_standard(module, "os") => {
                Some(format!("add `import os;`, and write `os.{name}`"))
            }
            "input" | "read_line" if self.items.can_import_standard(module, "io") => {
                Some("add `import io;`, and write `io.read_line()`".into())
            }
            "Ok" | "Err" => Some("return the value itself, and `throw` an error".into()),
            "panic" => Some("write `throw \"message\"`".into()),
            "True" | "False" => Some(format!("write `{}`", name.to_lowercase())),
            "await" => Some("there is no `await`: call a `pausable` function like any other".into()),
            _ => self.items.advice(module, name).or_else(|| {
                let globals = self.items.visible(module).map(|(name, _)| name);
                self.items.suggest(name, self.scope.visible.keys().copied().chain(globals))
            }),
        };
        Diagnostic::error(format!("unknown name `{name}`"), span).maybe_help(help)
    }

    fn item_value(&mut self, item: Result<Item, Diagnostic>, named: &'c ast::Expr<'c>, expected: Type) -> Expr {
        let span = named.span;
        let text = self.context.sources.text(span);
        let error = match item {
            Ok(Item::Function(id)) => {
                let given = self.alias_arguments(named);
                return self.function_value(id, &given, expected, span);
            }
            Ok(Item::Variant(id, variant)) => {
                let guide = self.alias_guide(named, expected);
                return self.variant_value(id, variant, guide, expected, span);
            }
            Ok(Item::Constant(id)) => return self.constant_value(id, expected, span),
            Ok(Item::Alias(_)) => unreachable!("an alias has been replaced by its type"),
            Ok(Item::Type(head)) => {
                let is_struct =
                    matches!(head, Head::Declared(id) if self.items.declaration(id).kind == DeclarationKind::Struct);
                Diagnostic::error(format!("`{text}` is a type, not a value"), span)
                    .maybe_help(is_struct.then(|| format!("build one with `{text}(field: value)`")))
            }
            Ok(Item::Module(_)) => Diagnostic::error(format!("`{text}` is a module, not a value"), span)
                .help(format!("name one of its items, as in `{text}.name`")),
            Err(error) => error,
        };
        self.fail(error, expected, span)
    }

    fn tuple(&mut self, parts: &[&'c ast::Expr<'c>], expected: Type, span: Span) -> Expr {
        let types = self.arguments_of(Head::Tuple, parts.len(), expected);
        let kind = ExprKind::construct(0, parts.iter().zip(&types).map(|(part, &ty)| self.check(part, ty)));
        let ty = self.terms.make(Head::Tuple, &types);
        self.typed(kind, ty, expected, span)
    }

    fn list(&mut self, items: &[&'c ast::Expr<'c>], expected: Type, span: Span) -> Expr {
        let types = self.arguments_of(Head::List, 1, expected);
        let items: Vec<Expr> = items.iter().map(|item| self.check(item, types[0])).collect();
        let ty = self.terms.make(Head::List, &types);
        if items.is_empty() && self.terms.head(expected) == Head::Map {
            return self.fail(self.mismatch(ty, expected, span).help("an empty map is `[:]`"), expected, span);
        }
        self.typed(ExprKind::List(items), ty, expected, span)
    }

    fn map(&mut self, entries: &[(&'c ast::Expr<'c>, &'c ast::Expr<'c>)], expected: Type, span: Span) -> Expr {
        let types = self.arguments_of(Head::Map, 2, expected);
        let entries =
            entries.iter().map(|(key, value)| (self.check(key, types[0]), self.check(value, types[1]))).collect();
        let ty = self.terms.make(Head::Map, &types);
        self.typed(ExprKind::Map(entries), ty, expected, span)
    }
}
