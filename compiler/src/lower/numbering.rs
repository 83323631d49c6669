//! The numbers of types, constants, functions and sites that last through a session.

use foldhash::HashMap;

use super::types::TypeNumbers;
use crate::bytecode::*;
use crate::source::Span;

/// The slot of the handle that holds the variables. The slots of constants follow it.
pub(super) const VARIABLES_SLOT: u32 = 0;

/// A function or a constant, by the span of its name and the numbers of its type arguments. Neither changes from one
/// entry to the next.
pub(super) type InstanceKey = (Span, Vec<u32>);

/// The numbers that all the increments of a session agree on.
#[derive(Default)]
pub(crate) struct Numbering {
    pub(super) types: TypeNumbers,
    pub(super) slots: HashMap<InstanceKey, u32>,
    /// The tag of each named function as a value, plain or pausable. Functions are compared by identity, so the first
    /// increment that makes such a value decides its tag.
    tags: HashMap<(InstanceKey, bool), u32>,
    /// The same for the increment that was lowered last, until that has joined the session.
    pub(super) new_values: Vec<((InstanceKey, bool), FunctionId)>,
    pub(super) functions: u32,
    pub(super) sites: u32,
}

/// The session's side of lowering one entry.
pub(super) struct SessionLowering<'s> {
    pub(super) numbering: &'s mut Numbering,
    /// The number of each type of this increment, as far as they have been asked for.
    pub(super) type_numbers: Vec<Option<u32>>,
    /// How many types have had slots given to their defaults.
    pub(super) prepared_types: u32,
}

impl<'s> SessionLowering<'s> {
    pub(super) fn new(numbering: &'s mut Numbering) -> SessionLowering<'s> {
        SessionLowering { numbering, type_numbers: Vec::new(), prepared_types: 0 }
    }
}

impl Numbering {
    /// Makes the program that was lowered last part of the session. Returns the limit that it passes instead, if any.
    pub(crate) fn join(&mut self, program: &mut Program) -> Result<(), String> {
        if self.functions as usize + program.functions.len() > Increment::MAX_FUNCTIONS {
            return Err(format!("{} compiled functions", Increment::MAX_FUNCTIONS));
        } else if self.sites as usize + program.sites.len() > i32::MAX as usize {
            return Err(format!("{} compiled expressions", i32::MAX));
        } else if program.constant_slots > 0 && self.slots.len() >= Increment::MAX_CONSTANT_SLOTS {
            return Err(format!("{} computed constants", Increment::MAX_CONSTANT_SLOTS - 1));
        } else if program.functions.iter().any(|it| widest_call(it, &program.types) > Increment::MAX_CALL_WORDS) {
            return Err(format!("{} words in one call", Increment::MAX_CALL_WORDS));
        }
        let mut tags = Vec::from_iter((self.functions..).take(program.functions.len()));
        for (key, adapter) in self.new_values.drain(..) {
            tags[adapter.index()] = *self.tags.entry(key).or_insert(tags[adapter.index()]);
        }
        renumber(program, &tags, self.sites);
        self.functions += program.functions.len() as u32;
        self.sites += program.sites.len() as u32;
        Ok(())
    }
}

fn widest_call(function: &Function, types: &[Type]) -> usize {
    let words = |reg: Reg| types[function.registers[reg].ty.index()].words.len();
    let all = |arguments: &[Argument]| arguments.iter().map(|argument| words(argument.reg)).sum::<usize>();
    let own = all(&function.parameters) + types[function.result.index()].words.len();
    function.calls().map(|call| all(&call.arguments) + words(call.to)).fold(own, usize::max)
}

/// Replaces the numbers that can leave the increment by those of the session.
fn renumber(program: &mut Program, tags: &[u32], first_site: u32) {
    for function in &mut program.functions {
        function.site.0 += first_site;
        for block in &mut function.blocks {
            for instruction in &mut block.instructions {
                instruction.site.0 += first_site;
                if let Op::Const { value: Constant::Function(function), .. } = &mut instruction.op {
                    function.0 = tags[function.index()];
                }
            }
            if let Exit::Up(up) = &mut block.exit {
                up.site.0 += first_site;
            }
        }
    }
    for ty in &mut program.types {
        if let TypeKind::Aggregate(Aggregate { form: Form::Captures, variants, .. }) = &mut ty.kind {
            variants[0].tag = tags[variants[0].tag as usize].into();
        }
    }
}
