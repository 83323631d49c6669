//! Patterns, and what they bind.

use foldhash::HashMap;

use super::Checker;
use super::scope::Binding;
use crate::check::constants::operators;
use crate::check::environment::index::{Expected, Meaning};
use crate::check::environment::items::Item;
use crate::check::environment::terms::{ERROR, Head};
use crate::check::environment::wording::enumerate;
use crate::check::inference::coverage::{Coverage, TooComplex, cover};
use crate::diagnostic::Diagnostic;
use crate::limits::{MATCH_STEPS_PER_PATTERN, MAX_MATCH_STEPS, MAX_PLACES_OF_A_NAME};
use crate::source::Span;
use crate::syntax::ast::{self, Name, PatternKind};
use crate::tree::{Arm, DeclarationKind, Expr, Literal, LocalId, Pattern, Rest, Type};

const IN_A_GUARD: &str = "compare the value in an `if` guard";

/// The variables of one whole pattern.
pub(super) struct Bindings<'c> {
    kind: Binding,
    /// Whether the pattern may fail, and so whether a name in lower case may be a constant.
    may_fail: bool,
    /// Alternatives share a variable for each name.
    by_name: HashMap<&'c str, LocalId>,
    /// The variables that the alternative being checked has bound.
    bound: Vec<(LocalId, Span)>,
}

