//! What a native's Rust signature expects of a call. The engines pass raw words, so the two must agree.
//!
//! A debug build checks every call as it links a program, and a test beside the natives makes a call of every native.

use kl_compiler::bytecode::{self, Aggregate, Call, Form, Function, Reg, Type, TypeId, TypeKind};

/// A Rust type that scripts hold by a [`Handle`](kl_runtime::value::Handle).
pub(crate) trait HandleType {
    /// The name of its type in a script.
    const NAME: &str;
    /// Whether one task can see another's use of it.
    const CONNECTS_TASKS: bool = true;
}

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

/// How a parameter of a native's Rust function gets its argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ParameterMode {
    /// The parameter is the context, the worker or the call, which a script does not pass.
    NoArgument,
    Lent,
    Taken,
    InOut,
    RestLent,
    RestTaken,
}

pub(crate) struct NativeSignature {
    pub(crate) parameters: &'static [(ParameterMode, ExpectedType)],
    pub(crate) result: ExpectedType,
    /// The result of its finish, if it has one.
    pub(crate) finish_result: Option<ExpectedType>,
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
    /// Returns a mask with one bit for each argument that the native takes over, for [`bytecode::Native`].
    pub(crate) fn takes(&self) -> u32 {
        let modes = self.parameters.iter().map(|&(mode, _)| mode);
        let bits = |(mode, position): (ParameterMode, u32)| match mode {
            ParameterMode::Taken => 1 << position,
            ParameterMode::RestTaken => u32::MAX << position,
            _ => 0,
        };
        modes.filter(|&mode| mode != ParameterMode::NoArgument).zip(0..).map(bits).sum()
    }

    /// Returns an error that says how a call in `function` differs from the signature, if it does.
    pub(crate) fn check(&self, call: &Call, function: &Function, types: &[Type]) -> Result<(), String> {
        let check_type = |expected: ExpectedType, reg: Reg, role: &str| {
            let ty = function.registers[reg].ty;
            let mismatch = || format!("{role} is `{}`, where Rust has {expected:?}", types[ty.index()].name);
            if expected.admits(ty, types) { Ok(()) } else { Err(mismatch()) }
        };
        if call.pausable != self.can_pause || self.can_pause != self.finish_result.is_some() {
            return Err("it must be pausable, give a `Progress` and have a finish, or do none of the three".into());
        }
        for result in [self.result].into_iter().chain(self.finish_result) {
            check_type(result, call.to, "the result")?;
        }
        let mut arguments = call.arguments.iter().zip(1..);
        for &(mode, expected) in self.parameters {
            let count = match mode {
                ParameterMode::NoArgument => 0,
                ParameterMode::RestLent | ParameterMode::RestTaken => arguments.size_hint().0,
                ParameterMode::Lent | ParameterMode::Taken | ParameterMode::InOut => 1,
            };
            for _ in 0..count {
                let (argument, number) = arguments.next().ok_or("Rust has more parameters")?;
                if (argument.passing == bytecode::Passing::InOut) != (mode == ParameterMode::InOut) {
                    return Err(format!("argument {number} is `inout` on one side only"));
                }
                check_type(expected, argument.reg, &format!("argument {number}"))?;
            }
        }
        arguments.next().map_or(Ok(()), |_| Err("Rust has fewer parameters".into()))
    }
}
