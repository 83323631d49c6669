//! What is known of each constant and default, and the folding of their expressions.

use std::cell::Cell;

use foldhash::{HashMap, HashSet};

use super::defaults::empty_value;
use super::operators::{self, FoldError};
use crate::check::environment::items::Items;
use crate::diagnostic::Diagnostic;
use crate::limits::{MAX_CONSTANT_BYTES, MAX_CONSTANT_PARTS, MAX_NESTING, NESTING_ALLOWANCE};
use crate::source::Span;
use crate::stack::deeper;
use crate::tree::{BinaryOperator, Data, Expr, ExprKind, FunctionId, Literal, Type};

#[derive(Default)]
pub(crate) struct Constants {
    pub(crate) checked: HashMap<FunctionId, Constant>,
    /// A constant that is here but not in `checked` is waiting for those that it uses.
    pub(crate) begun: HashSet<FunctionId>,
    folded_parts: usize,
    /// The total size of the strings that operators have read.
    joined_bytes: usize,
    pattern_parts: Cell<usize>,
}

pub(crate) struct Constant {
    pub(crate) ty: Type,
    /// A constant that folds may leave parts of its type open, as `[]` does. Each use fills them in anew.
    pub(crate) open_types: usize,
    pub(crate) value: Option<Folded>,
    pub(crate) has_errors: bool,
}

#[derive(Clone)]
pub(crate) struct Folded {
    pub(crate) data: Data,
    /// How many parts it has when written out.
    parts: usize,
    depth: usize,
}

/// Why an expression has no value at compile time.
enum Unfolded {
    /// It is left to run time.
    Computed,
    Error(Diagnostic),
}

impl Constants {
    /// Returns the value of an expression, or `None` if it has to be computed at run time.
    pub(crate) fn fold(&mut self, items: &Items<'_>, expr: &Expr) -> Result<Option<Folded>, Diagnostic> {
        let mut folder = Folder { items, constants: self };
        match folder.value(expr).and_then(|value| folder.spend(value)) {
            Ok(value) => Ok(Some(value)),
            Err(Unfolded::Computed) => Ok(None),
            Err(Unfolded::Error(error)) => Err(error),
        }
    }

    /// Counts a use of a value as a pattern against the limit.
    pub(crate) fn spend_on_pattern(&self, value: &Folded, span: Span) -> Result<(), Diagnostic> {
        self.pattern_parts.set(self.pattern_parts.get() + value.parts - 1);
        if self.pattern_parts.get() <= MAX_CONSTANT_PARTS || value.parts == 1 {
            return Ok(());
        }
        let message = format!("the constants in patterns pass the limit of {MAX_CONSTANT_PARTS} parts");
        Err(Diagnostic::error(message, span).help("compare the value in an `if` guard"))
    }
}

struct Folder<'f> {
    items: &'f Items<'f>,
    constants: &'f mut Constants,
}

fn scalar(literal: Literal) -> Folded {
    Folded { data: Data::Scalar(literal), parts: 1, depth: 0 }
}

fn compound(variant: u32, values: Vec<Folded>) -> Folded {
    let parts = values.iter().map(|value| value.parts).fold(1, usize::saturating_add);
    let depth = values.iter().map(|value| value.depth).max().unwrap_or(0) + 1;
    Folded { data: Data::Compound(variant, values.into_iter().map(|value| value.data).collect()), parts, depth }
}

