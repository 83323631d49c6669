//! What lowering does only for a durable program: it fills the source map, and puts pause sites in plain loops.

use super::builder::Builder;
use super::instances::{Captures, Source};
use crate::bytecode::source_map::{FunctionSource, InScope, ScopeId, Temporary};
use crate::bytecode::*;
use crate::source::Span;
use crate::{durable, tree};

/// A plain loop asks for a checkpoint after this many laps. Fewer would slow it down, and more would hold up effects.
const LAPS_PER_CHECK: i64 = 1024;

impl<'t> Builder<'_, 't> {
    /// Puts something in scope, until the end of the expression or the arm that is being lowered.
    pub(super) fn declare(&mut self, in_scope: InScope) {
        if let Some(map) = &mut self.instances.source_map {
            map.scopes.push((in_scope, self.scope));
            self.scope = Some(ScopeId(map.scopes.len() as u32 - 1));
        }
    }

    /// Says what a register without a name is for. An edit can then be told from one that changes its meaning.
    pub(super) fn give_role(&mut self, reg: Reg, anchor: Span, role: &'static str) {
        if self.instances.source_map.is_some() && self.function.registers[reg].name.is_none() {
            self.temporaries.insert(reg, Temporary { anchor, role });
        }
    }

    pub(super) fn with_role(&mut self, reg: Reg, role: &'static str) -> Reg {
        self.give_role(reg, self.span(), role);
        reg
    }

    /// Returns the site for an instruction. In a durable program any call may become a pause site, and needs its own.
    pub(super) fn site_for(&mut self, op: &Op) -> SiteId {
        if self.instances.source_map.is_none() || !matches!(op, Op::Call(_) | Op::Tick) {
            return self.site;
        }
        let site = self.instances.add_site(self.span(), self.id);
        if let (Some(map), Some(scope)) = (&mut self.instances.source_map, self.scope) {
            map.scope_at.insert(site, scope);
        }
        site
    }

    /// Counts a lap of a plain loop. The count starts at zero, so that short loops inside one another are noticed too.
    pub(super) fn count_lap(&mut self) {
        let laps = self.laps.unwrap_or_else(|| self.temporary(TypeId::INT));
        self.laps = Some(self.with_role(laps, Temporary::LAPS));
        let [zero, one] = [self.int(0), self.int(1)];
        self.emit(Op::Binary { to: laps, operator: Binary::WrappingSubtract, left: laps, right: one });
        let is_due = self.test(Binary::Less, laps, zero);
        let after = self.new_block();
        self.require(is_due, after);
        self.emit(Op::Const { to: laps, value: Constant::Int(LAPS_PER_CHECK) });
        self.native(TypeId::UNIT, durable::LAP, &[]);
        self.enter(after);
    }

    /// Completes the function's part of the source map.
    pub(super) fn note_source(&mut self, source: Source<'t>) {
        if let Some(to) = self.laps {
            let start = Op::Const { to, value: Constant::Int(0) }.at(self.function.site);
            self.function.blocks[Function::ENTRY].instructions.insert(0, start);
        }
        let mut type_arguments = self.substitution.arguments.clone();
        let (usage, closure) = match source {
            Source::Function(..) | Source::Entry { .. } | Source::Initialiser => ("body", None),
            Source::Closure { closure, captures: Captures::InValue, .. } => ("closure", Some(closure.body.span)),
            Source::Closure { closure, captures: Captures::AsArguments, .. } => ("spawn", Some(closure.body.span)),
            Source::Adapter { as_value: true, .. } => ("value", None),
            Source::Adapter { as_value: false, .. } => ("start", None),
            Source::Caller(_) => {
                type_arguments = self.function.parameters.iter().map(|each| self.type_of(each.reg)).collect();
                type_arguments.push(self.function.result);
                ("caller", None)
            }
        };
        let item = |(declared, code): (&tree::Function, &tree::Code)| {
            Span::new(declared.span.start.min(code.value.span.start), declared.span.end.max(code.value.span.end))
        };
        let source = FunctionSource {
            usage,
            item: self.within.map(item),
            closure,
            type_arguments,
            is_pausable: self.function.kind == FunctionKind::Pausable,
            captures: self.instances.captures.get(&self.id).copied(),
            temporaries: std::mem::take(&mut self.temporaries),
            declarations: std::mem::take(&mut self.declarations),
            frame: None,
            absent: None,
        };
        if let Some(map) = &mut self.instances.source_map {
            map.functions.insert(self.id, source);
        }
    }
}
