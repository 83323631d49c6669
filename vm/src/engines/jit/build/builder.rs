//! The state of a build, and the small pieces of graph that everything else is made of.

use kl_compiler::bytecode::{Binary, BlockId, Function, FunctionId, Reg, SiteId, Type, WordKind};

use super::entries::LoopExits;
use super::locations::LocationTable;
use crate::abi::Trap;
use crate::engines::interpreter::Offsets;
use crate::engines::jit::conventions::Entry;
use crate::engines::jit::facts::Facts;
use crate::engines::jit::ssa::{Area, Block, Edge, Exit, Graph, Op, Value, Values};
use crate::image::Image;

/// The blocks that an unrolled copy of the function jumps to in place of returning.
#[derive(Clone, Copy)]
pub(super) struct Unrolled {
    /// The block for a return, which takes the result and the `inout` parameters.
    pub(super) returned: Block,
    /// The block for a failure or a pause, which takes the outcome and the `inout` parameters.
    pub(super) interrupted: Block,
}

/// How a block of bytecode gets its live registers.
pub(super) enum LiveIn {
    /// The entry does not run the block. A loop's entry leaves it to the interpreter.
    Outside,
    /// The block has several edges, which pass the registers as parameters.
    Merged(Block),
    /// The block has several edges and too many live words for parameters, so they pass through the scratch area.
    Spilled(Block),
    /// The block has one edge, and keeps the values of that edge.
    Inherited(Block, Vec<Value>),
}

/// Which side of a branch is cold.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Expect {
    Either,
    True,
}

pub(super) struct Builder<'a> {
    pub(super) graph: Graph<'a>,
    /// The block that is being filled.
    pub(super) block: Block,
    pub(super) image: &'a Image,
    pub(super) id: FunctionId,
    pub(super) function: &'a Function,
    pub(super) entry: Entry<'a>,
    pub(super) facts: &'a Facts,
    pub(super) offsets: &'a Offsets,
    pub(super) locations: LocationTable<'a>,
    /// Whether the fresh entry passes its words through the transfer buffer.
    pub(super) is_wide: bool,
    /// Whether the function is so large that natives are not worth expanding.
    pub(super) is_huge: bool,
    /// The outcome of the call that a resumed frame was paused in.
    pub(super) call_outcome: Option<Value>,
    pub(super) loop_exits: LoopExits,
    pub(super) unrolled: Option<Unrolled>,
    /// How many more levels of calls of the function itself to replace with copies.
    pub(super) levels: u32,
    pub(super) registers: Vec<Values>,
    pub(super) live_ins: Vec<LiveIn>,
    /// The site and the handler of the current instruction.
    pub(super) site: SiteId,
    pub(super) handler: Option<BlockId>,
}