impl Folder<'_> {
    /// Data is written out in full when it is linked, so what would be too large for that is computed instead.
    fn spend(&mut self, value: Folded) -> Result<Folded, Unfolded> {
        let total = self.constants.folded_parts.saturating_add(value.parts - 1);
        if total > MAX_CONSTANT_PARTS || value.depth > MAX_NESTING + NESTING_ALLOWANCE {
            return Err(Unfolded::Computed);
        }
        self.constants.folded_parts = total;
        Ok(value)
    }

    fn value(&mut self, expr: &Expr) -> Result<Folded, Unfolded> {
        deeper(|| match &expr.kind {
            ExprKind::Literal(literal) => Ok(scalar(literal.clone())),
            ExprKind::Constant(id, _) => {
                self.constants.checked.get(id).and_then(|constant| constant.value.clone()).ok_or(Unfolded::Computed)
            }
            ExprKind::Interpolation(parts) => self.interpolation(parts),
            ExprKind::List(items) => Ok(compound(0, self.values(items)?)),
            ExprKind::Map(entries) => {
                Ok(compound(0, self.values(entries.iter().flat_map(|(key, value)| [key, value]))?))
            }
            ExprKind::Construct { variant, fields, base: None } => {
                let mut fields = Vec::from_iter(fields);
                fields.sort_by_key(|(index, _)| *index);
                Ok(compound(*variant, self.values(fields.into_iter().map(|(_, value)| value))?))
            }
            ExprKind::Call(call) => {
                empty_value(self.items, call).map(|data| Folded { data, parts: 2, depth: 2 }).ok_or(Unfolded::Computed)
            }
            ExprKind::Unary(operator, operand) => {
                let value = self.value(operand)?;
                result(operators::unary(*operator, &self.operand(value, operand.span)?), expr.span)
            }
            ExprKind::Binary(operator, left, right) => self.binary(*operator, left, right, expr.span),
            _ => Err(Unfolded::Computed),
        })
    }

    fn values<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Expr>) -> Result<Vec<Folded>, Unfolded> {
        exprs.into_iter().map(|expr| self.value(expr)).collect()
    }

    fn binary(&mut self, operator: BinaryOperator, left: &Expr, right: &Expr, span: Span) -> Result<Folded, Unfolded> {
        let first = self.value(left)?;
        match (operator, &first.data) {
            (BinaryOperator::And, Data::Scalar(Literal::Bool(false)))
            | (BinaryOperator::Or, Data::Scalar(Literal::Bool(true))) => return Ok(first),
            (BinaryOperator::OrElse, _) => return Err(Unfolded::Computed),
            _ => {}
        }
        let second = self.value(right)?;
        if let (BinaryOperator::Add, Data::Compound(_, items), Data::Compound(_, more)) =
            (operator, &first.data, &second.data)
        {
            let parts = first.parts.saturating_add(second.parts) - 1;
            let size = self.spend(Folded { data: first.data.clone(), parts, depth: first.depth.max(second.depth) })?;
            return Ok(Folded { data: Data::Compound(0, [&items[..], more].concat().into()), ..size });
        }
        let left = self.operand(first, left.span)?;
        result(operators::binary(operator, &left, &self.operand(second, right.span)?), span)
    }

    fn operand(&mut self, value: Folded, span: Span) -> Result<Literal, Unfolded> {
        let Data::Scalar(literal) = value.data else { return Err(Unfolded::Computed) };
        if let Literal::String(text) = &literal {
            self.constants.joined_bytes += text.len();
            if self.constants.joined_bytes > MAX_CONSTANT_BYTES {
                let message = format!("joining constant strings passes the limit of {} MiB", MAX_CONSTANT_BYTES >> 20);
                return Err(Unfolded::Error(Diagnostic::error(message, span).help("build the string in a function")));
            }
        }
        Ok(literal)
    }

    fn interpolation(&mut self, parts: &[Expr]) -> Result<Folded, Unfolded> {
        let mut text = String::new();
        for part in parts {
            let value = self.value(part)?;
            match self.operand(value, part.span)? {
                Literal::Int(value) => text += &value.to_string(),
                Literal::Bool(value) => text += &value.to_string(),
                Literal::Float(value) => text += &format!("{value:?}"),
                Literal::String(value) if part.ty == Type::STRING => text += &value,
                // Empty `bytes` fold to an empty string, but are shown in another way.
                Literal::String(_) => return Err(Unfolded::Computed),
            }
        }
        Ok(scalar(Literal::String(text.into())))
    }
}

fn result(folded: Result<Literal, FoldError>, span: Span) -> Result<Folded, Unfolded> {
    folded.map(scalar).map_err(|error| match error {
        FoldError::Overflow => Unfolded::Error(Diagnostic::error("this constant overflows an `int`", span)),
        FoldError::DivideByZero => Unfolded::Error(Diagnostic::error("this constant divides by zero", span)),
        // The error in the types is reported with the other demands on types.
        FoldError::Operands => Unfolded::Computed,
    })
}
