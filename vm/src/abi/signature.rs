//! What a native's Rust signature expects of a call. The engines pass raw words, so the two must agree.
//!
//! A debug build checks every call as it links a program, and the test here makes a call of every native.

use kl_compiler::bytecode::{self, Aggregate, Call, Form, Function, Reg, Type, TypeId, TypeKind};

/// The types of a script that a Rust type can stand for.
#[derive(Clone, Copy, Debug)]
pub(crate) enum ExpectedType {
    Any,
    Int,
    Float,
    Bool,
    String,
    Bytes,
    /// A string or bytes.
    Text,
    List,
    Map,
    /// A handle whose type has this name.
    Handle(&'static str),
    Option(&'static ExpectedType),
    /// A tuple or a struct that is not boxed.
    Fields(&'static [ExpectedType]),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ParameterMode {
    NoArgument,
    Lent,
    Taken,
    InOut,
    RestLent,
    RestTaken,
}

pub(crate) struct NativeSignature {
    pub(crate) parameters: &'static [(ParameterMode, ExpectedType)],
    /// The result of its start, and of its finish if it has one.
    pub(crate) results: &'static [ExpectedType],
    pub(crate) can_pause: bool,
}

impl ExpectedType {
    fn admits(self, ty: TypeId, types: &[Type]) -> bool {
        let Type { name, kind, .. } = &types[ty.index()];
        match (self, kind) {
            (ExpectedType::Any, _)
            | (ExpectedType::Int, TypeKind::Int)
            | (ExpectedType::Float, TypeKind::Float)
            | (ExpectedType::Bool, TypeKind::Bool)
            | (ExpectedType::String, TypeKind::String)
            | (ExpectedType::Bytes, TypeKind::Bytes)
            | (ExpectedType::Text, TypeKind::String | TypeKind::Bytes)
            | (ExpectedType::List, TypeKind::List(_))
            | (ExpectedType::Map, TypeKind::Map(..)) => true,
            (ExpectedType::Handle(expected), TypeKind::Handle(_)) => name.split('<').next() == Some(expected),
            (ExpectedType::Option(content), TypeKind::Aggregate(Aggregate { form: Form::Option, variants, .. })) => {
                content.admits(variants[1].fields[0].ty, types)
            }
            (ExpectedType::Fields(parts), TypeKind::Aggregate(aggregate))
                if !aggregate.boxed && !aggregate.is_enum() =>
            {
                let fields = &aggregate.variants[0].fields;
                parts.len() == fields.len()
                    && parts.iter().zip(fields).all(|(part, field)| part.admits(field.ty, types))
            }
            _ => false,
        }
    }
}

impl NativeSignature {
    /// As in [`bytecode::Native`].
    pub(crate) fn takes(&self) -> u32 {
        let passings = self.parameters.iter().map(|&(passing, _)| passing);
        let bits = |(passing, position): (ParameterMode, u32)| match passing {
            ParameterMode::Taken => 1 << position,
            ParameterMode::RestTaken => u32::MAX << position,
            _ => 0,
        };
        passings.filter(|&passing| passing != ParameterMode::NoArgument).zip(0..).map(bits).sum()
    }

    /// Says how a call in `function` differs, if it does.
    pub(crate) fn check(&self, call: &Call, function: &Function, types: &[Type]) -> Result<(), String> {
        let check_type = |expected: ExpectedType, reg: Reg, role: &str| {
            let ty = function.registers[reg].ty;
            let mismatch = || format!("{role} is `{}`, where Rust has {expected:?}", types[ty.index()].name);
            if expected.admits(ty, types) { Ok(()) } else { Err(mismatch()) }
        };
        if call.pausable != self.can_pause || self.can_pause != (self.results.len() == 2) {
            return Err("it must be pausable, give a `Progress` and have a finish, or do none of the three".into());
        }
        for &result in self.results {
            check_type(result, call.to, "the result")?;
        }
        let mut arguments = call.arguments.iter().zip(1..);
        for &(passing, expected) in self.parameters {
            let count = match passing {
                ParameterMode::NoArgument => 0,
                ParameterMode::RestLent | ParameterMode::RestTaken => arguments.size_hint().0,
                ParameterMode::Lent | ParameterMode::Taken | ParameterMode::InOut => 1,
            };
            for _ in 0..count {
                let (argument, number) = arguments.next().ok_or("Rust has more parameters")?;
                if (argument.passing == bytecode::Passing::InOut) != (passing == ParameterMode::InOut) {
                    return Err(format!("argument {number} is `inout` on one side only"));
                }
                check_type(expected, argument.reg, &format!("argument {number}"))?;
            }
        }
        arguments.next().map_or(Ok(()), |_| Err("Rust has fewer parameters".into()))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use kl_compiler::bytecode::{Callee, Program};
    use kl_compiler::{Loader, Request, Roots};

    use super::*;
    use crate::cli::compile::{compile, request};
    use crate::library::Files;
    use crate::natives::{BINDINGS, binding};

    /// Each form of the language that is lowered to a native with no declaration.
    const FORMS: &str = r#"
        gen fn numbers() -> Generator<int> { yield 1; }
        fn spin() { loop {} }
        pausable fn forms(inbox: Mailbox<(int, string)>, text: string, x: float) {
            defer { sleep(1); throw Error(kind: text, message: "${x % 2.0}${text}"); }
            var (data, all) = (text.to_bytes(), [text]);
            data[0] = data[1];
            all[0] += text;
            for (key, value) in [text: x] { print([key] == all || [key] != all || [key] < all || [value] <= [x]); }
            for number in numbers() { try { inbox.put((number, text)); } catch error { throw error.message; } }
            let task = spawn inbox.get();
            select {
                let got = inbox.get() => print(got),
                let _ = inbox.next() => {}
                inbox.put((1, text)) => {}
                let _ = task.join() => {}
                sleep(1) => {}
            }
            select { let _ = inbox.get() => {} else => {} }
        }"#;

    fn programs() -> [Program; 2] {
        let imports: String = Files.modules().iter().map(|module| format!("import {};\n", module.name)).collect();
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, imports + FORMS).unwrap();
        let forms = Request { simulate: true, ..request(file.path(), Roots::All { also: None }) };
        [request(file.path(), Roots::Natives), forms].map(|request| compile(&request).unwrap())
    }

    /// Each call of a native, with that native's name.
    fn calls(program: &Program) -> impl Iterator<Item = (&'static str, &Call, &Function)> {
        program.functions.iter().flat_map(|function| {
            function.calls().filter_map(move |call| match call.callee {
                Callee::Native(native) => Some((native.name, call, function)),
                Callee::Preempt => Some(("preempt", call, function)),
                _ => None,
            })
        })
    }

    #[test]
    fn every_native_agrees_with_its_declaration() {
        let mut unchecked: BTreeSet<&str> = BINDINGS.keys().copied().collect();
        let mut faults = BTreeSet::new();
        for program in &programs() {
            for (name, call, function) in calls(program) {
                unchecked.remove(name);
                if let Err(fault) = binding(name).unwrap().signature.check(call, function, &program.types) {
                    faults.insert(format!("`{name}`: {fault}"));
                }
            }
        }
        assert_eq!((faults, unchecked), Default::default());
    }

    #[test]
    fn each_kind_of_difference_is_found() {
        let [program, _] = programs();
        let differences = [
            ("string.len", "int.pow", "argument 1 is `string`"),
            ("string.len", "string.trim", "the result is `int`"),
            ("string.trim", "string.to_bytes", "the result is `string`"),
            ("bytes.to_hex", "string.trim", "argument 1 is `bytes`"),
            ("string.parse_int", "string.parse_float", "the result is `Option<int>`"),
            ("Mailbox.is_closed", "Task.is_done", "argument 1 is `Mailbox<"),
            ("fs.size", "fs.exists", "the result is `int`"),
            ("math.sin", "math.atan2", "more parameters"),
            ("math.atan2", "math.sin", "fewer parameters"),
            ("List.clear", "print", "`inout` on one side"),
            ("sleep", "os.exit", "must be pausable"),
        ];
        for (declared, bound, fault) in differences {
            let (_, call, function) = calls(&program).find(|&(name, ..)| name == declared).unwrap();
            let found = binding(bound).unwrap().signature.check(call, function, &program.types).unwrap_err();
            assert!(found.contains(fault), "{declared} as {bound}: {found}");
        }
    }
}
