//! An operation is source text with typed holes: an operator, a library call, or a call of a generated function.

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
    /// An int that is likely to be within a short list.
    Index,
}

impl Operation {
    /// Holes are in backticks: a type for a value, `&` and a type for a place, and `#` for an index. An operation
    /// whose two forms differ is taken to pause.
    pub(crate) fn parse(result: &str, template: &str) -> Operation {
        let piece = |(index, text): (usize, &str)| match text.strip_prefix('&') {
            _ if index % 2 == 0 => Piece::Text(text.into()),
            Some(ty) => Piece::Place(Type::parse(ty)),
            None if text == "#" => Piece::Index,
            None => Piece::Value(Type::parse(text)),
        };
        let pieces = template.split('`').enumerate().map(piece).collect();
        Operation { result: Type::parse(result), pieces, pauses: template.contains('«') || template.contains('~') }
    }
}
