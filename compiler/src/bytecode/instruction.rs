//! Instructions, the exits of blocks, and what each does with its registers.

use super::id::{BlockId, FunctionId, Reg, SiteId, TypeId};
use super::operator::{Binary, Unary};
use super::types::{Constant, Type, TypeKind};

#[derive(Clone, Debug)]
pub struct Instruction {
    pub op: Op,
    pub site: SiteId,
    /// Where control goes, with an error in flight, if it fails. With none, it is known not to fail.
    pub handler: Option<BlockId>,
}

#[derive(Clone, Debug)]
pub enum Op {
    Const {
        to: Reg,
        value: Constant,
    },
    Move {
        to: Reg,
        from: Reg,
    },
    Unary {
        to: Reg,
        operator: Unary,
        operand: Reg,
    },
    Binary {
        to: Reg,
        operator: Binary,
        left: Reg,
        right: Reg,
    },
    /// A tuple, a struct, an enum value or a closure's captures.
    Make {
        to: Reg,
        variant: u32,
        fields: Vec<Reg>,
    },
    /// Reads a place. It does not retain what it reads.
    Load {
        to: Reg,
        place: Place,
    },
    /// Moves a value out of a place, and leaves a placeholder. Like `Store`, it first copies whatever on the way
    /// has another holder.
    Take {
        to: Reg,
        place: Place,
    },
    /// Releases what the place held. A map key at the end of the place is added if it is new.
    Store {
        place: Place,
        from: Reg,
    },
    Push {
        list: Reg,
        item: Reg,
    },
    Call(Box<Call>),
    Retain(Reg),
    Release(Reg),
    /// Does nothing but keep a value alive up to here.
    Keep(Reg),
    /// Fails with `stack_overflow` if there is no room for further calls.
    CheckStack,
    /// Fails with a cancel if the run is over. Only a stoppable program has it.
    CheckStop,
    /// A chance to be preempted. The weaver turns it into [`Exit::Tick`] and a call.
    Tick,

    // The weaver alone makes the rest.
    Down,
    /// Moves registers into a new state at the current depth.
    Capture {
        pc: u32,
        saved: Vec<Reg>,
    },
    /// Moves them back, and empties the slot.
    Restore {
        pc: u32,
        saved: Vec<Reg>,
    },
    /// Fails if the call that has just been resumed did.
    CheckCall,
}

/// A register, or a part of what it holds.
#[derive(Clone, Debug)]
pub struct Place {
    pub root: Reg,
    pub projections: Vec<Projection>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Projection {
    /// The value is known to be this variant.
    Field {
        variant: u32,
        index: u32,
    },
    Item(Reg),
    Key(Reg),
}

#[derive(Clone, Debug)]
pub struct Call {
    pub to: Reg,
    pub callee: Callee,
    pub arguments: Vec<Argument>,
    pub pausable: bool,
    /// Lent arguments that nothing needs afterwards. They are released however the call returns, so a pause need
    /// not save them.
    pub releases: Vec<Reg>,
}

#[derive(Clone, Copy, Debug)]
pub enum Callee {
    Function(FunctionId),
    /// The function value that is the first argument.
    Value,
    Native(Native),
    /// Hands the argument to whoever runs this generator, and returns the reply.
    Yield,
    /// Sends the task to the back of the queue.
    Preempt,
}

/// A function of the VM, as its table describes it.
#[derive(Clone, Copy, Debug)]
pub struct Native {
    pub name: &'static str,
    /// A bit for each parameter that it takes over instead of borrowing. The top bit stands for all later ones.
    pub takes: u32,
    pub can_fail: bool,
    /// Other tasks can notice it, or it them, so a simulated run may switch tasks after it.
    pub is_step: bool,
    pub intrinsic: Option<Intrinsic>,
}

/// What a native does, where the compiler or an engine has to know that.
#[derive(Clone, Copy, Debug)]
pub enum Intrinsic {
    /// A call of it is lowered to this one instruction.
    Instruction(Inline),
    /// The native returns a part of its first argument, and like a `Load` does not retain it.
    Load,
    /// The native only pauses.
    Yield,
    /// The native resumes a generator, and returns what that yields.
    NextOfGenerator,
    /// The native takes the error in flight.
    Catch,
    /// The native puts an error in flight, without failing.
    Rethrow,
}

/// An instruction whose operands are the arguments of a call.
#[derive(Clone, Copy, Debug)]
pub enum Inline {
    Zero,
    Unary(Unary),
    Binary(Binary),
    Push,
}

#[derive(Clone, Copy, Debug)]
pub struct Argument {
    pub reg: Reg,
    pub passing: Passing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Passing {
    Move,
    Lend,
    /// Moved in, and moved back when the callee returns or fails.
    InOut,
}

#[derive(Clone, Debug)]
pub enum Exit {
    Jump(BlockId),
    Branch {
        condition: Reg,
        then: BlockId,
        otherwise: BlockId,
    },
    Return {
        value: Reg,
        inouts: Vec<Reg>,
    },
    /// Returns with the error that is in flight.
    Unwind {
        inouts: Vec<Reg>,
    },
    Unreachable,

