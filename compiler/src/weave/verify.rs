//! The verifier. The engines trust bytecode to hold these invariants:
//!
//! 1. A function is woven exactly if it is pausable or a generator, and a woven one starts with its prelude.
//! 2. A pausable call stands only between a `down` and an `up`, alone; and no `down` or `up` stands anywhere else.
//! 3. The prelude leads, for each `pc`, to the call of that number.
//! 4. A site restores what it captures.
//! 5. That is every value that is live after the call, apart from those that the call returns, and no other.
//! 6. No register is read before it is set.
//! 7. No pause is reached with an error in flight, since that belongs to the worker and not to the task.

use crate::analysis::{Liveness, RegisterSet};
use crate::bytecode::*;

pub(crate) fn verify(function: &Function, types: &[Type]) -> Result<(), String> {
    let require = |holds: bool, fault: &str| if holds { Ok(()) } else { Err(fault.to_owned()) };
    require(function.woven || function.kind == FunctionKind::Plain, "pausable code is not woven")?;
    require(!function.woven || function.kind != FunctionKind::Plain, "plain code is woven")?;
    let entries = match &function.blocks[Function::ENTRY].exit {
        Exit::SwitchPc { targets, .. } if function.woven => targets.as_slice(),
        _ if function.woven => return Err("the prelude is missing".into()),
        _ => &[Function::ENTRY],
    };

    let liveness = Liveness::of(function, types);
    for id in function.block_ids() {
        let block = &function.blocks[id];
        let ops: Vec<&Op> = block.instructions.iter().map(|instruction| &instruction.op).collect();
        match (ops.as_slice(), &block.exit) {
            ([Op::Down, Op::Call(call)], Exit::Up(up)) if call.pausable => {
                require(entries.get(up.pc as usize) == Some(&id), "the prelude does not lead to a call")?;
                site(function, &liveness, call, up)?;
            }
            (_, Exit::Up(_)) => return Err("an `up` has no `down` and call before it".into()),
            (ops, _) => {
                require(!ops.iter().any(|op| matches!(op, Op::Down)), "a `down` has no `up`")?;
                require(!ops.iter().any(|op| op.is_pause_site()), "a pause site is not woven")?;
            }
        }
    }

    require(!pauses_with_error_in_flight(function), "a pause is reached with an error in flight")?;

    let parameters = function.parameters.iter().map(|parameter| parameter.reg).collect();
    require(liveness.at_start(entries[0]).minus(&parameters).len() == 0, "a register is read before it is set")
}

/// An error is in flight from a handler's edge or a `failure.rethrow`, up to the next `failure.catch`.
fn pauses_with_error_in_flight(function: &Function) -> bool {
    let mut seen = vec![[false; 2]; function.blocks.len()];
    let mut pending = vec![(Function::ENTRY, false)];
    while let Some((id, mut is_in_flight)) = pending.pop() {
        if std::mem::replace(&mut seen[id.index()][usize::from(is_in_flight)], true) {
            continue;
        }
        let block = &function.blocks[id];
        for instruction in &block.instructions {
            pending.extend(instruction.handler.map(|handler| (handler, true)));
            let Op::Call(call) = &instruction.op else { continue };
            match call.callee {
                _ if call.pausable && is_in_flight => return true,
                Callee::Native(Native { intrinsic: Some(Intrinsic::Catch), .. }) => is_in_flight = false,
                Callee::Native(Native { intrinsic: Some(Intrinsic::Rethrow), .. }) => is_in_flight = true,
                _ => {}
            }
        }
        if let Exit::Up(Up { handler: Some(handler), .. }) = block.exit {
            pending.push((handler, true));
        }
        block.exit.targets(|&target| pending.push((target, is_in_flight)));
    }
    false
}

