//! Evaluates the expression of each constant and default, and the constants that it names.

use std::cell::Cell;

use foldhash::HashMap;

use super::fold::{self, FoldError};
use super::value::{CompoundKind, Value};
use crate::check::environment::items::{Item, Items, Known, TypeScope};
use crate::check::environment::terms::Terms;
use crate::check::environment::wording::{show, type_too_large};
use crate::check::environment::written::TypeReader;
use crate::diagnostic::Diagnostic;
use crate::limits::{MAX_CONSTANT_BYTES, MAX_CONSTANT_DEPTH, MAX_CONSTANT_PARTS, MAX_NESTING, NESTING_ALLOWANCE};
use crate::source::Span;
use crate::stack::deeper;
use crate::syntax::ModuleId;
use crate::syntax::ast::{self, ExprKind, Shape};
use crate::tree::{BinaryOperator, DeclarationId, Literal, Type};

/// A constant or a default with an error in it has no value here.
#[derive(Default)]
pub(crate) struct Constants {
    /// The value and the written type of each constant, by its index in [`Items::constants`].
    pub(crate) values: HashMap<usize, (Value, Option<Type>)>,
    /// The default of each field, by struct and field.
    pub(crate) defaults: HashMap<(DeclarationId, u32), Value>,
    parts_used: Cell<usize>,
}

impl Constants {
    /// Counts one use of a value against the limit.
    pub(crate) fn spend(&self, value: &Value, span: Span) -> Result<(), Diagnostic> {
        self.parts_used.set(self.parts_used.get().saturating_add(value.size() - 1));
        if self.parts_used.get() <= MAX_CONSTANT_PARTS || value.size() == 1 {
            return Ok(());
        }
        let message =
            format!("the uses of constant lists, maps and tuples pass the limit of {MAX_CONSTANT_PARTS} parts");
        Err(Diagnostic::error(message, span).help("each use builds the value again, so keep it in a variable"))
    }
}

pub(crate) fn evaluate(items: &Items<'_>, known: Known, terms: &mut Terms, errors: &mut Vec<Diagnostic>) -> Constants {
    let progress = vec![Progress::Waiting; items.constants.len()];
    let mut evaluator = Evaluator {
        items,
        known,
        terms,
        errors,
        progress,
        done: Constants::default(),
        depth: 0,
        bytes: 0,
        is_skipped: false,
    };
    for (index, (_, constant)) in items.constants.iter().enumerate() {
        evaluator.constant(index, constant.name.span);
    }
    for (id, declared) in (0..).map(DeclarationId).zip(&items.declarations) {
        let Shape::Struct(fields) = declared.syntax.shape else { continue };
        let type_scope = TypeScope { module: declared.module, generics: &declared.generics };
        for (index, (field, typed)) in (0..).zip(fields.iter().zip(&declared.variants[0].fields)) {
            if let Some(value) = field.default.and_then(|default| evaluator.typed(type_scope, default, typed.ty)) {
                evaluator.done.defaults.insert((id, index), value);
            }
        }
    }
    evaluator.done
}

#[derive(Clone, Copy)]
enum Progress {
    Waiting,
    Running,
    Done,
}

/// A method that returns nothing has reported why, or has met a constant whose error is reported.
struct Evaluator<'e, 'a> {
    items: &'e Items<'a>,
    known: Known,
    terms: &'e mut Terms,
    errors: &'e mut Vec<Diagnostic>,
    progress: Vec<Progress>,
    done: Constants,
    depth: usize,
    /// The total size of the strings that operators have read.
    bytes: usize,
    /// Whether evaluation is in an operand that `&&` or `||` skips, whose type matters and whose value does not.
    is_skipped: bool,
}

