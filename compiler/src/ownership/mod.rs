//! Ownership: decides where values are retained and released, so that each is freed as soon as nothing needs it.

mod borrow;
mod counts;
mod frame;
mod parameters;

use crate::bytecode::{Function, Program};
use crate::optimise::tidy;
use crate::passes::Pass;

pub(crate) fn settle(program: &mut Program) {
    for function in &mut program.functions {
        frame::relieve_crowding(function, &mut program.types);
    }
    let called_through_values = Vec::from_iter(program.functions.iter().map(Function::is_called_through_value));
    let borrows = program.passes.has(Pass::Borrow);
    if borrows {
        parameters::lend(program);
    }
    for (function, is_called_through_value) in program.functions.iter_mut().zip(called_through_values) {
        if borrows {
            borrow::borrow_copies(function, is_called_through_value, &program.types);
        }
        counts::insert(function, &program.types);
        tidy(function);
    }
}
