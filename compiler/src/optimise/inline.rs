//! Copies small plain functions into their callers. Each copied instruction's site names the call, so traces still
//! show every frame. Pausable functions are never copied: the frames that a task saves are those of its source.

use foldhash::{HashMap, HashSet};

use crate::bytecode::*;

/// A larger callee saves less, for its size, and every copy has to be compiled.
const MAX_CALLEE_SIZE: usize = 40;
/// The most that one caller grows by, which keeps the pass linear.
const MAX_GROWTH: usize = 1000;

pub(super) fn into(program: &mut Program, caller: FunctionId, recursive: &[bool]) {
    let mut growth = 0;
    let mut pending: Vec<BlockId> = program.functions[caller].block_ids().collect();
    let mut callees: HashMap<FunctionId, Option<Function>> = HashMap::default();
    for call in program.functions[caller].calls() {
        if let Callee::Function(id) = call.callee {
            let callee = &program.functions[id];
            let is_worth_it = || {
                callee.kind == FunctionKind::Plain
                    && !recursive[id.index()]
                    && size(callee) <= MAX_CALLEE_SIZE
                    && !keeps_a_trace(callee)
            };
            callees.entry(id).or_insert_with(|| is_worth_it().then(|| callee.clone()));
        }
    }
    while let Some(block) = pending.pop().filter(|_| growth < MAX_GROWTH) {
        let function = &mut program.functions[caller];
        let found = function.blocks[block].instructions.iter().enumerate().rev().find_map(|(position, instruction)| {
            let Op::Call(call) = &instruction.op else { return None };
            let Callee::Function(callee) = call.callee else { return None };
            Some((position, callees[&callee].as_ref()?))
        });
        if let Some((position, callee)) = found {
            growth += size(callee);
            splice(function, block, position, callee, &mut program.sites);
            pending.push(block);
        }
    }
}

/// A caught `Error` remembers its trace up to the `catch`. An inlined site would add the callers beyond that.
fn keeps_a_trace(function: &Function) -> bool {
    function.calls().any(|call| matches!(call.callee, Callee::Native(Native { name: "failure.error", .. })))
}

fn size(function: &Function) -> usize {
    function.blocks.iter().take(MAX_CALLEE_SIZE + 1).map(|block| block.instructions.len() + 1).sum()
}

/// Replaces the call at a position with a copy of its callee.
fn splice(function: &mut Function, block: BlockId, position: usize, callee: &Function, sites: &mut Vec<Site>) {
    let rest = function.blocks[block].instructions.split_off(position + 1);
    let Some(Instruction { op: Op::Call(call), site, handler }) = function.blocks[block].instructions.pop() else {
        unreachable!("a call stands at the position")
    };
    let first_block = function.blocks.len() as u32 + 1;
    let exit = std::mem::replace(&mut function.blocks[block].exit, Exit::Jump(BlockId(first_block)));
    let after = function.add_block(rest, exit);

    let mut written = HashSet::default();
    for instruction in callee.instructions() {
        instruction
            .op
            .registers(|&reg, role| written.extend(matches!(role, Role::Write | Role::Update).then_some(reg)));
    }
    let mut registers: HashMap<Reg, Reg> = HashMap::default();
    for (parameter, argument) in callee.parameters.iter().zip(&call.arguments) {
        let mut to = argument.reg;
        if parameter.passing != Passing::InOut && written.contains(&parameter.reg) {
            to = function.add_register(callee.registers[parameter.reg].ty, None);
            function.blocks[block].instructions.push(Op::Move { to, from: argument.reg }.at(site));
        }
        registers.insert(parameter.reg, to);
    }

    for mut copy in callee.blocks.iter().cloned() {
        let mut rename = |reg: &mut Reg, _| {
            *reg = *registers.entry(*reg).or_insert_with(|| function.add_register(callee.registers[*reg].ty, None));
        };
        copy.successors_mut(|target| target.0 += first_block);
        copy.exit.registers_mut(&mut rename);
        // The caller's own check covers the copy.
        copy.instructions.retain(|instruction| !matches!(instruction.op, Op::CheckStack));
        for instruction in &mut copy.instructions {
            instruction.op.registers_mut(&mut rename);
            instruction.site = called_from(instruction.site, site, sites);
        }
        let exit = match copy.exit {
            Exit::Return { value, .. } => {
                copy.instructions.push(Op::Move { to: call.to, from: value }.at(site));
                Exit::Jump(after)
            }
            Exit::Unwind { .. } => handler.map_or(Exit::Unreachable, Exit::Jump),
            exit => exit,
        };
        function.add_block(copy.instructions, exit);
    }
}

fn called_from(site: SiteId, call: SiteId, sites: &mut Vec<Site>) -> SiteId {
    let original = sites[site];
    let caller = original.caller.map_or(call, |caller| called_from(caller, call, sites));
    SiteId::push(sites, Site { caller: Some(caller), ..original })
}
