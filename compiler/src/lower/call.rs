//! Lowers calls, closures and `spawn`.

use super::builder::Builder;
use super::instances::{Captures, Source, Use};
use super::place::Slot;
use super::types::Substitution;
use crate::bytecode::*;
use crate::stack::deeper;
use crate::tree::{self, Body, Closure, Signature};

/// An `inout` argument: its position, its place and its type.
type Lent = (usize, Slot, TypeId);

impl<'t> Builder<'_, 't> {
    pub(super) fn resolve_all(&mut self, types: &[tree::Type]) -> Vec<TypeId> {
        types.iter().map(|&ty| self.resolve(ty)).collect()
    }

    fn signature(&self, function: &tree::Expr) -> &'t Signature {
        match self.instances.tree.types.kind(function.ty) {
            tree::TypeKind::Function(signature) => signature,
            _ => unreachable!("the checker lets only functions be called"),
        }
    }

    pub(super) fn call(&mut self, to: Reg, call: &'t tree::Call) {
        let value = if let tree::Callee::Value(value) = &call.callee { Some((value, false)) } else { None };
        let operands = value.into_iter().chain(call.arguments.iter().map(|each| (&each.value, each.inout)));

        let mut held = Vec::new();
        let mut evaluate = |(operand, inout): (&'t tree::Expr, bool)| {
            if inout {
                return Some((self.slot(operand, &mut held), self.resolve(operand.ty)));
            }
            let reg = self.expression(operand);
            held.push(self.hold(reg));
            None
        };
        let slots: Vec<Option<(Slot, TypeId)>> = operands.map(&mut evaluate).collect();
        for (slot, _) in slots.iter().flatten() {
            self.note_change(slot.root());
        }

        let mut settled = self.settle(held).into_iter();
        let (mut arguments, mut lent) = (Vec::new(), Vec::new());
        for slot in slots {
            match slot {
                None => arguments.extend(settled.next()),
                Some((mut slot, ty)) => {
                    slot.settle(&mut settled);
                    arguments.push(slot.root());
                    lent.push((arguments.len() - 1, slot, ty));
                }
            }
        }
        self.call_lending(to, call, &mut arguments, &lent);
    }

    fn call_lending(&mut self, to: Reg, call: &'t tree::Call, arguments: &mut [Reg], lent: &[Lent]) {
        match (lent, &call.callee) {
            ([(position, slot, ty), rest @ ..], _) => self.lend(slot, *ty, |this, value| {
                arguments[*position] = value;
                deeper(|| this.call_lending(to, call, arguments, rest));
            }),
            ([], tree::Callee::Value(value)) => self.call_value(to, self.signature(value), arguments),
            ([], tree::Callee::Function(function, type_arguments)) => {
                let type_arguments = self.resolve_all(type_arguments);
                let pauses = self.substitution.pauses(call.pausing);
                let mut arguments = by_position(call, arguments);
                if self.instances.declared(*function).takes_site {
                    arguments.pop();
                    arguments.push(self.int((self.instances.first_site() + self.site.0).into()));
                }
                self.call_declared(to, *function, type_arguments, pauses, &arguments);
            }
        }
    }

    /// The function value is the first argument. It is lent, so that calling it in a loop counts nothing.
    pub(super) fn call_value(&mut self, to: Reg, signature: &Signature, arguments: &[Reg]) {
        let inouts = [false].into_iter().chain(signature.parameters.iter().map(|each| each.inout));
        let mut arguments = moved(arguments, inouts);
        arguments[0].passing = Passing::Lend;
        self.emit_call(to, Callee::Value, arguments, self.substitution.pauses(signature.pausing));
    }

    pub(super) fn call_declared(
        &mut self,
        to: Reg,
        function: tree::FunctionId,
        type_arguments: Vec<TypeId>,
        pausable: bool,
        arguments: &[Reg],
    ) {
        let declared = self.instances.declared(function);
        let arguments = moved(arguments, declared.parameters.iter().map(|each| each.inout));
        if let Body::Host(index) = declared.body {
            return self.call_host(to, index, &arguments, pausable);
        }
        if let Body::Native = declared.body {
            if declared.decodes && !self.instances.tree.computed.is_empty() {
                self.prepare_defaults(vec![self.type_of(to)]);
            }
            return match self.instances.native(&declared.name).intrinsic {
                Some(Intrinsic::Instruction(inline)) => {
                    self.emit_fallible(instruction(inline, to, &arguments), matches!(inline, Inline::Push));
                }
                _ => self.emit_native(to, &declared.name, arguments, pausable),
            };
        }
        let function = self.instances.instance(function, type_arguments, pausable, Use::Call, self.span());
        match declared.kind {
            tree::FunctionKind::Generator => {
                self.start(to, "Generator.new", function, arguments.iter().map(|argument| argument.reg));
            }
            _ => self.emit_call(to, Callee::Function(function), arguments, pausable),
        }
    }

    /// Every host function goes through one of two natives, so its name can never be taken for that of a native.
    fn call_host(&mut self, to: Reg, index: u32, arguments: &[Argument], pausable: bool) {
        let native = self.instances.native(if pausable { "host.wait" } else { "host.call" });
        let registers = [self.int(index.into())].into_iter().chain(arguments.iter().map(|argument| argument.reg));
        let lent = registers.map(|reg| Argument { reg, passing: Passing::Lend }).collect();
        self.emit_call(to, Callee::Native(native), lent, pausable);
    }

    pub(super) fn emit_call(&mut self, to: Reg, callee: Callee, arguments: Vec<Argument>, pausable: bool) {
        let can_fail = match callee {
            Callee::Native(native) => native.can_fail,
            Callee::Yield => false,
            _ => true,
        };
        let call = Call { to, callee, arguments, pausable, releases: Vec::new() };
        self.emit_fallible(Op::Call(Box::new(call)), can_fail);
    }

    fn emit_native(&mut self, to: Reg, name: &str, mut arguments: Vec<Argument>, pausable: bool) {
        let native = self.instances.native(name);
        for (position, argument) in arguments.iter_mut().enumerate() {
            if argument.passing == Passing::Move && native.takes >> position.min(31) & 1 == 0 {
                argument.passing = Passing::Lend;
            }
        }
        self.emit_call(to, Callee::Native(native), arguments, pausable);
    }

    pub(super) fn native_into(&mut self, to: Reg, name: &str, arguments: &[Reg]) {
        self.emit_native(to, name, moved(arguments, std::iter::repeat(false)), false);
    }

    pub(super) fn native(&mut self, result: TypeId, name: &str, arguments: &[Reg]) -> Reg {
        let to = self.temporary(result);
        self.native_into(to, name, arguments);
        to
    }

    pub(super) fn pausable_native(&mut self, result: TypeId, name: &str, arguments: &[Reg]) -> Reg {
        let to = self.temporary(result);
        self.emit_native(to, name, moved(arguments, std::iter::repeat(false)), true);
        to
    }

    /// Calls a native that changes its first argument.
    pub(super) fn native_on(&mut self, changed: Reg, name: &str, arguments: &[Reg]) {
        let arguments = [&[changed], arguments].concat();
        let to = self.temporary(TypeId::UNIT);
        self.emit_native(to, name, moved(&arguments, (0..).map(|position| position == 0)), false);
    }

    /// Makes a task or a generator that will run `function`.
    fn start(&mut self, to: Reg, native: &str, function: FunctionId, arguments: impl IntoIterator<Item = Reg>) {
        let ty = self.instances.types.internal("fn");
        let mut operands = vec![self.constant(ty, Constant::Function(function))];
        operands.extend(arguments);
        self.native_into(to, native, &operands);
    }

    pub(super) fn spawn(&mut self, to: Reg, call: &'t tree::Call) {
        let (function, value) = match &call.callee {
            tree::Callee::Function(function, type_arguments) => {
                let type_arguments = self.resolve_all(type_arguments);
                let pauses = self.substitution.pauses(call.pausing);
                (self.instances.instance(*function, type_arguments, pauses, Use::Start, self.span()), None)
            }
            tree::Callee::Value(value) => (self.nested(Source::Caller(self.signature(value))), Some(value)),
        };
        let mut arguments = self.operands(value.into_iter().chain(call.arguments.iter().map(|each| &each.value)));
        if value.is_none() {
            arguments = by_position(call, &arguments);
        }
        self.start(to, "spawn", function, arguments);
    }

    pub(super) fn spawn_block(&mut self, to: Reg, closure: &'t Closure) {
        let (function, captured) = self.capture(closure, Captures::AsArguments);
        self.start(to, "spawn", function, captured);
    }

    pub(super) fn closure(&mut self, to: Reg, closure: &'t Closure) {
        let (function, fields) = self.capture(closure, Captures::InValue);
        let names = closure.captures.iter().map(|&local| self.declared_local(local).name.clone());
        let named = names.zip(fields.iter().map(|&field| self.type_of(field))).collect();
        let ty = self.instances.types.captures(function.0.into(), named);
        self.instances.captures.insert(function, ty);
        let captures = self.temporary(ty);
        self.emit(Op::Make { to: captures, variant: 0, fields });
        self.copy(to, captures);
    }

    fn capture(&mut self, closure: &'t Closure, captures: Captures) -> (FunctionId, Vec<Reg>) {
        let (within, code) = self.within.expect("only code has closures");
        let function = self.nested(Source::Closure { closure, within, code, captures });
        (function, closure.captures.iter().map(|&local| self.value_of(local)).collect())
    }

    fn nested(&mut self, source: Source<'t>) -> FunctionId {
        let substitution = Substitution::new(self.substitution.arguments.clone(), self.substitution.is_pausable);
        self.instances.add(source, substitution, self.span())
    }
}

/// Puts the values of a call's arguments, which are in the order of evaluation, into that of the parameters.
fn by_position(call: &tree::Call, values: &[Reg]) -> Vec<Reg> {
    let mut sorted = values.to_vec();
    for (argument, &value) in call.arguments.iter().zip(values) {
        sorted[argument.position] = value;
    }
    sorted
}

fn moved(arguments: &[Reg], inouts: impl Iterator<Item = bool>) -> Vec<Argument> {
    let argument = |(&reg, inout)| Argument { reg, passing: if inout { Passing::InOut } else { Passing::Move } };
    arguments.iter().zip(inouts).map(argument).collect()
}

fn instruction(inline: Inline, to: Reg, arguments: &[Argument]) -> Op {
    match inline {
        Inline::Zero => Op::Const { to, value: Constant::Zero },
        Inline::Unary(operator) => Op::Unary { to, operator, operand: arguments[0].reg },
        Inline::Binary(operator) => Op::Binary { to, operator, left: arguments[0].reg, right: arguments[1].reg },
        Inline::Push => Op::Push { list: arguments[0].reg, item: arguments[1].reg },
    }
}
