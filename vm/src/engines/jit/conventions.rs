//! The calling conventions of compiled code.
//!
//! Cranelift's pinned register holds the address of the context, whose alignment leaves its low bits free to count
//! ticks. A count in memory would make each tick wait for the store of the last.

use cranelift_codegen::ir::types::{F64, I64};
use cranelift_codegen::ir::{self, AbiParam, Signature};
use cranelift_codegen::isa::CallConv;
use kl_compiler::bytecode::{BlockId, FunctionId, Reg, Type, WordKind};

use crate::abi::{Context, TICKS_PER_TURN};
use crate::image::Image;

pub(super) const WORD: i32 = 8;
/// The bit of the pinned register that the count of ticks reaches when the budget is spent.
pub(super) const BUDGET_SPENT: i64 = align_of::<Context<'_>>() as i64 / 2;
// A turn starts with `BUDGET_SPENT - 1 - ticks` in the low bits. Were that negative, it would borrow from the address.
const _: () =
    assert!(0 <= TICKS_PER_TURN && TICKS_PER_TURN < BUDGET_SPENT, "the budget must fit below the bit `BUDGET_SPENT`");

/// The most words that a call or a jump passes as Cranelift's values. Cranelift takes up to 65,535, and on x86 a
/// callee can pop 8,191. This lower limit also keeps the stack that a call needs small.
pub(super) const MOST_DIRECT_WORDS: usize = 1024;

/// The ways into a function. In each, the prelude and `down` fold away.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Entry<'a> {
    /// An ordinary call. The `pc` is 0 and the slot is empty, so `up` can only find status 0 or 2, and is one test of
    /// the returned outcome. Arguments and results are in registers.
    Fresh,
    /// The first frame of a task or a generator. This entry runs as a fresh one does, with its arguments in a state.
    Start,
    /// The callee has finished after a pause, which is status 1, so this entry begins at a `restore`.
    Resume,
    /// One loop of a frame that is being interpreted, which gets its registers back when the loop is left. These are the
    /// loop's blocks in rising order, and the first is its header.
    Loop(&'a [BlockId]),
}

impl Entry<'_> {
    /// Returns whether the entry has code for a block that it reaches.
    pub(super) fn covers(self, block: BlockId) -> bool {
        if let Entry::Loop(blocks) = self { blocks.binary_search(&block).is_ok() } else { true }
    }
}

pub(super) fn word_type(kind: WordKind) -> ir::Type {
    if kind == WordKind::Float { F64 } else { I64 }
}

/// Returns whether a call has so many words that they go through the transfer buffer, as they do in the interpreter.
pub(super) fn is_wide<'t>(arguments_and_results: impl Iterator<Item = &'t Type>) -> bool {
    arguments_and_results.map(|ty| ty.words.len()).sum::<usize>() > MOST_DIRECT_WORDS
}

/// A fresh entry takes its arguments, and returns an outcome, its result and its `inout` parameters. A wide one takes
/// nothing, and returns only the outcome.
pub(super) fn fresh_signature(arguments: &[&Type], results: &[&Type]) -> Signature {
    let mut signature = signature_of_words(0, 1, CallConv::Tail);
    if !is_wide(arguments.iter().chain(results).copied()) {
        let words = |ty: &&Type| Vec::from_iter(ty.words.iter().map(|&kind| AbiParam::new(word_type(kind))));
        signature.params.extend(arguments.iter().flat_map(words));
        signature.returns.extend(results.iter().flat_map(words));
    }
    signature
}

/// Returns the types of a function's parameters, and those of its result and its `inout` parameters.
pub(super) fn passed_types(image: &Image, function: FunctionId) -> [Vec<&Type>; 2] {
    let function = &image.program.functions[function];
    let types = &image.program.types;
    let type_of = |reg: Reg| &types[function.registers[reg].ty];
    let parameters = function.parameters.iter().map(|parameter| type_of(parameter.reg)).collect();
    [parameters, [&types[function.result]].into_iter().chain(function.inouts().map(type_of)).collect()]
}

pub(super) fn signature(image: &Image, function: FunctionId, entry: Entry<'_>, native: CallConv) -> Signature {
    let [parameters, results] = passed_types(image, function);
    match entry {
        Entry::Fresh => fresh_signature(&parameters, &results),
        Entry::Start | Entry::Resume | Entry::Loop(_) => signature_of_words(3, 1, native),
    }
}

pub(super) fn signature_of_words(parameters: usize, results: usize, call_conv: CallConv) -> Signature {
    Signature { params: vec![AbiParam::new(I64); parameters], returns: vec![AbiParam::new(I64); results], call_conv }
}

/// Expands to the offset of a field of the context.
macro_rules! field {
    ($field:ident) => {
        std::mem::offset_of!($crate::abi::Context<'_>, $field) as i32
    };
}
pub(super) use field;
