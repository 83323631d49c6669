//! The features of the language whose use is counted, so that a run can show what it has covered.

use std::collections::BTreeMap;
use std::fmt;

macro_rules! features {
    ($($name:ident)*) => {
        /// A feature displays as the mark that notes its use.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub(crate) enum Feature { $($name),* }

        const ALL: &[Feature] = &[$(Feature::$name),*];
    };
}

features! {
    TypedThrow TypedCatch CatchGuard Rethrow
    MaybePausableParameter MaybePausableCall UnmarkedClosure
    NamedVariant FieldShorthand StructBase DefaultField DefaultArgument NamedArgument
    FoldedConstant ComputedConstant Priv TypeAlias DataName JsonRoundTrip
    StructPattern ListPattern RangePattern LetElse ConditionGuard ParameterPattern
    InoutMatch InoutIfLet InoutWhileLet InoutFor InoutLet NestedInout InoutGuard InoutEscape DisjointInout
    RangeExpression SetLoop IterLoop LabelledJump TupleAssignment RawString Octal Format
    MovedPlace MovedIntoStruct MovedIntoVariable MovedIntoVariant MovedItem MovedRest MovedInCallee RestLoop
    PreludeFunction
}

impl fmt::Display for Feature {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "‹{self:?}›")
    }
}

/// How many programs use each feature.
pub(crate) struct Usage(BTreeMap<Feature, u64>);

impl Default for Usage {
    fn default() -> Usage {
        Usage(ALL.iter().map(|&feature| (feature, 0)).collect())
    }
}

impl Usage {
    pub(crate) fn add(&mut self, marked_program: &str) {
        for (feature, count) in &mut self.0 {
            *count += u64::from(marked_program.contains(&feature.to_string()));
        }
    }

    pub(crate) fn unused(&self) -> Vec<Feature> {
        ALL.iter().copied().filter(|feature| self.0[feature] == 0).collect()
    }
}

impl fmt::Display for Usage {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (feature, count) in &self.0 {
            writeln!(out, "{count:8} {feature:?}")?;
        }
        Ok(())
    }
}
