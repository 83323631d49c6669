//! The one bytecode: typed registers and basic blocks, with generics expanded. Both engines run it, once woven.

mod id;
mod increment;
mod instruction;
mod operator;
mod print;
pub mod source_map;
mod types;

pub use id::*;
pub use increment::*;
pub use instruction::*;
pub use operator::*;
pub use types::*;

use std::ops::{Index, IndexMut};

use crate::diagnostic::Diagnostic;
use crate::passes::Passes;
use crate::source::{Location, Sources, Span};

macro_rules! index_by {
    ($($id:ty => $item:ty),*) => {$(
        impl Index<$id> for Vec<$item> {
            type Output = $item;

            #[inline]
            fn index(&self, id: $id) -> &$item {
                &self[id.index()]
            }
        }

        impl IndexMut<$id> for Vec<$item> {
            #[inline]
            fn index_mut(&mut self, id: $id) -> &mut $item {
                &mut self[id.index()]
            }
        }
    )*};
}

index_by!(FunctionId => Function, BlockId => Block, Reg => Register, TypeId => Type, SiteId => Site);

pub struct Program {
    pub functions: Vec<Function>,
    pub types: Vec<Type>,
    pub sites: Vec<Site>,
    /// The functions that were asked for: `main`, the tests, the exports, or those to dump. Each owns its arguments.
    pub roots: Vec<FunctionId>,
    /// How many constants a run computes. Each has a slot, which `constant.set` fills and `constant.get` reads.
    pub constant_slots: u32,
    /// The plain function without parameters that fills the constant slots. `main` and the tests call it themselves,
    /// and a host's run calls it before any export.
    pub initialiser: Option<FunctionId>,
    /// The root file's `pub` functions that a host cannot call, each with a reason such as "it is generic".
    pub unexported: Vec<(String, &'static str)>,
    /// Every function without a body in the imported host modules, called or not.
    pub host_functions: Vec<HostFunction>,
    /// The passes of the optimiser that are switched on, for the compiler and for the JIT.
    pub passes: Passes,
    /// Whether the program has a pause site after every step; see `simulation_pauses.rs`.
    pub is_simulated: bool,
    /// A cancel can unwind any of its functions, plain ones too, so a task can be stopped when the run is over.
    pub is_stoppable: bool,
    /// Only a durable program has this.
    pub source_map: Option<Box<source_map::SourceMap>>,
    /// Only the program of a session's entry has this.
    pub increment: Option<Increment>,
    pub sources: Sources,
}

impl Program {
    pub fn locate(&self, site: SiteId) -> Location<'_> {
        self.sources.locate(self.sites[site].span)
    }
}

/// A function that a host writes in Rust.
///
/// A call of one is a call of the native `host.call`, or of `host.wait` if it is pausable. The first argument is its index
/// in [`Program::host_functions`], and its own arguments follow, all lent.
pub struct HostFunction {
    pub module: String,
    /// The name without the module: `find`, `Item.total`.
    pub name: String,
    pub pausable: bool,
    /// The name and the type of each parameter. A method's first is `self`.
    pub parameters: Vec<(String, TypeId)>,
    pub result: TypeId,
    pub(crate) span: Span,
}

impl HostFunction {
    /// Returns an error at the name in the function's declaration.
    pub fn error(&self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(message, self.span)
    }
}

/// Where an instruction came from.
#[derive(Clone, Copy)]
pub struct Site {
    pub(crate) span: Span,
    pub function: FunctionId,
    /// The call that it was inlined at.
    pub caller: Option<SiteId>,
}

impl Site {
    /// Rises through each file, and from file to file.
    pub fn position(&self) -> u32 {
        self.span.start
    }
}

#[derive(Clone)]
pub struct Function {
    pub name: String,
    pub kind: FunctionKind,
    pub origin: Origin,
    pub woven: bool,
    pub site: SiteId,
    pub parameters: Vec<Argument>,
    pub result: TypeId,
    pub registers: Vec<Register>,
    /// The function starts at the first block, which nothing jumps to.
    pub blocks: Vec<Block>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FunctionKind {
    Plain,
    Pausable,
    /// The body of a `gen fn`, with the type that it yields.
    Generator(TypeId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// The function has its body in a script's file or in a host module.
    Script,
    Library,
    /// Made by the compiler to call a function in another way. Traces leave it out.
    Adapter,
}

#[derive(Clone)]
pub struct Register {
    pub ty: TypeId,
    /// The variable's name in the source, if it is one.
    pub name: Option<Box<str>>,
    /// A borrowed register does not hold its value: something else keeps that alive while the register is live.
    pub borrowed: bool,
}

#[derive(Clone)]
pub struct Block {
    pub label: Label,
    pub instructions: Vec<Instruction>,
    pub exit: Exit,
}

/// What a dump calls a block. The numbers are those of call sites.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Label {
    Numbered,
    Start,
    Unwind,
    Prelude,
    WrongPc,
    Call(u32),
    Restore(u32),
    Next(u32),
    Capture(u32),
    Leave,
}

impl Block {
    /// Returns the function that this block has loaded into a temporary before a position, as it does for a `spawn`.
    pub fn function_in(&self, reg: Reg, position: usize) -> Option<FunctionId> {
        self.instructions[..position].iter().rev().find_map(|instruction| match instruction.op {
            Op::Const { to, value: Constant::Function(function) } if to == reg => Some(function),
            _ => None,
        })
    }

    pub(crate) fn new(instructions: Vec<Instruction>, exit: Exit) -> Block {
        Block { label: Label::Numbered, instructions, exit }
    }

    /// Every block that control can go to from this one, handlers included.
    pub fn successors(&self, mut visit: impl FnMut(BlockId)) {
        for target in self.instructions.iter().filter_map(|instruction| instruction.handler) {
            visit(target);
        }
        self.exit.targets(|&target| visit(target));
    }

    pub(crate) fn successors_mut(&mut self, mut visit: impl FnMut(&mut BlockId)) {
        for target in self.instructions.iter_mut().filter_map(|instruction| instruction.handler.as_mut()) {
            visit(target);
        }
        self.exit.targets_mut(visit);
    }
}

impl Function {
    pub const ENTRY: BlockId = BlockId(0);

    pub(crate) fn add_register(&mut self, ty: TypeId, name: Option<&str>) -> Reg {
        Reg::push(&mut self.registers, Register { ty, name: name.map(Box::from), borrowed: false })
    }

    pub(crate) fn add_block(&mut self, instructions: Vec<Instruction>, exit: Exit) -> BlockId {
        BlockId::push(&mut self.blocks, Block::new(instructions, exit))
    }

    pub fn block_ids(&self) -> impl DoubleEndedIterator<Item = BlockId> + use<> {
        (0..self.blocks.len() as u32).map(BlockId)
    }

    pub fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        self.blocks.iter().flat_map(|block| &block.instructions)
    }

    pub fn calls(&self) -> impl Iterator<Item = &Call> {
        self.instructions().filter_map(|instruction| match &instruction.op {
            Op::Call(call) => Some(&**call),
            _ => None,
        })
    }

    /// Such a function is lent its own value as its first argument. It can be told so until ownership is settled.
    pub(crate) fn is_called_through_value(&self) -> bool {
        self.parameters.first().is_some_and(|first| first.passing == Passing::Lend)
    }

    /// The parameters that every exit hands back.
    pub fn inouts(&self) -> impl Iterator<Item = Reg> {
        self.parameters.iter().filter(|parameter| parameter.passing == Passing::InOut).map(|parameter| parameter.reg)
    }
}
