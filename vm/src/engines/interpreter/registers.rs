//! The registers of an interpreted frame, as one run of words.

use std::ops::{Index, IndexMut, Range};

use kl_compiler::bytecode::{Function, Reg};
use kl_runtime::value::Word;

use crate::image::Image;

/// The word at which each register of a function starts, followed by the end of the last.
pub(in crate::engines) struct Offsets(Vec<usize>);

impl Offsets {
    pub(in crate::engines) fn of(function: &Function, image: &Image) -> Offsets {
        let mut offsets = vec![0];
        for register in &function.registers {
            offsets.push(offsets[offsets.len() - 1] + image.shape(register.ty).words);
        }
        Offsets(offsets)
    }

    pub(in crate::engines) fn start(&self, reg: Reg) -> usize {
        self.0[reg.index()]
    }
}

/// A frame's registers. Each starts as a placeholder, which is what a frame that rewinds passes for arguments.
pub(in crate::engines) struct Registers<'a> {
    offsets: &'a [usize],
    words: Box<[Word]>,
}

impl<'a> Registers<'a> {
    pub(in crate::engines) fn new(Offsets(offsets): &'a Offsets) -> Registers<'a> {
        Registers { offsets, words: vec![0; offsets[offsets.len() - 1]].into() }
    }

    /// The registers are on the heap. A share of their size counts as stack, so that recursion cannot fill the heap.
    pub(in crate::engines) fn stack_charge(&self) -> usize {
        const HEAP_PER_STACK: usize = 8;
        size_of_val(&*self.words) / HEAP_PER_STACK
    }

    pub(in crate::engines) fn as_mut_ptr(&mut self) -> *mut Word {
        self.words.as_mut_ptr()
    }

    #[inline(always)]
    fn range(&self, reg: Reg) -> Range<usize> {
        self.offsets[reg.index()]..self.offsets[reg.index() + 1]
    }

    /// Copies a register into another, starting `offset` words into that one.
    #[inline]
    pub(in crate::engines) fn copy(&mut self, from: Reg, to: Reg, offset: usize) {
        let (from, to) = (self.range(from), self.range(to));
        self.words.copy_within(from, to.start + offset);
    }
}

impl Index<Reg> for Registers<'_> {
    type Output = [Word];

    #[inline(always)]
    fn index(&self, reg: Reg) -> &[Word] {
        &self.words[self.range(reg)]
    }
}

impl IndexMut<Reg> for Registers<'_> {
    #[inline(always)]
    fn index_mut(&mut self, reg: Reg) -> &mut [Word] {
        let range = self.range(reg);
        &mut self.words[range]
    }
}
