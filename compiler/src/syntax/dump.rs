//! Prints syntax trees, one node a line, for `--dump=ast`.

use std::path::Path;

use bumpalo::Bump;

use super::ast::*;
use super::imports::{Loaded, load};
use super::library::Extent;
use super::loader::Loader;
use crate::diagnostic::Diagnostic;
use crate::source::{ModuleKind, Sources};
use crate::stack::deeper;

/// Deeper nodes are indented no further, or the text of a long chain would grow with its square.
const DEEPEST_INDENT: usize = 64;

/// The items of the user's files, or those that `only` names, which may be in the library.
pub(crate) fn dump(
    root: &Path,
    loader: &dyn Loader,
    sources: &mut Sources,
    only: Option<&str>,
) -> Result<String, Vec<Diagnostic>> {
    let arena = Bump::new();
    let mut printer = Printer { text: String::new() };
    let Loaded { mut modules, library, .. } = load(&arena, root, loader, sources)?;
    library.parse(&arena, Extent::Whole, &mut modules)?;
    for module in modules {
        let prefix = module.name.map(|name| format!("{name}.")).unwrap_or_default();
        let is_shown = |name: &str| only.map_or(module.kind == ModuleKind::Script, |only| only == name);
        for item in module.items {
            let owner = if let Item::Impl(block) = item { format!("{}.", block.name.text) } else { String::new() };
            let parts = match item {
                Item::Impl(block) => block.functions.iter().map(|&function| Item::Function(function)).collect(),
                other => vec![other],
            };
            for part in parts {
                let name = format!("{prefix}{owner}{}", name_of(part));
                if is_shown(&name) {
                    printer.item(&name, part);
                }
            }
        }
    }
    match only {
        Some(name) if printer.text.is_empty() => Err(vec![Diagnostic::unplaced(format!("no item is named `{name}`"))]),
        _ => Ok(printer.text),
    }
}

fn name_of(item: Item<'_>) -> &str {
    match item {
        Item::Import(import) => import.alias.unwrap_or(import.target).text,
        Item::Alias(Alias { name, .. })
        | Item::Constant(Constant { name, .. })
        | Item::Declaration(Declaration { name, .. })
        | Item::Impl(Impl { name, .. })
        | Item::Function(Function { name, .. })
        | Item::Test(Function { name, .. }) => name.text,
    }
}

struct Printer {
    text: String,
}

impl Printer {
    fn line(&mut self, depth: usize, text: &str) {
        self.text.extend(std::iter::repeat_n("  ", depth.min(DEEPEST_INDENT)));
        self.text.extend([text, "\n"]);
    }

