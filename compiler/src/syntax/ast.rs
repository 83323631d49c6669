//! The syntax tree. It lives in an arena, so every node is `Copy` and nothing is dropped.

use crate::source::Span;
pub(crate) use crate::tree::{BinaryOperator, Format, FunctionKind, Pausing, UnaryOperator};

#[derive(Clone, Copy)]
pub(crate) struct Name<'a> {
    pub(crate) text: &'a str,
    pub(crate) span: Span,
}

#[derive(Clone, Copy)]
pub(crate) enum Item<'a> {
    Import(&'a Import<'a>),
    Constant(&'a Constant<'a>),
    Declaration(&'a Declaration<'a>),
    Alias(&'a Alias<'a>),
    Impl(&'a Impl<'a>),
    Function(&'a Function<'a>),
    /// A pausable function named by its title.
    Test(&'a Function<'a>),
}

#[derive(Clone, Copy)]
pub(crate) struct Import<'a> {
    /// A standard module's name, or a path.
    pub(crate) target: Name<'a>,
    pub(crate) is_path: bool,
    /// The name of the module in the importing file. A path that only brings names in has none.
    pub(crate) alias: Option<Name<'a>>,
    /// The items that are brought in under their own names.
    pub(crate) names: &'a [Name<'a>],
}

/// `type Name<T> = …;`
#[derive(Clone, Copy)]
pub(crate) struct Alias<'a> {
    pub(crate) public: bool,
    pub(crate) name: Name<'a>,
    pub(crate) generics: &'a [Name<'a>],
    pub(crate) ty: &'a Type<'a>,
}

#[derive(Clone, Copy)]
pub(crate) struct Constant<'a> {
    pub(crate) public: bool,
    pub(crate) name: Name<'a>,
    pub(crate) ty: Option<&'a Type<'a>>,
    pub(crate) value: &'a Expr<'a>,
}

#[derive(Clone, Copy)]
pub(crate) struct Declaration<'a> {
    pub(crate) public: bool,
    pub(crate) name: Name<'a>,
    pub(crate) generics: &'a [Name<'a>],
    /// The member that holds the name of an enum's variant in data formats.
    pub(crate) tag_member: Option<Name<'a>>,
    pub(crate) shape: Shape<'a>,
}

#[derive(Clone, Copy)]
pub(crate) enum Shape<'a> {
    Struct(&'a [Field<'a>]),
    Enum(&'a [Variant<'a>]),
    Handle,
}

#[derive(Clone, Copy)]
pub(crate) struct Field<'a> {
    pub(crate) private: bool,
    /// The text is empty for an unnamed field of a variant.
    pub(crate) name: Name<'a>,
    pub(crate) ty: &'a Type<'a>,
    pub(crate) data_name: Option<Name<'a>>,
    pub(crate) default: Option<&'a Expr<'a>>,
}

#[derive(Clone, Copy)]
pub(crate) struct Variant<'a> {
    pub(crate) name: Name<'a>,
    pub(crate) fields: &'a [Field<'a>],
    pub(crate) data_name: Option<Name<'a>>,
}

#[derive(Clone, Copy)]
pub(crate) struct Impl<'a> {
    pub(crate) name: Name<'a>,
    pub(crate) generics: &'a [Name<'a>],
    pub(crate) functions: &'a [&'a Function<'a>],
}

#[derive(Clone, Copy)]
pub(crate) struct Function<'a> {
    pub(crate) public: bool,
    /// Whether it is a method that is marked `priv`.
    pub(crate) private: bool,
    pub(crate) kind: FunctionKind,
    pub(crate) name: Name<'a>,
    pub(crate) generics: &'a [Name<'a>],
    pub(crate) parameters: &'a [Parameter<'a>],
    pub(crate) result: Option<&'a Type<'a>>,
    /// `where T: ordered`: a type parameter, and what is needed of it.
    pub(crate) needs: &'a [(Name<'a>, Name<'a>)],
    pub(crate) body: Option<&'a Expr<'a>>,
}

