//! The table of operators on single words.

macro_rules! operators {
    ($table:ident { $($(#[$doc:meta])* $operator:ident $name:literal $($fails:ident)?,)* }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $table {
            $($(#[$doc])* $operator,)*
        }

        impl $table {
            pub fn name(self) -> &'static str {
                match self {
                    $($table::$operator => $name,)*
                }
            }

            pub fn can_fail(self) -> bool {
                match self {
                    $($table::$operator => !stringify!($($fails)?).is_empty(),)*
                }
            }
        }
    };
}

operators!(Unary {
    Negate "negate" fails,
    Not "not",
    ToFloat "to_float",
    FloatNegate "fnegate",
    FloatAbs "fabs",
    Sqrt "sqrt",
    /// Which variant an enum value is.
    Tag "tag",
    /// The length of a list.
    Length "length",
});

operators!(Binary {
    Add "add" fails,
    Subtract "subtract" fails,
    Multiply "multiply" fails,
    Divide "divide" fails,
    Remainder "remainder" fails,
    ShiftLeft "shift_left" fails,
    ShiftRight "shift_right" fails,
    WrappingAdd "wrapping_add",
    WrappingSubtract "wrapping_subtract",
    WrappingMultiply "wrapping_multiply",
    And "and",
    Xor "xor",
    Or "or",
    Equal "equal",
    NotEqual "not_equal",
    Less "less",
    LessOrEqual "less_or_equal",
    FloatAdd "fadd",
    FloatSubtract "fsubtract",
    FloatMultiply "fmultiply",
    FloatDivide "fdivide",
    FloatEqual "fequal",
    FloatNotEqual "fnot_equal",
    FloatLess "fless",
    FloatLessOrEqual "fless_or_equal",
});

impl Binary {
    /// Returns the operator that fails where this one wraps round, or else this one.
    pub fn exact(self) -> Binary {
        match self {
            Binary::WrappingAdd => Binary::Add,
            Binary::WrappingSubtract => Binary::Subtract,
            Binary::WrappingMultiply => Binary::Multiply,
            other => other,
        }
    }
}
