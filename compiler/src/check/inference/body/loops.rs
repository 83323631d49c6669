//! Loops, their labels, the jumps out of them, and ranges.

use super::Checker;
use super::call::Invocation;
use super::control::leaves_defer;
use super::scope::{Binding, Enclosure, FunctionScope};
use crate::check::environment::index::Meaning;
use crate::check::environment::items::Item;
use crate::check::environment::terms::{ERROR, Head};
use crate::diagnostic::Diagnostic;
use crate::limits::MAX_LOOPS_LEFT_WITH_DEFER;
use crate::source::Span;
use crate::syntax::ModuleId;
use crate::syntax::ast::{self, Argument, Name};
use crate::tree::{Callee, Expr, ExprKind, FunctionKind, Sequence, Type};

impl<'c> Checker<'c, '_> {
    /// Checks a `loop`, a `while` or a `for`.
    pub(super) fn any_loop(&mut self, label: Option<Name<'c>>, written: &'c ast::Expr<'c>, expected: Type) -> Expr {
        let span = written.span;
        let kind = match written.kind {
            ast::ExprKind::Loop(body) => {
                let (body, is_left) = self.repeat(label, |this| this.check(body, Type::UNIT));
                if !is_left {
                    return self.never(ExprKind::Loop(Box::new(body)), expected, span);
                }
                ExprKind::Loop(Box::new(body))
            }
            ast::ExprKind::While(condition, body) => {
                let ((guarded, _), _) = self.repeat(label, |this| this.guarded(condition, body, Type::UNIT));
                let unit = |kind| Expr { kind, ty: Type::UNIT, span };
                ExprKind::Loop(Box::new(unit(guarded.or_else(Some(unit(ExprKind::Break(0))), span))))
            }
            ast::ExprKind::For(pattern, source, body) => {
                let (source, item, binding) = self.sequence(source);
                self.scoped(|this| {
                    let pattern = Box::new(this.total_pattern(pattern, item, binding));
                    let (body, _) = this.repeat(label, |this| this.check(body, Type::UNIT));
                    ExprKind::For { pattern, source: Box::new(source), body: Box::new(body) }
                })
            }
            _ => unreachable!("only a loop has a label"),
        };
        if !self.terms.unify(expected, Type::UNIT) {
            let message = format!("expected `{}`, but this loop can end without a value", self.show(expected));
            self.report(Diagnostic::error(message, span).help("put a value after it, or use a `loop` with no `break`"));
        }
        Expr { kind, ty: Type::UNIT, span }
    }

    /// Checks the body of a loop, and also returns whether a `break` leaves it.
    fn repeat<T>(&mut self, label: Option<Name<'c>>, check: impl FnOnce(&mut Self) -> T) -> (T, bool) {
        if let Some(Name { text, span }) = label
            && let Some(outer) =
                self.function_scope().enclosures.iter().find_map(|it| it.label().filter(|it| it.text == text))
        {
            let error = Diagnostic::error(format!("a loop around this one has the label `{text}` too"), span);
            self.report(error.also(outer.span, "the first is here").help("rename one"));
        }
        if let Some(Name { span, .. }) = label {
            self.items.note(|index| index.name(span, Meaning::Loop(span)));
        }
        self.function_scope().enclosures.push(Enclosure::Loop { label, is_left: false });
        let (checked, _) = self.branch(check);
        (checked, matches!(self.function_scope().enclosures.pop(), Some(Enclosure::Loop { is_left: true, .. })))
    }

    /// Returns what a `for` walks, the type of each item, and how its pattern binds.
    fn sequence(&mut self, written: &'c ast::Expr<'c>) -> (Sequence, Type, Binding) {
        if let ast::ExprKind::Range { from, to, inclusive } = written.kind {
            let range = Sequence::Range { from: self.check(from, Type::INT), to: self.check(to, Type::INT), inclusive };
            return (range, Type::INT, Binding::Received);
        }
        let unknown = self.terms.fresh();
        let (source, binding) = self.subject(written, unknown);
        let head = self.known_head(&source);
        let parts = self.terms.parts(source.ty);
        let item = match head {
            Head::List => return (Sequence::Collection(source), parts[0], binding),
            Head::Variable => return (Sequence::Collection(source), self.terms.fresh(), binding),
            Head::Error => return (Sequence::Collection(source), ERROR, binding),
            _ if matches!(binding, Binding::Part { .. }) => {
                let message = format!("`for … in inout` takes a list, not `{}`", self.show(source.ty));
                let help = (head == Head::Map).then_some("walk its `keys()`, and change `map[key]`");
                self.report(Diagnostic::error(message, source.span).maybe_help(help));
                return (Sequence::Collection(source), ERROR, binding);
            }
            Head::Declared(id) if id == self.context.known.mailbox => {
                self.require_pausable("a `for` over a mailbox", source.span);
                return (Sequence::Mailbox(source), parts[0], Binding::Received);
            }
            Head::Generator => parts[0],
            Head::Map => self.terms.make(Head::Tuple, &parts),
            Head::Bytes => Type::INT,
            _ => {
                let generator = self.iterate(source);
                let item = self.terms.parts(generator.ty).first().copied().unwrap_or(ERROR);
                return (Sequence::Collection(generator), item, Binding::Received);
            }
        };
        (Sequence::Collection(source), item, Binding::Received)
    }

    /// Returns a call of the value's `iter` method.
    fn iterate(&mut self, source: Expr) -> Expr {
        let (head, span) = (self.terms.head(source.ty), source.span);
        let method = self.items.method(self.header.module, head, "iter");
        let is_fit = |&id: &_| {
            let header = self.items.function(id);
            let takes_only_self = header.has_receiver() && header.parameters.len() == header.defaults.len() + 1;
            takes_only_self
                && header.syntax.kind != FunctionKind::Pausable
                && self.terms.head(header.result) == Head::Generator
        };
        let Some(id) = method.filter(is_fit) else {
            let private = self.items.private_member(self.header.module, head, Name { text: "iter", span });
            let help = match head {
                Head::String => "walk its `chars()`, `lines()` or `to_bytes()`",
                Head::Int => "write a range: `0..n`",
                _ if method.is_some() => "its `iter` must be `gen fn iter(self) -> Generator<T>`",
                _ => {
                    "`for` takes a range, a list, a set, `bytes`, a map, a generator, a mailbox, or a type with `gen fn iter(self)`"
                }
            };
            let error = Diagnostic::error(format!("`for` cannot walk `{}`", self.show(source.ty)), span).help(help);
            return self.fail(private.unwrap_or(error), ERROR, span);
        };
        let (arguments, signature) = self.instantiate(id, &self.terms.parts(source.ty), span);
        match self.apply(Callee::Function(id, arguments), Some(source), signature, &[], span) {
            Ok(Invocation { call, signature }) => {
                Expr { kind: ExprKind::Call(Box::new(call)), ty: signature.result, span }
            }
            Err(_) => self.poison(ERROR, span),
        }
    }

    /// A range that no `for` walks is a call of a generator in the prelude.
    pub(super) fn range(&mut self, ends: [&'c ast::Expr<'c>; 2], inclusive: bool, expected: Type, span: Span) -> Expr {
        let name = if inclusive { "range_through" } else { "range_below" };
        let Some(Item::Function(id)) = self.items.meanings(ModuleId::PRELUDE, name).next() else {
            return self.fail(
                Diagnostic::error(format!("the prelude does not declare `{name}`"), span),
                expected,
                span,
            );
        };
        let (arguments, signature) = self.instantiate(id, &[], span);
        let ends = ends.map(|value| Argument { label: None, inout: false, is_base: false, value });
        match self.apply(Callee::Function(id, arguments), None, signature, &ends, span) {
            Ok(Invocation { call, signature }) => {
                self.typed(ExprKind::Call(Box::new(call)), signature.result, expected, span)
            }
            Err(head) => self.undecided(head, expected, span),
        }
    }

    pub(super) fn jump(&mut self, is_break: bool, label: Option<&Name<'c>>, expected: Type, span: Span) -> Expr {
        let word = if is_break { "break" } else { "continue" };
        let is_target = |enclosure: &Enclosure<'_>| match label {
            Some(label) => enclosure.label().is_some_and(|it| it.text == label.text),
            None => true,
        };
        let FunctionScope { enclosures, pending_defer, .. } = self.function_scope();
        let target = enclosures.iter().rposition(is_target);
        let inner_loops = target.map_or(0, |target| enclosures.len() - 1 - target);
        let declared = target.and_then(|target| enclosures[target].label());
        match target {
            Some(target) if enclosures[target..].iter().any(|it| matches!(it, Enclosure::Defer)) => {
                self.report(leaves_defer(word, span));
            }
            Some(_) if pending_defer.is_some() && inner_loops > MAX_LOOPS_LEFT_WITH_DEFER => {
                let message = format!(
                    "with a `defer` pending, a jump passes the limit of {MAX_LOOPS_LEFT_WITH_DEFER} inner loops"
                );
                self.report(
                    Diagnostic::error(message, span).help("move the inner loops to a function, and `return` from that"),
                );
            }
            Some(target) => {
                if let Enclosure::Loop { is_left, .. } = &mut enclosures[target] {
                    *is_left |= is_break;
                }
            }
            None => {
                let all = || self.scope.function_scopes.iter().flat_map(|function_scope| &function_scope.enclosures);
                let help = "a closure or a `spawn` block cannot leave a loop around it; `return` ends the closure";
                let help = all().any(is_target).then(|| help.to_owned());
                let error = match label {
                    None => Diagnostic::error(format!("`{word}` is not inside a loop"), span).maybe_help(help),
                    Some(&Name { text, span }) => {
                        let near = || self.items.suggest(text, all().filter_map(|it| Some(it.label()?.text)));
                        let no_value =
                            || format!("`{word}` takes no value; a label stands before its loop: `{text}: for …`");
                        Diagnostic::error(format!("no loop around this has the label `{text}`"), span)
                            .help(help.or_else(near).unwrap_or_else(no_value))
                    }
                };
                self.report(error);
            }
        }
        if let Some((used, declared)) = label.zip(declared) {
            self.items.note(|index| index.name(used.span, Meaning::Loop(declared.span)));
        }
        self.never(
            if is_break { ExprKind::Break(inner_loops) } else { ExprKind::Continue(inner_loops) },
            expected,
            span,
        )
    }
}
