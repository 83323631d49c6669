//! An operation is source text with typed holes: an operator, a library call, or a call of a generated function.

use crate::features::Feature;
use crate::types::Type;

#[derive(Clone)]
pub(crate) struct Operation {
    pub(crate) result: Type,
    pub(crate) pieces: Vec<Piece>,
    pub(crate) pauses: bool,
}

#[derive(Clone)]
pub(crate) enum Piece {
    Text(String),
    Value(Type),
    /// A place that can change.
    Place(Type),
    /// A value in a position whose type is written out.
    Expected(Type),
    /// An argument for a `pausable?` parameter.
    Callback(Type),
    /// An int that is likely to be within a short list.
    Index,
}

impl Operation {
    /// Holes are in backticks. A type stands for a value, and `#` for an index. Before a type, `&` makes a place, `=`
    /// an expected value and `?` a callback. An operation whose two forms differ is taken to pause.
    pub(crate) fn parse(result: &str, template: &str) -> Operation {
        let piece = |(index, text): (usize, &str)| match text.split_at_checked(1) {
            _ if index % 2 == 0 => Piece::Text(text.into()),
            Some(("&", ty)) => Piece::Place(Type::parse(ty)),
            Some(("=", ty)) => Piece::Expected(Type::parse(ty)),
            Some(("?", ty)) => Piece::Callback(Type::parse(ty)),
            Some(("#", _)) => Piece::Index,
            _ => Piece::Value(Type::parse(text)),
        };
        let pieces = template.split('`').enumerate().map(piece).collect();
        Operation { result: Type::parse(result), pieces, pauses: template.contains('«') || template.contains('~') }
    }

    /// An operation that does not pause, though its forms may differ in how they spell this feature.
    pub(crate) fn of_feature(feature: Feature, result: &str, template: &str) -> Operation {
        Operation { pauses: false, ..Operation::parse(result, &format!("{feature}{template}")) }
    }
}
