//! Checks the body of one function, and builds its typed tree.
//!
//! Each expression is checked against the type that its context expects, which may be a variable still to be
//! inferred. Some, such as a method call, mean nothing until the type of a part is known. If only a later use fixes
//! that type, the body is checked again, with what the earlier round learned as a hint.

mod arguments;
mod call;
mod closure;
mod constant;
mod construct;
mod control;
mod errors;
mod expression;
mod field_pattern;
mod finish;
mod format;
mod loops;
mod member;
mod notes;
mod operator;
mod pattern;
mod pausable;
mod place;
mod scope;
mod session;
mod statement;
mod task;
mod variable;

use foldhash::{HashMap, HashSet};

use super::needs::{Demand, Instantiation, Need, Reason};
use crate::check::constants::Constants;
use crate::check::environment::items::{Header, Items, Known, Role};
use crate::check::environment::terms::{ERROR, Head, Terms};
use crate::check::environment::wording::{show, type_too_large};
use crate::check::environment::written::TypeReader;
use crate::diagnostic::Diagnostic;
use crate::limits::MAX_INFERENCE_ROUNDS;
use crate::source::{Sources, Span};
use crate::syntax::ast;
use crate::tree::{Code, Expr, ExprKind, FunctionId, FunctionKind, Pausing, Type, Types};
use scope::{Binding, FunctionScope, FunctionScopeKind, Scope};

#[derive(Clone, Copy)]
pub(crate) struct Context<'c> {
    pub(crate) items: &'c Items<'c>,
    pub(crate) known: Known,
    pub(crate) constants: &'c Constants,
    pub(crate) sources: &'c Sources,
    /// A type that cannot be inferred may then be the fault of such an error.
    pub(crate) items_have_errors: bool,
}

pub(crate) struct Checked {
    pub(crate) code: Code,
    /// The type of the result, as a term.
    pub(crate) result: Type,
    /// How many parts of a constant's type nothing has fixed. Each has become a type parameter.
    pub(crate) open_types: usize,
    pub(crate) findings: Findings,
}

#[derive(Default)]
pub(crate) struct Findings {
    pub(crate) errors: Vec<Diagnostic>,
    pub(crate) demands: Vec<Demand>,
    pub(crate) instantiations: Vec<Instantiation>,
    /// The functions, constants and defaults that the body names.
    pub(crate) used: Vec<FunctionId>,
}

pub(crate) fn check<'c>(context: Context<'c>, terms: &mut Terms, types: &mut Types, id: FunctionId) -> Checked {
    let (items, header) = (context.items, context.items.function(id));
    let body = header.syntax.body.expect("a native is not checked");
    let mut hints = HashMap::default();
    let mut rounds = 0;
    loop {
        let mut checker = Checker {
            context,
            items,
            terms,
            id,
            header,
            scope: Scope::default(),
            found: Findings::default(),
            stuck: Vec::new(),
            hints,
            unknown_names: HashSet::default(),
            diverges: false,
            passed_limit: false,
            has_inout_patterns: false,
        };
        let value = checker.function(body);
        let known_before = checker.hints.len();
        let is_known =
            |&&(_, ty): &&(Span, Type)| checker.terms.head(ty) != Head::Variable && !checker.terms.has_errors(ty);
        checker.hints.extend(checker.stuck.iter().filter(is_known).copied());
        rounds += 1;
        if checker.hints.len() == known_before || rounds == MAX_INFERENCE_ROUNDS {
            return checker.finish(value, types);
        }
        hints = checker.hints;
    }
}

struct Checker<'c, 't> {
    context: Context<'c>,
    items: &'c Items<'c>,
    terms: &'t mut Terms,
    id: FunctionId,
    header: &'c Header<'c>,
    scope: Scope<'c>,
    found: Findings,
    /// The expressions whose types were needed before they were known.
    stuck: Vec<(Span, Type)>,
    /// What earlier rounds learned of such types.
    hints: HashMap<Span, Type>,
    /// Each is reported only where it first stands.
    unknown_names: HashSet<&'c str>,
    /// Whether the code checked so far, in this branch, never ends normally.
    diverges: bool,
    /// Whether a type was too large. The types built on it are too, so only the first is reported.
    passed_limit: bool,
    has_inout_patterns: bool,
}