#[derive(Clone, Copy)]
pub(crate) struct Parameter<'a> {
    pub(crate) inout: bool,
    /// The name may be `self` or `_`. It is `_` where there is a pattern.
    pub(crate) name: Name<'a>,
    pub(crate) pattern: Option<&'a Pattern<'a>>,
    pub(crate) ty: Option<&'a Type<'a>>,
    pub(crate) default: Option<&'a Expr<'a>>,
}

#[derive(Clone, Copy)]
pub(crate) struct Type<'a> {
    pub(crate) kind: TypeKind<'a>,
    pub(crate) span: Span,
    pub(super) height: u32,
}

#[derive(Clone, Copy)]
pub(crate) enum TypeKind<'a> {
    Named {
        module: Option<Name<'a>>,
        name: Name<'a>,
        arguments: &'a [&'a Type<'a>],
    },
    Tuple(&'a [&'a Type<'a>]),
    /// Each parameter is with whether it is `inout`.
    Function {
        pausing: Pausing,
        parameters: &'a [(bool, &'a Type<'a>)],
        result: Option<&'a Type<'a>>,
    },
}

#[derive(Clone, Copy)]
pub(crate) enum Statement<'a> {
    Let(&'a Let<'a>),
    Defer(Span, &'a Expr<'a>),
    Expr(&'a Expr<'a>),
}

#[derive(Clone, Copy)]
pub(crate) struct Let<'a> {
    pub(crate) mutable: bool,
    pub(crate) pattern: &'a Pattern<'a>,
    pub(crate) ty: Option<&'a Type<'a>>,
    pub(crate) value: &'a Expr<'a>,
    /// The block after `else`.
    pub(crate) otherwise: Option<&'a Expr<'a>>,
}

#[derive(Clone, Copy)]
pub(crate) struct Expr<'a> {
    pub(crate) kind: ExprKind<'a>,
    pub(crate) span: Span,
    /// The parser bounds it, so every later pass may recurse.
    pub(super) height: u32,
}

#[derive(Clone, Copy)]
pub(crate) enum Literal<'a> {
    /// With its sign, and not yet known to fit in an `int`.
    Int {
        negative: bool,
        magnitude: u64,
    },
    Float(f64),
    Bool(bool),
    String(&'a str),
}

