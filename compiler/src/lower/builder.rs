//! The function being lowered, and the means to add registers, blocks and instructions to it.

use foldhash::HashMap;

use super::Stopping;
use super::instances::Instances;
use super::part::Part;
use super::types::Substitution;
use crate::bytecode::source_map::{InScope, ScopeId, Temporary};
use crate::bytecode::*;
use crate::source::Span;
use crate::tree::{self, LocalId};

pub(super) struct Builder<'a, 't> {
    pub(super) instances: &'a mut Instances<'t>,
    pub(super) id: FunctionId,
    pub(super) function: Function,
    pub(super) substitution: Substitution,
    /// The declared function that the code stands in. An adapter has none.
    pub(super) within: Option<(&'t tree::Function, &'t tree::Code)>,
    pub(super) locals: HashMap<LocalId, Reg>,
    /// The names of `inout` patterns. No instruction uses their registers.
    pub(super) parts: HashMap<Reg, Part>,
    /// How many assignments to each variable have been lowered so far.
    pub(super) changes: HashMap<Reg, u32>,
    /// The indexes of the place whose new value is being lowered, with the registers that hold them.
    pub(super) assigned_indexes: Vec<(&'t tree::Expr, Reg)>,
    /// The variable of each `catch` clause with a type, and the failure that its value came from.
    pub(super) caught: HashMap<LocalId, Reg>,
    pub(super) block: BlockId,
    pub(super) site: SiteId,
    /// Where errors go.
    pub(super) handler: BlockId,
    pub(super) cleanups: Vec<Cleanup<'t>>,
    pub(super) loops: Vec<Loop>,
    pub(super) result: Reg,
    pub(super) returns_to: Target,
    pub(super) detours: Vec<Detour>,
    pub(super) pause_sites: usize,
    /// The last three fields are for a durable program. This one is the latest thing in scope.
    pub(super) scope: Option<ScopeId>,
    pub(super) temporaries: HashMap<Reg, Temporary>,
    /// Where each variable of a durable program is declared.
    pub(super) declarations: HashMap<Reg, Span>,
    /// The register that counts the laps of plain loops.
    pub(super) laps: Option<Reg>,
}

/// Where a `return`, `break` or `continue` goes, and how many clean-ups are pending there.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Target {
    pub(super) block: BlockId,
    pub(super) cleanups: usize,
}

#[derive(Clone, Copy)]
pub(super) struct Loop {
    pub(super) breaks_to: Target,
    pub(super) continues_to: Target,
}

/// Something to do when the enclosing block ends, however it ends.
pub(super) struct Cleanup<'t> {
    pub(super) action: Action<'t>,
    /// Each way out that passes through it, with the block by which that way comes in.
    pub(super) ways: Vec<(Target, BlockId)>,
    pub(super) outer_handler: BlockId,
    pub(super) outer_scope: Option<ScopeId>,
}

#[derive(Clone, Copy)]
pub(super) enum Action<'t> {
    Defer(&'t tree::Expr),
    /// Keeps a socket or a file open up to here.
    Keep(Reg),
    /// Gives a `var` back to the session.
    PutBack {
        variables: Reg,
        place: u32,
        variable: Reg,
    },
}

/// One way through the shared code of a clean-up: in at `entry`, and from `end` on to `exit`.
pub(super) struct Detour {
    pub(super) entry: BlockId,
    pub(super) end: BlockId,
    pub(super) exit: BlockId,
    pub(super) way: Reg,
    /// How many of the detours just before those of this `defer` are inside its body.
    pub(super) nested: usize,
}

/// An operand that has been evaluated, while later ones have not. If it is a variable, they may yet change it.
pub(super) struct Held {
    reg: Reg,
    changes: u32,
    block: BlockId,
    position: usize,
}