impl<'c> Checker<'c, '_> {
    fn function(&mut self, body: &'c ast::Expr<'c>) -> Expr {
        let Header { syntax, parameters, result, .. } = self.header;
        let result = match self.header.role {
            Role::Constant if syntax.result.is_none() => self.terms.fresh(),
            _ if syntax.kind == FunctionKind::Generator => Type::UNIT,
            _ => *result,
        };
        if self.header.role == Role::Constant {
            self.demand(result, Need::Sendable, Reason::Constant, syntax.name.span);
        }
        self.scope.function_scopes.push(FunctionScope::new(
            FunctionScopeKind::Function(syntax.kind),
            result,
            syntax.name.span,
        ));
        for (written, parameter) in syntax.parameters.iter().zip(parameters) {
            self.declare(written.name, parameter.ty, Binding::Parameter { inout: parameter.inout });
        }
        if self.items.session.are_statements(syntax) { self.entry_statements(body) } else { self.check(body, result) }
    }

    fn report(&mut self, error: Diagnostic) {
        if !self.has_given_up() {
            self.found.errors.push(error);
        }
    }

    fn has_given_up(&self) -> bool {
        self.items.are_too_many(&self.found.errors)
    }

    /// Stands in for an expression that waits for another round. It leaves the expected type open.
    fn pending(&self, expected: Type, span: Span) -> Expr {
        Expr { kind: ExprKind::Block(Vec::new(), None), ty: expected, span }
    }

    /// Stands in for an expression whose error is reported.
    fn poison(&mut self, expected: Type, span: Span) -> Expr {
        self.terms.unify(expected, ERROR);
        self.pending(expected, span)
    }

    fn fail(&mut self, error: Diagnostic, expected: Type, span: Span) -> Expr {
        self.report(error);
        self.poison(expected, span)
    }

    /// The outermost part of an expression's type, where nothing can be checked without it.
    fn known_head(&mut self, expr: &Expr) -> Head {
        self.known_head_at(expr.ty, expr.span)
    }

    fn known_head_at(&mut self, ty: Type, span: Span) -> Head {
        if self.terms.head(ty) == Head::Variable {
            match self.hints.get(&span) {
                Some(&hint) => drop(self.terms.unify(ty, hint)),
                None => self.stuck.push((span, ty)),
            }
        }
        self.terms.head(ty)
    }

    /// Stands in for an expression on a part whose head is a variable or an error.
    fn undecided(&mut self, head: Head, expected: Type, span: Span) -> Expr {
        if head == Head::Variable { self.pending(expected, span) } else { self.poison(expected, span) }
    }

    /// Assigns an expression its type, which must fit the expected one.
    fn typed(&mut self, kind: ExprKind, ty: Type, expected: Type, span: Span) -> Expr {
        if !self.terms.fit(ty, expected) {
            let error = self.mismatch(ty, expected, span);
            self.report(error);
        }
        self.notice_limit(span);
        Expr { kind, ty: self.terms.follow(ty), span }
    }

    fn notice_limit(&mut self, span: Span) {
        if self.terms.take_passed_limit() && !std::mem::replace(&mut self.passed_limit, true) {
            self.report(type_too_large(span));
        }
    }

    fn mismatch(&self, found: Type, expected: Type, span: Span) -> Diagnostic {
        let heads = (self.terms.head(found), self.terms.head(expected));
        let option = Head::Declared(self.context.known.option);
        let holds =
            |outer, head| self.terms.head(outer) == option && self.terms.head(self.terms.parts(outer)[0]) == head;
        let help = match heads {
            (Head::Variable, _) | (_, Head::Variable) => {
                return Diagnostic::error("this would need a type that contains itself", span)
                    .help("only a struct or an enum can be recursive");
            }
            (Head::Function(Pausing::Always), Head::Function(Pausing::Never)) => {
                Some("a pausable function does not fit where a plain one is expected, since its caller cannot wait")
            }
            (Head::Int, Head::Float) => {
                Some("there is no implicit conversion: write `1.0` for `1`, or use `to_float()`")
            }
            (Head::Float, Head::Int) => {
                Some("there is no implicit conversion: use `to_int()`, or `to_float()` on the int")
            }
            (_, head) if head != option && holds(found, head) => {
                Some("take the value out of the option with `??`, `if let` or `unwrap()`")
            }
            (head, _) if head != option && holds(expected, head) => Some("wrap it in `Some(…)`"),
            (Head::Int | Head::Float | Head::Bool, Head::String) => {
                Some("make text with `str(value)` or `\"${value}\"`")
            }
            (Head::String, Head::Bytes) => Some("use `to_bytes()`"),
            (Head::Bytes, Head::String) => Some("use `to_string()`"),
            (Head::Int | Head::String | Head::List, Head::Bool) => {
                Some("only a `bool` is true or false; compare the value")
            }
            _ if self.terms.follow(expected) == Type::UNIT => Some(
                "drop the value with `;`, in braces if it is an arm; to keep it, a function needs a result type, and an `if` an `else`",
            ),
            _ if self.show(expected).replace("pausable ", "") == self.show(found) => {
                Some("a plain function fits a pausable type only on its own; write this type where the value is made")
            }
            _ => None,
        };
        Diagnostic::error(format!("expected `{}`, found `{}`", self.show(expected), self.show(found)), span)
            .maybe_help(help)
    }

    fn show(&self, ty: Type) -> String {
        show(self.items, self.terms, self.header.type_scope(), ty)
    }

    fn written(&mut self, ty: &ast::Type<'c>) -> Type {
        let type_scope = self.header.type_scope();
        TypeReader { items: self.items, terms: self.terms, errors: &mut self.found.errors, type_scope }.read(ty)
    }

    fn demand(&mut self, ty: Type, need: Need, reason: Reason, span: Span) {
        // Most demands are on an `int`, which meets every need but those of an error.
        if self.terms.follow(ty) != Type::INT || matches!(reason, Reason::Error) {
            self.found.demands.push(Demand { within: self.id, ty, need, reason, span });
        }
    }

    /// Checks code that may or may not run, and returns whether it never ends normally.
    fn branch<T>(&mut self, check: impl FnOnce(&mut Self) -> T) -> (T, bool) {
        let before = std::mem::replace(&mut self.diverges, false);
        let checked = check(self);
        (checked, std::mem::replace(&mut self.diverges, before))
    }

    /// Runs a check, and also returns whether it found no error.
    fn soundly<T>(&mut self, check: impl FnOnce(&mut Self) -> T) -> (T, bool) {
        let errors = self.found.errors.len();
        let checked = check(self);
        (checked, errors == self.found.errors.len())
    }

    /// The arguments of a type with this head. If the expected type has the head they are its own, so that what is
    /// known of it guides the parts.
    fn arguments_of(&mut self, head: Head, arity: usize, expected: Type) -> Vec<Type> {
        let parts = self.terms.parts(expected);
        if self.terms.head(expected) == head && parts.len() == arity {
            parts.to_vec()
        } else {
            self.terms.fresh_list(arity)
        }
    }
}
