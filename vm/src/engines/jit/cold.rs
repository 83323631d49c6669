//! Interprets the entries that are not hot yet, by the JIT's own protocol, so that compiled and interpreted frames can call
//! one another and continue one another's states. What the instructions do is left to the interpreter's files.
#![expect(unsafe_code, reason = "registers and states hold raw words")]

use kl_compiler::bytecode::*;
use kl_runtime::fiber::{LayoutRef, State, offset};
use kl_runtime::value::{Word, record};
use smallvec::SmallVec;

use super::Jit;
use super::conventions::Entry;
use super::flow_graph::{first_block, pause_site};
use super::heat::{Tier, Tiers};
use crate::abi::{Context, Outcome, Trap};
use crate::engines::helper_calls;
use crate::engines::interpreter::{Registers, calls, values};
use crate::image::LinkedOperand;
use crate::sampler::Activation;

/// Entering and leaving a compiled loop takes about as long as interpreting this many instructions.
const COST_OF_LOOP_ENTRY: usize = 10;

pub(super) struct ColdFrame<'a, const SAMPLED: bool> {
    jit: &'a Jit,
    id: FunctionId,
    function: &'a Function,
    tiers: &'a Tiers,
    /// The entry that the frame's work makes hotter. A frame that goes on from a tick has none.
    tier: Option<&'a Tier>,
    registers: Registers<'a>,
    /// The words of the state that the frame came from, which it refills if it pauses.
    state: Option<*mut Word>,
    /// The outcome of the frame's last pausable call.
    call: Outcome,
    /// How many instructions the frame has run, and how many of those the entry has been told of.
    work: usize,
    work_told: usize,
    /// The loops that the frame has been in, by rising header, each with how many it had run at the start of that loop's last lap.
    laps: SmallVec<[(BlockId, usize); 4]>,
}

impl<'a, const SAMPLED: bool> ColdFrame<'a, SAMPLED> {
    fn new(jit: &'a Jit, id: FunctionId, entry: Option<Entry<'_>>, state: Option<*mut Word>) -> Self {
        let (function, tiers) = (&jit.image.program.functions[id], jit.tiers(id));
        let (tier, registers) = (entry.map(|entry| tiers.of(entry)), Registers::new(&tiers.offsets));
        let call = Outcome::Returned;
        ColdFrame {
            jit,
            id,
            function,
            tiers,
            tier,
            registers,
            state,
            call,
            work: 0,
            work_told: 0,
            laps: SmallVec::new(),
        }
    }

    /// Calls a function. Its arguments are in the transfer buffer, and its result and `inout` parameters go there.
    pub(super) fn call(jit: &'a Jit, context: &mut Context<'_>, id: FunctionId) -> Outcome {
        Self::new(jit, id, Some(Entry::Fresh), None).start(context, context.transfer)
    }

    /// Continues a state, as its start or resume entry would. `call` is the outcome of the call that it was paused in.
    pub(super) fn resume(
        jit: &'a Jit,
        context: &mut Context<'_>,
        state: &State,
        entry: Option<Entry<'_>>,
        call: Outcome,
    ) -> Outcome {
        let layout = state.layout();
        let mut frame = Self::new(
            jit,
            FunctionId(layout.function - jit.image.program.first_function()),
            entry,
            Some(state.words()),
        );
        let Some((paused_in, up)) = pause_site(frame.function, layout.pc) else {
            return frame.start(context, state.words());
        };
        frame.call = call;
        // SAFETY: the call that the frame was paused in has left its result and `inout` arguments in the transfer buffer.
        unsafe { frame.registers.copy_from([paused_in.to].into_iter().chain(paused_in.inouts()), context.transfer) };
        frame.run(context, up.not_pausing_has_state)
    }

    fn start(&mut self, context: &mut Context<'_>, arguments: *const Word) -> Outcome {
        // SAFETY: both callers pass the address of an argument for each parameter.
        unsafe { self.registers.copy_from(self.function.parameters.iter().map(|each| each.reg), arguments) };
        self.run(context, first_block(self.function))
    }

    #[inline(always)]
    fn run(&mut self, context: &mut Context<'_>, first: BlockId) -> Outcome {
        if SAMPLED {
            Activation::at(Some(self.function.site)).around(|| self.blocks(context, first))
        } else {
            self.blocks(context, first)
        }
    }

    fn blocks(&mut self, context: &mut Context<'_>, mut id: BlockId) -> Outcome {
        let charge = self.registers.stack_charge();
        context.stack_limit += charge;
        let outcome = loop {
            match self.block(context, id) {
                Ok(next) if next <= id => id = self.lap(context, next),
                Ok(next) => id = next,
                Err(outcome) => break outcome,
            }
        };
        context.stack_limit -= charge;
        self.report_work();
        outcome
    }

    fn report_work(&mut self) {
        if let Some(tier) = self.tier {
            tier.warm(self.work - self.work_told);
        }
        self.work_told = self.work;
    }

