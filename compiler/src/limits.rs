//! The limits on source text, which keep the compiler quick and its recursion bounded.

/// The size of one source file.
pub const MAX_SOURCE_BYTES: usize = 16 << 20;

/// The size of all files of a program together, which keeps every offset within a `u32`.
pub(crate) const MAX_PROGRAM_BYTES: usize = 256 << 20;

/// How deep brackets, blocks and types nest.
pub(crate) const MAX_NESTING: usize = 256;

/// The function, the statement and the call around a deeply nested part should not count against it.
pub(crate) const NESTING_ALLOWANCE: usize = 8;

/// The height of an expression's tree. Each link of a chain, such as `a + b + …` or `else if`, adds one, and a
/// method call adds two.
pub(crate) const MAX_EXPRESSION_HEIGHT: u32 = 24_000;

/// The parts of a type when it is written out, which sharing can make exponential in the size of the source.
pub(crate) const MAX_TYPE_PARTS: u32 = 50_000;

/// The type parameters of a function, with those of its `impl`, or of a type. Every use pays for each of them.
pub(crate) const MAX_TYPE_PARAMETERS: usize = 64;

/// The parameters of a function or a closure.
pub(crate) const MAX_PARAMETERS: usize = 10_000;

/// How often a body is checked again to carry types from later uses back to earlier ones.
pub(crate) const MAX_INFERENCE_ROUNDS: usize = 16;

/// The steps that deciding whether a `match` is exhaustive may take: this many for each part of its patterns.
pub(crate) const MATCH_STEPS_PER_PATTERN: usize = 1_000;

/// The most steps that one `match` may take, however large it is.
pub(crate) const MAX_MATCH_STEPS: usize = 20_000_000;

/// The bytes of all string constants that `+` makes, since each one can double the last.
pub(crate) const MAX_CONSTANT_BYTES: usize = 64 << 20;

/// The width in a format.
pub(crate) const MAX_FORMAT_WIDTH: u32 = 1_000_000;

/// The digits after the point in a format, as in `to_fixed`.
pub(crate) const MAX_FORMAT_DIGITS: u32 = 1_000;

/// How many errors, or warnings, one run shows.
pub(crate) const MAX_DIAGNOSTICS: usize = 20;

/// How many errors the checker of an editor finds before it gives up.
pub(crate) const MAX_DIAGNOSTICS_IN_EDITOR: usize = 500;

/// The parts of all constants that are folded; further ones are computed at run time. It also bounds the parts of all
/// constants in patterns.
pub(crate) const MAX_CONSTANT_PARTS: usize = 1_000_000;

/// The bytes that one folded constant takes when it is linked, which stays below the limit on a value.
pub(crate) const MAX_FOLDED_BYTES: usize = 512 << 20;

/// The loops that one `break` or `continue` leaves while a `defer` is pending. Each `defer` on its way gets an exit for it.
pub(crate) const MAX_LOOPS_LEFT_WITH_DEFER: usize = 16;

/// The places that one name of an `inout` pattern may stand for, by its alternatives and those of the patterns around
/// it. Each use of the name is compiled for each of them.
pub(crate) const MAX_PLACES_OF_A_NAME: u32 = 64;

/// The `let … = inout …` of one block. Each is checked against the rest of the block.
pub(crate) const MAX_INOUT_LETS: usize = 256;
