//! Lowers constants and defaults. One that folds is part of the program. Any other has a *slot* in each run, which the
//! initialiser fills before `main`.

use std::rc::Rc;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::builder::Builder;
use super::instances::Use;
use super::types::{constant, lower_data};
use crate::analysis::cycles;
use crate::bytecode::source_map::ComputedConstant;
use crate::bytecode::*;
use crate::diagnostic::Diagnostic;
use crate::limits::MAX_FOLDED_BYTES;
use crate::tree::{self, Body, Data};

#[derive(Default)]
pub(super) struct Slots {
    /// For each slot, its constant, the instance that computes it, and the type of that.
    slots: Vec<(tree::FunctionId, FunctionId, TypeId)>,
    numbers: HashMap<FunctionId, u32>,
    /// All uses of folded data share one copy, which is found by the address of its parts.
    shared: HashMap<(*const Data, u32, TypeId), Arc<DefaultValue>>,
    pub(super) error: Option<Diagnostic>,
}

impl Slots {
    pub(super) fn len(&self) -> u32 {
        self.slots.len() as u32
    }

    pub(super) fn constants(&self, tree: &tree::Program) -> Vec<ComputedConstant> {
        let name = |id: tree::FunctionId| tree.functions[id.0 as usize].name.clone();
        self.slots.iter().map(|&(id, function, ty)| ComputedConstant { name: name(id), function, ty }).collect()
    }

    /// Returns the constant in the first slot, if there is one.
    pub(super) fn first(&self) -> Option<tree::FunctionId> {
        self.slots.first().map(|&(id, ..)| id)
    }
}

impl Builder<'_, '_> {
    pub(super) fn read_constant(&mut self, to: Reg, id: tree::FunctionId, type_arguments: Vec<TypeId>) {
        let declared = self.instances.declared(id);
        if let Body::Data(data) = &declared.body {
            return self.data(to, data);
        }
        let slot = self.slot_of(id, type_arguments, self.type_of(to));
        let arguments = [self.int(slot.into()), self.text(&declared.name)];
        self.native_into(to, "constant.get", &arguments);
    }

    pub(super) fn slot_of(&mut self, id: tree::FunctionId, type_arguments: Vec<TypeId>, ty: TypeId) -> u32 {
        let span = self.instances.declared(id).span;
        let in_session = self.instances.session_slot(id, &type_arguments);
        let instance = self.instances.instance(id, type_arguments, false, Use::Call, span);
        let Slots { slots, numbers, .. } = &mut self.instances.slots;
        *numbers.entry(instance).or_insert_with(|| {
            slots.push((id, instance, ty));
            in_session.unwrap_or(slots.len() as u32 - 1)
        })
    }

    fn data(&mut self, to: Reg, data: &Data) {
        let (variant, parts) = match data {
            Data::Scalar(literal) => return self.emit(Op::Const { to, value: constant(literal) }),
            Data::Compound(variant, parts) => (*variant, parts),
        };
        let ty = self.type_of(to);
        let value = match &self.layout(ty).kind {
            _ if self.layout(ty).words.is_empty() || self.instances.types.overgrown => return,
            TypeKind::Aggregate(aggregate) if !aggregate.boxed || parts.is_empty() => {
                let field = |(part, index): (&Data, u32)| {
                    let field = self.temporary(self.layout(ty).field(variant, index).ty);
                    self.data(field, part);
                    field
                };
                let fields = parts.iter().zip(0..).map(field).collect();
                return self.emit(Op::Make { to, variant, fields });
            }
            _ if parts.is_empty() => Constant::Empty,
            _ => {
                let key = (Rc::as_ptr(parts).cast(), variant, ty);
                if !self.instances.slots.shared.contains_key(&key) && self.words_inside(data, ty) * 8 > MAX_FOLDED_BYTES
                {
                    let message = format!("this constant passes the limit of {} MiB", MAX_FOLDED_BYTES >> 20);
                    self.instances.slots.error =
                        Some(Diagnostic::error(message, self.span()).help("build the value in a function"));
                }
                let shared = self.instances.slots.shared.entry(key);
                Constant::Data(shared.or_insert_with(|| Arc::new(lower_data(data))).clone())
            }
        };
        self.emit(Op::Const { to, value });
    }

    /// Returns an upper bound on the words that the parts of a folded value take.
    fn words_inside(&self, data: &Data, ty: TypeId) -> usize {
        let Data::Compound(variant, parts) = data else { return 0 };
        let words = |(part, index): (&Data, u32)| {
            let part_type = self.layout(ty).part(*variant, index);
            self.layout(part_type).words.len() + self.words_inside(part, part_type)
        };
        parts.iter().zip(0..).map(words).sum()
    }

    /// Gives a slot to each computed default that a decoder of these types may need.
    pub(super) fn prepare_defaults(&mut self, mut pending: Vec<TypeId>) {
        let mut seen = HashSet::default();
        while let Some(ty) = pending.pop().filter(|_| !self.instances.types.overgrown) {
            if !seen.insert(ty) {
                continue;
            }
            let arguments = self.instances.types.arguments(ty).to_vec();
            pending.extend(&arguments);
            let Some(id) = self.instances.types.declaration(ty) else { continue };
            for (variant, declared) in (0..).zip(&self.instances.tree.declarations[id.0 as usize].variants) {
                for (index, field) in (0..).zip(&declared.fields) {
                    let field_type = self.layout(ty).field(variant, index).ty;
                    pending.push(field_type);
                    if let Some(default) =
                        field.default.filter(|&it| matches!(self.instances.declared(it).body, Body::Code(_)))
                    {
                        let slot = self.slot_of(default, arguments.clone(), field_type);
                        self.instances.types.types[ty].set_default(variant, index, DefaultValue::Computed(slot));
                    }
                }
            }
        }
    }

    /// Fills the slots in the order of the source, but each after all that it may use. Where function values make a
    /// cycle of that, what a constant uses directly still comes first.
    pub(super) fn initialise_constants(&mut self) {
        let computed = &self.instances.tree.computed;
        let positions: HashMap<tree::FunctionId, usize> = computed.iter().map(|it| it.id).zip(0..).collect();
        let Slots { slots, numbers, .. } = &self.instances.slots;
        let mut slots: Vec<_> = slots.iter().map(|&slot| (slot, i64::from(numbers[&slot.1]))).collect();
        slots.sort_by_key(|((id, ..), _)| positions[id]);
        let roots = slots.iter().map(|((_, instance, _), _)| instance.index());
        let component = cycles::find_from(&self.instances.uses, roots).component;
        slots.sort_by_key(|((id, instance, _), _)| (component[instance.index()], computed[positions[id]].rank));
        for ((_, instance, ty), slot) in slots {
            let (slot, next) = (self.int(slot), self.new_block());
            // A resumed run has restored some of its constants, and earlier entries of a session have computed some.
            if self.instances.source_map.is_some() || self.instances.session.is_some() {
                let is_missing = self.native(TypeId::BOOL, "constant.is_missing", &[slot]);
                self.require(is_missing, next);
            }
            let value = self.temporary(ty);
            self.emit_call(value, Callee::Function(instance), Vec::new(), false);
            self.native(TypeId::UNIT, "constant.set", &[slot, value]);
            self.enter(next);
        }
    }
}
