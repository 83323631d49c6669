//! Matches the arguments of a call with its parameters, by position and by name, and fills in the defaults.

use foldhash::HashMap;

use super::Checker;
use super::call::{Invocation, Undecided};
use crate::check::environment::items::Header;
use crate::check::environment::terms::Head;
use crate::check::environment::wording::{count, enumerate};
use crate::diagnostic::{Diagnostic, cut};
use crate::source::Span;
use crate::syntax::ast::{self, Name};
use crate::tree::{
    Argument, Call, Callee, Expr, ExprKind, Literal, LocalId, ParameterType, Pausing, PlacePath, Signature, Type,
};

/// How much of a call's text a `_source` parameter is given.
const SOURCE_BYTES: usize = 200;

/// The positions of the parameters that a call's written arguments can meet.
struct Positions {
    /// A receiver comes before this one.
    first: usize,
    first_default: usize,
    /// A `_source` or a `_site` stands here.
    end: usize,
}

impl<'c> Checker<'c, '_> {
    pub(super) fn apply(
        &mut self,
        callee: Callee,
        receiver: Option<Expr>,
        signature: Signature,
        written: &[ast::Argument<'c>],
        span: Span,
    ) -> Result<Invocation, Undecided> {
        let header = self.declared_callee(&callee);
        let defaults = header.map_or(&[][..], |header| &header.defaults);
        let takes_source = header.is_some_and(|header| self.items.takes_source(header));
        let end = signature.parameters.len() - usize::from(takes_source);
        let takes_site = header.is_some_and(|header| self.items.takes_site(header));
        let positions = Positions {
            first: usize::from(receiver.is_some()),
            first_default: end - defaults.len(),
            end: end - usize::from(takes_site),
        };
        let chosen = self.choose_positions(&callee, &positions, written, span).map_err(|error| {
            self.skip(written, Head::Error);
            self.refuse(error)
        })?;

        let mut values = Vec::from_iter(receiver.map(|receiver| (0, receiver)));
        let mut is_given = vec![false; end];
        for (argument, position) in written.iter().zip(chosen) {
            is_given[position] = true;
            values.push((position, self.argument(argument, signature.parameters[position])));
        }
        if let Callee::Function(_, type_arguments) = &callee {
            for (position, &default) in (positions.first_default..).zip(defaults).filter(|it| !is_given[it.0]) {
                values.push((position, self.default_value(default, type_arguments, span)));
            }
        }
        if takes_source {
            let text = cut(self.context.sources.text(span), SOURCE_BYTES);
            values.push((end, Expr { kind: ExprKind::Literal(Literal::String(text.into())), ty: Type::STRING, span }));
        }

        let mut pausing = signature.pausing;
        let mut arguments = Vec::with_capacity(values.len());
        for (position, value) in values {
            let ParameterType { ty, inout } = signature.parameters[position];
            if self.is_maybe_pausable(ty) {
                pausing = pausing.max(self.pausing_of(&value));
            }
            arguments.push(Argument { position, inout, value });
        }
        self.require_places(&arguments);
        Ok(Invocation { call: Call { callee, arguments, pausing }, signature })
    }

    fn declared_callee(&self, callee: &Callee) -> Option<&'c Header<'c>> {
        if let &Callee::Function(id, _) = callee { Some(self.items.function(id)) } else { None }
    }

    /// Returns the position of the parameter that each written argument meets.
    fn choose_positions(
        &self,
        callee: &Callee,
        positions: &Positions,
        written: &[ast::Argument<'c>],
        span: Span,
    ) -> Result<Vec<usize>, Diagnostic> {
        let unnamed = written.iter().take_while(|argument| argument.label.is_none()).count();
        let mut chosen: Vec<usize> = (positions.first..).take(unnamed).collect();
        let mut given: HashMap<usize, Span> = HashMap::default();
        for argument in &written[unnamed..] {
            let Some(&label) = argument.label else {
                let error =
                    Diagnostic::error("this argument has no name, but follows one that has", argument.value.span);
                return Err(error.help("put the named arguments last"));
            };
            let position = self.named_position(callee, positions, label)?;
            self.note_label(label, callee, position);
            let by_position = written[..unnamed].get(position - positions.first).map(|first| first.value.span);
            if let Some(first) = given.insert(position, label.span).or(by_position) {
                let error = Diagnostic::error(format!("the argument `{}` is given twice", label.text), label.span);
                return Err(error.also(first, "the first"));
            }
            chosen.push(position);
        }
        if !(positions.first_default..=positions.end).contains(&(positions.first + unnamed)) {
            return Err(self.wrong_count(callee, positions, unnamed, unnamed < written.len(), span));
        }
        Ok(chosen)
    }

    fn named_position(&self, callee: &Callee, positions: &Positions, label: Name<'c>) -> Result<usize, Diagnostic> {
        let Name { text, span } = label;
        let in_order = format!("remove `{text}:`, and give the arguments in order");
        let Some(header) = self.declared_callee(callee) else {
            return Err(Diagnostic::error("the parameters of a function value have no names", span).help(in_order));
        };
        match header.positions.get(text).map(|&position| position as usize) {
            Some(position) if position < positions.first_default => {
                Err(Diagnostic::error(format!("`{text}` has no default, so it is not given by name"), span)
                    .help(in_order))
            }
            Some(position) if position < positions.end => Ok(position),
            _ => {
                let names =
                    || header.syntax.parameters[positions.first_default..positions.end].iter().map(|it| it.name.text);
                let all = || names().next().map(|_| format!("it takes {} by name", enumerate(names())));
                Err(Diagnostic::error(format!("`{}` has no parameter `{text}`", header.name), span)
                    .help(self.items.suggest(text, names()).or_else(all).unwrap_or(in_order)))
            }
        }
    }

    fn wrong_count(
        &self,
        callee: &Callee,
        positions: &Positions,
        given: usize,
        has_names: bool,
        span: Span,
    ) -> Diagnostic {
        let name = self.callee_name(callee);
        let (least, most) = (positions.first_default - positions.first, positions.end - positions.first);
        let wanted = match most - least {
            _ if has_names => format!("{} before the named ones", count(least, "argument")),
            0 => count(most, "argument"),
            1 => format!("{least} or {most} arguments"),
            _ => format!("{least} to {most} arguments"),
        };
        let error = Diagnostic::error(format!("`{name}` takes {wanted}, not {given}"), span);
        let Some(header) = self.declared_callee(callee) else { return error };
        if !self.items.is_library(header.module) {
            return error.also(header.syntax.name.span, "declared here");
        }
        if matches!(name, "print" | "eprint" | "write" | "ewrite") && given > 1 {
            return error.help("join values in a string: `\"${a} ${b}\"`");
        }
        let shown = header.syntax.parameters[..positions.end].iter().filter_map(|parameter| {
            let last = parameter.default.map_or(parameter.ty?.span, |default| default.span);
            Some(self.context.sources.text(parameter.name.span.to(last)))
        });
        error.help(format!("it is `{name}({})`", Vec::from_iter(shown).join(", ")))
    }

    pub(super) fn argument(&mut self, argument: &ast::Argument<'c>, parameter: ParameterType) -> Expr {
        let span = argument.value.span;
        if argument.is_base {
            let error = Diagnostic::error("only a struct takes its other fields from `..value`", span);
            self.report(error.help("give each value on its own"));
            return self.poison(parameter.ty, span);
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
        if parameter.inout {
            self.require_same_pausing(&value, parameter.ty);
        }
        value
    }

    /// Through a wider type, a pausable function could be stored in a place for plain ones.
    pub(super) fn require_same_pausing(&mut self, place: &Expr, ty: Type) {
        if (self.terms.head(place.ty), self.terms.head(ty))
            == (Head::Function(Pausing::Never), Head::Function(Pausing::Always))
        {
            self.report(self.mismatch(place.ty, ty, place.span));
        }
    }

    fn require_places(&mut self, arguments: &[Argument]) {
        let mut taken: HashMap<LocalId, Vec<(PlacePath, Span)>> = HashMap::default();
        for Argument { value, .. } in arguments.iter().filter(|argument| argument.inout) {
            let Some(path) = self.require_place(value) else { continue };
            let others = taken.entry(path.root).or_default();
            if let Some(&(_, first)) = others.iter().find(|(other, _)| other.overlaps(&path)) {
                let message =
                    format!("two `inout` arguments may be the same part of `{}`", self.variable(path.root).name.text);
                let error = Diagnostic::error(message, value.span).also(first, "the first");
                return self.report(error.help("two places must part at a field; pass the whole once, or copy one part to a `var` and store it back"));
            }
            others.push((path, value.span));
        }
    }
}
