//! The registers of an interpreted frame, as one run of words.

use std::ops::{Index, IndexMut, Range};

use kl_compiler::bytecode::{Function, Reg};
use kl_runtime::value::{Word, copy_words};

use crate::image::Image;

/// Where each register of a function starts, and where the last ends.
pub(super) struct Offsets(Vec<usize>);

impl Offsets {
    pub(super) fn of(function: &Function, image: &Image) -> Offsets {
        let mut offsets = vec![0];
        for register in &function.registers {
            offsets.push(offsets[offsets.len() - 1] + image.shape(register.ty).words);
        }
        Offsets(offsets)
    }
}

/// They start as placeholders, which is what a frame that rewinds passes for arguments.
pub(super) struct Registers<'a> {
    offsets: &'a [usize],
    words: Box<[Word]>,
}

impl<'a> Registers<'a> {
    pub(super) fn new(Offsets(offsets): &'a Offsets) -> Registers<'a> {
        Registers { offsets, words: vec![0; offsets[offsets.len() - 1]].into() }
    }

    pub(super) fn bytes(&self) -> usize {
        size_of_val(&*self.words)
    }

    #[inline]
    fn range(&self, reg: Reg) -> Range<usize> {
        self.offsets[reg.index()]..self.offsets[reg.index() + 1]
    }

    /// # Safety
    /// `from` points to values for these registers, one after another, and not into the one being set.
    #[inline]
    pub(super) unsafe fn copy_from(&mut self, registers: impl IntoIterator<Item = Reg>, mut from: *const Word) {
        for reg in registers {
            // SAFETY: by the contract.
            unsafe {
                copy_words(from, self[reg].as_mut_ptr(), self[reg].len());
                from = from.add(self[reg].len());
            }
        }
    }

    /// # Safety
    /// `to` has room for these registers, one after another, and is not within the one being read.
    #[inline]
    pub(super) unsafe fn copy_to(&self, registers: impl IntoIterator<Item = Reg>, mut to: *mut Word) {
        for reg in registers {
            // SAFETY: by the contract.
            unsafe {
                copy_words(self[reg].as_ptr(), to, self[reg].len());
                to = to.add(self[reg].len());
            }
        }
    }

    /// Copies a register into another, from this word of it on.
    #[inline]
    pub(super) fn copy(&mut self, from: Reg, to: Reg, offset: usize) {
        let (from, to) = (self.range(from), self.range(to));
        self.words.copy_within(from, to.start + offset);
    }
}

impl Index<Reg> for Registers<'_> {
    type Output = [Word];

    #[inline]
    fn index(&self, reg: Reg) -> &[Word] {
        &self.words[self.range(reg)]
    }
}

impl IndexMut<Reg> for Registers<'_> {
    #[inline]
    fn index_mut(&mut self, reg: Reg) -> &mut [Word] {
        let range = self.range(reg);
        &mut self.words[range]
    }
}
