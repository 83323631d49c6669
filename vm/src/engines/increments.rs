//! The engines of a session's increments, by which each reaches the functions of the others.

use kl_compiler::bytecode::{FunctionId, Program};
use parking_lot::RwLock;

/// An interpreter or a JIT for each increment. Values, states and compiled code of any increment may point into any
/// other, so none is ever freed.
pub(super) struct Increments<E: 'static> {
    /// The owner of each function of the session, and the function's id there.
    functions: RwLock<Vec<(&'static E, FunctionId)>>,
}

impl<E> Increments<E> {
    pub(super) fn new() -> &'static Increments<E> {
        Box::leak(Box::new(Increments { functions: RwLock::default() }))
    }

    /// Adds the engine of the session's next increment, whose program `program` finds.
    pub(super) fn add(&self, engine: E, program: fn(&E) -> &Program) -> &'static E {
        let engine = &*Box::leak(Box::new(engine));
        let (program, mut functions) = (program(engine), self.functions.write());
        assert_eq!(program.first_function() as usize, functions.len(), "the increments come in order");
        functions.extend((0..program.functions.len() as u32).map(|id| (engine, FunctionId(id))));
        engine
    }

    /// Returns the function that a value or a state names by this number, with its engine.
    #[inline(never)]
    pub(super) fn owner(&self, number: u32) -> (&'static E, FunctionId) {
        self.functions.read()[number as usize]
    }
}
