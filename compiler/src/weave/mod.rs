//! The weaver: turns a pausable function into one that pauses by returning, and resumes by being called again.
//!
//! Weaving is a pass from bytecode to bytecode. For a function with pause sites 1 to N, it produces:
//!
//! ```text
//! prelude:   switch pc [0: start, 1: call1, … N: callN] else wrong_pc
//! start:     the function's own code, in which each site K has become…
//!
//! callK:     down
//!            the call
//!            up [NOT_PAUSING__NO_STATE: nextK,    NOT_PAUSING__HAS_STATE: restoreK,
//!                PAUSING__NO_STATE:     captureK, PAUSING__HAS_STATE:     leave]
//! restoreK:  restore K { the values that are live after the call }
//! nextK:     the code that followed the call
//!
//! captureK:  capture K { the same values }
//! leave:     return paused
//! ```
//!
//! A frame that rewinds through `callK` has not evaluated the call's arguments. They are placeholders, which the
//! callee never reads, since its own prelude sends it on down. A call that fails does so with either `NOT_PAUSING`
//! status, so its handler is reached from `up` or, once the values are back, from `restoreK`.
//!
//! A tick is a site too, whose call preempts the task. It is reached only when the budget is spent.

mod sites;
mod verify;

use sites::PauseSite;
pub(crate) use sites::find as pause_sites;
pub(crate) use verify::verify;

use crate::bytecode::*;

pub(crate) fn weave(function: &mut Function, types: &[Type]) {
    if function.kind == FunctionKind::Plain {
        return;
    }
    let sites = sites::find(function, types);
    let plan = Plan::new(function, &sites);
    let mut woven = Woven { plan: &plan, blocks: vec![plan.prelude()], captures: Vec::new() };
    let mut sites = sites.into_iter();
    for mut block in std::mem::take(&mut function.blocks) {
        block.successors_mut(|target| *target = plan.moved[target.index()]);
        let (mut label, mut instructions) = (block.label, Vec::new());
        for instruction in block.instructions {
            if !instruction.op.is_pause_site() {
                instructions.push(instruction);
                continue;
            }
            let site = sites.next().expect("the sites were found in this order");
            let (exit, call) = plan.way_in(site.pc, instruction, function);
            woven.blocks.push(Block { label, instructions: std::mem::take(&mut instructions), exit });
            label = Label::Next(site.pc);
            woven.add_site(site, call);
        }
        woven.blocks.push(Block { label, instructions, exit: block.exit });
    }
    function.blocks = woven.finish();
    function.woven = true;
}

/// Where each block will stand. A site adds three blocks in its place and one at the end.
struct Plan {
    /// The new index of each old block.
    moved: Vec<BlockId>,
    /// The `call` block of each site, in order of `pc`. Its `restore` and `next` follow it.
    calls: Vec<BlockId>,
    first_capture: u32,
}

impl Plan {
    fn new(function: &Function, sites: &[PauseSite]) -> Plan {
        let (mut moved, mut calls, mut next) = (Vec::new(), Vec::new(), 1);
        let mut sites = sites.iter().peekable();
        for block in function.block_ids() {
            moved.push(BlockId(next));
            next += 1;
            while sites.next_if(|site| site.block == block).is_some() {
                calls.push(BlockId(next));
                next += 3;
            }
        }
        Plan { moved, calls, first_capture: next }
    }

    fn call(&self, pc: u32) -> BlockId {
        self.calls[pc as usize - 1]
    }

    fn restore(&self, pc: u32) -> BlockId {
        BlockId(self.call(pc).0 + 1)
    }

    fn next(&self, pc: u32) -> BlockId {
        BlockId(self.call(pc).0 + 2)
    }

    fn capture(&self, pc: u32) -> BlockId {
        BlockId(self.first_capture + pc - 1)
    }

    fn leave(&self) -> BlockId {
        BlockId(self.first_capture + self.calls.len() as u32)
    }

    fn wrong_pc(&self) -> BlockId {
        BlockId(self.leave().0 + 1)
    }

    fn prelude(&self) -> Block {
        let targets = [self.moved[Function::ENTRY.index()]].into_iter().chain(self.calls.iter().copied()).collect();
        let exit = Exit::SwitchPc { targets, otherwise: self.wrong_pc() };
        Block { label: Label::Prelude, instructions: Vec::new(), exit }
    }

    /// How the code before a site leads to it, and the call that the site makes.
    fn way_in(&self, pc: u32, instruction: Instruction, function: &mut Function) -> (Exit, Instruction) {
        if !matches!(instruction.op, Op::Tick) {
            return (Exit::Jump(self.call(pc)), instruction);
        }
        let to = function.add_register(TypeId::UNIT, None);
        let preempt = Call { to, callee: Callee::Preempt, arguments: Vec::new(), pausable: true, releases: Vec::new() };
        let exit = Exit::Tick { next: self.next(pc), spent: self.call(pc) };
        (exit, Instruction { op: Op::Call(Box::new(preempt)), ..instruction })
    }
}

struct Woven<'a> {
    plan: &'a Plan,
    blocks: Vec<Block>,
    captures: Vec<Block>,
}

impl Woven<'_> {
    fn add_site(
        &mut self,
        PauseSite { pc, saved, .. }: PauseSite,
        Instruction { op: call, site, handler }: Instruction,
    ) {
        let plan = self.plan;
        self.blocks.push(Block {
            label: Label::Call(pc),
            instructions: vec![Op::Down.at(site), call.at(site)],
            exit: Exit::Up(Up {
                pc,
                site,
                not_pausing_no_state: plan.next(pc),
                not_pausing_has_state: plan.restore(pc),
                pausing_no_state: plan.capture(pc),
                pausing_has_state: plan.leave(),
                handler,
            }),
        });
        let restore = Op::Restore { pc, saved: saved.clone() }.at(site);
        let check = handler.map(|_| Instruction { op: Op::CheckCall, site, handler });
        self.blocks.push(Block {
            label: Label::Restore(pc),
            instructions: [restore].into_iter().chain(check).collect(),
            exit: Exit::Jump(plan.next(pc)),
        });
        self.captures.push(Block {
            label: Label::Capture(pc),
            instructions: vec![Op::Capture { pc, saved }.at(site)],
            exit: Exit::Jump(plan.leave()),
        });
    }

    fn finish(mut self) -> Vec<Block> {
        self.blocks.append(&mut self.captures);
        self.blocks.push(Block { label: Label::Leave, instructions: Vec::new(), exit: Exit::ReturnPaused });
        self.blocks.push(Block { label: Label::WrongPc, instructions: Vec::new(), exit: Exit::Unreachable });
        self.blocks
    }
}
