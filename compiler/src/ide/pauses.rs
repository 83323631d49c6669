//! Weaves a program to learn what each pause site saves.

use std::collections::BTreeMap;

use super::Analysis;
use crate::bytecode::{self, Callee, Label, Op, Origin};
use crate::check::environment::items::Role;
use crate::diagnostic::Diagnostic;
use crate::pipeline::back_end;
use crate::source::Span;
use crate::tree::{self, Body, Expr, ExprKind, Type};

#[derive(Clone)]
pub struct PauseSite {
    /// Where the task pauses: after a call, at the head of a `select` or a `for`, or at the end of a loop.
    pub offset: usize,
    /// Whether it is a tick, where the task pauses only if it is preempted.
    pub is_tick: bool,
    /// The name and the type of each saved value. A temporary has no name.
    pub saved: Vec<(Option<String>, String)>,
}

#[derive(Default)]
pub(super) struct Woven {
    pub(super) diagnostics: Vec<Diagnostic>,
    sites: Vec<PauseSite>,
}

impl Analysis<'_> {
    /// Returns the sites in the focus, in order. A generic function has those of its first instance, and a function with
    /// an error has none.
    pub fn pause_sites(&self) -> &[PauseSite] {
        &self.woven().sites
    }

    pub(super) fn woven(&self) -> &Woven {
        self.woven.get_or_init(|| {
            let mut woven = Woven::default();
            if let Some(mut tree) = self.tree.take()
                && self.remove_bodies_with_errors(&mut tree).is_some()
                && let Some(program) = back_end(&tree, self.request, &mut woven.diagnostics)
            {
                woven.sites = self.sites(&program);
            }
            woven
        })
    }

    /// Replaces each such body by `loop {}`, which has any type. It fails if an error is not in the body of a function.
    fn remove_bodies_with_errors(&self, tree: &mut tree::Program) -> Option<()> {
        if self.items.are_too_many(&self.errors) {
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
        Some(())
    }

    fn sites(&self, program: &bytecode::Program) -> Vec<PauseSite> {
        let mut sites = BTreeMap::new();
        for function in program.functions.iter().filter(|function| function.origin != Origin::Adapter) {
            let preempts = |block: &&bytecode::Block| {
                block
                    .instructions
                    .iter()
                    .any(|it| matches!(&it.op, Op::Call(call) if matches!(call.callee, Callee::Preempt)))
            };
            let ticks = foldhash::HashSet::from_iter(
                function
                    .blocks
                    .iter()
                    .filter(preempts)
                    .filter_map(|block| if let Label::Call(pc) = block.label { Some(pc) } else { None }),
            );
            for instruction in function.instructions() {
                let site = program.sites[instruction.site];
                let (Op::Capture { pc, saved }, None) = (&instruction.op, site.caller) else { continue };
                let is_tick = ticks.contains(pc);
                let Some(offset) = self.offset_of_pause(site.span, is_tick) else { continue };
                let value = |&reg| {
                    let register: &bytecode::Register = &function.registers[reg];
                    (register.name.as_deref().map(String::from), program.types[register.ty].name.to_string())
                };
                let site = || PauseSite { offset, is_tick, saved: saved.iter().map(value).collect() };
                sites.entry((offset, is_tick)).or_insert_with(site);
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
