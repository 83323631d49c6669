//! What a program knows of the session whose entry it is.

use super::FunctionId;

/// One entry of a session is compiled as a program of its own, with a copy of all the code that it reaches. Such an
/// *increment* agrees with the others on the numbers that values and failures carry from one to another.
///
/// The tag of a function value, the function of a layout and the site of an instruction count through the whole session.
/// A direct call and an index into [`Program::sites`](super::Program::sites) count from the start of the increment.
pub struct Increment {
    pub first_function: u32,
    pub first_site: u32,
    /// For each type, the number that it has in every increment. Captures and frames, which come last or have none, are
    /// known only to the code that makes them.
    pub type_numbers: Vec<Option<u32>>,
}

impl Increment {
    /// The tables of a running session cannot move, so each has the size of one of these limits from the start.
    pub const MAX_FUNCTIONS: usize = 1 << 20;
    pub const MAX_CONSTANT_SLOTS: usize = 1 << 14;
    /// The most words that the arguments and the result of one call take together.
    pub const MAX_CALL_WORDS: usize = 1 << 16;
}

impl super::Program {
    /// Returns the number by which values and states name the program's first function.
    #[inline]
    pub fn first_function(&self) -> u32 {
        self.increment.as_ref().map_or(0, |increment| increment.first_function)
    }

    /// Returns the function that a value or a state names by this number, unless it belongs to another increment.
    #[inline]
    pub fn own_function(&self, number: u32) -> Option<FunctionId> {
        Some(FunctionId(number.wrapping_sub(self.first_function()))).filter(|id| id.index() < self.functions.len())
    }
}
