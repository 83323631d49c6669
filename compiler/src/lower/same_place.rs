//! Finds where the right side of an assignment reads the place that is assigned, as in `rows[i - 1] = grow(rows[i - 1])`.
//!
//! Both sides then use one register for each index, by which the optimiser knows that the item can be moved.

use super::builder::Builder;
use crate::bytecode::Reg;
use crate::stack::deeper;
use crate::tree::{Call, Callee, Expr, ExprKind};

/// Each index on the right side is compared with at most this many of the place's, which keeps lowering linear.
const MOST_INDEXES: usize = 8;

const LENGTHS: [&str; 4] = ["List.len", "Map.len", "string.len", "bytes.len"];

/// Whether evaluating the expression may change a variable.
fn changes_a_variable(expr: &Expr) -> bool {
    expr.descendants().any(|part| match &part.kind {
        ExprKind::Assign { .. } | ExprKind::Inout(_) => true,
        ExprKind::Call(call) => call.arguments.iter().any(|argument| argument.inout),
        _ => false,
    })
}

impl<'t> Builder<'_, 't> {
    /// Lowers the right side of an assignment to `place`, whose indexes are in these registers.
    pub(super) fn assigned_value(&mut self, place: &'t Expr, indexes: Vec<Reg>, value: &'t Expr) -> Reg {
        if indexes.is_empty() || changes_a_variable(place) || changes_a_variable(value) {
            return self.expression(value);
        }
        self.assigned_indexes = place.indexes().into_iter().zip(indexes).take(MOST_INDEXES).collect();
        let value = self.expression(value);
        self.assigned_indexes.clear();
        value
    }

    /// Returns the register that holds this index already, if the place being assigned has the same one.
    pub(super) fn assigned_index(&self, index: &Expr) -> Option<Reg> {
        self.assigned_indexes.iter().find(|(assigned, _)| self.is_same_value(assigned, index)).map(|&(_, reg)| reg)
    }

    /// Whether two expressions have no effects, and are equal as long as no variable changes between them.
    pub(super) fn is_same_value(&self, a: &Expr, b: &Expr) -> bool {
        use ExprKind::*;
        deeper(|| match (&a.kind, &b.kind) {
            (Local(a), Local(b)) => a == b,
            (Literal(a), Literal(b)) => a == b,
            (Constant(a, first), Constant(b, second)) => a == b && first == second,
            (Field(a, first), Field(b, second)) => first == second && self.is_same_value(a, b),
            (Index(a, first), Index(b, second)) => self.is_same_value(first, second) && self.is_same_value(a, b),
            (Unary(first, a), Unary(second, b)) => first == second && self.is_same_value(a, b),
            (Binary(first, a, c), Binary(second, b, d)) => {
                first == second && self.is_same_value(c, d) && self.is_same_value(a, b)
            }
            (Call(a), Call(b)) => self.measured(a).zip(self.measured(b)).is_some_and(|(a, b)| self.is_same_value(a, b)),
            _ => false,
        })
    }

    /// Returns the collection, if this is a call that takes its length.
    fn measured<'e>(&self, call: &'e Call) -> Option<&'e Expr> {
        let Callee::Function(callee, _) = call.callee else { return None };
        let declared = self.instances.declared(callee);
        (declared.in_library() && LENGTHS.contains(&declared.name.as_str())).then(|| &call.arguments[0].value)
    }
}
