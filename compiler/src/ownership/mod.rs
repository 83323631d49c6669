//! Ownership: decides where values are retained and released, so that each is freed as soon as nothing needs it.

mod borrow;
mod counts;
mod frame;

use crate::bytecode::Program;
use crate::optimise::tidy;

pub(crate) fn settle(program: &mut Program) {
    for function in &mut program.functions {
        frame::relieve_crowding(function, &mut program.types);
    }
    borrow::infer(program);
    for function in &mut program.functions {
        counts::insert(function, &program.types);
        tidy(function);
    }
}