fn site(function: &Function, liveness: &Liveness, call: &Call, up: &Up) -> Result<(), String> {
    let first = |block: BlockId| function.blocks[block].instructions.first().map(|instruction| &instruction.op);
    let saved = match (first(up.pausing_no_state), first(up.not_pausing_has_state)) {
        (Some(Op::Capture { pc, saved }), Some(Op::Restore { pc: again, saved: restored }))
            if (pc, saved) == (again, restored) && *pc == up.pc =>
        {
            saved
        }
        _ => return Err(format!("site {} does not restore what it captures", up.pc)),
    };
    let on_error = up.handler.map(|handler| liveness.at_start(handler).clone()).unwrap_or_default();
    let given: RegisterSet = call.inouts().chain([call.to]).collect();
    let live = liveness.at_start(up.not_pausing_no_state).union(&on_error).minus(&given);
    let captured: RegisterSet = saved.iter().copied().collect();
    let fault = if live.minus(&captured).len() > 0 {
        "does not capture a live value"
    } else if captured.minus(&live).len() > 0 {
        "captures a dead value"
    } else {
        return Ok(());
    };
    Err(format!("site {} {fault}", up.pc))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `pausable fn(kept: int) -> int { callee(); kept }`, and its one type besides `()`.
    fn example() -> (Function, Vec<Type>) {
        let layout = |words: &[WordKind]| Type { name: String::new(), words: words.into(), kind: TypeKind::Int };
        let mut function = Function {
            name: "example".into(),
            kind: FunctionKind::Pausable,
            origin: Origin::Script,
            woven: false,
            site: SiteId(0),
            parameters: vec![Argument { reg: Reg(0), passing: Passing::Move }],
            result: TypeId::INT,
            registers: Vec::new(),
            blocks: Vec::new(),
        };
        let kept = function.add_register(TypeId::INT, Some("kept"));
        let to = function.add_register(TypeId::UNIT, None);
        let callee = Callee::Function(FunctionId(1));
        let call = Call { to, callee, arguments: Vec::new(), pausable: true, releases: Vec::new() };
        let exit = Exit::Return { value: kept, inouts: Vec::new() };
        function.add_block(vec![Op::Call(Box::new(call)).at(SiteId(0))], exit);
        (function, vec![layout(&[]), layout(&[WordKind::Int])])
    }

    fn fault_after(damage: impl Fn(&mut Block)) -> Option<String> {
        let (mut function, types) = example();
        crate::weave::weave(&mut function, &types);
        for block in &mut function.blocks {
            damage(block);
        }
        verify(&function, &types).err()
    }

    #[test]
    fn accepts_what_the_weaver_makes() {
        assert_eq!(fault_after(|_| {}), None);
    }

    #[test]
    fn refuses_unwoven_pausable_code() {
        let (function, types) = example();
        assert_eq!(verify(&function, &types).unwrap_err(), "pausable code is not woven");
    }

    #[test]
    fn refuses_a_down_without_its_up() {
        let fault = fault_after(|block| {
            if let Exit::Up(up) = block.exit {
                block.exit = Exit::Jump(up.not_pausing_no_state);
            }
        });
        assert_eq!(fault.unwrap(), "a `down` has no `up`");
    }

    #[test]
    fn refuses_a_pause_in_a_handler_that_has_not_caught() {
        let (mut function, types) = example();
        let Block { instructions, exit, .. } = function.blocks[Function::ENTRY].clone();
        let handler = Some(function.add_block(instructions, exit));
        function.blocks[Function::ENTRY].instructions =
            vec![Instruction { op: Op::CheckStack, site: SiteId(0), handler }];
        crate::weave::weave(&mut function, &types);
        assert_eq!(verify(&function, &types).unwrap_err(), "a pause is reached with an error in flight");
    }

    #[test]
    fn refuses_a_live_value_that_is_not_captured() {
        let fault = fault_after(|block| {
            for instruction in &mut block.instructions {
                if let Op::Capture { saved, .. } | Op::Restore { saved, .. } = &mut instruction.op {
                    saved.clear();
                }
            }
        });
        assert_eq!(fault.unwrap(), "site 1 does not capture a live value");
    }
}
