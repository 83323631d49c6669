//! The tokens of the language. A token carries no text: its span finds that.

use logos::Logos;

use crate::source::Span;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Lexeme {
    pub(crate) token: Token,
    pub(crate) span: Span,
}

#[rustfmt::skip]
#[derive(Logos, Clone, Copy, Debug, PartialEq, Eq)]
#[logos(skip r"[ \t\r\n]+")]
#[logos(skip(r"//[^\n]*", allow_greedy = true))]
pub(crate) enum Token {
    /// The lexer checks characters outside ASCII against XID, which keeps this automaton small.
    #[regex(r"[a-zA-Z_\u{80}-\u{10FFFF}][a-zA-Z0-9_\u{80}-\u{10FFFF}]*", priority = 1)] Name,
    /// Takes any letters after the digits, so that `12px` is one bad number.
    #[regex(r"[0-9][0-9a-zA-Z_]*", priority = 1)] Int,
    #[regex(r"[0-9][0-9_]*(\.[0-9][0-9_]*([eE][+-]?[0-9]+)?|[eE][+-]?[0-9]+)", priority = 2)] Float,
    #[regex(r#"r"[^"]*""#)] RawString,
    /// The lexer extends this to a [`Token::RawString`], since an automaton cannot count the signs at its end.
    #[regex(r##"r#+""##)] RawStringStart,
    #[token("\"")] Quote,
    #[token("/*")] CommentStart,

    #[token("break")] Break,
    #[token("catch")] Catch,
    #[token("const")] Const,
    #[token("continue")] Continue,
    #[token("defer")] Defer,
    #[token("else")] Else,
    #[token("enum")] Enum,
    #[token("false")] False,
    #[token("fn")] Fn,
    #[token("for")] For,
    #[token("if")] If,
    #[token("impl")] Impl,
    #[token("import")] Import,
    #[token("in")] In,
    #[token("inout")] Inout,
    #[token("let")] Let,
    #[token("loop")] Loop,
    #[token("match")] Match,
    #[token("pausable")] Pausable,
    #[token("pausable?")] MaybePausable,
    #[token("pub")] Pub,
    #[token("return")] Return,
    #[token("select")] Select,
    #[token("self")] SelfValue,
    #[token("spawn")] Spawn,
    #[token("struct")] Struct,
    #[token("throw")] Throw,
    #[token("true")] True,
    #[token("try")] Try,
    #[token("var")] Var,
    #[token("while")] While,
    #[token("yield")] Yield,
    #[token("_")] Underscore,

    #[token("(")] OpenParen,
    #[token(")")] CloseParen,
    #[token("[")] OpenBracket,
    #[token("]")] CloseBracket,
    #[token("{")] OpenBrace,
    #[token("}")] CloseBrace,
    #[token(",")] Comma,
    #[token(";")] Semicolon,
    #[token(":")] Colon,
    #[token(".")] Dot,
    #[token("..")] Range,
    #[token("..=")] RangeInclusive,
    #[token("->")] Arrow,
    #[token("=>")] FatArrow,
    #[token("=")] Assign,
    #[token("+=")] PlusAssign,
    #[token("-=")] MinusAssign,
    #[token("*=")] StarAssign,
    #[token("/=")] SlashAssign,
    #[token("%=")] PercentAssign,
    #[token("+")] Plus,
    #[token("-")] Minus,
    #[token("*")] Star,
    #[token("/")] Slash,
    #[token("%")] Percent,
    #[token("!")] Bang,
    #[token("<<")] ShiftLeft,
    #[token("&")] Ampersand,
    #[token("^")] Caret,
    #[token("|")] Bar,
    #[token("??")] OrElse,
    #[token("==")] Equal,
    #[token("!=")] NotEqual,
    #[token("<")] Less,
    #[token("<=")] LessOrEqual,
    #[token(">")] Greater,
    #[token("&&")] And,
    #[token("||")] Or,

    /// A `>` with a `>` or `=` right after it: half of an operator, or the end of type arguments.
    GreaterJoined,
    /// An `else` before `=>`, which starts an arm of a `select` even where it follows an `if`.
    ElseArm,
    /// An `else` that follows no body of an `if`, and so can only belong to a `let`.
    LetElse,
    /// From the `:` in `${…}` up to the `}`.
    Format,
    /// A whole string with no `${…}`.
    String,
    /// From the opening quote to the first `${`.
    StringHead,
    /// From a `}` to the next `${`.
    StringMiddle,
    /// From the last `}` to the closing quote.
    StringTail,
    /// These are names, except where an item or a member has them.
    As, Gen, Priv, Test, Type, Where,
    /// No rule of the grammar takes it, so the parser reports it and recovers as from any other error.
    Invalid,
}

impl Token {
    pub(crate) fn opens(self) -> bool {
        matches!(self, Token::OpenParen | Token::OpenBracket | Token::OpenBrace | Token::StringHead)
    }

    pub(crate) fn closes(self) -> bool {
        matches!(self, Token::CloseParen | Token::CloseBracket | Token::CloseBrace | Token::StringTail)
    }

    pub(crate) fn depth_change(self) -> i32 {
        i32::from(self.opens()) - i32::from(self.closes())
    }

    pub(crate) fn starts_item(self) -> bool {
        use Token::*;
        matches!(self, Fn | Pausable | Gen | Pub | Struct | Enum | Impl | Import | Const | Test | Type)
    }
}
