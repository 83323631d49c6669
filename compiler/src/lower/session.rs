//! Lowers the statements of a session's entry, with the session's [numbering](super::numbering).
//!
//! The variables that outlive an entry are kept in numbered places of one handle, which is the session's first constant.
//! An entry copies each `let` that it names. It takes each `var` out, so that it changes in place, and puts it back
//! however it ends.

use super::builder::{Action, Builder};
use super::instances::Instances;
use super::numbering::{InstanceKey, SessionLowering, VARIABLES_SLOT};
use crate::bytecode::*;
use crate::tree::{self, Body, ExprKind, SessionEntry};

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
            // The entry's `defer`s may change the variables that it binds, so they run before those are stored.
            this.scope(|this| {
                for statement in statements {
                    this.statement(statement);
                }
                if let Some(last) = last {
                    let value = this.expression(last);
                    if this.type_of(value) != TypeId::UNIT {
                        this.at(last.span, |this| this.native(TypeId::UNIT, "entry.show", &[value]));
                    }
                }
            });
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