impl<'t> Builder<'_, 't> {
    pub(super) fn resolve(&mut self, ty: tree::Type) -> TypeId {
        self.instances.types.resolve(ty, &mut self.substitution)
    }

    pub(super) fn type_of(&self, reg: Reg) -> TypeId {
        self.function.registers[reg].ty
    }

    pub(super) fn layout(&self, ty: TypeId) -> &Type {
        &self.instances.types.types[ty]
    }

    pub(super) fn temporary(&mut self, ty: TypeId) -> Reg {
        let reg = self.function.add_register(ty, None);
        self.with_role(reg, Temporary::PART)
    }

    pub(super) fn declared_local(&self, local: LocalId) -> &'t tree::Local {
        &self.within.expect("only code has locals").1.locals[local.0 as usize]
    }

    pub(super) fn local(&mut self, local: LocalId) -> Reg {
        if let Some(&reg) = self.locals.get(&local) {
            return reg;
        }
        let declared = self.declared_local(local);
        let ty = self.resolve(declared.ty);
        let reg = self.function.add_register(ty, Some(&declared.name));
        self.locals.insert(local, reg);
        if self.instances.source_map.is_some() {
            self.declarations.insert(reg, declared.span);
        }
        self.declare(InScope::Variable(reg));
        reg
    }

    /// Lowers something whose instructions come from `span`.
    pub(super) fn at<R>(&mut self, span: Span, lower: impl FnOnce(&mut Self) -> R) -> R {
        let site = self.instances.add_site(span, self.id);
        let outer = std::mem::replace(&mut self.site, site);
        let result = lower(self);
        self.site = outer;
        result
    }

    pub(super) fn span(&self) -> Span {
        self.instances.sites[self.site].span
    }

    /// Lowers something whose errors go to `handler`.
    pub(super) fn handled_by<R>(&mut self, handler: BlockId, lower: impl FnOnce(&mut Self) -> R) -> R {
        let outer = std::mem::replace(&mut self.handler, handler);
        let result = lower(self);
        self.handler = outer;
        result
    }

    pub(super) fn new_block(&mut self) -> BlockId {
        self.function.add_block(Vec::new(), Exit::Unreachable)
    }

    /// Fills another block, and comes back to this one.
    pub(super) fn aside(&mut self, block: BlockId, lower: impl FnOnce(&mut Self)) {
        let here = std::mem::replace(&mut self.block, block);
        lower(self);
        self.block = here;
    }

    /// Ends the current block, and goes on in `next`.
    pub(super) fn end_block(&mut self, exit: Exit, next: BlockId) {
        self.function.blocks[self.block].exit = exit;
        self.block = next;
    }

    /// Ends the current block. What follows cannot be reached, until the builder is moved elsewhere.
    pub(super) fn diverge(&mut self, exit: Exit) {
        let next = self.new_block();
        self.end_block(exit, next);
    }

    pub(super) fn enter(&mut self, next: BlockId) {
        self.end_block(Exit::Jump(next), next);
    }

    /// Goes on only if the condition holds.
    pub(super) fn require(&mut self, condition: Reg, otherwise: BlockId) {
        let then = self.new_block();
        self.end_block(Exit::Branch { condition, then, otherwise }, then);
    }

    pub(super) fn emit(&mut self, op: Op) {
        self.emit_fallible(op, false);
    }

    pub(super) fn emit_fallible(&mut self, op: Op, can_fail: bool) {
        self.pause_sites += usize::from(op.is_pause_site());
        let instruction = Instruction { site: self.site_for(&op), op, handler: can_fail.then_some(self.handler) };
        self.function.blocks[self.block].instructions.push(instruction);
    }

    pub(super) fn constant(&mut self, ty: TypeId, value: Constant) -> Reg {
        let to = self.temporary(ty);
        self.emit(Op::Const { to, value });
        to
    }

    pub(super) fn int(&mut self, value: i64) -> Reg {
        self.constant(TypeId::INT, Constant::Int(value))
    }

    pub(super) fn boolean(&mut self, value: bool) -> Reg {
        self.constant(TypeId::BOOL, Constant::Bool(value))
    }

    pub(super) fn text(&mut self, value: &str) -> Reg {
        self.constant(TypeId::STRING, Constant::String(value.into()))
    }

    pub(super) fn copy(&mut self, to: Reg, from: Reg) {
        if !self.layout(self.type_of(to)).words.is_empty() {
            self.emit(Op::Move { to, from });
        }
    }

    /// The value that a register has now, whatever happens to it later.
    pub(super) fn snapshot(&mut self, from: Reg) -> Reg {
        if self.function.registers[from].name.is_none() {
            return from;
        }
        let to = self.temporary(self.type_of(from));
        self.copy(to, from);
        to
    }

    pub(super) fn unary(&mut self, ty: TypeId, operator: Unary, operand: Reg) -> Reg {
        let to = self.temporary(ty);
        self.emit_fallible(Op::Unary { to, operator, operand }, operator.can_fail());
        to
    }

    pub(super) fn test(&mut self, operator: Binary, left: Reg, right: Reg) -> Reg {
        let to = self.temporary(TypeId::BOOL);
        self.emit(Op::Binary { to, operator, left, right });
        to
    }

    pub(super) fn require_equal(&mut self, reg: Reg, value: i64, otherwise: BlockId) {
        let value = self.int(value);
        let equal = self.test(Binary::Equal, reg, value);
        self.require(equal, otherwise);
    }

    /// Marks a place that code passes again and again if it runs for long.
    pub(super) fn tick(&mut self) {
        if self.function.kind == FunctionKind::Pausable {
            self.emit_fallible(Op::Tick, true);
        } else if matches!(self.instances.stopping, Stopping::AtChecks | Stopping::OnRequest) {
            self.emit_fallible(Op::CheckStop, true);
        }
    }

    /// Whether this is plain code that must pause for checkpoints. A simulation has pause sites of its own there.
    pub(super) fn counts_laps(&self) -> bool {
        let is_simulated = self.instances.stopping == Stopping::AtSwitches;
        self.instances.source_map.is_some() && self.function.kind == FunctionKind::Plain && !is_simulated
    }

    pub(super) fn hold(&self, reg: Reg) -> Held {
        let changes = self.changes.get(&reg).copied().unwrap_or(0);
        Held { reg, changes, block: self.block, position: self.function.blocks[self.block].instructions.len() }
    }

    pub(super) fn note_change(&mut self, variable: Reg) {
        for changed in std::iter::successors(Some(variable), |name| self.parts.get(name).map(Part::root)) {
            *self.changes.entry(changed).or_default() += 1;
        }
    }

    pub(super) fn has_changed(&self, held: &Held) -> bool {
        self.hold(held.reg).changes != held.changes
    }

    /// The operands as they were when each was held. Only a variable that has been changed since is copied.
    pub(super) fn settle(&mut self, held: Vec<Held>) -> Vec<Reg> {
        let mut settle = |held @ Held { reg, block, position, .. }: Held| {
            if !self.has_changed(&held) {
                return reg;
            }
            let to = self.temporary(self.type_of(reg));
            self.function.blocks[block].instructions.insert(position, Op::Move { to, from: reg }.at(self.site));
            to
        };
        // Last first, so that an insertion moves no position that is still needed.
        let mut operands: Vec<Reg> = held.into_iter().rev().map(&mut settle).collect();
        operands.reverse();
        operands
    }
}
