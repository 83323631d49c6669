//! Finds what each pause site saves.
//!
//! The sites and their live values are the weaver's own, but are taken straight after lowering. The stages between would
//! take three times as long as the whole analysis, and would put one record in place of the variables of a crowded function.

use std::collections::BTreeMap;

use super::Analysis;
use crate::bytecode::{self, FunctionKind, Op, Origin};
use crate::check::environment::items::Role;
use crate::source::Span;
use crate::tree::{self, Body, Expr, ExprKind, Type};
use crate::{optimise, pipeline, weave};

#[derive(Clone)]
pub struct PauseSite {
    /// Where the task pauses: after a call, at the head of a `select` or a `for`, or at the end of a loop.
    pub offset: usize,
    /// Whether it is a tick, where the task pauses only if it is preempted.
    pub is_tick: bool,
    /// The name and the type of each saved value. A temporary has no name.
    pub saved: Vec<(Option<String>, String)>,
}

impl Analysis<'_> {
    /// Returns the sites in the focus, in order. A generic function has those of its first instance, and a function with
    /// an error has none.
    pub fn pause_sites(&self) -> &[PauseSite] {
        self.pause_sites.get_or_init(|| {
            let program = self.tree.as_ref().and_then(|tree| pipeline::lower(tree, self.request).ok());
            program.map_or(Vec::new(), |program| self.sites(program))
        })
    }

    /// Replaces each body that has an error by `loop {}`, which has any type. It fails if an error is not in a function's body.
    pub(super) fn without_faulty_bodies(&self, mut tree: tree::Program) -> Option<tree::Program> {
        if self.index.items_have_errors || self.items.are_too_many(&self.errors) {
            return None;
        }
        for error in &self.errors {
            let span = error.span()?;
            let holds_error = |body: Span| body.start <= span.start && span.end <= body.end;
            let id = self.items.functions.iter().position(|header| {
                header.role == Role::Function && header.syntax.body.is_some_and(|body| holds_error(body.span))
            })?;
            let tree::Function { body: Body::Code(code), kind, result, .. } = &mut tree.functions[id] else {
                return None;
            };
            let ty = if *kind == tree::FunctionKind::Generator { Type::UNIT } else { *result };
            let nothing = Expr { kind: ExprKind::Block(Vec::new(), None), ty: Type::UNIT, span: Span::default() };
            code.value = Expr { kind: ExprKind::Loop(Box::new(nothing)), ty, span: Span::default() };
        }
        Some(tree)
    }

    fn sites(&self, mut program: bytecode::Program) -> Vec<PauseSite> {
        optimise::place_ticks(&mut program);
        let is_wanted = |function: &&bytecode::Function| {
            let is_woven = function.kind != FunctionKind::Plain && function.origin != Origin::Adapter;
            is_woven && self.in_focus(program.sites[function.site].span).is_some()
        };
        let mut sites = BTreeMap::new();
        for function in program.functions.iter().filter(is_wanted) {
            let value = |&reg: &bytecode::Reg| {
                let register = &function.registers[reg];
                (register.name.as_deref().map(String::from), program.types[register.ty].name.to_string())
            };
            let pauses = function.instructions().filter(|instruction| instruction.op.is_pause_site());
            for (pause, site) in pauses.zip(weave::pause_sites(function, &program.types)) {
                let is_tick = matches!(pause.op, Op::Tick);
                let Some(offset) = self.offset_of_pause(program.sites[pause.site].span, is_tick) else { continue };
                let saved = site.saved.iter().map(value).collect();
                sites.entry((offset, is_tick)).or_insert(PauseSite { offset, is_tick, saved });
            }
        }
        sites.into_values().collect()
    }

    /// An empty span is that of a body that was removed.
    fn offset_of_pause(&self, span: Span, is_tick: bool) -> Option<usize> {
        let bytes = self.in_focus(span).filter(|bytes| !bytes.is_empty())?;
        let text = self.sources.text(span);
        let head = text.find('\n').filter(|_| !is_tick && text.ends_with('}'));
        Some(head.map_or(bytes.end, |head| bytes.start + head))
    }
}
