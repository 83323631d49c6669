//! Lowers the statements of a session's entry, and gives types, constants and functions their numbers in the session.
//!
//! The variables that outlive an entry are kept in numbered places of one handle, which is the session's first constant.
//! An entry copies each `let` that it names. It takes each `var` out, so that it changes in place, and puts it back
//! however it ends.

use foldhash::HashMap;

use super::builder::{Action, Builder};
use super::instances::Instances;
use super::types::TypeNumbers;
use crate::bytecode::*;
use crate::source::Span;
use crate::tree::{self, Body, ExprKind, SessionEntry};

/// The slot of the handle that holds the variables. The slots of constants follow it.
const VARIABLES_SLOT: u32 = 0;

/// A function or a constant, by the span of its name and the numbers of its type arguments. Neither changes from one
/// entry to the next.
type InstanceKey = (Span, Vec<u32>);

/// The numbers that all the increments of a session agree on.
#[derive(Default)]
pub(crate) struct Numbering {
    types: TypeNumbers,
    slots: HashMap<InstanceKey, u32>,
    /// The tag of each named function as a value, plain or pausable. Functions are compared by identity, so the first
    /// increment that makes such a value decides its tag.
    tags: HashMap<(InstanceKey, bool), u32>,
    /// The same for the increment that was lowered last, until that has joined the session.
    new_values: Vec<((InstanceKey, bool), FunctionId)>,
    functions: u32,
    sites: u32,
}

/// The session's side of lowering one entry.
pub(super) struct SessionLowering<'s> {
    numbering: &'s mut Numbering,
    /// The number of each type of this increment, as far as they have been asked for.
    type_numbers: Vec<Option<u32>>,
    /// How many types have had slots given to their defaults.
    prepared_types: u32,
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

impl Instances<'_> {
    pub(super) fn first_site(&self) -> u32 {
        self.session.as_ref().map_or(0, |session| session.numbering.sites)
    }

    fn key(&mut self, function: tree::FunctionId, type_arguments: &[TypeId]) -> Option<InstanceKey> {
        let span = self.declared(function).span;
        let session = self.session.as_mut()?;
        self.types.number(&mut session.numbering.types, &mut session.type_numbers);
        let number = |ty: &TypeId| session.type_numbers[ty.index()].expect("the source can name a type argument");
        Some((span, type_arguments.iter().map(number).collect()))
    }

    /// Returns the slot that a constant has in all the entries of the session, if there is a session.
    pub(super) fn session_slot(&mut self, constant: tree::FunctionId, type_arguments: &[TypeId]) -> Option<u32> {
        let key = self.key(constant, type_arguments)?;
        let slots = &mut self.session.as_mut()?.numbering.slots;
        let next = VARIABLES_SLOT + 1 + slots.len() as u32;
        Some(*slots.entry(key).or_insert(next))
    }

    /// Ends the lowering of an entry, if the program is one.
    pub(super) fn increment(&mut self) -> Option<Increment> {
        self.session.as_mut()?.numbering.new_values.clear();
        for (function, type_arguments, pauses, adapter) in self.function_values() {
            let key = self.key(function, &type_arguments)?;
            self.session.as_mut()?.numbering.new_values.push(((key, pauses), adapter));
        }
        let SessionLowering { numbering, type_numbers, .. } = self.session.as_mut()?;
        self.types.number(&mut numbering.types, type_numbers);
        let type_numbers = std::mem::take(type_numbers);
        Some(Increment { first_function: numbering.functions, first_site: numbering.sites, type_numbers })
    }
}

impl<'t> Builder<'_, 't> {
    /// Returns the session's entry, if this function holds its statements.
    pub(super) fn entry_in(&self, function: &tree::Function) -> Option<&'t SessionEntry> {
        let entry = self.instances.tree.session_entry.as_ref()?;
        std::ptr::eq(self.instances.declared(entry.function), function).then_some(entry)
    }

    /// The function returns whether it has reached its end, and so has stored the variables that it binds.
    pub(super) fn entry_statements(&mut self, entry: &'t SessionEntry, code: &'t tree::Code) {
        let ExprKind::Block(statements, last) = &code.value.kind else { unreachable!("an entry is a block") };
        let has_ended = self.result;
        self.emit(Op::Const { to: has_ended, value: Constant::Bool(false) });
        self.result = self.temporary(TypeId::UNIT);
        self.emit_fallible(Op::CheckStack, true);
        self.compute_at_once(&entry.constants);
        let variables = self.variables();
        self.scope(|this| {
            for kept in &entry.named {
                let (variable, place) = (this.local(kept.local), this.int(kept.place.into()));
                if kept.is_mutable {
                    this.native_into(variable, "variables.take", &[variables, place]);
                    this.begin_cleanup(Action::PutBack { variables, place: kept.place, variable });
                } else {
                    this.native_into(variable, "variables.get", &[variables, place]);
                }
            }
            for statement in statements {
                this.statement(statement);
            }
            if let Some(last) = last {
                let value = this.expression(last);
                if this.type_of(value) != TypeId::UNIT {
                    this.at(last.span, |this| this.native(TypeId::UNIT, "entry.show", &[value]));
                }
            }
            for kept in &entry.bound {
                let variable = this.local(kept.local);
                this.put_variable(variables, kept.place, variable);
            }
        });
        for &place in &entry.hidden {
            let place = self.int(place.into());
            self.native(TypeId::UNIT, "variables.clear", &[variables, place]);
        }
        self.emit(Op::Const { to: has_ended, value: Constant::Bool(true) });
    }

    pub(super) fn put_variable(&mut self, variables: Reg, place: u32, variable: Reg) {
        let place = self.int(place.into());
        self.native(TypeId::UNIT, "variables.put", &[variables, place, variable]);
    }

    /// Returns the handle that holds the session's variables, which the first entry makes.
    fn variables(&mut self) -> Reg {
        let ty = self.instances.types.internal("Variables");
        let (slot, exists) = (self.int(VARIABLES_SLOT.into()), self.new_block());
        let is_missing = self.native(TypeId::BOOL, "constant.is_missing", &[slot]);
        self.require(is_missing, exists);
        let new = self.native(ty, "variables.new", &[]);
        self.native(TypeId::UNIT, "constant.set", &[slot, new]);
        self.enter(exists);
        let name = self.text("variables");
        self.native(ty, "constant.get", &[slot, name])
    }

    /// An entry computes the constants that it declares, so that their effects and their errors are its own.
    fn compute_at_once(&mut self, constants: &[tree::FunctionId]) {
        for &id in constants {
            let declared = self.instances.declared(id);
            if let Body::Code(_) = declared.body {
                let ty = self.resolve(declared.result);
                self.slot_of(id, Vec::new(), ty);
            }
        }
    }

    /// A type's shape is made by the first entry that has the type, and any later one may decode it.
    pub(super) fn prepare_defaults_for_later_entries(&mut self) {
        while let Some(session) = &mut self.instances.session {
            let count = self.instances.types.types.len() as u32;
            let first = std::mem::replace(&mut session.prepared_types, count);
            if first == count || self.instances.tree.computed.is_empty() {
                return;
            }
            self.prepare_defaults((first..count).map(TypeId).collect());
        }
    }
}
