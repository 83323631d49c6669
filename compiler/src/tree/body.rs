//! The statements, expressions and patterns of the typed tree.

use super::{Format, FunctionId, Pausing, Type};
use crate::source::Span;

pub(crate) struct Code {
    /// Every binding in the function and in its closures. The parameters come first, in order.
    pub(crate) locals: Vec<Local>,
    pub(crate) value: Expr,
}

/// An index into [`Code::locals`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct LocalId(pub(crate) u32);

pub(crate) struct Local {
    pub(crate) name: String,
    /// The name in its declaration.
    pub(crate) span: Span,
    pub(crate) ty: Type,
}

pub(crate) enum Statement {
    /// `let` or `var`. The pattern can fail only if there is a block for that, which never ends normally.
    Let {
        pattern: Pattern,
        value: Expr,
        otherwise: Option<Box<Expr>>,
    },
    Defer(Expr),
    /// An expression whose value is dropped.
    Expr(Expr),
}

pub(crate) struct Expr {
    pub(crate) kind: ExprKind,
    /// An expression that never ends normally has whatever type its context wants.
    pub(crate) ty: Type,
    pub(crate) span: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Literal {
    Int(i64),
    Float(f64),
    Bool(bool),
    String(std::rc::Rc<str>),
}

pub(crate) enum ExprKind {
    Literal(Literal),
    /// The parts are of any type, and are joined as `str` shows them.
    Interpolation(Vec<Expr>),
    /// A string that shows the value in a format.
    Formatted(Box<Expr>, Format),
    Local(LocalId),
    /// The value of a constant or a default, with its type arguments.
    Constant(FunctionId, Vec<Type>),
    /// A named function as a value, with its type arguments. The value has no parameter that has a default.
    Function(FunctionId, Vec<Type>),
    Closure(Box<Closure>),
    List(Vec<Expr>),
    Map(Vec<(Expr, Expr)>),
    /// A tuple, a struct (both variant 0) or an enum value. Each field is there once, with its index, in the order
    /// of evaluation. Defaults are filled in, unless there is a base, which comes last and has the other fields.
    Construct {
        variant: u32,
        fields: Vec<(u32, Expr)>,
        base: Option<Box<Expr>>,
    },
    /// A field of a struct or a tuple.
    Field(Box<Expr>, u32),
    /// Into a list, a map or bytes.
    Index(Box<Expr>, Box<Expr>),
    Unary(UnaryOperator, Box<Expr>),
    Binary(BinaryOperator, Box<Expr>, Box<Expr>),
    Call(Box<Call>),
    /// A place that a `match`, a `let` or a `for` takes apart. The names in the patterns stand for its parts.
    Inout(Box<Expr>),
    /// The place is a `Local` under any chain of `Field` and `Index`, or a tuple of places.
    Assign {
        place: Box<Expr>,
        operator: Option<BinaryOperator>,
        value: Box<Expr>,
    },
    /// With no last expression it is `()`, unless a statement never ends.
    Block(Vec<Statement>, Option<Box<Expr>>),
    If {
        condition: Box<Expr>,
        then: Box<Expr>,
        otherwise: Option<Box<Expr>>,
    },
    /// Exhaustive. `if let` is a match whose last arm is `_`.
    Match(Box<Expr>, Vec<Arm>),
    /// `while` and `while let` are a loop around an `If` or a `Match` that breaks.
    Loop(Box<Expr>),
    For {
        pattern: Box<Pattern>,
        source: Box<Sequence>,
        body: Box<Expr>,
    },
    /// The number says how many inner loops the jump leaves on the way to its own.
    Break(usize),
    Continue(usize),
    Return(Option<Box<Expr>>),
    /// Throws a string, an `Error`, or any other struct or enum.
    Throw(Box<Expr>),
    Try {
        body: Box<Expr>,
        clauses: Vec<Catch>,
    },
    Yield(Box<Expr>),
    /// No argument is `inout`.
    Spawn(Box<Call>),
    /// A pausable closure without parameters.
    SpawnBlock(Box<Closure>),
    Select {
        arms: Vec<SelectArm>,
        otherwise: Option<Box<Expr>>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum UnaryOperator {
    Negate,
    Not,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BinaryOperator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    ShiftLeft,
    ShiftRight,
    BitAnd,
    BitXor,
    BitOr,
    /// `??`
    OrElse,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    And,
    Or,
}

pub(crate) struct Call {
    pub(crate) callee: Callee,
    /// There is one for each parameter, in the order of evaluation. Defaults are filled in.
    pub(crate) arguments: Vec<Argument>,
    pub(crate) pausing: Pausing,
}

pub(crate) struct Argument {
    /// The position of its parameter. That of a method's receiver is 0.
    pub(crate) position: usize,
    /// If the parameter is `inout`, the value is a place.
    pub(crate) inout: bool,
    pub(crate) value: Expr,
}

pub(crate) struct Catch {
    /// The type of the values that it takes. The prelude's `Error` takes every error.
    pub(crate) ty: Type,
    pub(crate) local: Option<LocalId>,
    pub(crate) guard: Option<Expr>,
    pub(crate) body: Expr,
}

pub(crate) enum Callee {
    Function(FunctionId, Vec<Type>),
    /// An expression of a function type.
    Value(Expr),
}

pub(crate) struct Closure {
    pub(crate) pausing: Pausing,
    /// The parameters, each with whether it is `inout`.
    pub(crate) parameters: Vec<(LocalId, bool)>,
    /// The outer locals that it, or a closure inside it, reads.
    pub(crate) captures: Vec<LocalId>,
    pub(crate) result: Type,
    pub(crate) body: Expr,
}

/// What a `for` walks.
pub(crate) enum Sequence {
    Range {
        from: Expr,
        to: Expr,
        inclusive: bool,
    },
    /// A list, which may be an [`ExprKind::Inout`], or bytes, a map or a generator.
    Collection(Expr),
    Mailbox(Expr),
}

pub(crate) struct Arm {
    pub(crate) pattern: Pattern,
    pub(crate) guard: Option<Expr>,
    pub(crate) body: Expr,
}

/// The type of a pattern is that of the value it meets.
pub(crate) enum Pattern {
    Wildcard,
    Bind(LocalId),
    Literal(Literal),
    /// The ends are both ints or both strings.
    Range {
        from: Literal,
        to: Literal,
        inclusive: bool,
    },
    /// A tuple or a struct, with a pattern for every field.
    Tuple(Vec<Pattern>),
    Variant(u32, Vec<Pattern>),
    /// With a rest, the list may have any number of further items there.
    List {
        items: Vec<Pattern>,
        rest: Option<Rest>,
    },
    /// Every alternative binds the same locals.
    Or(Vec<Pattern>),
}

/// `..` or `..name` in a list pattern.
#[derive(Clone, Copy)]
pub(crate) struct Rest {
    /// How many items stand before it.
    pub(crate) position: usize,
    pub(crate) local: Option<LocalId>,
}

impl Pattern {
    /// Visits each variable that it binds, once.
    pub(crate) fn for_each_binding(&self, visit: &mut impl FnMut(LocalId)) {
        let (parts, local) = match self {
            Pattern::Wildcard | Pattern::Literal(_) | Pattern::Range { .. } => return,
            Pattern::Bind(local) => (&[][..], Some(*local)),
            Pattern::Tuple(parts) | Pattern::Variant(_, parts) => (&parts[..], None),
            Pattern::List { items, rest } => (&items[..], rest.and_then(|rest| rest.local)),
            Pattern::Or(alternatives) => (&alternatives[..1], None),
        };
        for part in parts {
            part.for_each_binding(visit);
        }
        if let Some(local) = local {
            visit(local);
        }
    }
}

impl ExprKind {
    /// Returns a tuple, a struct or a variant of these fields, in order.
    pub(crate) fn construct(variant: u32, fields: impl IntoIterator<Item = Expr>) -> ExprKind {
        ExprKind::Construct { variant, fields: (0..).zip(fields).collect(), base: None }
    }
}

pub(crate) struct SelectArm {
    pub(crate) operation: SelectOperation,
    /// Cannot fail. It meets what the operation returns, which for `Next` is an `Option`.
    pub(crate) pattern: Pattern,
    /// Evaluated before the wait, so it cannot see the pattern's bindings.
    pub(crate) guard: Option<Expr>,
    pub(crate) body: Expr,
    pub(crate) span: Span,
}

pub(crate) enum SelectOperation {
    Get(Expr),
    Next(Expr),
    Put(Expr, Expr),
    Join(Expr),
    Sleep(Expr),
}

impl SelectOperation {
    pub(crate) fn operands(&self) -> impl Iterator<Item = &Expr> {
        use SelectOperation::*;
        let (first, second) = match self {
            Get(only) | Next(only) | Join(only) | Sleep(only) => (only, None),
            Put(mailbox, message) => (mailbox, Some(message)),
        };
        std::iter::once(first).chain(second)
    }
}
