//! What code gets only when it is sampled: a site for each instruction, and a note of each call that leaves for Rust.
//!
//! Neither changes the graph or its passes, so the code is that of any other run but for a few stores around such calls.

use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{InstBuilder, MemFlagsData, SourceLoc, Value};
use cranelift_frontend::FunctionBuilder;
use kl_compiler::bytecode::SiteId;

use super::emitter::{Emitter, Sites, context};
use crate::engines::jit::conventions::field;
use crate::engines::jit::ssa::{self, Block};
use crate::sampler::{Activation, offset};

impl Emitter<'_> {
    /// A block that has no site of its own, such as one that only jumps, goes on with that of a block before it.
    pub(super) fn locate_block(&mut self, block: Block) {
        let Some(sites) = &self.sites else { return };
        let before = self.flow.predecessors(block).iter().find_map(|&(from, _)| sites.at_end[from.index()]);
        self.locate(before.unwrap_or(self.function.site));
    }

    /// A value that a pass has made has no site, and counts as a part of the one before it.
    pub(super) fn locate_value(&mut self, value: ssa::Value) {
        if let Some(site) = self.graph[value].site {
            self.locate(site);
        }
    }

    fn locate(&mut self, site: SiteId) {
        let Some(sites) = &mut self.sites else { return };
        sites.current = site;
        sites.at_end[self.block.index()] = Some(site);
        self.builder.set_srcloc(SourceLoc::new(site.0));
    }

    /// Emits a call that may leave compiled code.
    pub(super) fn leaving<R>(&mut self, call: impl FnOnce(&mut Self) -> R) -> R {
        let Some(Sites { current, .. }) = self.sites else { return call(self) };
        note_exit(&mut self.builder, Some(current));
        let result = call(self);
        note_return(&mut self.builder);
        result
    }
}

/// Tells the innermost [`Activation`] that this frame is about to call Rust.
pub(super) fn note_exit(builder: &mut FunctionBuilder<'_>, site: Option<SiteId>) {
    let activation = innermost_activation(builder);
    let site = builder.ins().iconst(I32, i64::from(Activation::site_word(site)));
    let frame = builder.ins().get_frame_pointer(I64);
    builder.ins().store(MemFlagsData::trusted(), site, activation, offset::EXIT_SITE);
    builder.ins().store(MemFlagsData::trusted(), frame, activation, offset::EXIT_FRAME);
}

/// This loads the activation again, so that no register is kept across the call for it.
pub(super) fn note_return(builder: &mut FunctionBuilder<'_>) {
    let activation = innermost_activation(builder);
    let none = builder.ins().iconst(I64, 0);
    builder.ins().store(MemFlagsData::trusted(), none, activation, offset::EXIT_FRAME);
}

fn innermost_activation(builder: &mut FunctionBuilder<'_>) -> Value {
    let context = context(builder);
    let list = builder.ins().load(I64, MemFlagsData::trusted(), context, field!(activations));
    builder.ins().load(I64, MemFlagsData::trusted(), list, 0)
}
