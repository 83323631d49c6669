//! The rule for what a default may be made of. A default has no effects, so it does not matter when it is evaluated.

use crate::check::environment::items::Items;
use crate::diagnostic::Diagnostic;
use crate::tree::{Call, Callee, Data, Expr, ExprKind, Literal};

pub(crate) fn check_default(items: &Items<'_>, value: &Expr) -> Result<(), Diagnostic> {
    use ExprKind::*;
    let mut pending = vec![value];
    while let Some(part) = pending.pop() {
        match &part.kind {
            Literal(_) | Interpolation(_) | Formatted(..) | Constant(..) | Function(..) | List(_) | Map(_) => {}
            Construct { .. } | Field(..) | Index(..) | Unary(..) | Binary(..) => {}
            // A variant that is named as a function has become a closure, all of which has the span of that name.
            Closure(closure) if closure.body.span == part.span => continue,
            Call(call) if empty_value(items, call).is_some() => {}
            _ => {
                return Err(Diagnostic::error("a default cannot be made of this", part.span)
                    .help("a default is built from literals, constants, operators, collections, structs, variants and function names")
                    .help("name a `const` that all uses share, or make it an `Option` with the default `None`"));
            }
        }
        part.for_each_child(|child| pending.push(child));
    }
    Ok(())
}

/// Returns the value of `Set.new()` or `bytes.new()`, the empty values that have no literal.
pub(super) fn empty_value(items: &Items<'_>, call: &Call) -> Option<Data> {
    let Callee::Function(id, _) = call.callee else { return None };
    let header = Some(items.function(id)).filter(|header| items.is_library(header.module))?;
    match header.name.as_str() {
        "Set.new" => Some(Data::Compound(0, [Data::Compound(0, [].into())].into())),
        "bytes.new" => Some(Data::Scalar(Literal::String("".into()))),
        _ => None,
    }
}