impl<'c> Checker<'c, '_> {
    /// Checks a pattern that may fail, and brings its variables into scope.
    pub(super) fn pattern(&mut self, written: &'c ast::Pattern<'c>, ty: Type, kind: Binding) -> Pattern {
        self.whole_pattern(written, ty, kind, true)
    }

    /// Checks a pattern that must take every value, and brings its variables into scope.
    pub(super) fn total_pattern(&mut self, written: &'c ast::Pattern<'c>, ty: Type, kind: Binding) -> Pattern {
        if let PatternKind::Path(&[name], None) = written.kind
            && !matches!(self.items.qualifier(self.header.module, name.text), Some(Item::Variant(..)))
        {
            return Pattern::Bind(self.declare(name, ty, kind));
        }
        let errors = self.found.errors.len();
        let pattern = self.whole_pattern(written, ty, kind, false);
        if errors == self.found.errors.len()
            && let Some(Coverage { missing, .. }) = self.coverage(ty, &[(&pattern, false)], written.span)
            && !missing.is_empty()
        {
            let error = Diagnostic::error("this pattern can fail, and here it must take every value", written.span);
            self.report(
                error
                    .label(format!("it misses {}", enumerate(missing.iter())))
                    .help("use `if let`, `match` or `let … else`"),
            );
        }
        pattern
    }

    fn whole_pattern(&mut self, written: &'c ast::Pattern<'c>, ty: Type, kind: Binding, may_fail: bool) -> Pattern {
        let mut bindings = Bindings { kind, may_fail, by_name: HashMap::default(), bound: Vec::new() };
        let pattern = self.subpattern(written, ty, &mut bindings);
        self.distinct(bindings.bound);
        for local in bindings.by_name.into_values() {
            self.reveal(local);
        }
        self.notice_limit(written.span);
        pattern
    }

    /// Sorts variables, and reports one that is bound twice.
    fn distinct(&mut self, mut bound: Vec<(LocalId, Span)>) -> Vec<(LocalId, Span)> {
        bound.sort_by_key(|&(local, _)| local.0);
        if let Some(&[(local, first), (_, second)]) = bound.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            let message = format!("`{}` is bound twice in this pattern", self.variable(local).name.text);
            let error = Diagnostic::error(message, second).also(first, "the first");
            self.report(error.help("use two names, and compare them in an `if` guard"));
            bound.dedup_by_key(|&mut (local, _)| local);
        }
        bound
    }

    pub(super) fn subpattern(
        &mut self,
        written: &'c ast::Pattern<'c>,
        ty: Type,
        bindings: &mut Bindings<'c>,
    ) -> Pattern {
        let span = written.span;
        let checked = match written.kind {
            PatternKind::Wildcard => Ok(Pattern::Wildcard),
            PatternKind::Literal(value) => {
                operators::literal(value, span).map(|value| self.literal_pattern(value, ty, span))
            }
            PatternKind::Or(alternatives) => Ok(self.alternatives(alternatives, ty, bindings)),
            PatternKind::Range { from, to, inclusive } => self.range_pattern(from, to, inclusive, ty, bindings),
            PatternKind::Tuple(parts) => self.tuple_pattern(parts, ty, span, bindings),
            PatternKind::List(items) => self.list_pattern(items, ty, span, bindings),
            PatternKind::Rest(_) => Err(Diagnostic::error("a pattern can have only one `..`", span)),
            PatternKind::Path(path, fields) => self.path_pattern(path, fields, ty, span, bindings).inspect_err(|_| {
                self.skip_patterns(fields.into_iter().flatten().map(|field| field.pattern), bindings);
            }),
        };
        checked.map_err(|error| self.report(error)).unwrap_or(Pattern::Wildcard)
    }

    /// Binds the names in patterns that meet nothing, after an error.
    pub(super) fn skip_patterns(
        &mut self,
        written: impl Iterator<Item = &'c ast::Pattern<'c>>,
        bindings: &mut Bindings<'c>,
    ) {
        for part in written.filter(|part| !matches!(part.kind, PatternKind::Rest(None))) {
            match part.kind {
                PatternKind::Rest(Some(name)) => _ = self.bind(name, ERROR, bindings),
                _ => _ = self.subpattern(part, ERROR, bindings),
            }
        }
    }

    fn range_pattern(
        &mut self,
        from: &'c ast::Pattern<'c>,
        to: &'c ast::Pattern<'c>,
        inclusive: bool,
        ty: Type,
        bindings: &mut Bindings<'c>,
    ) -> Result<Pattern, Diagnostic> {
        let span = from.span.to(to.span);
        let (ends, is_sound) = self.soundly(|this| [from, to].map(|end| this.subpattern(end, ty, bindings)));
        let (from, to, order) = match ends {
            _ if !is_sound => return Ok(Pattern::Wildcard),
            [Pattern::Wildcard, _] | [_, Pattern::Wildcard] => return Ok(Pattern::Wildcard),
            [Pattern::Literal(from), Pattern::Literal(to)] => {
                let order = match (&from, &to) {
                    (Literal::Int(from), Literal::Int(to)) => Some(from.cmp(to)),
                    (Literal::String(from), Literal::String(to)) => Some(from.cmp(to)),
                    _ => None,
                };
                (from, to, order)
            }
            _ => {
                return Err(
                    Diagnostic::error("the ends of a range pattern are literals or constants", span).help(IN_A_GUARD)
                );
            }
        };
        match order {
            None => Err(Diagnostic::error("a range pattern is for ints or strings", span).help(IN_A_GUARD)),
            Some(order) if order.is_lt() || order.is_eq() && inclusive => Ok(Pattern::Range { from, to, inclusive }),
            Some(_) => {
                Err(Diagnostic::error("this range is empty", span)
                    .help("`a..b` stops before `b`, and `a..=b` includes it"))
            }
        }
    }

    fn list_pattern(
        &mut self,
        written: &[&'c ast::Pattern<'c>],
        ty: Type,
        span: Span,
        bindings: &mut Bindings<'c>,
    ) -> Result<Pattern, Diagnostic> {
        let arguments = self.arguments_of(Head::List, 1, ty);
        let own = self.terms.make(Head::List, &arguments);
        let (list, item) = if self.meets(own, ty, span) { (own, arguments[0]) } else { (ERROR, ERROR) };
        let (mut items, mut rest) = (Vec::new(), None);
        for part in written {
            match part.kind {
                PatternKind::Rest(name) if rest.is_none() => {
                    if name.is_some() && matches!(bindings.kind, Binding::Part { .. }) {
                        let error = Diagnostic::error(
                            "the rest of a list is not a place, so `inout` cannot bind it",
                            part.span,
                        );
                        self.report(error.help("write `..`, and reach the other items by index"));
                    }
                    rest =
                        Some(Rest { position: items.len(), local: name.map(|name| self.bind(name, list, bindings)) });
                }
                _ => items.push(self.subpattern(part, item, bindings)),
            }
        }
        Ok(Pattern::List { items, rest })
    }

    /// Whether the pattern's own type is that of the value, with no error in either.
    pub(super) fn meets(&mut self, own: Type, ty: Type, span: Span) -> bool {
        let fits = self.terms.unify(own, ty);
        if !fits {
            let message = format!("this pattern is for `{}`, but the value is `{}`", self.show(own), self.show(ty));
            self.report(Diagnostic::error(message, span));
        }
        fits && self.terms.head(ty) != Head::Error
    }

    fn literal_pattern(&mut self, value: Literal, ty: Type, span: Span) -> Pattern {
        self.meets(operators::type_of(&value), ty, span);
        Pattern::Literal(value)
    }

    fn path_pattern(
        &mut self,
        path: &[Name<'c>],
        fields: Option<&[ast::FieldPattern<'c>]>,
        ty: Type,
        span: Span,
        bindings: &mut Bindings<'c>,
    ) -> Result<Pattern, Diagnostic> {
        let (module, first) = (self.header.module, path[0]);
        let mut item = self.items.qualifier(module, first.text);
        self.items.note(|index| index.expect(first.span, || Expected::Pattern));
        let is_plain_name = path.len() == 1 && fields.is_none() && !first.text.starts_with(char::is_uppercase);
        if is_plain_name && !(bindings.may_fail && matches!(item, Some(Item::Constant(_)))) {
            return Ok(Pattern::Bind(self.bind(first, ty, bindings)));
        }
        item = item.map(|item| self.noted(first.span, item));
        for &name in &path[1..] {
            item = item.and_then(|owner| self.items.member(module, owner, name)).transpose()?;
        }
        if let Some(aliased) = self.aliased(path)
            && !self.meets(aliased, ty, span)
        {
            self.skip_patterns(fields.into_iter().flatten().map(|field| field.pattern), bindings);
            return Ok(Pattern::Wildcard);
        }
        let item = item.map(|item| self.items.behind_alias(item));
        match (item, fields) {
            (Some(Item::Variant(id, variant)), _) => {
                Ok(Pattern::Variant(variant, self.field_patterns(id, variant, fields, ty, span, bindings)?))
            }
            (Some(Item::Type(Head::Declared(id))), Some(_))
                if self.items.declaration(id).kind == DeclarationKind::Struct =>
            {
                Ok(Pattern::Tuple(self.field_patterns(id, 0, fields, ty, span, bindings)?))
            }
            (Some(Item::Constant(id)), None) => self.constant_pattern(id, ty, span),
            _ => Err(self.not_a_pattern(path, item, ty)),
        }
    }

    fn not_a_pattern(&self, path: &[Name<'c>], item: Option<Item>, ty: Type) -> Diagnostic {
        let (module, first) = (self.header.module, path[0]);
        let span = first.span.to(path[path.len() - 1].span);
        let help = match (item, self.terms.head(ty)) {
            (_, head @ Head::Declared(id)) if self.items.declaration(id).has_variant(first.text) => Some(format!(
                "a variant is named through its enum: `{}.{}`",
                self.items.type_name(head, module),
                first.text
            )),
            (Some(Item::Type(Head::Declared(id))), _) if self.items.declaration(id).kind == DeclarationKind::Struct => {
                Some(format!(
                    "a struct is matched by its fields: `{}(field: pattern, ..)`",
                    self.context.sources.text(span)
                ))
            }
            (Some(Item::Type(_)), _) => Some("this type has no pattern of its own: bind the value to a name".into()),
            _ => self.items.suggest(first.text, self.items.visible(module).map(|(name, _)| name)),
        };
        Diagnostic::error(format!("`{}` is neither a variant nor a constant", self.context.sources.text(span)), span)
            .help(help.unwrap_or_else(|| "a name that binds a value starts in lower case".into()))
    }

    pub(super) fn bind(&mut self, name: Name<'c>, ty: Type, bindings: &mut Bindings<'c>) -> LocalId {
        if let Some(&local) = bindings.by_name.get(name.text) {
            self.count_alternative(local, bindings.kind, name.span);
        }
        let local = *bindings.by_name.entry(name.text).or_insert_with(|| self.new_variable(name, ty, bindings.kind));
        let first = self.variable(local);
        self.items.note(|index| index.name(name.span, Meaning::Variable(first.name.span)));
        if !self.terms.unify(first.ty, ty) {
            let message = format!("`{}` is bound as `{}` and as `{}`", name.text, self.show(first.ty), self.show(ty));
            self.report(Diagnostic::error(message, name.span).also(first.name.span, "the first"));
        }
        bindings.bound.push((local, name.span));
        local
    }

    fn count_alternative(&mut self, local: LocalId, kind: Binding, span: Span) {
        let variable = &mut self.scope.variables[local.0 as usize];
        let (Binding::Part { places }, Binding::Part { places: more }) = (&mut variable.binding, kind) else { return };
        let before = std::mem::replace(places, places.saturating_add(more));
        if before <= MAX_PLACES_OF_A_NAME && *places > MAX_PLACES_OF_A_NAME {
            let message = format!("this name has more alternative places than the limit of {MAX_PLACES_OF_A_NAME}");
            self.report(Diagnostic::error(message, span).help("pass the part to a function, as an `inout` argument"));
        }
    }

    fn alternatives(&mut self, written: &[&'c ast::Pattern<'c>], ty: Type, bindings: &mut Bindings<'c>) -> Pattern {
        let mut outer = std::mem::take(&mut bindings.bound);
        let mut first: Option<Vec<(LocalId, Span)>> = None;
        let mut alternatives = Vec::with_capacity(written.len());
        for alternative in written {
            alternatives.push(self.subpattern(alternative, ty, bindings));
            let own = self.distinct(std::mem::take(&mut bindings.bound));
            let first = first.get_or_insert_with(|| own.clone());
            let lacking = |from: &[(LocalId, Span)], other: &[(LocalId, Span)]| {
                from.iter().copied().find(|(local, _)| other.binary_search_by_key(&local.0, |it| it.0.0).is_err())
            };
            if let Some((local, span)) = lacking(&own, first).or_else(|| lacking(first, &own)) {
                let message = format!("`{}` is not bound in every alternative", self.variable(local).name.text);
                self.report(
                    Diagnostic::error(message, span).help("bind the same names on each side of `|`, or use two arms"),
                );
                break;
            }
        }
        outer.extend(first.into_iter().flatten());
        bindings.bound = outer;
        Pattern::Or(alternatives)
    }

    /// Nothing if an error, reported already or here, leaves it open.
    fn coverage(&mut self, ty: Type, arms: &[(&Pattern, bool)], span: Span) -> Option<Coverage> {
        if self.has_given_up() || self.context.items_have_errors || self.terms.has_errors(ty) {
            return None;
        }
        let coverage = cover(self.items, self.terms, self.header.module, ty, arms);
        let message = |TooComplex| {
            format!(
                "checking these patterns passes the limit of {MATCH_STEPS_PER_PATTERN} steps a part, or {MAX_MATCH_STEPS} in all"
            )
        };
        let help = "add a last arm `_ => …`, or split this into smaller matches";
        coverage.map_err(|fault| self.report(Diagnostic::error(message(fault), span).help(help))).ok()
    }

    pub(super) fn require_coverage(&mut self, value: &Expr, arms: &[Arm], written: &[ast::Arm<'c>], span: Span) {
        if arms.is_empty() {
            self.known_head(value);
        }
        let rows: Vec<_> = arms.iter().map(|arm| (&arm.pattern, arm.guard.is_some())).collect();
        let heading = span.to(value.span);
        let Some(Coverage { reached, missing }) = self.coverage(value.ty, &rows, heading) else { return };
        if !missing.is_empty() {
            let is_open = missing == ["_"];
            let what = if is_open { format!("every `{}`", self.show(value.ty)) } else { enumerate(missing.iter()) };
            let guards = arms.iter().any(|arm| arm.guard.is_some()).then_some("an arm with a guard does not count");
            let error = Diagnostic::error(format!("this `match` is not exhaustive: it does not cover {what}"), heading);
            let help =
                if is_open { "add a last arm `_ => …`" } else { "add an arm for each, or a last arm `_ => …`" };
            self.report(error.help(help).maybe_help(guards));
        }
        for (arm, _) in written.iter().zip(reached).filter(|(_, reached)| !reached) {
            let error = Diagnostic::error("this arm cannot be reached", arm.pattern.span);
            self.report(error.label("the arms above take every value that it would").help("remove it, or move it up"));
        }
    }
}
