//! Orders the constants that are computed at run time, so that each comes after those that it uses.
//!
//! A use is *direct* if evaluating the code may make it: a read of a constant, or a call. A function that is only named,
//! or stands in a closure, is used *indirectly*. A cycle of direct uses is an error. Any other cycle is not, so that a
//! table of commands can hold one that reads the table.

use crate::analysis::cycles;
use crate::check::environment::items::{Items, Role};
use crate::diagnostic::Diagnostic;
use crate::tree::{Body, Callee, Expr, ExprKind, FunctionId, FunctionKind};

pub(crate) fn order(items: &Items<'_>, bodies: &[Body], errors: &mut Vec<Diagnostic>) -> Vec<FunctionId> {
    let is_computed = |&id: &usize| items.functions[id].role != Role::Function && matches!(bodies[id], Body::Code(_));
    let mut computed: Vec<usize> = (0..bodies.len()).filter(is_computed).collect();
    if computed.is_empty() {
        return Vec::new();
    }
    let (direct, mut all): (Vec<_>, Vec<_>) = bodies.iter().map(|body| uses(items, body)).unzip();
    let direct_cycles = cycles::find(&direct);
    if let Some(&id) = computed.iter().find(|&&id| direct_cycles.on_cycle[id]) {
        errors.push(cycle_error(items, &direct, id));
    }

    // The search starts from a node that leads to every constant, in the order of the source. The defaults of fields
    // come first, since a decoder may use them without naming them.
    computed.sort_by_key(|&id| {
        (items.functions[id].role != Role::FieldDefault, items.functions[id].syntax.name.span.start)
    });
    all.push(computed.clone());
    let component = cycles::find_from(&all, [all.len() - 1]).component;
    computed.sort_by_key(|&id| (component[id], direct_cycles.component[id]));
    computed.into_iter().map(|id| FunctionId(id as u32)).collect()
}

/// Returns the functions that a body uses directly, and all that it uses.
fn uses(items: &Items<'_>, body: &Body) -> (Vec<usize>, Vec<usize>) {
    let (mut direct, mut all) = (Vec::new(), Vec::new());
    let Body::Code(code) = body else { return (direct, all) };
    let mut pending: Vec<(&Expr, bool)> = vec![(&code.value, true)];
    while let Some((expr, is_direct)) = pending.pop() {
        let mut add = |id: FunctionId, is_direct: bool| {
            all.push(id.0 as usize);
            direct.extend(is_direct.then_some(id.0 as usize));
        };
        match &expr.kind {
            &ExprKind::Constant(id, _) => add(id, is_direct),
            &ExprKind::Function(id, _) => {
                for &used in [id].iter().chain(&items.function(id).defaults) {
                    add(used, false);
                }
            }
            ExprKind::Call(call) | ExprKind::Spawn(call) => {
                if let Callee::Function(id, _) = call.callee {
                    let runs_later = matches!(expr.kind, ExprKind::Spawn(_))
                        || items.function(id).syntax.kind == FunctionKind::Generator;
                    add(id, is_direct && !runs_later);
                }
            }
            _ => {}
        }
        let is_direct = is_direct && !matches!(expr.kind, ExprKind::Closure(_) | ExprKind::SpawnBlock(_));
        expr.for_each_child(|child| pending.push((child, is_direct)));
    }
    (direct, all)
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