impl<'a> Evaluator<'_, 'a> {
    fn fail<T>(&mut self, error: Diagnostic) -> Option<T> {
        self.errors.push(error);
        None
    }

    fn or_fail<T>(&mut self, result: Result<T, Diagnostic>) -> Option<T> {
        result.map_or_else(|error| self.fail(error), Some)
    }

    fn constant(&mut self, index: usize, used_at: Span) -> Option<Value> {
        let (module, constant) = self.items.constants[index];
        match self.progress[index] {
            Progress::Done => {}
            Progress::Running => {
                let message = format!("the constant `{}` is defined in terms of itself", constant.name.text);
                return self
                    .fail(Diagnostic::error(message, used_at).also(constant.name.span, "the cycle starts here"));
            }
            Progress::Waiting => {
                self.progress[index] = Progress::Running;
                let type_scope = TypeScope { module, generics: &[] };
                let mut reader = TypeReader { items: self.items, terms: self.terms, errors: self.errors, type_scope };
                let written = constant.ty.map(|ty| reader.read(ty));
                let ty = written.unwrap_or_else(|| self.terms.fresh());
                let was_skipped = std::mem::take(&mut self.is_skipped);
                let value = self.typed(type_scope, constant.value, ty);
                self.is_skipped = was_skipped;
                self.done.values.extend(value.map(|value| (index, (value, written))));
                self.progress[index] = Progress::Done;
            }
        }
        self.done.values.get(&index).map(|(value, _)| value.clone())
    }

    fn typed(&mut self, type_scope: TypeScope<'_>, written: &ast::Expr<'a>, ty: Type) -> Option<Value> {
        let (value, span) = (self.value(type_scope.module, written)?, written.span);
        self.or_fail(self.done.spend(&value, span))?;
        if value.depth() > MAX_NESTING + NESTING_ALLOWANCE {
            return self.fail(type_too_large(span));
        }
        let found = self.terms.fresh();
        if value.expression(self.terms, found, span).is_none() {
            return self.fail(Diagnostic::error("the items of this constant are not all of one type", span));
        }
        if self.terms.take_passed_limit() {
            return self.fail(type_too_large(span));
        }
        if !self.terms.unify(found, ty) {
            let [expected, found] = [ty, found].map(|ty| show(self.items, self.terms, type_scope, ty));
            return self.fail(Diagnostic::error(format!("expected `{expected}`, found `{found}`"), span));
        }
        Some(value)
    }

    fn value(&mut self, module: ModuleId, written: &ast::Expr<'a>) -> Option<Value> {
        if self.depth >= MAX_CONSTANT_DEPTH {
            let message = format!("constants depend on each other deeper than the limit of {MAX_CONSTANT_DEPTH}");
            return self.fail(Diagnostic::error(message, written.span));
        }
        self.depth += 1;
        let value = deeper(|| self.compute(module, written));
        self.depth -= 1;
        value
    }

    fn compute(&mut self, module: ModuleId, written: &ast::Expr<'a>) -> Option<Value> {
        let span = written.span;
        let (compound_kind, parts): (CompoundKind, Vec<&ast::Expr<'a>>) = match written.kind {
            ExprKind::Literal(literal) => return self.or_fail(fold::literal(literal, span)).map(Value::Scalar),
            ExprKind::Unary(operator, operand) => {
                let operand = self.scalar(module, operand)?;
                return self.folded(fold::unary(operator, &operand), span).map(Value::Scalar);
            }
            ExprKind::Binary(operator, left, right) => return self.binary(module, operator, left, right, span),
            ExprKind::Interpolation(parts) => return self.interpolation(module, parts).map(Value::Scalar),
            ExprKind::Name(_) | ExprKind::Member(..) => match self.item(module, written)? {
                Item::Constant(index) => return self.constant(index, span),
                Item::Variant(id, index) if self.items.declaration(id).variants[index as usize].fields.is_empty() => {
                    (CompoundKind::Variant(id, index, self.items.declaration(id).generics.len()), Vec::new())
                }
                _ => return self.fail(not_constant(span)),
            },
            ExprKind::Tuple(parts) => (CompoundKind::Tuple, parts.into()),
            ExprKind::List(parts) => (CompoundKind::List, parts.into()),
            ExprKind::Map(entries) => {
                (CompoundKind::Map, entries.iter().flat_map(|&(key, value)| [key, value]).collect())
            }
            ExprKind::Call(callee, &[ast::Argument { label: None, inout: false, value }])
                if self.item(module, callee)? == Item::Variant(self.known.option, 1) =>
            {
                (CompoundKind::Option(self.known.option), vec![value])
            }
            _ => return self.fail(not_constant(span)),
        };
        let parts = parts.into_iter().map(|part| self.value(module, part)).collect::<Option<_>>()?;
        Some(Value::compound(compound_kind, parts))
    }

    fn binary(
        &mut self,
        module: ModuleId,
        operator: BinaryOperator,
        left: &ast::Expr<'a>,
        right: &ast::Expr<'a>,
        span: Span,
    ) -> Option<Value> {
        let (first, was_skipped) = (self.value(module, left)?, self.is_skipped);
        self.is_skipped |= matches!(
            (operator, &first),
            (BinaryOperator::And, Value::Scalar(Literal::Bool(false)))
                | (BinaryOperator::Or, Value::Scalar(Literal::Bool(true)))
        );
        let second = self.value(module, right);
        self.is_skipped = was_skipped;
        let second = second?;
        if let (BinaryOperator::Add, Some(items), Some(more)) = (operator, first.items(), second.items()) {
            let joined = Value::compound(CompoundKind::List, [items, more].concat());
            return self.or_fail(self.done.spend(&joined, span)).map(|()| joined);
        }
        let (left, right) = (self.operand(first, left.span)?, self.operand(second, right.span)?);
        self.folded(fold::binary(operator, &left, &right), span).map(Value::Scalar)
    }

    fn scalar(&mut self, module: ModuleId, written: &ast::Expr<'a>) -> Option<Literal> {
        let value = self.value(module, written)?;
        self.operand(value, written.span)
    }

    fn operand(&mut self, value: Value, span: Span) -> Option<Literal> {
        let Value::Scalar(literal) = value else {
            let message =
                "in a constant, an operand is a number, a `bool` or a string, or a list that is joined to another";
            return self.fail(Diagnostic::error(message, span));
        };
        if let Literal::String(text) = &literal {
            self.bytes += text.len();
            if self.bytes > MAX_CONSTANT_BYTES {
                let message = format!("joining constant strings passes the limit of {} MiB", MAX_CONSTANT_BYTES >> 20);
                return self.fail(Diagnostic::error(message, span).help("build the string in a function"));
            }
        }
        Some(literal)
    }

    fn interpolation(&mut self, module: ModuleId, parts: &[&ast::Expr<'a>]) -> Option<Literal> {
        let mut text = String::new();
        for part in parts {
            match self.scalar(module, part)? {
                Literal::Int(value) => text += &value.to_string(),
                Literal::Bool(value) => text += &value.to_string(),
                Literal::String(value) => text += &value,
                Literal::Float(value) => text += &format!("{value:?}"),
            }
        }
        Some(Literal::String(text.into()))
    }

    fn folded(&mut self, result: Result<Literal, FoldError>, span: Span) -> Option<Literal> {
        if self.is_skipped && matches!(result, Err(FoldError::Overflow | FoldError::DivideByZero)) {
            return Some(Literal::Int(0));
        }
        self.or_fail(result.map_err(|error| {
            match error {
                FoldError::Overflow => Diagnostic::error("this constant overflows an `int`", span),
                FoldError::DivideByZero => Diagnostic::error("this constant divides by zero", span),
                FoldError::Operands => Diagnostic::error("the operator does not take operands of these types", span)
                    .help("there is no implicit conversion: write `1.0 + 2.5`, not `1 + 2.5`"),
            }
        }))
    }

    fn item(&mut self, module: ModuleId, written: &ast::Expr<'a>) -> Option<Item> {
        let items = self.items;
        let found = match written.kind {
            ExprKind::Name(name) => items.meanings(module, name).next().ok_or_else(|| {
                let near = || items.suggest(name, items.visible(module).map(|(name, _)| name));
                Diagnostic::error(format!("unknown name `{name}`"), written.span)
                    .maybe_help(items.advice(module, name).or_else(near))
            }),
            ExprKind::Member(owner, name) => {
                let owner = deeper(|| self.item(module, owner))?;
                items.member(module, owner, name).unwrap_or_else(|| Err(not_constant(written.span)))
            }
            _ => Err(not_constant(written.span)),
        };
        self.or_fail(found)
    }
}

fn not_constant(span: Span) -> Diagnostic {
    Diagnostic::error("this is not a constant", span)
        .help("a constant is made of literals, other constants and operators; for anything else, write a function")
}