#[derive(Clone, Copy)]
pub(crate) enum ExprKind<'a> {
    Literal(Literal<'a>),
    Interpolation(&'a [&'a Expr<'a>]),
    /// A part of an interpolation, with its format and the span of that.
    Formatted(&'a Expr<'a>, &'a (Format, Span)),
    /// The name may be `self`, or the `_` in a tuple that is assigned.
    Name(&'a str),
    Tuple(&'a [&'a Expr<'a>]),
    List(&'a [&'a Expr<'a>]),
    Map(&'a [(&'a Expr<'a>, &'a Expr<'a>)]),
    Closure(&'a Closure<'a>),
    /// A field, by name or by number, a method, a variant, or an item of a module.
    Member(&'a Expr<'a>, Name<'a>),
    Index(&'a Expr<'a>, &'a Expr<'a>),
    Call(&'a Expr<'a>, &'a [Argument<'a>]),
    Unary(UnaryOperator, &'a Expr<'a>),
    Binary(BinaryOperator, &'a Expr<'a>, &'a Expr<'a>),
    Range {
        from: &'a Expr<'a>,
        to: &'a Expr<'a>,
        inclusive: bool,
    },
    /// `inout place`, as what a pattern meets.
    Inout(&'a Expr<'a>),
    Assign(Option<BinaryOperator>, &'a Expr<'a>, &'a Expr<'a>),
    Block(&'a [Statement<'a>], Option<&'a Expr<'a>>),
    If(Condition<'a>, &'a Expr<'a>, Option<&'a Expr<'a>>),
    Match(&'a Expr<'a>, &'a [Arm<'a>]),
    While(Condition<'a>, &'a Expr<'a>),
    Loop(&'a Expr<'a>),
    For(&'a Pattern<'a>, &'a Expr<'a>, &'a Expr<'a>),
    /// A loop with a label.
    Labelled(&'a Name<'a>, &'a Expr<'a>),
    Break(Option<&'a Name<'a>>),
    Continue(Option<&'a Name<'a>>),
    Return(Option<&'a Expr<'a>>),
    Throw(&'a Expr<'a>),
    Yield(&'a Expr<'a>),
    Try(&'a Expr<'a>, &'a [Catch<'a>]),
    Spawn(&'a Expr<'a>),
    SpawnBlock(&'a Expr<'a>),
    Select(&'a [SelectArm<'a>]),
}

#[derive(Clone, Copy)]
pub(crate) struct Closure<'a> {
    pub(crate) pausable: bool,
    /// The span of `fn`.
    pub(crate) keyword: Span,
    pub(crate) parameters: &'a [Parameter<'a>],
    pub(crate) result: Option<&'a Type<'a>>,
    pub(crate) body: &'a Expr<'a>,
}

#[derive(Clone, Copy)]
pub(crate) struct Argument<'a> {
    pub(crate) label: Option<&'a Name<'a>>,
    pub(crate) inout: bool,
    /// Whether it is `..value`, which supplies the other fields of a struct.
    pub(crate) is_base: bool,
    pub(crate) value: &'a Expr<'a>,
}

#[derive(Clone, Copy)]
pub(crate) struct Catch<'a> {
    /// The name may be `_`.
    pub(crate) name: Name<'a>,
    pub(crate) ty: Option<&'a Type<'a>>,
    pub(crate) guard: Option<&'a Expr<'a>>,
    pub(crate) body: &'a Expr<'a>,
}

/// `value`, or `let pattern = value`.
#[derive(Clone, Copy)]
pub(crate) struct Condition<'a> {
    pub(crate) pattern: Option<&'a Pattern<'a>>,
    pub(crate) value: &'a Expr<'a>,
}

#[derive(Clone, Copy)]
pub(crate) struct Arm<'a> {
    pub(crate) pattern: &'a Pattern<'a>,
    pub(crate) guard: Option<&'a Expr<'a>>,
    pub(crate) body: &'a Expr<'a>,
}

#[derive(Clone, Copy)]
pub(crate) struct SelectArm<'a> {
    pub(crate) pattern: Option<&'a Pattern<'a>>,
    /// The `else` arm has none.
    pub(crate) operation: Option<&'a Expr<'a>>,
    pub(crate) guard: Option<&'a Expr<'a>>,
    pub(crate) body: &'a Expr<'a>,
    /// The span of what stands before the `=>`.
    pub(crate) span: Span,
}

#[derive(Clone, Copy)]
pub(crate) struct Pattern<'a> {
    pub(crate) kind: PatternKind<'a>,
    pub(crate) span: Span,
}