    /// Begins a further lap of a loop, in compiled code if the loop is hot. Returns the block to interpret next.
    ///
    /// A loop's first lap does not count. If every frame makes only one, as when each lap pauses, the entry is what is hot.
    fn lap(&mut self, context: &mut Context<'_>, mut header: BlockId) -> BlockId {
        loop {
            let found = self.tiers.loop_at(self.function, header);
            let outer_loops = self.laps.partition_point(|&(outer, _)| outer < header);
            if let Some(&(_, before)) = self.laps.get(outer_loops).filter(|lap| lap.0 == header) {
                found.tier.warm(self.work - before);
            }
            self.laps.truncate(outer_loops);
            self.laps.push((header, self.work));
            let Some(blocks) = self.tiers.blocks_if_hot(found, self.function, &self.jit.image, self.jit.compile_after)
            else {
                return header;
            };
            let code = self.jit.compiled(context, self.id, Entry::Loop(blocks));
            if SAMPLED {
                // The loop's compiled frame stands for this one, which must not show as its caller.
                Activation::move_to(None);
            }
            // SAFETY: the code is the entry of this loop, and the registers are those of a frame at its header.
            unsafe { Jit::enter_code(code, context, self.registers.as_mut_ptr(), Outcome::Returned) };
            self.work += COST_OF_LOOP_ENTRY;
            let next = BlockId(context.after_loop as u32);
            if next > header {
                return next;
            }
            header = next;
        }
    }

    /// Runs a block, and returns the next, or the outcome of the frame.
    fn block(&mut self, context: &mut Context<'_>, id: BlockId) -> Result<BlockId, Outcome> {
        let (image, block) = (&self.jit.image, &self.function.blocks[id]);
        self.work += block.instructions.len() + 1;
        for (instruction, &link) in block.instructions.iter().zip(&image.linked(self.id).links[id.index()]) {
            if SAMPLED {
                Activation::move_to(Some(instruction.site));
            }
            let done = match &instruction.op {
                Op::Call(call) => self.make_call(context, call, link),
                op => self.instruction(context, op, link),
            };
            if let Err(trap) = done {
                return Ok(context.raise(trap, instruction.site, instruction.handler));
            }
        }
        match &block.exit {
            Exit::Up(up) => Ok(match self.call {
                Outcome::Returned => up.not_pausing_no_state,
                Outcome::Failed => context.raise(Trap::InFlight, up.site, up.handler),
                Outcome::Paused => up.pausing_no_state,
            }),
            exit => calls::exit(context, image, self.id, &self.registers, exit),
        }
    }

    #[inline(never)]
    fn instruction(&mut self, context: &mut Context<'_>, op: &Op, link: LinkedOperand) -> Result<(), Trap> {
        let image = &self.jit.image;
        match op {
            Op::CheckStack | Op::CheckStop | Op::CheckCall => return calls::check(context, op, self.call),
            Op::Down => {}
            Op::Capture { pc, saved } => self.capture(context, image.linked(self.id).layouts[*pc as usize], saved),
            Op::Restore { saved, .. } => {
                // SAFETY: only a frame that is resumed comes to a `restore`, and its state was captured at that site.
                unsafe { self.registers.copy_from(saved.iter().copied(), self.state.expect("the frame was resumed")) };
            }
            _ => return values::execute(context, image, self.function, &mut self.registers, op, link),
        }
        Ok(())
    }

    fn capture(&self, context: &mut Context<'_>, layout: LayoutRef, saved: &[Reg]) {
        // SAFETY: the layout lists the saved registers one after another, and they are copied in at once. A state that the
        // frame came from is empty by now, and has room for any layout of its function.
        unsafe {
            let words = match self.state {
                Some(words) => {
                    words.byte_offset(offset::STATE_LAYOUT as isize).cast::<LayoutRef>().write(layout);
                    words
                }
                None => helper_calls::capture(context, layout),
            };
            self.registers.copy_to(saved.iter().copied(), words);
        }
    }

    fn make_call(&mut self, context: &mut Context<'_>, call: &Call, link: LinkedOperand) -> Result<(), Trap> {
        // SAFETY: the transfer buffer has room for the arguments of any call.
        unsafe { self.registers.copy_to(call.arguments.iter().map(|each| each.reg), context.transfer) };
        // A recursion becomes hot on its way down.
        self.report_work();
        self.call = match (call.callee, link) {
            (_, LinkedOperand::Native(native)) => calls::native(context, &self.registers, call, &native, native.start),
            (Callee::Function(function), _) => self.jit.call::<SAMPLED>(context, function),
            (Callee::Value, _) => {
                // SAFETY: the first argument in the transfer buffer is the function value, a record or a bare tag.
                let (owner, function) = self.jit.owner(unsafe { record::tag(*context.transfer) } as u32);
                owner.call::<SAMPLED>(context, function)
            }
            // The callee is a `yield`, and the value that it yields stands in the transfer buffer.
            _ => Outcome::Paused,
        };
        calls::finish(context, &self.jit.image, self.function, &mut self.registers, call, self.call)
    }
}
