//! The statements, expressions and patterns of the typed tree.

use super::{FunctionId, Type};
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
    pub(crate) ty: Type,
}

pub(crate) enum Statement {
    /// `let` or `var`. The pattern cannot fail.
    Let(Pattern, Expr),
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
    Local(LocalId),
    /// A named function as a value, with its type arguments.
    Function(FunctionId, Vec<Type>),
    Closure(Box<Closure>),
    List(Vec<Expr>),
    Map(Vec<(Expr, Expr)>),
    /// A tuple, a struct (both variant 0) or an enum value. Each field is there once, with its index, in the order
    /// of evaluation; defaults are filled in.
    Construct {
        variant: u32,
        fields: Vec<(u32, Expr)>,
    },
    /// A field of a struct or a tuple.
    Field(Box<Expr>, u32),
    /// Into a list, a map or bytes.
    Index(Box<Expr>, Box<Expr>),
    Unary(UnaryOperator, Box<Expr>),
    Binary(BinaryOperator, Box<Expr>, Box<Expr>),
    Call(Box<Call>),
    /// The place is a `Local` under any chain of `Field` and `Index`.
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
    Break,
    Continue,
    Return(Option<Box<Expr>>),
    /// Throws a string or an `Error`.
    Throw(Box<Expr>),
    Try {
        body: Box<Expr>,
        error: Option<LocalId>,
        handler: Box<Expr>,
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
    /// A method's receiver comes first. Where the parameter is `inout`, the argument is a place.
    pub(crate) arguments: Vec<Expr>,
}

pub(crate) enum Callee {
    Function(FunctionId, Vec<Type>),
    /// An expression of a function type.
    Value(Expr),
}

pub(crate) struct Closure {
    pub(crate) pausable: bool,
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
    /// A list, bytes, a map or a generator.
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
    Tuple(Vec<Pattern>),
    Variant(u32, Vec<Pattern>),
    /// Every alternative binds the same locals.
    Or(Vec<Pattern>),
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
