//! Lowers a whole function, closure or adapter: its parameters, its entry and its exits.

use foldhash::HashMap;

use super::Start;
use super::builder::{Builder, Target};
use super::instances::{Captures, Instances, Job, Source};
use super::types::Substitution;
use crate::bytecode::*;
use crate::{durable, tree};

/// Returns nothing if the function's types have grown past their limits.
pub(super) fn lower<'t>(instances: &mut Instances<'t>, job: Job<'t>) -> Option<Function> {
    let Job { id, source, mut substitution, span } = job;
    let site = instances.add_site(if let Source::Function(declared, _) = source { declared.span } else { span }, id);
    let (name, kind, origin, result) = describe(instances, source, &mut substitution);

    let (parameters, registers, blocks) = (Vec::new(), Vec::new(), Vec::new());
    let mut function = Function { name, kind, origin, woven: false, site, parameters, result, registers, blocks };
    let [entry, unwind, exit] = [(); 3].map(|()| function.add_block(Vec::new(), Exit::Unreachable));
    let value = function.add_register(result, None);
    let mut builder = Builder {
        instances,
        id,
        function,
        substitution,
        within: None,
        locals: HashMap::default(),
        parts: HashMap::default(),
        changes: HashMap::default(),
        assigned_indexes: Vec::new(),
        caught: HashMap::default(),
        block: entry,
        site,
        handler: unwind,
        cleanups: Vec::new(),
        loops: Vec::new(),
        result: value,
        returns_to: Target { block: exit, cleanups: 0 },
        detours: Vec::new(),
        pause_sites: 0,
        scope: None,
        temporaries: HashMap::default(),
        declarations: HashMap::default(),
        laps: None,
    };
    builder.with_role(value, "result");
    builder.source(source);
    builder.enter(exit);

    let inouts: Vec<Reg> = builder.function.inouts().collect();
    let blocks = &mut builder.function.blocks;
    blocks[exit].exit = Exit::Return { value, inouts: inouts.clone() };
    blocks[unwind] = Block { label: Label::Unwind, instructions: Vec::new(), exit: Exit::Unwind { inouts } };
    blocks[entry].label = Label::Start;
    builder.separate_detours();
    if let Start::Durable { is_resumed } = builder.instances.start {
        // A saved value may lack a field that has been added to its type since.
        if is_resumed && !builder.instances.tree.computed.is_empty() && builder.function.origin == Origin::Script {
            builder.prepare_defaults(builder.function.registers.iter().map(|register| register.ty).collect());
        }
        builder.note_source(source);
    }
    builder.prepare_defaults_for_later_entries();
    (!builder.instances.types.overgrown).then_some(builder.function)
}

fn describe(
    instances: &mut Instances<'_>,
    source: Source<'_>,
    substitution: &mut Substitution,
) -> (String, FunctionKind, Origin, TypeId) {
    let kind = |pausing| if substitution.pauses(pausing) { FunctionKind::Pausable } else { FunctionKind::Plain };
    let own_kind = kind(tree::Pausing::Maybe);
    let origin = |declared: &tree::Function| if declared.in_library() { Origin::Library } else { Origin::Script };
    let (name, kind, origin, result) = match source {
        Source::Function(declared, _) => (declared.name.clone(), own_kind, origin(declared), declared.result),
        Source::Closure { closure, within, captures, .. } => {
            let what = if let Captures::InValue = captures { "closure" } else { "spawn" };
            (format!("{}.{what}", within.name), kind(closure.pausing), origin(within), closure.result)
        }
        Source::Adapter { function, .. } => {
            let declared = instances.declared(function);
            (format!("{}.adapter", declared.name), own_kind, Origin::Adapter, declared.result)
        }
        Source::Entry { function, .. } => {
            let declared = instances.declared(function);
            (declared.name.clone(), own_kind, Origin::Adapter, declared.result)
        }
        Source::Initialiser => ("constants".into(), FunctionKind::Plain, Origin::Adapter, tree::Type::UNIT),
        Source::Caller(signature) => ("adapter".into(), kind(signature.pausing), Origin::Adapter, signature.result),
    };
    let result = instances.types.resolve(result, substitution);
    match source {
        Source::Function(declared, _) if declared.kind == tree::FunctionKind::Generator => {
            (name, FunctionKind::Generator(instances.types.arguments(result)[0]), origin, TypeId::UNIT)
        }
        _ => (name, kind, origin, result),
    }
}

