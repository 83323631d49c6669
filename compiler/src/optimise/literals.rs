//! Makes a constant of a list literal whose items are all constants, where it would be made again and again, as in
//! `for (dx, dy) in [(0, 1), (1, 0)]`.

use std::sync::Arc;

use super::repeats::blocks_in_loops;
use crate::analysis::Definitions;
use crate::bytecode::*;

/// Items nest at most this deep, which bounds the work for each.
const MOST_DEPTH: u32 = 3;
/// The most fields of an item, and the longest string in one. Each is copied into the constant.
const MOST_FIELDS: usize = 12;
const MOST_STRING_BYTES: usize = 256;

/// Returns whether it has made any constant.
pub(super) fn run(function: &mut Function, is_repeated: bool, types: &[Type]) -> bool {
    let is_literal = |call: &Call| matches!(call.callee, Callee::Native(Native { name: "List.of", .. }));
    if !function.calls().any(is_literal) {
        return false;
    }
    let definitions = Definitions::of(function);
    let mut has_changed = false;
    for (id, _) in function.block_ids().zip(blocks_in_loops(function)).filter(|&(_, in_loop)| in_loop || is_repeated) {
        for position in 0..function.blocks[id].instructions.len() {
            let Instruction { op: Op::Call(call), site, .. } = &function.blocks[id].instructions[position] else {
                continue;
            };
            let items = call.arguments.iter().map(|item| value(function, &definitions, item.reg, types, MOST_DEPTH));
            if is_literal(call)
                && let Some(items) = items.collect()
            {
                let value = Constant::Data(Arc::new(DefaultValue::Compound(0, items)));
                function.blocks[id].instructions[position] = Op::Const { to: call.to, value }.at(*site);
                has_changed = true;
            }
        }
    }
    has_changed
}

/// Returns the value of a temporary, if it is a constant. A variable is left alone, so that it stays live for reports.
fn value(function: &Function, definitions: &Definitions, reg: Reg, types: &[Type], depth: u32) -> Option<DefaultValue> {
    let part = |reg| value(function, definitions, reg, types, depth.checked_sub(1)?);
    let register = Some(&function.registers[reg]).filter(|register| register.name.is_none())?;
    match definitions.op(function, reg)? {
        Op::Const { value: value @ (Constant::Int(_) | Constant::Float(_) | Constant::Bool(_)), .. } => {
            Some(DefaultValue::Scalar(value.clone()))
        }
        Op::Const { value: value @ Constant::String(text), .. } if text.len() <= MOST_STRING_BYTES => {
            Some(DefaultValue::Scalar(value.clone()))
        }
        &Op::Unary { operator: Unary::Negate, operand, .. } => match part(operand)? {
            DefaultValue::Scalar(Constant::Int(int)) => Some(DefaultValue::Scalar(Constant::Int(int.checked_neg()?))),
            _ => None,
        },
        Op::Make { variant, fields, .. } if fields.len() <= MOST_FIELDS => {
            let made = types[register.ty.index()].aggregate();
            let is_plain = made.form != Form::Captures
                && !made.variants[*variant as usize].fields.iter().any(|field| field.hidden);
            Some(DefaultValue::Compound(
                *variant,
                fields.iter().map(|&field| part(field)).collect::<Option<_>>().filter(|_| is_plain)?,
            ))
        }
        _ => None,
    }
}
