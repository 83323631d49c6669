//! Calls of functions, methods and function values.

use foldhash::HashMap;

use super::Checker;
use crate::check::environment::items::Item;
use crate::check::environment::terms::{ERROR, Head};
use crate::check::environment::wording::count;
use crate::check::inference::needs::Instantiation;
use crate::diagnostic::{Diagnostic, cut};
use crate::source::Span;
use crate::syntax::ast::{self, Argument, Name};
use crate::tree::{Call, Callee, Expr, ExprKind, FunctionId, FunctionKind, Literal, ParameterType, Signature, Type};

/// How much of a call's text a `_source` parameter is given.
const SOURCE_BYTES: usize = 200;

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
            Some(Ok(Item::Type(head))) => return self.struct_value(head, arguments, expected, span),
            Some(Ok(Item::Variant(id, variant))) => return self.variant(id, variant, arguments, expected, span),
            _ => {}
        }
        let Invocation { call, signature } = match self.invoke(callee, item, arguments, Some(expected), span) {
            Ok(invocation) => invocation,
            Err(head) => return self.undecided(head, expected, span),
        };
        if signature.pausable && !self.can_pause() {
            let name = self.callee_name(&call.callee);
            self.require_pausable(&format!("`{name}`"), true, span);
        }
        self.typed(ExprKind::Call(Box::new(call)), signature.result, expected, span)
    }

    fn callee_name(&self, callee: &Callee) -> &'c str {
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
            wanted.filter(|&wanted| !matches!(self.terms.head(wanted), Head::Function { .. } | Head::Error))
        {
            self.terms.unify(signature.result, wanted);
        }
        let takes_source =
            matches!(callee, Callee::Function(id, _) if self.items.takes_source(self.items.function(id)));
        let parameters = &signature.parameters[usize::from(receiver.is_some())..];
        let parameters = &parameters[..parameters.len() - usize::from(takes_source)];
        if parameters.len() != written.len() {
            self.report(self.wrong_count(&callee, parameters.len(), written.len(), span));
            self.skip(written, Head::Error);
            return Err(Head::Error);
        }
        let mut arguments = Vec::from_iter(receiver);
        arguments
            .extend(written.iter().zip(parameters).map(|(argument, &parameter)| self.argument(argument, parameter)));
        if takes_source {
            let text = cut(self.context.sources.text(span), SOURCE_BYTES);
            arguments.push(Expr { kind: ExprKind::Literal(Literal::String(text.into())), ty: Type::STRING, span });
        }
        self.require_places(&arguments, &signature.parameters);
        Ok(Invocation { call: Call { callee, arguments }, signature })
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
                let (arguments, signature) = self.instantiate(id, &[], span);
                return Ok((Callee::Function(id, arguments), None, signature));
            }
            (Some(Err(error)), _) => return Err(self.refuse(error)),
            (None, ast::ExprKind::Member(receiver, name)) => {
                let receiver = self.infer(receiver);
                if let Some(id) = self.method(&receiver, name)? {
                    let (arguments, signature) =
                        self.instantiate(id, &self.terms.parts(receiver.ty), name.span.to(span));
                    return Ok((Callee::Function(id, arguments), Some(receiver), signature));
                }
                let Some((index, ty)) = self.find_field(receiver.ty, name.text) else {
                    return Err(self.refuse(self.no_member(receiver.ty, "method", name)));
                };
                Expr { kind: ExprKind::Field(Box::new(receiver), index), ty, span: callee.span }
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
    fn instantiate(&mut self, id: FunctionId, given: &[Type], span: Span) -> (Vec<Type>, Signature) {
        let header = self.items.function(id);
        let argument = |index| given.get(index).copied().unwrap_or_else(|| self.terms.fresh());
        let arguments: Vec<Type> = (0..header.generics.len()).map(argument).collect();
        let parameter = |&it: &ParameterType| ParameterType { ty: self.terms.substitute(it.ty, &arguments), ..it };
        let parameters = header.parameters.iter().map(parameter).collect();
        let result = self.terms.substitute(header.result, &arguments);
        self.found.callees.push(id);
        if !arguments.is_empty() {
            let arguments = arguments.iter().map(|&ty| (ty, false)).collect();
            self.found.instantiations.push(Instantiation { within: self.id, callee: id, arguments, span });
        }
        (arguments, Signature { pausable: header.syntax.kind == FunctionKind::Pausable, parameters, result })
    }

    pub(super) fn function_value(&mut self, id: FunctionId, expected: Type, span: Span) -> Expr {
        let header = self.items.function(id);
        if self.items.takes_source(header) {
            let error =
                Diagnostic::error(format!("`{}` shows the text of its call, so it is not a value", header.name), span);
            return self.fail(error.help("call it inside a closure"), expected, span);
        }
        let (arguments, Signature { pausable, parameters, result }) = self.instantiate(id, &[], span);
        let ty = self.terms.function(pausable, &parameters, result);
        self.typed(ExprKind::Function(id, arguments), ty, expected, span)
    }

    fn wrong_count(&self, callee: &Callee, wanted: usize, given: usize, span: Span) -> Diagnostic {
        let name = self.callee_name(callee);
        let error = Diagnostic::error(format!("`{name}` takes {}, not {given}", count(wanted, "argument")), span);
        let &Callee::Function(id, _) = callee else { return error };
        let header = self.items.function(id);
        if !self.items.is_library(header.module) {
            return error.also(header.syntax.name.span, "declared here");
        }
        if matches!(name, "print" | "eprint" | "write") && given > 1 {
            return error.help("join values in a string: `\"${a} ${b}\"`");
        }
        let parameters = header.syntax.parameters.iter().filter(|it| it.name.text != "_source");
        let shown = parameters.filter_map(|it| Some(self.context.sources.text(it.name.span.to(it.ty?.span))));
        error.help(format!("it is `{name}({})`", Vec::from_iter(shown).join(", ")))
    }

    pub(super) fn argument(&mut self, argument: &Argument<'c>, parameter: ParameterType) -> Expr {
        let span = argument.value.span;
        if let Some(label) = argument.label {
            let error = Diagnostic::error("only the fields of a struct are given by name", label.span);
            self.report(error.help(format!("remove `{}:`, and give the arguments in order", label.text)));
        }
        match (argument.inout, parameter.inout) {
            (false, true) => self.report(
                Diagnostic::error("this argument is changed by the call, so it needs `inout`", span)
                    .help(format!("write `inout {}`", self.context.sources.text(span))),
            ),
            (true, false) => {
                self.report(Diagnostic::error("this parameter is not `inout`", span).help("remove `inout`"))
            }
            _ => {}
        }
        let value = self.check(argument.value, parameter.ty);
        // The callee could store a pausable function in a place for plain ones.
        let heads = (self.terms.head(value.ty), self.terms.head(parameter.ty));
        if parameter.inout && heads == (Head::Function { pausable: false }, Head::Function { pausable: true }) {
            self.report(self.mismatch(value.ty, parameter.ty, span));
        }
        value
    }

    fn require_places(&mut self, arguments: &[Expr], parameters: &[ParameterType]) {
        let mut taken = HashMap::default();
        for (argument, _) in arguments.iter().zip(parameters).filter(|(_, parameter)| parameter.inout) {
            if let Some(local) = self.require_place(argument)
                && let Some(first) = taken.insert(local, argument.span)
            {
                let message = format!("two `inout` arguments start from `{}`", self.variable(local).name.text);
                let error = Diagnostic::error(message, argument.span).also(first, "the first");
                self.report(error.help("pass the whole variable once, or copy one part to a `var` and store it back"));
            }
        }
    }
}