impl<'t> Builder<'_, 't> {
    fn source(&mut self, source: Source<'t>) {
        match source {
            Source::Function(declared, code) if let Some(entry) = self.entry_in(declared) => {
                self.within = Some((declared, code));
                self.entry_statements(entry, code);
            }
            Source::Function(declared, code) => {
                self.within = Some((declared, code));
                let parameters = (0..).map(tree::LocalId).zip(declared.parameters.iter().map(|each| each.inout));
                self.body(parameters, &code.value);
            }
            Source::Closure { closure, within, code, captures: Captures::AsArguments } => {
                self.within = Some((within, code));
                self.body(closure.captures.iter().map(|&local| (local, false)), &closure.body);
            }
            Source::Closure { closure, within, code, captures: Captures::InValue } => {
                self.within = Some((within, code));
                let captures = self.own_value(self.instances.captures[&self.id]);
                for (&local, index) in closure.captures.iter().zip(0..) {
                    let to = self.local(local);
                    self.emit(Op::Load { to, place: Place::whole(captures).field(0, index) });
                }
                self.body(closure.parameters.iter().copied(), &closure.body);
            }
            Source::Adapter { function, as_value } => {
                if as_value {
                    let ty = self.instances.types.internal("fn");
                    self.own_value(ty);
                }
                let tree::Function { parameters, defaults, .. } = self.instances.declared(function);
                self.forward(function, parameters.len() - if as_value { defaults.len() } else { 0 });
            }
            Source::Entry { function, given, initialiser } => {
                if let Some(initialiser) = initialiser {
                    let nothing = self.temporary(TypeId::UNIT);
                    self.emit_call(nothing, Callee::Function(initialiser), Vec::new(), false);
                }
                self.forward(function, given);
            }
            Source::Initialiser => self.initialise_constants(),
            Source::Caller(signature) => {
                let ty = self.instances.types.internal("fn");
                let value = self.temporary(ty);
                let mut arguments = vec![self.parameter(value, false)];
                arguments.extend(self.forwarded_parameters(&signature.parameters));
                self.call_value(self.result, signature, &arguments);
            }
        }
    }

    /// Takes the first `given` parameters of a function, and calls it with them and the defaults of the rest.
    fn forward(&mut self, function: tree::FunctionId, given: usize) {
        let tree::Function { parameters, defaults, .. } = self.instances.declared(function);
        let (forwarded, omitted) = parameters.split_at(given);
        let mut arguments = self.forwarded_parameters(forwarded);
        self.emit_fallible(Op::CheckStack, true);
        for (parameter, &default) in omitted.iter().zip(&defaults[defaults.len() - omitted.len()..]) {
            let ty = self.resolve(parameter.ty);
            arguments.push(self.temporary(ty));
            self.read_constant(arguments[arguments.len() - 1], default, self.substitution.arguments.clone());
        }
        let Substitution { arguments: type_arguments, is_pausable, .. } = &self.substitution;
        self.call_declared(self.result, function, type_arguments.clone(), *is_pausable, &arguments);
    }

    fn parameter(&mut self, reg: Reg, inout: bool) -> Reg {
        self.function.parameters.push(Argument { reg, passing: if inout { Passing::InOut } else { Passing::Move } });
        reg
    }

    /// The parameter by which a function that is called through a value is lent that value.
    fn own_value(&mut self, ty: TypeId) -> Reg {
        let reg = self.temporary(ty);
        self.function.registers[reg].borrowed = true;
        self.function.parameters.push(Argument { reg, passing: Passing::Lend });
        reg
    }

    fn forwarded_parameters(&mut self, parameters: &[tree::ParameterType]) -> Vec<Reg> {
        let mut forward = |parameter: &tree::ParameterType| {
            let ty = self.resolve(parameter.ty);
            let reg = self.temporary(ty);
            self.with_role(reg, "argument");
            self.parameter(reg, parameter.inout)
        };
        parameters.iter().map(&mut forward).collect()
    }

    /// The check and the tick are removed again where the whole program shows them to be needless.
    fn body(&mut self, parameters: impl Iterator<Item = (tree::LocalId, bool)>, value: &'t tree::Expr) {
        let parameters = Vec::from_iter(parameters.map(|(local, inout)| (self.local(local), inout)));
        self.emit_fallible(Op::CheckStack, true);
        self.tick();
        if self.counts_laps() {
            self.native(TypeId::UNIT, durable::ENTRY, &[]);
        }
        self.scope(|this| {
            for (reg, inout) in parameters {
                this.parameter(reg, inout);
                this.keep_if_resource(reg);
            }
            this.expression_into(this.result, value);
        });
    }
}