    fn node<'a>(&mut self, depth: usize, text: &str, children: impl IntoIterator<Item = &'a Expr<'a>>) {
        self.line(depth, text);
        for child in children {
            self.expr(depth + 1, child);
        }
    }

    fn item(&mut self, name: &str, item: Item<'_>) {
        match item {
            Item::Import(import) => {
                let alias = import.alias.map(|_| format!(" as {name}")).unwrap_or_default();
                let names = enclosed(" { ", import.names.iter().map(|name| name.text.into()), " }");
                self.line(0, &format!("import {}{alias}{names}", import.target.text));
            }
            Item::Alias(alias) => {
                let (public, generics) = (word(alias.public, "pub "), generics(alias.generics));
                self.line(0, &format!("{public}type {name}{generics} = {}", ty(alias.ty)));
            }
            Item::Constant(constant) => {
                let text = format!("{}const {name}{}", word(constant.public, "pub "), typed(": ", constant.ty));
                self.node(0, &text, [constant.value]);
            }
            Item::Declaration(declaration) => self.declaration(name, declaration),
            Item::Impl(_) => {}
            Item::Test(test) => self.node(0, &format!("test {name:?}"), test.body),
            Item::Function(function) => {
                let kind = match function.kind {
                    FunctionKind::Plain => "fn",
                    FunctionKind::Pausable => "pausable fn",
                    FunctionKind::Generator => "gen fn",
                };
                let (public, generics) = (word(function.public, "pub "), generics(function.generics));
                let signature = signature(function.parameters, function.result);
                self.line(0, &format!("{}{public}{kind} {name}{generics}{signature}", word(function.private, "priv ")));
                for parameter in function.parameters.iter().filter(|parameter| parameter.default.is_some()) {
                    self.node(1, &format!("default {}", parameter.name.text), parameter.default);
                }
                if let Some(body) = function.body {
                    self.expr(1, body);
                }
            }
        }
    }

    fn declaration(&mut self, name: &str, declaration: &Declaration<'_>) {
        let keyword = if matches!(declaration.shape, Shape::Enum(_)) { "enum" } else { "struct" };
        let (public, generics) = (word(declaration.public, "pub "), generics(declaration.generics));
        self.line(0, &format!("{public}{keyword} {name}{generics}{}", data_name(declaration.tag_member)));
        match declaration.shape {
            Shape::Struct(fields) => self.fields(1, fields),
            Shape::Enum(variants) => {
                for variant in variants {
                    let (unnamed, named): (Vec<Field<'_>>, Vec<Field<'_>>) =
                        variant.fields.iter().partition(|field| field.name.text.is_empty());
                    let types = enclosed("(", unnamed.iter().map(|field| ty(field.ty)), ")");
                    self.line(1, &format!("{}{types}{}", variant.name.text, data_name(variant.data_name)));
                    self.fields(2, &named);
                }
            }
            Shape::Handle => {}
        }
    }

    fn fields(&mut self, depth: usize, fields: &[Field<'_>]) {
        for field in fields {
            let name = format!("{}{}", word(field.private, "priv "), field.name.text);
            self.node(depth, &format!("{name}: {}{}", ty(field.ty), data_name(field.data_name)), field.default);
        }
    }

    fn expr(&mut self, depth: usize, expr: &Expr<'_>) {
        self.line(depth, &heading(expr.kind));
        deeper(|| self.children(depth + 1, expr));
    }

    fn children(&mut self, depth: usize, expr: &Expr<'_>) {
        match expr.kind {
            ExprKind::Block(statements, last) => {
                for statement in statements {
                    self.statement(depth, statement);
                }
                if let Some(last) = last {
                    self.expr(depth, last);
                }
            }
            ExprKind::Call(callee, arguments) => {
                self.expr(depth, callee);
                for argument in arguments {
                    match argument.label {
                        Some(label) => self.node(depth, &format!("{}:", label.text), [argument.value]),
                        None if argument.inout => self.node(depth, "inout", [argument.value]),
                        None if argument.is_base => self.node(depth, "..", [argument.value]),
                        None => self.expr(depth, argument.value),
                    }
                }
            }
            ExprKind::Match(value, arms) => {
                self.expr(depth, value);
                for arm in arms {
                    let text = format!("arm {}{}", pattern(arm.pattern), word(arm.guard.is_some(), " if"));
                    self.node(depth, &text, arm.guard.into_iter().chain([arm.body]));
                }
            }
            ExprKind::Select(arms) => {
                for arm in arms {
                    let kind = if arm.operation.is_some() { "arm" } else { "else" };
                    let text = format!("{kind}{}{}", binding(arm.pattern), word(arm.guard.is_some(), " if"));
                    self.node(depth, &text, [arm.operation, arm.guard, Some(arm.body)].into_iter().flatten());
                }
            }
            ExprKind::For(_, &Expr { kind: ExprKind::Range { from, to, .. }, .. }, body) => {
                for child in [from, to, body] {
                    self.expr(depth, child);
                }
            }
            other => other.for_each_child(|child| self.expr(depth, child)),
        }
    }

    fn statement(&mut self, depth: usize, statement: &Statement<'_>) {
        match *statement {
            Statement::Let(binding) => {
                let keyword = if binding.mutable { "var" } else { "let" };
                let text = format!("{keyword} {}{}", pattern(binding.pattern), typed(": ", binding.ty));
                let text = text + word(binding.otherwise.is_some(), " else");
                self.node(depth, &text, [binding.value].into_iter().chain(binding.otherwise));
            }
            Statement::Defer(_, body) => self.node(depth, "defer", [body]),
            Statement::Expr(value) => self.node(depth, "statement", [value]),
        }
    }
}

fn heading(kind: ExprKind<'_>) -> String {
    match kind {
        ExprKind::Literal(value) => literal(value),
        ExprKind::Interpolation(_) => "interpolation".into(),
        ExprKind::Formatted(_, (format, _)) => format!("format :{format}"),
        ExprKind::Range { inclusive, .. } => format!("range ..{}", word(inclusive, "=")),
        ExprKind::Inout(_) => "inout".into(),
        ExprKind::Labelled(label, _) => format!("label {}", label.text),
        ExprKind::Name(name) => format!("name {name}"),
        ExprKind::Tuple(_) => "tuple".into(),
        ExprKind::List(_) => "list".into(),
        ExprKind::Map(_) => "map".into(),
        ExprKind::Closure(closure) => {
            format!("{}fn{}", word(closure.pausable, "pausable "), signature(closure.parameters, closure.result))
        }
        ExprKind::Member(_, name) => format!("member {}", name.text),
        ExprKind::Index(..) => "index".into(),
        ExprKind::Call(..) => "call".into(),
        ExprKind::Unary(UnaryOperator::Negate, _) => "unary -".into(),
        ExprKind::Unary(UnaryOperator::Not, _) => "unary !".into(),
        ExprKind::Binary(operator, ..) => format!("binary {}", operator.symbol()),
        ExprKind::Assign(operator, ..) => format!("assign {}=", operator.map_or("", BinaryOperator::symbol)),
        ExprKind::Block(..) => "block".into(),
        ExprKind::If(condition, ..) => format!("if{}", binding(condition.pattern)),
        ExprKind::Match(..) => "match".into(),
        ExprKind::While(condition, _) => format!("while{}", binding(condition.pattern)),
        ExprKind::Loop(_) => "loop".into(),
        ExprKind::For(each, &Expr { kind: ExprKind::Range { inclusive, .. }, .. }, _) => {
            format!("for {} in ..{}", pattern(each), word(inclusive, "="))
        }
        ExprKind::For(each, ..) => format!("for {} in", pattern(each)),
        ExprKind::Break(label) => label.map_or("break".into(), |label| format!("break {}", label.text)),
        ExprKind::Continue(label) => label.map_or("continue".into(), |label| format!("continue {}", label.text)),
        ExprKind::Return(_) => "return".into(),
        ExprKind::Throw(_) => "throw".into(),
        ExprKind::Yield(_) => "yield".into(),
        ExprKind::Try(_, clauses) => {
            let each = |it: &Catch<'_>| {
                format!("catch {}{}{}", it.name.text, typed(": ", it.ty), word(it.guard.is_some(), " if"))
            };
            format!("try {}", list(clauses.iter().map(each)))
        }
        ExprKind::Spawn(_) | ExprKind::SpawnBlock(_) => "spawn".into(),
        ExprKind::Select(_) => "select".into(),
    }
}