#[derive(Clone, Copy)]
pub(crate) enum PatternKind<'a> {
    Wildcard,
    Literal(Literal<'a>),
    /// A binding, a constant, a struct or a variant, with what stands in parentheses after it.
    Path(&'a [Name<'a>], Option<&'a [FieldPattern<'a>]>),
    Tuple(&'a [&'a Pattern<'a>]),
    List(&'a [&'a Pattern<'a>]),
    /// `..` or `..name`, among fields or items.
    Rest(Option<Name<'a>>),
    /// Each end is a literal or a path.
    Range {
        from: &'a Pattern<'a>,
        to: &'a Pattern<'a>,
        inclusive: bool,
    },
    Or(&'a [&'a Pattern<'a>]),
}

#[derive(Clone, Copy)]
pub(crate) struct FieldPattern<'a> {
    pub(crate) label: Option<Name<'a>>,
    pub(crate) pattern: &'a Pattern<'a>,
}

impl<'a> Function<'a> {
    /// Returns a function that has no parameters, no type parameters and no marks.
    pub(crate) fn bare(kind: FunctionKind, name: Name<'a>, body: &'a Expr<'a>) -> Function<'a> {
        Function {
            public: false,
            private: false,
            kind,
            name,
            generics: &[],
            parameters: &[],
            result: None,
            needs: &[],
            body: Some(body),
        }
    }
}

impl<'a> Declaration<'a> {
    /// Returns the fields of a struct, or of the variant with this index.
    pub(crate) fn fields(&self, variant: u32) -> &'a [Field<'a>] {
        match self.shape {
            Shape::Struct(fields) => fields,
            Shape::Enum(variants) => variants[variant as usize].fields,
            Shape::Handle => &[],
        }
    }
}

impl<'a> ExprKind<'a> {
    /// Visits the expressions directly inside this one, in source order.
    pub(super) fn for_each_child(&self, mut visit: impl FnMut(&'a Expr<'a>)) {
        use ExprKind::*;
        match *self {
            Literal(_) | Name(_) | Break(_) | Continue(_) => {}
            Interpolation(items) | Tuple(items) | List(items) => {
                for child in items.iter().copied() {
                    visit(child);
                }
            }
            Map(entries) => {
                for child in entries.iter().flat_map(|&(key, value)| [key, value]) {
                    visit(child);
                }
            }
            Closure(closure) => visit(closure.body),
            Member(only, _) | Unary(_, only) | Loop(only) | Throw(only) | Yield(only) => visit(only),
            Spawn(only) | SpawnBlock(only) | Formatted(only, _) | Inout(only) | Labelled(_, only) => visit(only),
            Return(value) => {
                if let Some(child) = value {
                    visit(child);
                }
            }
            Index(a, b) | Binary(_, a, b) | Assign(_, a, b) | Range { from: a, to: b, .. } | For(_, a, b) => {
                for child in [a, b] {
                    visit(child);
                }
            }
            While(condition, body) => {
                for child in [condition.value, body] {
                    visit(child);
                }
            }
            If(condition, then, otherwise) => {
                for child in [condition.value, then].into_iter().chain(otherwise) {
                    visit(child);
                }
            }
            Try(body, clauses) => {
                visit(body);
                for child in clauses.iter().flat_map(|clause| [clause.guard, Some(clause.body)]).flatten() {
                    visit(child);
                }
            }
            Call(callee, arguments) => {
                visit(callee);
                for child in arguments.iter().map(|argument| argument.value) {
                    visit(child);
                }
            }
            Block(statements, last) => {
                for child in statements.iter().flat_map(Statement::children).flatten().chain(last) {
                    visit(child);
                }
            }
            Match(value, arms) => {
                visit(value);
                for child in arms.iter().flat_map(|arm| [arm.guard, Some(arm.body)]).flatten() {
                    visit(child);
                }
            }
            Select(arms) => {
                for child in arms.iter().flat_map(|arm| [arm.operation, arm.guard, Some(arm.body)]).flatten() {
                    visit(child);
                }
            }
        }
    }
}

impl<'a> Statement<'a> {
    fn children(&self) -> [Option<&'a Expr<'a>>; 2] {
        match *self {
            Statement::Let(binding) => [Some(binding.value), binding.otherwise],
            Statement::Defer(_, value) | Statement::Expr(value) => [Some(value), None],
        }
    }
}

impl BinaryOperator {
    pub(crate) fn symbol(self) -> &'static str {
        use BinaryOperator::*;
        match self {
            Add => "+",
            Subtract => "-",
            Multiply => "*",
            Divide => "/",
            Remainder => "%",
            ShiftLeft => "<<",
            ShiftRight => ">>",
            BitAnd => "&",
            BitXor => "^",
            BitOr => "|",
            OrElse => "??",
            Equal => "==",
            NotEqual => "!=",
            Less => "<",
            LessOrEqual => "<=",
            Greater => ">",
            GreaterOrEqual => ">=",
            And => "&&",
            Or => "||",
        }
    }
}
