//! Finds the constants that are computed at run time, and refuses one that needs its own value.
//!
//! Only *direct* uses count: a read of a constant, or a call, that evaluating the code may make. A function that is only
//! named, or stands in a closure, does not, so that a table of commands can hold one that reads the table.

use crate::analysis::cycles;
use crate::check::environment::items::{Items, Role};
use crate::diagnostic::Diagnostic;
use crate::tree::{Body, Callee, Computed, ExprKind, FunctionId, FunctionKind};

pub(crate) fn computed(items: &Items<'_>, bodies: &[Body], errors: &mut Vec<Diagnostic>) -> Vec<Computed> {
    let is_computed = |&id: &usize| items.functions[id].role != Role::Function && matches!(bodies[id], Body::Code(_));
    let mut computed: Vec<usize> = (0..bodies.len()).filter(is_computed).collect();
    if computed.is_empty() {
        return Vec::new();
    }
    let direct: Vec<Vec<usize>> = bodies.iter().map(|body| direct_uses(items, body)).collect();
    let direct_cycles = cycles::find(&direct);
    if let Some(&id) = computed.iter().find(|&&id| direct_cycles.on_cycle[id]) {
        errors.push(cycle_error(items, &direct, id));
    }
    computed
        .sort_by_key(|&id| (items.functions[id].role != Role::Constant, items.functions[id].syntax.name.span.start));
    computed.into_iter().map(|id| Computed { id: FunctionId(id as u32), rank: direct_cycles.component[id] }).collect()
}

fn direct_uses(items: &Items<'_>, body: &Body) -> Vec<usize> {
    let Body::Code(code) = body else { return Vec::new() };
    let (mut uses, mut pending) = (Vec::new(), vec![&code.value]);
    while let Some(expr) = pending.pop() {
        match &expr.kind {
            ExprKind::Constant(id, _) => uses.push(id.0 as usize),
            ExprKind::Call(call) => {
                if let Callee::Function(id, _) = call.callee
                    && items.function(id).syntax.kind != FunctionKind::Generator
                {
                    uses.push(id.0 as usize);
                }
            }
            ExprKind::Closure(_) | ExprKind::SpawnBlock(_) => continue,
            _ => {}
        }
        expr.for_each_child(|child| pending.push(child));
    }
    uses
}

/// Names the first function on a shortest way from a constant back to itself.
fn cycle_error(items: &Items<'_>, direct: &[Vec<usize>], constant: usize) -> Diagnostic {
    let mut seen = vec![false; direct.len()];
    let mut pending: std::collections::VecDeque<(usize, usize)> = direct[constant].iter().map(|&it| (it, it)).collect();
    let mut through = constant;
    while let Some((first, reached)) = pending.pop_front() {
        if reached == constant {
            through = first;
            break;
        } else if !std::mem::replace(&mut seen[reached], true) {
            pending.extend(direct[reached].iter().map(|&next| (first, next)));
        }
    }
    let header = &items.functions[constant];
    let what = if header.role == Role::Constant { "constant" } else { "default of" };
    let error = Diagnostic::error(
        format!("the {what} `{}` is defined in terms of itself", header.name),
        header.syntax.name.span,
    );
    let next = &items.functions[through];
    match through == constant {
        true => error,
        false => error.also(next.syntax.name.span, format!("it uses `{}`, which leads back to it", next.name)),
    }
}