fn word(present: bool, text: &str) -> &str {
    if present { text } else { "" }
}

fn list(parts: impl Iterator<Item = String>) -> String {
    Vec::from_iter(parts).join(", ")
}

/// A list in brackets, or nothing if it is empty.
fn enclosed(open: &str, parts: impl ExactSizeIterator<Item = String>, close: &str) -> String {
    if parts.len() == 0 { String::new() } else { format!("{open}{}{close}", list(parts)) }
}

fn data_name(name: Option<Name<'_>>) -> String {
    name.map(|name| format!(" as {:?}", name.text)).unwrap_or_default()
}

fn generics(names: &[Name<'_>]) -> String {
    enclosed("<", names.iter().map(|name| name.text.into()), ">")
}

fn signature(parameters: &[Parameter<'_>], result: Option<&Type<'_>>) -> String {
    let each = |it: &Parameter<'_>| {
        let name = it.pattern.map_or(it.name.text.into(), pattern);
        format!("{}{name}{}", word(it.inout, "inout "), typed(": ", it.ty))
    };
    format!("({}){}", list(parameters.iter().map(each)), typed(" -> ", result))
}

fn typed(sign: &str, written: Option<&Type<'_>>) -> String {
    written.map(|written| format!("{sign}{}", ty(written))).unwrap_or_default()
}

fn ty(written: &Type<'_>) -> String {
    match written.kind {
        TypeKind::Named { module, name, arguments } => {
            let module = module.map(|module| format!("{}.", module.text)).unwrap_or_default();
            format!("{module}{}{}", name.text, enclosed("<", arguments.iter().map(|argument| ty(argument)), ">"))
        }
        TypeKind::Tuple(parts) => format!("({})", list(parts.iter().map(|part| ty(part)))),
        TypeKind::Function { pausing, parameters, result } => {
            let parameters = parameters.iter().map(|&(inout, each)| format!("{}{}", word(inout, "inout "), ty(each)));
            format!("{}({}){}", pausing.keywords(), list(parameters), typed(" -> ", result))
        }
    }
}

fn literal(value: Literal<'_>) -> String {
    match value {
        Literal::Int { negative, magnitude } => format!("{}{magnitude}", word(negative, "-")),
        Literal::Float(value) => format!("{value:?}"),
        Literal::Bool(value) => value.to_string(),
        Literal::String(text) => format!("{text:?}"),
    }
}

fn binding(written: Option<&Pattern<'_>>) -> String {
    written.map(|written| format!(" let {}", pattern(written))).unwrap_or_default()
}

fn pattern(written: &Pattern<'_>) -> String {
    match written.kind {
        PatternKind::Wildcard => "_".into(),
        PatternKind::Literal(value) => literal(value),
        PatternKind::Path(path, fields) => {
            let label = |field: &FieldPattern<'_>| field.label.map(|it| format!("{}: ", it.text)).unwrap_or_default();
            let fields = fields.map(|all| format!("({})", list(all.iter().map(|it| label(it) + &pattern(it.pattern)))));
            Vec::from_iter(path.iter().map(|name| name.text)).join(".") + &fields.unwrap_or_default()
        }
        PatternKind::List(items) => format!("[{}]", list(items.iter().map(|item| pattern(item)))),
        PatternKind::Rest(name) => format!("..{}", name.map_or("", |name| name.text)),
        PatternKind::Range { from, to, inclusive } => {
            format!("{}..{}{}", pattern(from), word(inclusive, "="), pattern(to))
        }
        PatternKind::Tuple(parts) => format!("({})", list(parts.iter().map(|part| pattern(part)))),
        PatternKind::Or(alternatives) => Vec::from_iter(alternatives.iter().map(|each| pattern(each))).join(" | "),
    }
}
