//! Visits the expressions directly inside an expression, in the order that they are written.

use foldhash::HashSet;

use super::{Call, Callee, Expr, ExprKind, LocalId, SelectOperation, Sequence, Statement};

/// One definition serves shared and mutable references.
macro_rules! for_each_child {
    ($name:ident $(<$lifetime:lifetime>)? $(, $mutable:tt)?) => {
        pub(crate) fn $name<$($lifetime)?>(&$($lifetime)? $($mutable)? self, mut visit: impl FnMut(&$($lifetime)? $($mutable)? Expr)) {
            use ExprKind::*;
            match &$($mutable)? self.kind {
                Literal(_) | Local(_) | Constant(..) | Function(..) | Break(_) | Continue(_) | Return(None) => {}
                Interpolation(parts) | List(parts) => {
                    for child in parts {
                        visit(child);
                    }
                }
                Map(entries) => {
                    for child in entries.into_iter().flat_map(|(key, value)| [key, value]) {
                        visit(child);
                    }
                }
                Construct { fields, base, .. } => {
                    for (_, value) in fields {
                        visit(value);
                    }
                    if let Some(base) = base {
                        visit(base);
                    }
                }
                Closure(closure) | SpawnBlock(closure) => visit(&$($mutable)? closure.body),
                Field(only, _) | Unary(_, only) | Loop(only) | Return(Some(only)) | Throw(only) | Yield(only) => {
                    visit(only)
                }
                Formatted(only, _) | Inout(only) => visit(only),
                Try { body, clauses } => {
                    visit(body);
                    for super::Catch { guard, body, .. } in clauses {
                        for child in guard.into_iter().chain([body]) {
                            visit(child);
                        }
                    }
                }
                Index(first, second) | Binary(_, first, second) | Assign { place: first, value: second, .. } => {
                    visit(first);
                    visit(second);
                }
                Call(call) | Spawn(call) => {
                    let self::Call { callee, arguments, .. } = &$($mutable)? **call;
                    if let Callee::Value(callee) = callee {
                        visit(callee);
                    }
                    for super::Argument { value, .. } in arguments {
                        visit(value);
                    }
                }
                Block(statements, last) => {
                    for statement in statements {
                        let (Statement::Let { value, .. } | Statement::Defer(value) | Statement::Expr(value)) = statement;
                        visit(value);
                        if let Statement::Let { otherwise: Some(otherwise), .. } = statement {
                            visit(otherwise);
                        }
                    }
                    if let Some(last) = last {
                        visit(last);
                    }
                }
                If { condition, then, otherwise } => {
                    for part in [condition, then].into_iter().chain(otherwise) {
                        visit(part);
                    }
                }
                Match(value, arms) => {
                    visit(value);
                    for super::Arm { guard, body, .. } in arms {
                        for child in guard.into_iter().chain([body]) {
                            visit(child);
                        }
                    }
                }
                For { source, body, .. } => {
                    match &$($mutable)? **source {
                        Sequence::Range { from, to, .. } => {
                            visit(from);
                            visit(to);
                        }
                        Sequence::Collection(source) | Sequence::Mailbox(source) => visit(source),
                    }
                    visit(body);
                }
                Select { arms, otherwise } => {
                    use SelectOperation::*;
                    for super::SelectArm { operation, guard, body, .. } in arms {
                        match operation {
                            Get(only) | Next(only) | Join(only) | Sleep(only) => visit(only),
                            Put(mailbox, message) => {
                                visit(mailbox);
                                visit(message);
                            }
                        }
                        for child in guard.into_iter().chain([body]) {
                            visit(child);
                        }
                    }
                    if let Some(otherwise) = otherwise {
                        visit(otherwise);
                    }
                }
            }
        }
    };
}

impl Expr {
    for_each_child!(for_each_child<'e>);
    for_each_child!(for_each_child_mut, mut);

    /// Returns the expression and all those inside it, at any depth, each before its parts.
    pub(crate) fn descendants(&self) -> impl Iterator<Item = &Expr> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            let expr = pending.pop()?;
            expr.for_each_child(|child| pending.push(child));
            Some(expr)
        })
    }

    /// Returns the variables that stand anywhere in it.
    pub(crate) fn locals(&self) -> HashSet<LocalId> {
        let variable = |expr: &Expr| if let ExprKind::Local(local) = expr.kind { Some(local) } else { None };
        self.descendants().filter_map(variable).collect()
    }
}