impl<'a> Builder<'a> {
    pub(super) fn type_of(&self, reg: Reg) -> &'a Type {
        &self.image.program.types[self.function.registers[reg].ty]
    }

    pub(super) fn word(&self, reg: Reg) -> Value {
        self.registers[reg.index()][0]
    }

    pub(super) fn set_word(&mut self, reg: Reg, value: Value) {
        self.registers[reg.index()] = smallvec::smallvec![value];
    }

    /// Returns the words of some registers, one after another.
    pub(super) fn words(&self, registers: impl IntoIterator<Item = Reg>) -> Vec<Value> {
        registers.into_iter().flat_map(|reg| self.registers[reg.index()].iter().copied()).collect()
    }

    pub(super) fn set_words(
        &mut self,
        registers: impl IntoIterator<Item = Reg>,
        words: impl IntoIterator<Item = Value>,
    ) {
        let mut words = words.into_iter();
        for reg in registers {
            self.registers[reg.index()] = words.by_ref().take(self.type_of(reg).words.len()).collect();
        }
    }

    /// Returns the kinds of the words of some registers, one after another.
    pub(super) fn kinds(&self, registers: impl IntoIterator<Item = Reg>) -> Vec<WordKind> {
        registers.into_iter().flat_map(|reg| &self.type_of(reg).words).copied().collect()
    }

    pub(super) fn int(&mut self, value: i64) -> Value {
        self.graph.int(value)
    }

    pub(super) fn zeros(&mut self, ty: &Type) -> Values {
        ty.words.iter().map(|&kind| self.graph.constant(kind, 0)).collect()
    }

    pub(super) fn add(&mut self, op: Op, args: &[Value]) -> Value {
        let value = self.graph.append(self.block, op, args);
        self.graph[value].site = Some(self.site);
        value
    }

    pub(super) fn add_of_kind(&mut self, kind: WordKind, op: Op, args: &[Value]) -> Value {
        let value = self.add(op, args);
        self.graph[value].is_float = kind == WordKind::Float;
        value
    }

    pub(super) fn apply(&mut self, operator: Binary, left: Value, right: Value) -> Value {
        self.add(Op::Binary(operator), &[left, right])
    }

    pub(super) fn apply_int(&mut self, operator: Binary, left: Value, right: i64) -> Value {
        let right = self.int(right);
        self.apply(operator, left, right)
    }

    pub(super) fn is_positive(&mut self, word: Value) -> Value {
        let zero = self.int(0);
        self.apply(Binary::Less, zero, word)
    }

    /// Sets registers from the words of an area, which stand one after another from `first` on.
    pub(super) fn read_registers(&mut self, registers: impl IntoIterator<Item = Reg>, area: Area, mut first: usize) {
        for reg in registers {
            let kinds = &self.type_of(reg).words;
            let read = |(&kind, word): (_, usize)| self.add_of_kind(kind, Op::Read(area, word as u32), &[]);
            self.registers[reg.index()] = kinds.iter().zip(first..).map(read).collect();
            if let Some(bits) = self.facts.constants[reg.index()] {
                self.registers[reg.index()][0] = self.graph.constant(kinds[0], bits);
            }
            first += kinds.len();
        }
    }

    pub(super) fn write_area(&mut self, area: Area, first: usize, words: &[Value]) {
        if !words.is_empty() {
            self.add(Op::Write(area, first as u32), words);
        }
    }

    pub(super) fn is_cold(&self) -> bool {
        self.graph[self.block].is_cold
    }

    /// Whatever branches off a cold block is cold too.
    pub(super) fn new_block(&mut self, is_cold: bool) -> Block {
        self.graph.add_block(is_cold || self.is_cold())
    }

    pub(super) fn end(&mut self, exit: Exit) {
        self.graph[self.block].exit = exit;
    }

    pub(super) fn go(&mut self, to: Block, args: &[Value]) {
        self.end(Exit::jump(Edge { to, args: args.into() }));
    }

    /// Goes on in a block that others have jumped to, and returns its new parameters.
    pub(super) fn join(&mut self, block: Block, kinds: &[WordKind]) -> Values {
        self.block = block;
        kinds.iter().map(|&kind| self.graph.add_parameter(block, kind == WordKind::Float)).collect()
    }

    /// Goes on in a block that others have jumped to, and sets registers from its new parameters.
    pub(super) fn join_registers(&mut self, block: Block, registers: &[Reg]) {
        let words = self.join(block, &self.kinds(registers.iter().copied()));
        self.set_words(registers.iter().copied(), words);
    }

    /// Goes on if the condition holds, and otherwise to a block without parameters.
    pub(super) fn require(&mut self, condition: Value, otherwise: Block) {
        let then = self.new_block(false);
        self.end(Exit::branch(condition, Edge::bare(then), Edge::bare(otherwise)));
        self.block = then;
    }

    /// Fills another block, and comes back to this one.
    pub(super) fn aside(&mut self, block: Block, fill: impl FnOnce(&mut Self)) {
        let here = std::mem::replace(&mut self.block, block);
        fill(self);
        self.block = here;
    }

    /// Builds a cold path that is taken if the condition holds, and that does not rejoin the current one.
    pub(super) fn side_exit_if(&mut self, condition: Value, exit: impl FnOnce(&mut Self)) {
        let [cold, hot] = [true, false].map(|is_cold| self.new_block(is_cold));
        self.end(Exit::branch(condition, Edge::bare(cold), Edge::bare(hot)));
        self.aside(cold, exit);
        self.block = hot;
    }

    /// Builds a cold path that is taken unless the condition holds, and that does not rejoin the current one.
    pub(super) fn side_exit_unless(&mut self, condition: Value, exit: impl FnOnce(&mut Self)) {
        let cold = self.new_block(true);
        self.require(condition, cold);
        self.aside(cold, exit);
    }

    /// Builds an `if` whose arms each give an integer.
    pub(super) fn choose(
        &mut self,
        condition: Value,
        expect: Expect,
        then: impl FnOnce(&mut Self) -> Value,
        otherwise: impl FnOnce(&mut Self) -> Value,
    ) -> Value {
        let [second, end] = [expect == Expect::True, false].map(|is_cold| self.new_block(is_cold));
        self.require(condition, second);
        let value = then(self);
        self.go(end, &[value]);
        self.block = second;
        let value = otherwise(self);
        self.go(end, &[value]);
        self.join(end, &[WordKind::Int])[0]
    }

    /// Returns the edge by which to go to a block of bytecode from here.
    pub(super) fn edge(&mut self, target: BlockId) -> Edge {
        let live = self.words(self.facts.live_at(target).iter().copied());
        match &mut self.live_ins[target.index()] {
            &mut LiveIn::Merged(to) => Edge { to, args: live },
            &mut LiveIn::Spilled(to) => {
                let spilling = self.new_block(false);
                self.aside(spilling, |this| {
                    this.write_area(Area::Scratch, 0, &live);
                    this.go(to, &[]);
                });
                Edge::bare(spilling)
            }
            LiveIn::Inherited(block, values) => {
                *values = live;
                Edge::bare(*block)
            }
            LiveIn::Outside => self.leave_loop(target),
        }
    }

    pub(super) fn jump(&mut self, target: BlockId) {
        let edge = self.edge(target);
        self.end(Exit::jump(edge));
    }

    /// Jumps to the current handler.
    pub(super) fn fail(&mut self, trap: Trap, operands: &[Value]) {
        self.add(Op::Raise(self.site, trap), operands);
        self.jump(self.handler.expect("only an instruction with a handler fails"));
    }

    /// Fails if the condition holds. An instruction without a handler is known not to fail, and gets no test.
    pub(super) fn fail_if(&mut self, condition: Value, trap: Trap) {
        if self.handler.is_some() {
            self.side_exit_if(condition, |this| this.fail(trap, &[]));
        }
    }
}
