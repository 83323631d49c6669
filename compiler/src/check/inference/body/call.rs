//! Calls of functions, methods and function values.

use super::Checker;
use crate::check::environment::items::Item;
use crate::check::environment::terms::{ERROR, Head};
use crate::check::inference::needs::Instantiation;
use crate::diagnostic::Diagnostic;
use crate::source::Span;
use crate::syntax::ast::{self, Argument, Name};
use crate::tree::{Call, Callee, Expr, ExprKind, FunctionId, ParameterType, Pausing, Signature, Statement, Type};

/// A call whose arguments are checked. What it means for the caller depends on whether it is made or spawned.
pub(super) struct Invocation {
    pub(super) call: Call,
    pub(super) signature: Signature,
}

/// Why there is no [`Invocation`]: the callee's type is not yet known, or an error is reported.
pub(super) type Undecided = Head;

impl<'c> Checker<'c, '_> {
    pub(super) fn call(
        &mut self,
        callee: &'c ast::Expr<'c>,
        arguments: &[Argument<'c>],
        expected: Type,
        span: Span,
    ) -> Expr {
        let item = self.item(callee);
        match item {
            Some(Ok(Item::Type(head))) => {
                return self
                    .through_alias(callee, expected, span, |this, ty| this.struct_value(head, arguments, ty, span));
            }
            Some(Ok(Item::Variant(id, variant))) => {
                return self
                    .through_alias(callee, expected, span, |this, ty| this.variant(id, variant, arguments, ty, span));
            }
            _ => {}
        }
        let exits = matches!(item, Some(Ok(Item::Function(id))) if self.is_exit(id));
        let Invocation { call, signature } =
            match self.invoke(callee, item, arguments, Some(expected).filter(|_| !exits), span) {
                Ok(invocation) => invocation,
                Err(head) => return self.undecided(head, expected, span),
            };
        self.require_pausable_call(&call, signature.pausing == Pausing::Always, span);
        let kind = ExprKind::Call(Box::new(call));
        if exits {
            let statement = Statement::Expr(Expr { kind, ty: Type::UNIT, span });
            return self.never(ExprKind::Block(vec![statement], None), expected, span);
        }
        self.typed(kind, signature.result, expected, span)
    }

    /// A call of `os.exit` fits any type, since it never returns.
    fn is_exit(&self, id: FunctionId) -> bool {
        let header = self.items.function(id);
        header.name == "os.exit" && self.items.is_library(header.module)
    }

    pub(super) fn callee_name(&self, callee: &Callee) -> &'c str {
        match callee {
            Callee::Function(id, _) => &self.items.function(*id).name,
            Callee::Value(value) => {
                Some(self.context.sources.text(value.span)).filter(|it| !it.contains('\n')).unwrap_or("fn")
            }
        }
    }

    /// `item` is what the callee names, if it is no expression. `wanted` guides the inference of the result.
    pub(super) fn invoke(
        &mut self,
        callee: &'c ast::Expr<'c>,
        item: Option<Result<Item, Diagnostic>>,
        written: &[Argument<'c>],
        wanted: Option<Type>,
        span: Span,
    ) -> Result<Invocation, Undecided> {
        let (callee, receiver, signature) =
            self.callee(callee, item, span).inspect_err(|&head| self.skip(written, head))?;
        // A plain function that came to be expected as a pausable one would no longer fit inside another type.
        if let Some(wanted) =
            wanted.filter(|&wanted| !matches!(self.terms.head(wanted), Head::Function(_) | Head::Error))
        {
            self.terms.unify(signature.result, wanted);
        }
        self.apply(callee, receiver, signature, written, span)
    }

    /// Checks arguments that meet no parameters, for the errors and the types in them.
    pub(super) fn skip(&mut self, arguments: &[Argument<'c>], why: Undecided) {
        for argument in arguments {
            let ty = if why == Head::Variable { self.terms.fresh() } else { ERROR };
            self.check(argument.value, ty);
        }
    }

    /// What is called, with its receiver if it is a method.
    fn callee(
        &mut self,
        callee: &'c ast::Expr<'c>,
        item: Option<Result<Item, Diagnostic>>,
        span: Span,
    ) -> Result<(Callee, Option<Expr>, Signature), Undecided> {
        let value = match (item, callee.kind) {
            (Some(Ok(Item::Function(id))), _) => {
                let given = self.alias_arguments(callee);
                let (arguments, signature) = self.instantiate(id, &given, span);
                return Ok((Callee::Function(id, arguments), None, signature));
            }
            (Some(Err(error)), _) => return Err(self.refuse(error)),
            (None, ast::ExprKind::Member(receiver, name)) => {
                let receiver = self.infer(receiver);
                if let Some(id) = self.method(&receiver, name)? {
                    self.note_member_of(receiver.ty, name);
                    self.noted(name.span, Item::Function(id));
                    let (arguments, signature) =
                        self.instantiate(id, &self.terms.parts(receiver.ty), name.span.to(span));
                    return Ok((Callee::Function(id, arguments), Some(receiver), signature));
                }
                let Some((index, ty)) = self.find_field(receiver.ty, name) else {
                    return Err(self.refuse(self.no_member(receiver.ty, "method", name)));
                };
                Expr { kind: ExprKind::Field(Box::new(receiver), index), ty, span: callee.span }
            }
            (None, ast::ExprKind::Name(name)) => {
                let declared = self.scope.visible.get(name).map(|&local| self.variable(local).ty);
                let ty = declared.filter(|&ty| self.is_maybe_pausable(ty)).unwrap_or_else(|| self.terms.fresh());
                self.check(callee, ty)
            }
            _ => self.infer(callee),
        };
        let head = self.known_head(&value);
        match self.terms.signature(value.ty) {
            Some(signature) => Ok((Callee::Value(value), None, signature)),
            None if matches!(head, Head::Variable | Head::Error) => Err(head),
            None => {
                let message = format!("this is a value of type `{}`, which cannot be called", self.show(value.ty));
                Err(self.refuse(Diagnostic::error(message, value.span)))
            }
        }
    }

    pub(super) fn refuse(&mut self, error: Diagnostic) -> Undecided {
        self.report(error);
        Head::Error
    }

    fn method(&mut self, receiver: &Expr, name: Name<'c>) -> Result<Option<FunctionId>, Undecided> {
        let (head, module) = (self.known_head(receiver), self.header.module);
        match self.items.method(module, head, name.text) {
            None if matches!(head, Head::Variable | Head::Error) => Err(head),
            Some(id) if !self.items.function(id).has_receiver() => {
                let help =
                    format!("call it through its type: `{}.{}(…)`", self.items.type_name(head, module), name.text);
                let message = format!("`{}` takes no `self`, so it is not a method", name.text);
                Err(self.refuse(Diagnostic::error(message, name.span).help(help)))
            }
            found => Ok(found),
        }
    }

    /// A function's type arguments, of which the first are given and the rest unknown, and its signature with them.
    pub(super) fn instantiate(&mut self, id: FunctionId, given: &[Type], span: Span) -> (Vec<Type>, Signature) {
        let header = self.items.function(id);
        let argument = |index| given.get(index).copied().unwrap_or_else(|| self.terms.fresh());
        let arguments: Vec<Type> = (0..header.generics.len()).map(argument).collect();
        let parameter = |&it: &ParameterType| ParameterType { ty: self.terms.substitute(it.ty, &arguments), ..it };
        let parameters = header.parameters.iter().map(parameter).collect();
        let result = self.terms.substitute(header.result, &arguments);
        self.found.used.push(id);
        if !arguments.is_empty() {
            let arguments = arguments.iter().map(|&ty| (ty, false)).collect();
            self.found.instantiations.push(Instantiation { within: self.id, callee: id, arguments, span });
        }
        (arguments, Signature { pausing: header.syntax.kind.pausing(), parameters, result })
    }

    /// As a value, a function has no parameter with a default, and a `pausable?` one pauses as the function does.
    pub(super) fn function_value(&mut self, id: FunctionId, given: &[Type], expected: Type, span: Span) -> Expr {
        let header = self.items.function(id);
        if self.items.takes_source(header) {
            let error =
                Diagnostic::error(format!("`{}` shows the text of its call, so it is not a value", header.name), span);
            return self.fail(error.help("call it inside a closure"), expected, span);
        }
        let (arguments, Signature { pausing, mut parameters, result }) = self.instantiate(id, given, span);
        for &default in &header.defaults {
            self.instantiate(default, &arguments, span);
        }
        parameters.truncate(parameters.len() - header.defaults.len());
        for parameter in &mut parameters {
            parameter.ty = self.terms.decide_pausing(parameter.ty, pausing);
        }
        let ty = self.terms.function(pausing, &parameters, result);
        self.typed(ExprKind::Function(id, arguments), ty, expected, span)
    }
}