    // The weaver alone makes the rest.
    /// Goes to the target that the `pc` of this depth's state numbers.
    SwitchPc {
        targets: Vec<BlockId>,
        otherwise: BlockId,
    },
    /// Takes one from the task's budget, or finds it spent.
    Tick {
        next: BlockId,
        spent: BlockId,
    },
    Up(Up),
    ReturnPaused,
}

/// Where to go for each status of the call that has just returned.
#[derive(Clone, Copy, Debug)]
pub struct Up {
    pub pc: u32,
    pub site: SiteId,
    pub not_pausing_no_state: BlockId,
    pub not_pausing_has_state: BlockId,
    pub pausing_no_state: BlockId,
    pub pausing_has_state: BlockId,
    /// Instead of `not_pausing_no_state`, if the call failed.
    pub handler: Option<BlockId>,
}

/// What an instruction does with one of its registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Read,
    /// Takes the value over, even if it then fails.
    Consume,
    /// Changes the value, which is whole again even if it fails.
    Update,
    /// Sets it, unless it fails.
    Write,
}

impl Passing {
    fn role(self) -> Role {
        match self {
            Passing::Move => Role::Consume,
            Passing::Lend => Role::Read,
            Passing::InOut => Role::Update,
        }
    }
}

/// Defines each walk twice: once to look, and once to rewrite.
macro_rules! walks {
    ($registers:ident, $targets:ident $(, $mut:tt)?) => {
        impl Place {
            fn $registers(&$($mut)? self, root: Role, visit: &mut impl FnMut(&$($mut)? Reg, Role)) {
                visit(&$($mut)? self.root, root);
                for projection in &$($mut)? self.projections {
                    if let Projection::Item(reg) | Projection::Key(reg) = projection {
                        visit(reg, Role::Read);
                    }
                }
            }
        }

        impl Op {
            /// Visits each register, with those that it writes last.
            pub fn $registers(&$($mut)? self, mut visit: impl FnMut(&$($mut)? Reg, Role)) {
                use Role::*;
                match self {
                    Op::Const { to, .. } => visit(to, Write),
                    Op::Move { to, from } => (visit(from, Consume), visit(to, Write)).1,
                    Op::Unary { to, operand, .. } => (visit(operand, Read), visit(to, Write)).1,
                    Op::Binary { to, left, right, .. } => (visit(left, Read), visit(right, Read), visit(to, Write)).2,
                    Op::Make { to, fields, .. } => {
                        for field in fields {
                            visit(field, Consume);
                        }
                        visit(to, Write);
                    }
                    Op::Load { to, place } => (place.$registers(Read, &mut visit), visit(to, Write)).1,
                    Op::Take { to, place } => (place.$registers(Update, &mut visit), visit(to, Write)).1,
                    Op::Store { place, from } => (place.$registers(Update, &mut visit), visit(from, Consume)).1,
                    Op::Push { list, item } => (visit(list, Update), visit(item, Consume)).1,
                    Op::Call(call) => {
                        for argument in &$($mut)? call.arguments {
                            let role = argument.passing.role();
                            visit(&$($mut)? argument.reg, role);
                        }
                        for released in &$($mut)? call.releases {
                            visit(released, Consume);
                        }
                        visit(&$($mut)? call.to, Write);
                    }
                    Op::Retain(reg) | Op::Keep(reg) => visit(reg, Read),
                    Op::Release(reg) => visit(reg, Consume),
                    Op::Capture { saved, .. } => {
                        for reg in saved {
                            visit(reg, Consume);
                        }
                    }
                    Op::Restore { saved, .. } => {
                        for reg in saved {
                            visit(reg, Write);
                        }
                    }
                    Op::CheckStack | Op::CheckStop | Op::Tick | Op::Down | Op::CheckCall => {}
                }
            }
        }

        impl Exit {
            pub fn $registers(&$($mut)? self, mut visit: impl FnMut(&$($mut)? Reg, Role)) {
                match self {
                    Exit::Branch { condition, .. } => visit(condition, Role::Read),
                    Exit::Return { value, inouts } => {
                        for reg in std::iter::once(value).chain(inouts) {
                            visit(reg, Role::Consume);
                        }
                    }
                    Exit::Unwind { inouts } => {
                        for reg in inouts {
                            visit(reg, Role::Consume);
                        }
                    }
                    _ => {}
                }
            }

            pub fn $targets(&$($mut)? self, mut visit: impl FnMut(&$($mut)? BlockId)) {
                match self {
                    Exit::Jump(target) => visit(target),
                    Exit::Branch { then: a, otherwise: b, .. } | Exit::Tick { next: a, spent: b } => {
                        visit(a);
                        visit(b);
                    }
                    Exit::SwitchPc { targets, otherwise } => {
                        for target in targets.into_iter().chain([otherwise]) {
                            visit(target);
                        }
                    }
                    Exit::Up(Up {
                        not_pausing_no_state: a,
                        not_pausing_has_state: b,
                        pausing_no_state: c,
                        pausing_has_state: d,
                        handler,
                        ..
                    }) => {
                        for target in [a, b, c, d].into_iter().chain(handler) {
                            visit(target);
                        }
                    }
                    Exit::Return { .. } | Exit::Unwind { .. } | Exit::Unreachable | Exit::ReturnPaused => {}
                }
            }
        }
    };
}

walks!(registers, targets);
walks!(registers_mut, targets_mut, mut);

impl Op {
    pub(crate) fn is_pause_site(&self) -> bool {
        matches!(self, Op::Tick) || matches!(self, Op::Call(call) if call.pausable)
    }

