//! Gates: the pause sites that stand before the calls which reach the outside.
//!
//! The gate of an effect waits for a checkpoint. A gate is also where a call starts again after a resume, since the
//! future that it waited for cannot be saved. So the call's arguments stay alive until it has returned, and a frame
//! that is paused in the call has all that the gate's own frame would.

use crate::bytecode::source_map::SourceMap;
use crate::bytecode::*;

/// The start of the name of every native that is a gate.
const GATE_PREFIX: &str = "durable.before_";

pub(super) fn is_gate(call: &Call) -> bool {
    matches!(call.callee, Callee::Native(native) if native.name.starts_with(GATE_PREFIX))
}

/// A generator cannot pause for its task, so it gets no gates.
pub(super) fn insert(
    function: &mut Function,
    sites: &mut Vec<Site>,
    map: &mut SourceMap,
    gate_of: &dyn Fn(&str) -> Option<Native>,
) {
    if matches!(function.kind, FunctionKind::Generator(_)) {
        return;
    }
    for id in function.block_ids() {
        let mut instructions = Vec::new();
        for instruction in std::mem::take(&mut function.blocks[id].instructions) {
            let mut kept = Vec::new();
            if let Op::Call(call) = &instruction.op
                && let Callee::Native(native) = call.callee
                && let Some(gate) = gate_of(native.name)
            {
                let site = SiteId::push(sites, sites[instruction.site]);
                map.scope_at.extend(map.scope_at.get(&instruction.site).map(|&scope| (site, scope)));
                let to = function.add_register(TypeId::UNIT, None);
                let arguments = call.arguments.clone();
                let wait = Call { to, callee: Callee::Native(gate), arguments, pausable: true, releases: Vec::new() };
                instructions.push(Instruction { op: Op::Call(Box::new(wait)), site, handler: instruction.handler });
                kept.extend(call.arguments.iter().map(|argument| Op::Keep(argument.reg).at(instruction.site)));
            }
            instructions.push(instruction);
            instructions.append(&mut kept);
        }
        function.blocks[id].instructions = instructions;
    }
}
