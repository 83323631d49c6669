//! Lowers `select`: each arm is offered to the runtime, which says which one it took.

use super::builder::Builder;
use super::pattern::Subject;
use crate::bytecode::*;
use crate::tree::{Expr, SelectArm, SelectOperation};

impl<'t> Builder<'_, 't> {
    pub(super) fn select(&mut self, to: Reg, arms: &'t [SelectArm], otherwise: Option<&'t Expr>) {
        let ty = self.instances.types.internal("Select");
        let select = self.native(ty, "select.new", &[]);
        let offer = |(arm, index): (&'t SelectArm, i64)| self.at(arm.span, |this| this.offer(select, index, arm));
        let results: Vec<Option<TypeId>> = arms.iter().zip(0..).map(offer).collect();
        self.with_role(select, "select");
        // A saved `select` goes on only if its arms still wait on the same types.
        if self.instances.source_map.is_some() {
            let operands = arms.iter().flat_map(|arm| arm.operation.operands().next());
            let operands = operands.map(|operand| self.resolve(operand.ty)).collect();
            self.function.registers[select].ty = self.instances.types.select(operands);
        }
        let taken = match otherwise {
            Some(_) => self.native(TypeId::INT, "select.poll", &[select]),
            None => self.pausable_native(TypeId::INT, "select.wait", &[select]),
        };

        let end = self.new_block();
        for ((arm, result), index) in arms.iter().zip(results).zip(0..) {
            let outer_scope = self.scope;
            let next = self.new_block();
            self.require_equal(taken, index, next);
            self.scope(|this| {
                if let Some(result) = result {
                    let value = this.at(arm.span, |this| this.native(result, "select.take", &[select]));
                    this.bind(&arm.pattern, &Subject::value(value, result));
                }
                this.expression_into(to, &arm.body);
            });
            self.scope = outer_scope;
            self.end_block(Exit::Jump(end), next);
        }
        match otherwise {
            Some(otherwise) => self.expression_into(to, otherwise),
            None => self.diverge(Exit::Unreachable),
        }
        self.enter(end);
    }

    /// The guard comes first, so that it can protect the operands. Returns the type of the arm's value, if it has one.
    fn offer(&mut self, select: Reg, index: i64, arm: &'t SelectArm) -> Option<TypeId> {
        let after = self.new_block();
        if let Some(guard) = &arm.guard {
            self.condition(guard, after);
        }
        let native = match &arm.operation {
            SelectOperation::Get(_) => "select.get",
            SelectOperation::Next(_) => "select.next",
            SelectOperation::Put(..) => "select.put",
            SelectOperation::Join(_) => "select.join",
            SelectOperation::Sleep(_) => "select.sleep",
        };
        let operands = self.operands(arm.operation.operands());
        let index = self.int(index);
        self.native(TypeId::UNIT, native, &[&[select, index], &operands[..]].concat());
        self.enter(after);

        let content = self.instances.types.arguments(self.type_of(operands[0])).first().copied();
        match arm.operation {
            SelectOperation::Get(_) | SelectOperation::Join(_) => content,
            SelectOperation::Next(_) => content.map(|message| self.instances.types.option(message)),
            SelectOperation::Put(..) | SelectOperation::Sleep(_) => None,
        }
    }
}
