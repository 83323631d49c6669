//! Visits the expressions directly inside an expression, in the order that they are written.

use super::{Call, Callee, Expr, ExprKind, SelectOperation, Sequence, Statement};

/// One definition serves shared and mutable references.
macro_rules! for_each_child {
    ($name:ident $(, $mutable:tt)?) => {
        pub(crate) fn $name(&$($mutable)? self, mut visit: impl FnMut(&$($mutable)? Expr)) {
            use ExprKind::*;
            match &$($mutable)? self.kind {
                Literal(_) | Local(_) | Function(..) | Break | Continue | Return(None) => {}
                Interpolation(parts) | List(parts) => parts.into_iter().for_each(visit),
                Map(entries) => entries.into_iter().flat_map(|(key, value)| [key, value]).for_each(visit),
                Construct { fields, .. } => fields.into_iter().for_each(|(_, value)| visit(value)),
                Closure(closure) | SpawnBlock(closure) => visit(&$($mutable)? closure.body),
                Field(only, _) | Unary(_, only) | Loop(only) | Return(Some(only)) | Throw(only) | Yield(only) => {
                    visit(only)
                }
                Index(first, second)
                | Binary(_, first, second)
                | Assign { place: first, value: second, .. }
                | Try { body: first, handler: second, .. } => {
                    visit(first);
                    visit(second);
                }
                Call(call) | Spawn(call) => {
                    let self::Call { callee, arguments } = &$($mutable)? **call;
                    if let Callee::Value(callee) = callee {
                        visit(callee);
                    }
                    arguments.into_iter().for_each(visit);
                }
                Block(statements, last) => {
                    for Statement::Let(_, value) | Statement::Defer(value) | Statement::Expr(value) in statements {
                        visit(value);
                    }
                    last.into_iter().for_each(|last| visit(last));
                }
                If { condition, then, otherwise } => {
                    [condition, then].into_iter().chain(otherwise).for_each(|part| visit(part));
                }
                Match(value, arms) => {
                    visit(value);
                    for super::Arm { guard, body, .. } in arms {
                        guard.into_iter().chain([body]).for_each(&mut visit);
                    }
                }
                For { source, body, .. } => {
                    match &$($mutable)? **source {
                        Sequence::Range { from, to, .. } => [from, to].into_iter().for_each(&mut visit),
                        Sequence::Collection(source) | Sequence::Mailbox(source) => visit(source),
                    }
                    visit(body);
                }
                Select { arms, otherwise } => {
                    use SelectOperation::*;
                    for super::SelectArm { operation, guard, body, .. } in arms {
                        match operation {
                            Get(only) | Next(only) | Join(only) | Sleep(only) => visit(only),
                            Put(mailbox, message) => [mailbox, message].into_iter().for_each(&mut visit),
                        }
                        guard.into_iter().chain([body]).for_each(&mut visit);
                    }
                    otherwise.into_iter().for_each(|otherwise| visit(otherwise));
                }
            }
        }
    };
}

impl Expr {
    for_each_child!(for_each_child);
    for_each_child!(for_each_child_mut, mut);
}
