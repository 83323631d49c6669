//! The fields in the pattern of a tuple, a struct or a variant.

use super::Checker;
use super::pattern::Bindings;
use crate::check::environment::terms::{ERROR, Head};
use crate::check::environment::wording::enumerate;
use crate::diagnostic::Diagnostic;
use crate::source::Span;
use crate::syntax::ast::{self, FieldPattern, PatternKind};
use crate::tree::{DeclarationId, Pattern, Type};

/// Returns the position of the `..` among fields, if there is one.
fn find_rest<'a>(fields: impl Iterator<Item = &'a ast::Pattern<'a>>) -> Result<Option<usize>, Diagnostic> {
    let mut found = None;
    for (position, field) in fields.enumerate() {
        match field.kind {
            PatternKind::Rest(Some(name)) => {
                return Err(Diagnostic::error("only the rest of a list can have a name", name.span).help("write `..`"));
            }
            PatternKind::Rest(None) => found = found.or(Some(position)),
            _ => {}
        }
    }
    Ok(found)
}

impl<'c> Checker<'c, '_> {
    pub(super) fn tuple_pattern(
        &mut self,
        written: &[&'c ast::Pattern<'c>],
        ty: Type,
        span: Span,
        bindings: &mut Bindings<'c>,
    ) -> Result<Pattern, Diagnostic> {
        let rest = find_rest(written.iter().copied())
            .inspect_err(|_| self.skip_patterns(written.iter().copied(), bindings))?;
        let least = written.len() - usize::from(rest.is_some());
        let arity = match rest.map(|_| self.known_head_at(ty, span)) {
            Some(Head::Variable) => {
                for &part in written.iter().filter(|part| !matches!(part.kind, PatternKind::Rest(_))) {
                    let unknown = self.terms.fresh();
                    self.subpattern(part, unknown, bindings);
                }
                return Ok(Pattern::Wildcard);
            }
            Some(Head::Tuple) => self.terms.parts(ty).len().max(least),
            _ => least,
        };
        let mut types = self.arguments_of(Head::Tuple, arity, ty);
        let own = self.terms.make(Head::Tuple, &types);
        if !self.meets(own, ty, span) {
            types.fill(ERROR);
        }
        Ok(Pattern::Tuple(self.in_order(written, rest, &types, bindings)))
    }

    /// Returns a pattern for every field of a struct or a variant. After an error, no name has been bound.
    pub(super) fn field_patterns(
        &mut self,
        id: DeclarationId,
        variant: u32,
        fields: Option<&[FieldPattern<'c>]>,
        ty: Type,
        span: Span,
        bindings: &mut Bindings<'c>,
    ) -> Result<Vec<Pattern>, Diagnostic> {
        let written = fields.unwrap_or_default();
        let rest = find_rest(written.iter().map(|field| field.pattern))?;
        let (own, mut types) = self.instance(id, variant, ty);
        if self.items.declaration(id).has_named_fields(variant) {
            let indexes = self.matched_fields(id, variant, written, rest, span)?;
            if !self.meets(own, ty, span) {
                types.fill(ERROR);
            }
            return Ok(self.by_index(written, &indexes, &types, bindings));
        }
        if let Some(label) = written.iter().find_map(|field| field.label) {
            return Err(self.unnamed_fields(id, variant, label.span));
        }
        let given = written.len() - usize::from(rest.is_some());
        let fits =
            if rest.is_some() { given <= types.len() } else { given == types.len() && (given > 0 || fields.is_none()) };
        if !fits {
            let help =
                (given < types.len()).then_some("write `_` for a value that you do not need, or `..` for all the rest");
            return Err(self.wrong_field_count(id, variant, given, span).maybe_help(help));
        }
        if !self.meets(own, ty, span) {
            types.fill(ERROR);
        }
        Ok(self.in_order(&Vec::from_iter(written.iter().map(|field| field.pattern)), rest, &types, bindings))
    }

    /// The `..` at `rest` stands for as many fields as the others leave.
    fn in_order(
        &mut self,
        written: &[&'c ast::Pattern<'c>],
        rest: Option<usize>,
        types: &[Type],
        bindings: &mut Bindings<'c>,
    ) -> Vec<Pattern> {
        let mut patterns = Vec::with_capacity(types.len());
        for (position, part) in written.iter().enumerate() {
            if Some(position) == rest {
                patterns.resize_with(position + types.len() + 1 - written.len(), || Pattern::Wildcard);
            } else {
                patterns.push(self.subpattern(part, types[patterns.len()], bindings));
            }
        }
        patterns
    }

    /// Returns the index of the field that each pattern before the `..` names.
    fn matched_fields(
        &self,
        id: DeclarationId,
        variant: u32,
        written: &[FieldPattern<'c>],
        rest: Option<usize>,
        span: Span,
    ) -> Result<Vec<u32>, Diagnostic> {
        let declared = self.items.declaration(id);
        let (owner, fields) = (&declared.variants[variant as usize], declared.syntax.fields(variant));
        if let Some(rest) = rest.filter(|&rest| rest + 1 < written.len()) {
            return Err(Diagnostic::error("among named fields, `..` comes last", written[rest].pattern.span));
        }
        let mut given = vec![None; fields.len()];
        let mut indexes = Vec::new();
        for field in &written[..rest.unwrap_or(written.len())] {
            let label = match (field.label, field.pattern.kind) {
                (Some(label), _) | (None, PatternKind::Path(&[label], None)) => label,
                _ => {
                    let example =
                        fields.first().map(|first| format!("write `{}: …`, or `..` to skip the rest", first.name.text));
                    let message = format!("the fields of `{}` are matched by name", owner.name);
                    return Err(Diagnostic::error(message, field.pattern.span).maybe_help(example));
                }
            };
            indexes.push(self.named_field(id, variant, label, &mut given)?);
        }
        let missing =
            Vec::from_iter(owner.fields.iter().zip(given).filter(|(field, given)| given.is_none() && !field.hidden));
        if rest.is_some() || missing.is_empty() {
            return Ok(indexes);
        }
        if fields.iter().any(|field| field.private && !self.items.are_one_file(declared.module, self.header.module)) {
            return Err(Diagnostic::error(
                format!("`{}` has private fields, so its pattern must end in `..`", owner.name),
                span,
            ));
        }
        let names = enumerate(missing.iter().map(|(field, _)| &field.name));
        Err(Diagnostic::error(format!("this pattern for `{}` leaves out {names}", owner.name), span)
            .help(format!("name every field, or end with `..` to skip the rest: `{}(…, ..)`", owner.name)))
    }

    /// A bare name binds its field, even if a constant has that name.
    fn by_index(
        &mut self,
        written: &[FieldPattern<'c>],
        indexes: &[u32],
        types: &[Type],
        bindings: &mut Bindings<'c>,
    ) -> Vec<Pattern> {
        let mut patterns: Vec<Pattern> = types.iter().map(|_| Pattern::Wildcard).collect();
        for (field, &index) in written.iter().zip(indexes) {
            let ty = types[index as usize];
            patterns[index as usize] = match (field.label, field.pattern.kind) {
                (None, PatternKind::Path(&[name], None)) => Pattern::Bind(self.bind(name, ty, bindings)),
                _ => self.subpattern(field.pattern, ty, bindings),
            };
        }
        patterns
    }
}
