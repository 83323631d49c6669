//! Ownership: decides where values are retained and released, so that each is freed as soon as nothing needs it.

mod borrow;
mod counts;
mod escapes;
mod frame;
mod parameters;
mod receivers;

use crate::bytecode::Program;
use crate::optimise::tidy;
use crate::passes::Pass;

pub(crate) fn settle(program: &mut Program) {
    for function in &mut program.functions {
        frame::relieve_crowding(function, &mut program.types, &program.sites);
    }
    if program.passes.has(Pass::Borrow) {
        parameters::lend_and_borrow(program);
    }
    for function in &mut program.functions {
        counts::insert(function, &program.types);
        tidy(function);
    }
}
