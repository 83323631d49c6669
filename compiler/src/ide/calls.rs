//! Finds the call whose arguments a cursor is in, and the parameter that it is at.

use std::ops::Range;

use super::describe::{Callable, Parameter};
use super::{Analysis, Description};
use crate::check::environment::index::{Meaning, TypeIn};
use crate::check::environment::items::Item;
use crate::check::environment::terms::Head;
use crate::syntax::{Lexeme, ModuleId, Token};
use crate::tree::{DeclarationKind, Type};

pub struct Call {
    /// The callee, with a signature of one line.
    pub callee: Description,
    /// The bytes of the signature for each parameter that takes an argument, which a receiver does not.
    pub parameters: Vec<Range<usize>>,
    /// An index into the parameters.
    pub active: Option<usize>,
}

/// A call in the tokens before a cursor.
pub(super) struct OpenCall<'l, 'a> {
    meaning: Meaning,
    pub(super) callable: Callable<'a>,
    /// Whether the first parameter is met by the value before the dot.
    has_receiver: bool,
    /// The tokens of each argument so far.
    pub(super) arguments: Vec<&'l [Lexeme]>,
}

impl<'a> Analysis<'a> {
    pub fn call_at(&self, offset: usize) -> Option<Call> {
        let OpenCall { meaning, callable, has_receiver, arguments } = self.open_call(self.absolute(offset))?;
        let mut start = callable.head.len() + "(".len();
        let range = |parameter: &Parameter<'_>| {
            let bytes = start..start + parameter.text.len();
            start = bytes.end + ", ".len();
            bytes
        };
        let skipped = usize::from(has_receiver);
        let parameters = Vec::from_iter(callable.parameters.iter().map(range).skip(skipped));
        let active = match self.label_of(arguments.last()?) {
            Some(label) => callable.parameters[skipped..].iter().position(|parameter| parameter.label == Some(label)),
            None => Some(arguments.len() - 1).filter(|&position| position < parameters.len()),
        };
        let callee = Description { signature: callable.joined(), ..self.describe(meaning, None) };
        Some(Call { callee, parameters, active })
    }

    pub(super) fn label_of(&self, argument: &[Lexeme]) -> Option<&str> {
        match argument {
            [name, Lexeme { token: Token::Colon, .. }, ..] => Some(self.sources.text(name.span)),
            _ => None,
        }
    }

    /// Returns the innermost call around an offset, unless a block lies between them.
    pub(super) fn open_call(&self, offset: u32) -> Option<OpenCall<'_, 'a>> {
        let lexemes = Some(&self.loaded.root_lexemes).filter(|_| self.module() == ModuleId::ROOT)?;
        let before = &lexemes[..lexemes.partition_point(|lexeme| lexeme.span.start < offset)];
        let (mut depth, mut end, mut arguments) = (0, before.len(), Vec::new());
        for (index, lexeme) in before.iter().enumerate().rev() {
            depth += lexeme.token.depth_change();
            if depth > 0 || depth == 0 && lexeme.token == Token::Comma {
                arguments.push(&before[index + 1..end]);
                end = index;
            }
            match (lexeme.token, &before[..index]) {
                _ if depth <= 0 => {}
                (Token::OpenBrace, _)
                | (_, [.., Lexeme { token: Token::Fn, .. }, Lexeme { token: Token::Name, .. }]) => {
                    return None;
                }
                (Token::OpenParen, callee @ [.., Lexeme { token: Token::Name, .. }]) => {
                    arguments.reverse();
                    return self.call_of(callee, arguments);
                }
                // This bracket is a part of an argument.
                _ => {
                    depth = 0;
                    arguments.clear();
                    end = before.len();
                }
            }
        }
        None
    }

    /// `callee` is all the tokens before the call's parenthesis.
    fn call_of<'l>(&self, callee: &[Lexeme], arguments: Vec<&'l [Lexeme]>) -> Option<OpenCall<'l, 'a>> {
        let (span, meaning) = self.occurrence_at(callee.last()?.span.start)?;
        let meaning =
            if let Meaning::Item(item) = meaning { Meaning::Item(self.items.behind_alias(item)) } else { meaning };
        let mut has_receiver = false;
        let callable = match meaning {
            Meaning::Item(Item::Function(id)) => {
                let owner = callee.iter().nth_back(2).and_then(|owner| self.occurrence_at(owner.span.start));
                let is_through_type = matches!(owner, Some((_, Meaning::Item(Item::Type(_) | Item::Alias(_)))));
                has_receiver = self.items.function(id).has_receiver() && !is_through_type;
                self.function(id)
            }
            Meaning::Item(Item::Variant(id, variant)) => self.constructor(id, variant),
            Meaning::Item(Item::Type(Head::Declared(id)))
                if self.items.declaration(id).kind == DeclarationKind::Struct =>
            {
                self.constructor(id, 0)
            }
            Meaning::Item(Item::Constant(id)) => {
                self.function_value(TypeIn { ty: *self.index.constants.get(&id)?, within: id })?
            }
            Meaning::Variable(declaration) => self.function_value(self.index.variables.get(&declaration)?.ty)?,
            Meaning::Field { .. } => self.function_value(*self.index.field_types.get(&span)?)?,
            Meaning::Item(_) | Meaning::TypeParameter(_) | Meaning::Loop(_) => return None,
        };
        Some(OpenCall { meaning, callable, has_receiver, arguments })
    }

    fn function_value(&self, TypeIn { ty, within }: TypeIn) -> Option<Callable<'a>> {
        let signature = self.terms.signature(ty)?;
        let parts = self.terms.parts(ty);
        let parameter = |&ty: &Type| Parameter { label: None, text: self.show(TypeIn { ty, within }) };
        let result = Some(signature.result).filter(|&result| self.terms.follow(result) != Type::UNIT);
        Some(Callable {
            head: signature.pausing.keywords().into(),
            parameters: parts[..signature.parameters.len()].iter().map(parameter).collect(),
            tail: result.map_or(String::new(), |ty| format!(" -> {}", self.show(TypeIn { ty, within }))),
        })
    }
}
