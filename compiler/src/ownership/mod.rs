//! Ownership: decides where values are retained and released, so that each is freed as soon as nothing needs it.

mod borrow;
mod counts;
mod escapes;
mod frame;
mod parameters;
mod receivers;

use crate::bytecode::{FunctionId, FunctionKind, Program};
use crate::optimise::tidy;
use crate::passes::Pass;

pub(crate) fn settle(program: &mut Program) {
    for (function, id) in program.functions.iter_mut().zip((0..).map(FunctionId)) {
        let frame = frame::relieve_crowding(function, &mut program.types, &program.sites);
        if let Some(source) = program.source_map.as_mut().and_then(|map| map.functions.get_mut(&id)) {
            source.frame = frame;
        }
    }
    if program.passes.has(Pass::Borrow) {
        parameters::lend_and_borrow(program);
    }
    for function in &mut program.functions {
        counts::insert(function, &program.types, program.source_map.is_some() && function.kind != FunctionKind::Plain);
        tidy(function);
    }
}
