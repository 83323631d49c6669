//! Says why the parser stopped, in a user's words, and knows the habits that people bring from other languages.

use super::lexer::foreign_character;
use super::token::{Lexeme, Token};
use crate::diagnostic::Diagnostic;
use crate::source::Span;

pub(super) struct Failure<'a> {
    pub(super) text: &'a str,
    pub(super) base: u32,
    pub(super) lexemes: &'a [Lexeme],
    /// The token that does not fit, or the number of tokens if the file ends too soon.
    pub(super) at: usize,
    /// The terminals of the grammar that would fit.
    pub(super) expected: &'a [&'a str],
}

impl Failure<'_> {
    pub(super) fn explain(&self) -> Diagnostic {
        let Some(found) = self.lexemes.get(self.at) else { return self.early_end() };
        if self.lacks_semicolon() {
            let end = self.lexemes[self.at - 1].span.end;
            return Diagnostic::error("expected `;` after this statement", Span::new(end, end)).label("add `;` here");
        }
        let word = self.word(0);
        if found.token == Token::Invalid
            && let Some((offset, character)) = foreign_character(word)
        {
            let start = found.span.start + offset as u32;
            let shown = if character.is_ascii_graphic() || character.is_alphanumeric() {
                format!("`{character}`")
            } else {
                format!("U+{:04X}", u32::from(character))
            };
            let span = Span::new(start, start + character.len_utf8() as u32);
            return Diagnostic::error(format!("unexpected character {shown}"), span).maybe_help(self.habit());
        }
        let shown = match found.token {
            Token::String | Token::RawString | Token::StringHead => "a string".into(),
            Token::StringMiddle | Token::StringTail => "`}`".into(),
            Token::Format => "`:`".into(),
            _ => format!("`{word}`"),
        };
        let error = Diagnostic::error(format!("expected {}, found {shown}", self.wanted()), found.span);
        let is_unbalanced = found.token.closes() || found.token == Token::Semicolon;
        match self.open_bracket().filter(|open| is_unbalanced && open.token != Token::OpenBrace) {
            Some(open) if !self.expects("return") => error.also(open.span, "this is still open"),
            _ => error,
        }
        .maybe_help(self.habit())
    }

    /// Whether a statement could end before the token, which starts another on a new line.
    pub(super) fn lacks_semicolon(&self) -> bool {
        use Token::*;
        let Some(next) = self.token(0) else { return false };
        let goes_on =
            matches!(next, Invalid | Else | LetElse | Catch | OpenBrace | CloseParen | CloseBracket | Comma | Dot);
        let after_signature = self.expects("where");
        self.expects(";")
            && !(self.expects("let") || goes_on || after_signature)
            && (self.starts_line(self.at) || next == CloseBrace)
    }

    pub(super) fn starts_line(&self, index: usize) -> bool {
        index == 0 || self.slice(self.lexemes[index - 1].span.end, self.lexemes[index].span.start).contains('\n')
    }

    pub(super) fn is_at_margin(&self, index: usize) -> bool {
        self.slice(self.base, self.lexemes[index].span.start).ends_with('\n')
    }

    fn slice(&self, start: u32, end: u32) -> &str {
        &self.text[(start - self.base) as usize..(end - self.base) as usize]
    }

    fn lexeme(&self, distance: isize) -> Option<&Lexeme> {
        self.lexemes.get(self.at.checked_add_signed(distance)?)
    }

    fn token(&self, distance: isize) -> Option<Token> {
        self.lexeme(distance).map(|lexeme| lexeme.token)
    }

    fn word(&self, distance: isize) -> &str {
        self.lexeme(distance).map_or("", |lexeme| self.slice(lexeme.span.start, lexeme.span.end))
    }

    fn expects(&self, terminal: &str) -> bool {
        self.expected.contains(&terminal)
    }

    fn open_bracket(&self) -> Option<Lexeme> {
        let mut open = Vec::new();
        for lexeme in &self.lexemes[..self.at] {
            if lexeme.token.opens() {
                open.push(*lexeme);
            } else if lexeme.token.closes() {
                open.pop();
            }
        }
        open.pop()
    }

    fn is_in_enum(&self) -> bool {
        let item = self.lexemes[..self.at].iter().rfind(|lexeme| lexeme.token.starts_item());
        item.is_some_and(|lexeme| lexeme.token == Token::Enum)
    }

    fn early_end(&self) -> Diagnostic {
        if let Some(open) = self.open_bracket() {
            let bracket = self.slice(open.span.start, open.span.end);
            return Diagnostic::error(format!("this `{bracket}` is never closed"), open.span)
                .label("expected its closing bracket before the end of the file");
        }
        let end = self.lexemes.last().map_or(self.base, |last| last.span.end);
        Diagnostic::error(format!("expected {}, found the end of the file", self.wanted()), Span::new(end, end))
    }

    /// What would fit, with each family of tokens as one word.
    fn wanted(&self) -> String {
        const ENDINGS: [&str; 9] = [";", ",", ")", "]", "}", "{", "=>", ":", "string tail"];
        let (family, others): (Option<&str>, &[&str]) = match () {
            _ if self.expects("import") => return "an item, such as `fn`, `struct`, `enum` or `const`".into(),
            _ if self.expects("defer") => (Some("a statement"), &["}"]),
            _ if self.expects("break") => (Some("an expression"), &[")", "]"]),
            _ if self.expects("true") => (Some("a pattern"), &[")", "}"]),
            _ if self.expects("name") && self.expects("pausable") => (Some("a type"), &[")"]),
            _ if self.expects("*") => (None, &ENDINGS),
            _ => (None, self.expected),
        };
        let listed = others.iter().filter(|terminal| self.expects(terminal)).filter_map(|&terminal| match terminal {
            "joined >" | "where" | "else arm" | "string middle" | "let else" | "format" | "pausable?" | "priv" => None,
            ".." | "..=" => None,
            // These would make a label of a name, and give a parameter a default.
            ":" if self.expects(";") && self.expects("*") => None,
            "=" if self.expects(")") => None,
            "as" if self.expects(",") || self.expects("{") && self.is_in_enum() => None,
            ";" if self.expects("where") => None,
            // These would go on with a name that is complete as it is.
            "." | "<" | "(" | "|" if self.expects(".") => None,
            "name" => Some("a name".into()),
            "int" => Some("a number".into()),
            "string" => Some("a string".into()),
            "string tail" => Some("`}`".into()),
            _ => Some(format!("`{terminal}`")),
        });
        let mut words: Vec<String> = family.map(String::from).into_iter().chain(listed).collect();
        match words.pop() {
            Some(last) if words.is_empty() => last,
            Some(last) => format!("{} or {last}", words.join(", ")),
            None => "an operator".into(),
        }
    }

    /// The kl form of what the tokens around the error would mean in another language.
    fn habit(&self) -> Option<String> {
        let (before, found, after) = (self.word(-1), self.word(0), self.word(1));
        let is_name = |distance| self.token(distance) == Some(Token::Name);
        let is_string = |distance| matches!(self.token(distance), Some(Token::String | Token::StringHead));
        let open = self.open_bracket().map(|open| open.token);
        let advice = match (before, found) {
            ("mut", _) if self.word(-2) == "let" => "write `var` for a variable that can change, not `let mut`",
            ("mut", _) | (_, "mut") => "write `inout` for a parameter that the function changes",
            ("async", _) | (_, "async") => "write `pausable fn` for a function that waits, and `spawn` to start a task",
            ("await", _) => "there is no `await`: call a `pausable` function like any other, or `join()` a task",
            (_, "def" | "func" | "function" | "fun") => "a function starts with `fn`",
            (_, "typedef" | "using" | "alias") => "write `type Name = …;`",
            ("private" | "protected", _) => "write `priv` to hide a field or a method from other files",
            (_, "priv") if self.expects("import") => "an item is hidden from other files unless it is `pub`",
            (_, "pausable?") if !self.expects("*") => {
                "`pausable?` marks the type of a parameter: `fn each(f: pausable? fn(int))`"
            }
            (_, "type") if self.expects("defer") => "an item stands only at the top level; is a `}` missing above?",
            (_, "class" | "interface" | "trait" | "type") => {
                "declare a `struct` or an `enum`, with methods in an `impl`"
            }
            (_, "use" | "from" | "require" | "include") => "write `import time;` or `import \"./file.kl\" as file;`",
            ("elif" | "elsif" | "elseif", _) => "write `else if`",
            ("switch" | "case", _) => "write `match value { pattern => result, _ => other }`",
            ("new", _) if is_name(0) => "there is no `new`: write `Point(x: 1)` or `Mailbox.new()`",
            ("go", _) => "write `spawn` to start a task",
            ("raise", _) => "write `throw`",
            ("not", _) => "write `!`",
            (_, "and") => "write `&&`",
            (_, "or") => "write `||`",
            (_, "as") if !self.expects("as") => "there are no casts: use `to_float()`, `to_int()` or `str(value)`",
            ("finally", _) | (_, "finally") => "write `defer { … }` before the code that it cleans up after",
            (_, "." | "(") if self.word(-2) == "catch" => {
                "a `catch` takes no pattern: write `catch e: Type { match e { … } }`, or add a guard with `if`"
            }
            ("catch", _) => "write `catch e { … }`, `catch e: Type { … }` or `catch _ { … }`",
            _ if self.expects("as") && self.token(-1) == Some(Token::String) => {
                "give the module a name: `import \"./file.kl\" as file;`, or list its names: `{ Item }`"
            }
            (_, "{") if self.word(-1) == "import" => "the names come last: `import \"./file.kl\" { Item };`",
            (_, "else") => "an `else` follows the body of an `if`, or the value in `let Some(x) = option else { … };`",
            ("else", _) if self.token(-1) == Some(Token::LetElse) => {
                "the `else` of a `let` takes a block: `else { return; };`"
            }
            ("break" | "continue", "'") => "a label has no `'`: write `outer: for …` and `break outer;`",
            (_, "'") if self.word(2) == ":" => "a label has no `'`: write `outer: for …` and `break outer;`",
            ("break", _) => "`break` takes no value; set a `var`, or `return` from a function",
            (":", "=") => "declare a variable with `let name = …` or `var name = …`",
            (":", _) if self.expects("loop") && !self.expects("break") => {
                "only a loop can have a label; a variable is declared with `let name: Type = …`"
            }
            (_, "?") if after == "." => "there is no `?.`: write `option.map(fn(it) { it.field })`, or use `??`",
            (_, ".") if before == ".." => "write `..`, with two dots",
            ("f", _) if is_string(0) => "any string can hold values: `\"sum: ${a + b}\"`",
            (_, "?") if !self.expects("*") => "an optional type is written `Option<int>`",
            (_, "'" | "`" | "“" | "”") => "a string is written in double quotes, as in `\"a\"`",
            (_, "#") => "a comment starts with `//`",
            (_, "?") => {
                "errors pass up by themselves; for a choice write `if c { a } else { b }`, or `option ?? other`"
            }
            (_, ":") if after == ":" => "write `.` instead of `::`",
            (_, "~") => "to flip every bit, write `x ^ -1`",
            (_, ":") if after == "=" => "declare a variable with `let name = …` or `var name = …`",
            ("+", "+") => "write `+= 1`",
            ("-", ";") if self.word(-2) == "-" => "write `-= 1`",
            ("*", "*") => "write `a.pow(b)`",
            ("==" | "!=", "=") => "write `==` or `!=`",
            ("&" | "|" | "^" | "<<", "=") => "write the operation out, as in `a = a | b`",
            (_, "!") if is_name(-1) && after == "(" => "there are no macros: write `print(\"${value}\")`",
            (_, "|" | "||") if self.expects("break") => "a closure is written `fn(x) { x + 1 }`",
            (_, "=>") if self.expects("*") => "a closure is written `fn(x) { x + 1 }`; arms are separated by `,`",
            (_, "=>") if self.expects(";") => "a closure is written `fn(x) { x + 1 }`",
            (_, ":") if is_string(-1) && self.word(-2) == "{" => {
                "a map is written `[\"a\": 1]`, or `[:]` if it is empty"
            }
            (_, ":") if open == Some(Token::OpenBracket) && !self.expects(",") => {
                "for a part of a list or a string use `slice(from, to)`"
            }
            (_, ":") if self.expects(">") && !self.expects("*") => {
                "a type parameter has no bounds, and there are no traits: pass a struct of closures"
            }
            (_, "{") if self.is_in_enum() => "the fields of a variant stand in parentheses: `Circle(radius: float)`",
            (_, ":") if self.expects("{") && self.expects("*") => "a body stands in braces: `{ … }`",
            (_, "in") if self.expects("*") => "write `items.contains(item)`",
            (_, ",") if self.expects("in") => "a tuple pattern has parentheses: `for (key, value) in map`",
            (">", ".") => "a type takes no arguments here; write `let name: Mailbox<int> = Mailbox.new();`",
            (".", _) if self.token(-2) == Some(Token::Int) => "a `float` has digits on both sides of its point: `1.0`",
            (_, ".") if self.expects("break") && self.token(1) == Some(Token::Int) => {
                "a `float` has digits on both sides of its point: `0.5`"
            }
            (".." | "..=", _) | (_, ".." | "..=") if open == Some(Token::OpenBracket) && self.expects("break") => {
                "for a part of a list or a string use `slice(from, to)`"
            }
            (".." | "..=", _) | (_, ".." | "..=") if self.expects("true") => {
                "a range has both ends, as in `1..=9`; in a `match`, an open one is a guard: `n if n < 5 => …`"
            }
            (_, "@") if after == ".." => "the rest of a list is bound with `..rest`",
            (_, "@") if is_name(-1) => "bind a name, and test it in a guard: `n if n < 5 => …`",
            (_, "is" | "instanceof") => "a pattern tests for a variant: `if let Role.Leader(..) = role { … }`",
            (_, "|" | ",") if self.word(-2) == ":" && self.word(-4) == "catch" => "write a `catch` for each type",
            (_, "let") if before == "&&" => {
                "a condition has only one `let`, at its start: nest another `if`, or match a tuple"
            }
            (_, "[") if after == "]" && !self.expects("*") => "a list type is written `List<int>`",
            ("int" | "float" | "double" | "bool" | "string" | "auto" | "val", _) if is_name(0) && after == "=" => {
                "declare a variable with `let name = …` or `var name = …`"
            }
            (_, "const") if self.expects("defer") => "a `const` stands only at the top level; here write `let`",
            (_, "=") if open == Some(Token::OpenParen) && self.expects(":") && self.expects("*") => {
                "a field or an argument is named as in `name: value`, and `==` compares"
            }
            (_, "&") => "there are no references: pass the value, or write `inout` to let a function change it",
            (_, "{") if is_name(-1) && before.starts_with(char::is_uppercase) && !self.expects("{") => {
                return Some(format!("a struct is built with parentheses: `{before}(field: value)`"));
            }
            (_, "{") if self.expects("break") => "a block is not an operand; a map is written `[\"a\": 1]` or `[:]`",
            (_, "[") if self.expects("pausable") && !self.expects("break") => "a list type is written `List<int>`",
            (":", "inout") => "`inout` stands before the name: `inout items: List<int>`",
            (_, ":") if before == ")" && self.expects("->") => "a result type follows `->`",
            ("fn", _) if is_name(0) => {
                "a named function stands only at the top level: close the block above, or write `let f = fn(x) { … };`"
            }
            (_, "let" | "var") if self.expects("import") => {
                "at the top level write `const`; variables live in functions"
            }
            _ if self.expects("import") && is_name(0) => "statements belong in a function, such as `fn main() { … }`",
            (_, "struct" | "enum" | "impl" | "import" | "pub") if self.expects("defer") => {
                "an item stands only at the top level; is a `}` missing above?"
            }
            (_, "pub") if self.expects("name") => {
                "the fields of a `pub` type are public, unless they are marked `priv`"
            }
            ("for", "let" | "var") | ("(", "let" | "var") => "a loop is written `for i in 0..n { … }`",
            (_, "=") if self.expects("*") => "`=` assigns, and is a statement; `==` compares",
            (_, ";") if self.expects("=") && !self.expects("*") => "a variable needs a first value: `var name = …;`",
            (_, "." | "??" | "+" | "*" | "/" | "==" | "&&") if before == "}" => {
                "at the start of a statement this ends at its `}`; put it in parentheses"
            }
            _ if self.expects("{") && (before == "defer" || self.expects("*")) && is_word(found) => {
                "a body stands in braces, even if it is one statement"
            }
            _ if self.expects("name") && !self.expects("break") && !is_name(0) && is_word(found) => {
                return Some(format!("`{found}` is a keyword, so it cannot be a name"));
            }
            _ => return None,
        };
        Some(advice.into())
    }
}

fn is_word(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_lowercase())
}
