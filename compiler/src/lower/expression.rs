//! Lowers expressions: the dispatch on their kind, and those that compute a value in a straight line.

use super::builder::Builder;
use super::instances::Use;
use super::place::is_simple_place;
use super::types::constant;
use crate::bytecode::*;
use crate::stack::deeper;
use crate::tree::{BinaryOperator, Expr, ExprKind, LocalId, UnaryOperator};

/// A long list or interpolation is built this many parts at a time, so that few values are live at once.
const PARTS_AT_ONCE: usize = 16;

impl<'t> Builder<'_, 't> {
    /// The register of a variable, or else a new one.
    pub(super) fn expression(&mut self, expr: &'t Expr) -> Reg {
        if let ExprKind::Local(local) = expr.kind {
            return self.value_of(local);
        }
        let ty = self.resolve(expr.ty);
        let to = self.temporary(ty);
        self.give_role(to, expr.span, "value");
        self.expression_into(to, expr);
        to
    }

    pub(super) fn value_of(&mut self, local: LocalId) -> Reg {
        let variable = self.local(local);
        self.value_at(Place::whole(variable), self.type_of(variable))
    }

    /// Returns a register that holds the value in a place that is known to be there.
    pub(super) fn value_at(&mut self, place: Place, ty: TypeId) -> Reg {
        if self.is_register(&place) {
            return place.root;
        }
        let to = self.temporary(ty);
        self.load_present(to, place);
        to
    }

    /// Evaluates from left to right. Each operand keeps the value that it had in its turn.
    pub(super) fn operands(&mut self, exprs: impl IntoIterator<Item = &'t Expr>) -> Vec<Reg> {
        let mut evaluate = |expr| {
            let reg = self.expression(expr);
            self.hold(reg)
        };
        let held = exprs.into_iter().map(&mut evaluate).collect();
        self.settle(held)
    }

    /// Nothing may read `to` until the expression has ended.
    pub(super) fn expression_into(&mut self, to: Reg, expr: &'t Expr) {
        let ty = self.resolve(expr.ty);
        if self.instances.types.overgrown {
            return;
        }
        // The value of a loop's body, or of an `if` without `else`, is dropped.
        let to = if self.layout(ty).words == self.layout(self.type_of(to)).words { to } else { self.temporary(ty) };
        let outer_scope = self.scope;
        self.at(expr.span, |this| deeper(|| this.dispatch(to, expr)));
        self.scope = outer_scope;
    }

    fn dispatch(&mut self, to: Reg, expr: &'t Expr) {
        match &expr.kind {
            ExprKind::Literal(literal) => self.emit(Op::Const { to, value: constant(literal) }),
            ExprKind::Interpolation(parts) => self.interpolation(to, parts),
            ExprKind::Local(local) => {
                let from = self.local(*local);
                self.load(to, Place::whole(from));
            }
            ExprKind::Formatted(value, format) => self.formatted(to, value, format),
            ExprKind::Constant(constant, type_arguments) => {
                let type_arguments = self.resolve_all(type_arguments);
                self.read_constant(to, *constant, type_arguments);
            }
            ExprKind::Inout(_) => unreachable!("only a pattern meets an `inout` place"),
            ExprKind::Function(function, type_arguments) => {
                let type_arguments = self.resolve_all(type_arguments);
                let function = self.instances.instance(*function, type_arguments, false, Use::Value, expr.span);
                self.emit(Op::Const { to, value: Constant::Function(function) });
            }
            ExprKind::Closure(closure) => self.closure(to, closure),
            ExprKind::List(items) => self.list(to, items),
            ExprKind::Map(entries) => self.map(to, entries),
            ExprKind::Construct { variant, fields, base } => self.construct(to, *variant, fields, base.as_deref()),
            ExprKind::Field(..) | ExprKind::Index(..) => self.read(to, expr),
            ExprKind::Unary(operator, operand) => self.unary_expression(to, *operator, operand),
            ExprKind::Binary(BinaryOperator::And | BinaryOperator::Or, ..) => self.logic(to, expr),
            ExprKind::Binary(BinaryOperator::OrElse, option, fallback) => self.or_else(to, option, fallback),
            ExprKind::Binary(operator, left, right) => {
                let operands = self.operands([&**left, right]);
                self.binary(to, *operator, operands[0], operands[1]);
            }
            ExprKind::Call(call) => self.call(to, call),
            ExprKind::Assign { place, operator, value } => self.assign(place, *operator, value),
            ExprKind::Block(statements, value) => self.block_expression(to, statements, value.as_deref()),
            ExprKind::If { condition, then, otherwise } => {
                self.if_expression(to, condition, then, otherwise.as_deref())
            }
            ExprKind::Match(value, arms) => self.match_expression(to, value, arms),
            ExprKind::Loop(body) => self.repeat(|this, _| _ = this.expression(body), |_| {}),
            ExprKind::For { pattern, source, body } => self.for_loop(pattern, source, body),
            ExprKind::Break(inner) => self.leave(self.loops[self.loops.len() - 1 - inner].breaks_to),
            ExprKind::Continue(inner) => self.leave(self.loops[self.loops.len() - 1 - inner].continues_to),
            ExprKind::Return(value) => {
                if let Some(value) = value {
                    self.expression_into(self.result, value);
                }
                self.leave(self.returns_to);
            }
            ExprKind::Throw(error) => self.throw(error),
            ExprKind::Try { body, clauses } => self.try_expression(to, body, clauses),
            ExprKind::Yield(value) => {
                let arguments = vec![Argument { reg: self.expression(value), passing: Passing::Move }];
                self.emit_call(to, Callee::Yield, arguments, true);
            }
            ExprKind::Spawn(call) => self.spawn(to, call),
            ExprKind::SpawnBlock(closure) => self.spawn_block(to, closure),
            ExprKind::Select { arms, otherwise } => self.select(to, arms, otherwise.as_deref()),
        }
    }

    fn interpolation(&mut self, to: Reg, parts: &'t [Expr]) {
        let mut runs = parts.chunks(PARTS_AT_ONCE);
        let first = self.operands(runs.next().unwrap_or_default());
        self.native_into(to, "text.join", &first);
        for run in runs {
            let run = self.operands(run);
            let more = self.native(TypeId::STRING, "text.join", &run);
            self.append(to, more);
        }
    }

    fn list(&mut self, to: Reg, items: &'t [Expr]) {
        let mut runs = items.chunks(PARTS_AT_ONCE);
        let Some(first) = runs.next() else { return self.emit(Op::Const { to, value: Constant::Empty }) };
        let first = self.operands(first);
        self.native_into(to, "List.of", &first);
        for run in runs {
            let run = self.operands(run);
            let more = self.native(self.type_of(to), "List.of", &run);
            self.append(to, more);
        }
    }

    fn map(&mut self, to: Reg, entries: &'t [(Expr, Expr)]) {
        self.emit(Op::Const { to, value: Constant::Empty });
        for (key, value) in entries {
            let entry = self.operands([key, value]);
            self.emit_fallible(
                Op::Store { place: Place::whole(to).then(Projection::Key(entry[0])), from: entry[1] },
                true,
            );
        }
    }

    fn construct(&mut self, to: Reg, variant: u32, given: &'t [(u32, Expr)], base: Option<&'t Expr>) {
        let ty = self.type_of(to);
        let count = match (base, &self.layout(ty).kind) {
            (Some(_), TypeKind::Aggregate(aggregate)) => aggregate.variants[0].fields.len(),
            _ => given.len(),
        };
        // A base that is a place is read field by field, so that the given fields count as unused.
        let evaluated = base.filter(|base| count == given.len() || !is_simple_place(base));
        let values = self.operands(given.iter().map(|(_, value)| value).chain(evaluated));
        let base = match evaluated {
            Some(_) => Some(Place::whole(values[given.len()])),
            None => base.map(|base| self.read_place(base)),
        };
        if ty == TypeId::UNIT || self.instances.types.overgrown {
            return;
        }
        let mut fields = vec![None; count];
        for (&(index, _), value) in given.iter().zip(values) {
            fields[index as usize] = Some(value);
        }
        let from_base = |(value, index): (Option<Reg>, u32)| {
            value.or_else(|| {
                let field = self.temporary(self.layout(ty).field(0, index).ty);
                self.load(field, base.clone()?.field(0, index));
                Some(field)
            })
        };
        let fields = fields.into_iter().zip(0..).filter_map(from_base).collect();
        self.emit(Op::Make { to, variant, fields });
    }

    fn unary_expression(&mut self, to: Reg, operator: UnaryOperator, operand: &'t Expr) {
        let operand = self.expression(operand);
        let operator = match operator {
            UnaryOperator::Not => Unary::Not,
            UnaryOperator::Negate if self.type_of(operand) == TypeId::FLOAT => Unary::FloatNegate,
            UnaryOperator::Negate => Unary::Negate,
        };
        self.emit_fallible(Op::Unary { to, operator, operand }, operator.can_fail());
    }

    /// `+=` on a string, bytes or a list.
    pub(super) fn append(&mut self, to: Reg, more: Reg) {
        let is_list = matches!(self.layout(self.type_of(to)).kind, TypeKind::List(_));
        self.native_on(to, if is_list { "List.extend" } else { "text.append" }, &[more]);
    }

    pub(super) fn binary(&mut self, to: Reg, operator: BinaryOperator, left: Reg, right: Reg) {
        use BinaryOperator::*;
        let layout = self.layout(self.type_of(left));
        // An enum without fields, or a struct of one int, compares as the int that it is.
        let (is_int, is_float) = (layout.words == [WordKind::Int], matches!(layout.kind, TypeKind::Float));
        let (int, float, other) = match operator {
            Greater => return self.binary(to, Less, right, left),
            GreaterOrEqual => return self.binary(to, LessOrEqual, right, left),
            Add if !is_int && !is_float => {
                self.copy(to, left);
                return self.append(to, right);
            }
            Remainder if is_float => return self.native_into(to, "float.remainder", &[left, right]),
            Equal => (Binary::Equal, Some(Binary::FloatEqual), "equal"),
            NotEqual => (Binary::NotEqual, Some(Binary::FloatNotEqual), "not_equal"),
            Less => (Binary::Less, Some(Binary::FloatLess), "less"),
            LessOrEqual => (Binary::LessOrEqual, Some(Binary::FloatLessOrEqual), "less_or_equal"),
            Add => (Binary::Add, Some(Binary::FloatAdd), ""),
            Subtract => (Binary::Subtract, Some(Binary::FloatSubtract), ""),
            Multiply => (Binary::Multiply, Some(Binary::FloatMultiply), ""),
            Divide => (Binary::Divide, Some(Binary::FloatDivide), ""),
            Remainder => (Binary::Remainder, None, ""),
            ShiftLeft => (Binary::ShiftLeft, None, ""),
            ShiftRight => (Binary::ShiftRight, None, ""),
            BitAnd => (Binary::And, None, ""),
            BitXor => (Binary::Xor, None, ""),
            BitOr => (Binary::Or, None, ""),
            And | Or | OrElse => unreachable!("these may skip their right side"),
        };
        match float.filter(|_| is_float).or(is_int.then_some(int)) {
            Some(operator) => self.emit_fallible(Op::Binary { to, operator, left, right }, operator.can_fail()),
            None => self.native_into(to, other, &[left, right]),
        }
    }
}
