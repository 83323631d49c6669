//! A compilation unit: one entry of one function, with what is known of that function.

use kl_compiler::bytecode::{Function, FunctionId};

use super::conventions::Entry;
use super::facts::Facts;
use super::flow_graph::size;
use crate::engines::interpreter::Offsets;
use crate::image::Image;

#[derive(Clone, Copy)]
pub(super) struct Unit<'a> {
    pub(super) image: &'a Image,
    pub(super) id: FunctionId,
    pub(super) entry: Entry<'a>,
    pub(super) facts: &'a Facts,
    /// Where an interpreted frame has each register.
    pub(super) offsets: &'a Offsets,
}

impl<'a> Unit<'a> {
    pub(super) fn function(self) -> &'a Function {
        &self.image.program.functions[self.id]
    }

    /// Returns whether the entry is so large that optimising it would take longer than it could save.
    pub(super) fn is_huge(self) -> bool {
        size(self.function(), self.entry) > 10_000
    }
}