    /// Returns whether the result is a part of another value, and has not been retained.
    pub(crate) fn lends_result(&self) -> bool {
        match self {
            Op::Call(call) => matches!(call.callee, Callee::Native(Native { intrinsic: Some(Intrinsic::Load), .. })),
            other => matches!(other, Op::Load { .. }),
        }
    }

    /// Returns how many of its operands read this register.
    pub(crate) fn reads_of(&self, wanted: Reg) -> usize {
        let mut reads = 0;
        self.registers(|&reg, role| reads += usize::from(reg == wanted && role != Role::Write));
        reads
    }

    /// Returns whether it takes over the value of this register.
    pub(crate) fn consumes(&self, wanted: Reg) -> bool {
        let mut found = false;
        self.registers(|&reg, role| found |= reg == wanted && role == Role::Consume);
        found
    }

    /// An instruction that cannot fail.
    pub(crate) fn at(self, site: SiteId) -> Instruction {
        Instruction { op: self, site, handler: None }
    }
}

impl Place {
    pub(crate) fn whole(root: Reg) -> Place {
        Place { root, projections: Vec::new() }
    }

    pub(crate) fn then(mut self, projection: Projection) -> Place {
        self.projections.push(projection);
        self
    }

    pub(crate) fn field(self, variant: u32, index: u32) -> Place {
        self.then(Projection::Field { variant, index })
    }

    pub(crate) fn can_fail(&self) -> bool {
        self.projections.iter().any(|projection| !matches!(projection, Projection::Field { .. }))
    }
}

impl Projection {
    /// Returns the register that holds the index or the key.
    pub(crate) fn index(&self) -> Option<Reg> {
        if let Projection::Item(reg) | Projection::Key(reg) = *self { Some(reg) } else { None }
    }

    /// The type that the projection reaches from a value of type `whole`.
    pub fn part_of(self, whole: &Type) -> TypeId {
        match (self, &whole.kind) {
            (Projection::Field { variant, index }, _) => whole.field(variant, index).ty,
            (_, TypeKind::List(part) | TypeKind::Map(_, part)) => *part,
            _ => unreachable!("{} has no indexes", whole.name),
        }
    }
}

impl Call {
    pub fn inouts(&self) -> impl Iterator<Item = Reg> {
        self.arguments.iter().filter(|argument| argument.passing == Passing::InOut).map(|argument| argument.reg)
    }
}
