//! Judges whether one type meets one need, part by part.

use foldhash::HashSet;

use super::{Need, Verdict};
use crate::check::environment::items::Items;
use crate::check::environment::terms::{Head, Terms};
use crate::tree::{DeclarationId, DeclarationKind, Type};

pub(super) struct Walk<'w> {
    pub(super) items: &'w Items<'w>,
    pub(super) terms: &'w Terms,
    pub(super) summaries: &'w [Verdict],
    pub(super) verdict: Verdict,
    pub(super) seen: HashSet<(Type, Need)>,
    pub(super) consulted: Vec<DeclarationId>,
}

impl Walk<'_> {
    pub(super) fn judge(&mut self, ty: Type, need: Need) {
        use Need::*;
        if !self.seen.insert((ty, need)) {
            return;
        }
        let parts = self.terms.parts(ty);
        let kind = |id| self.items.declaration(id).kind;
        match (self.terms.head(ty), need) {
            (Head::Parameter(index), _) => self.verdict.parameters.push((index, need)),
            (Head::Declared(id), Throwable | Catchable)
                if matches!(kind(id), DeclarationKind::Struct | DeclarationKind::Enum) => {}
            (Head::Error, _) => {}
            (_, Data(format, part)) => self.judge_data(ty, format, part),
            (Head::Int, Ordered | Numeric | Addable | Sendable)
            | (Head::Float, Ordered | Numeric | Addable | Sendable)
            | (Head::Bool, Ordered | Sendable)
            | (Head::String, Ordered | Addable | Sendable | Throwable)
            | (Head::Bytes, Ordered | Addable | Sendable)
            | (Head::List, Addable)
            | (Head::Function(_), Sendable) => {}
            (Head::Tuple | Head::List, Ordered | Sendable) | (Head::Map, Sendable) => {
                for &part in parts.iter() {
                    self.judge(part, need);
                }
            }
            (Head::Declared(id), Sendable)
                if matches!(kind(id), DeclarationKind::Handle | DeclarationKind::Resource) =>
            {
                for &part in parts.iter() {
                    self.judge(part, need);
                }
            }
            (Head::Declared(id), Ordered | Sendable)
                if need == Sendable || matches!(kind(id), DeclarationKind::Struct | DeclarationKind::Enum) =>
            {
                self.judge_fields(id, ty)
            }
            _ => self.refuse(ty),
        }
    }

    /// Judges the fields of a declared type by its summary.
    pub(super) fn judge_fields(&mut self, id: DeclarationId, ty: Type) {
        self.consulted.push(id);
        let summary = &self.summaries[id.0 as usize];
        self.verdict.culprit = self.verdict.culprit.or(summary.culprit);
        for &(index, need) in &summary.parameters {
            self.judge(self.terms.parts(ty)[index as usize], need);
        }
    }

    pub(super) fn refuse(&mut self, ty: Type) {
        self.verdict.culprit = self.verdict.culprit.or(Some(ty));
    }
}
