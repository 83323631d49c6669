//! The types of generated programs.

use std::collections::BTreeMap;
use std::fmt;

use crate::marks::PAUSABLE;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Type {
    pub(crate) head: Head,
    pub(crate) arguments: Vec<Type>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Head {
    Int,
    Float,
    Bool,
    String,
    Bytes,
    List,
    Map,
    Set,
    Option,
    Tuple,
    Generator,
    /// Its last argument is the result. `inout` is about its first parameter.
    Function {
        pausable: bool,
        inout: bool,
    },
    /// A struct or an enum, by the seed of its program and its index there.
    Declared {
        program: u64,
        index: usize,
    },
    /// In a generic body this is `T`. In a signature, `A` stands for any type that can be sent, `O` for an ordered
    /// one, and another letter for data.
    Parameter(char),
}

pub(crate) type Bindings = BTreeMap<char, Type>;

pub(crate) const UNIT: Type = Type::simple(Head::Tuple);
pub(crate) const INT: Type = Type::simple(Head::Int);
pub(crate) const BOOL: Type = Type::simple(Head::Bool);
pub(crate) const STRING: Type = Type::simple(Head::String);
pub(crate) const T: Type = Type::simple(Head::Parameter('T'));

const NAMED: [(&str, Head); 10] = [
    ("int", Head::Int),
    ("float", Head::Float),
    ("bool", Head::Bool),
    ("string", Head::String),
    ("bytes", Head::Bytes),
    ("List", Head::List),
    ("Map", Head::Map),
    ("Set", Head::Set),
    ("Option", Head::Option),
    ("Generator", Head::Generator),
];

impl Type {
    pub(crate) const fn simple(head: Head) -> Type {
        Type { head, arguments: Vec::new() }
    }

    pub(crate) fn of(head: Head, arguments: impl IntoIterator<Item = Type>) -> Type {
        Type { head, arguments: arguments.into_iter().collect() }
    }

    /// Reads prefix notation, such as `Map T List int`. A pair is `Pair`, and a function of two parameters is `fn2`,
    /// with `!` if it takes the first as `inout` and `~` if it is pausable.
    pub(crate) fn parse(text: &str) -> Type {
        fn next<'a>(words: &mut impl Iterator<Item = &'a str>) -> Type {
            let word = words.next().unwrap();
            let (head, count) = match NAMED.iter().find(|(name, _)| *name == word) {
                Some(&(_, head @ (Head::Map | Head::Generator))) => (head, 2),
                Some(&(_, head @ (Head::List | Head::Set | Head::Option))) => (head, 1),
                Some(&(_, head)) => (head, 0),
                None if word == "()" => (Head::Tuple, 0),
                None if word == "Pair" => (Head::Tuple, 2),
                None if word.starts_with("fn") => {
                    let head = Head::Function { pausable: word.contains('~'), inout: word.contains('!') };
                    (head, word[2..3].parse::<usize>().unwrap() + 1)
                }
                None => (Head::Parameter(word.parse().unwrap()), 0),
            };
            Type { head, arguments: (0..count).map(|_| next(words)).collect() }
        }
        next(&mut text.split(' '))
    }

    pub(crate) fn mentions(&self, test: &impl Fn(Head) -> bool) -> bool {
        test(self.head) || self.arguments.iter().any(|argument| argument.mentions(test))
    }

    /// Whether it prints and compares by structure, and so alike in every run.
    pub(crate) fn is_data(&self) -> bool {
        !self.mentions(&|head| matches!(head, Head::Function { .. } | Head::Generator))
    }

    pub(crate) fn is_sendable(&self) -> bool {
        !self.mentions(&|head| head == Head::Generator)
    }

    /// Whether `T` is a part of it.
    pub(crate) fn is_generic(&self) -> bool {
        self.mentions(&|head| matches!(head, Head::Parameter(_)))
    }

    pub(crate) fn is_ordered(&self) -> bool {
        use Head::*;
        !self.mentions(&|head| !matches!(head, Int | Float | String | Bytes | List | Tuple))
    }

    pub(crate) fn size(&self) -> usize {
        1 + self.arguments.iter().map(Type::size).sum::<usize>()
    }

    /// Binds the parameters of this type so that it becomes `actual`, if that can be done.
    pub(crate) fn unify(&self, actual: &Type, bindings: &mut Bindings) -> bool {
        if let Head::Parameter(letter) = self.head {
            return actual.can_stand_for(letter) && bindings.entry(letter).or_insert_with(|| actual.clone()) == actual;
        }
        (self.head, self.arguments.len()) == (actual.head, actual.arguments.len())
            && self.arguments.iter().zip(&actual.arguments).all(|(own, actual)| own.unify(actual, bindings))
    }

    pub(crate) fn can_stand_for(&self, letter: char) -> bool {
        match letter {
            'A' => self.is_sendable(),
            'O' => self.is_ordered(),
            _ => self.is_data(),
        }
    }

    /// Replaces the outermost parts for which `change` gives something.
    pub(crate) fn rewrite(&self, change: &mut impl FnMut(&Type) -> Option<Type>) -> Type {
        change(self).unwrap_or_else(|| Type::of(self.head, self.arguments.iter().map(|each| each.rewrite(change))))
    }
}

pub(crate) fn commas(items: impl IntoIterator<Item = impl ToString>) -> String {
    Vec::from_iter(items.into_iter().map(|item| item.to_string())).join(", ")
}

pub(crate) fn tuple(items: Vec<impl ToString>) -> String {
    let end = if items.len() == 1 { "," } else { "" };
    format!("({}{end})", commas(items))
}

impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.head {
            Head::Tuple => return out.write_str(&tuple(self.arguments.iter().collect())),
            Head::Function { pausable, inout } => {
                let (result, parameters) = self.arguments.split_last().unwrap();
                let (kind, mode) = (if pausable { PAUSABLE } else { "" }, if inout { "inout " } else { "" });
                return write!(out, "{kind}fn({mode}{}) -> {result}", commas(parameters));
            }
            Head::Declared { program, index } => write!(out, "D{program}x{index}")?,
            Head::Parameter(letter) => write!(out, "{letter}")?,
            head => out.write_str(NAMED.iter().find(|named| named.1 == head).unwrap().0)?,
        }
        if self.arguments.is_empty() { Ok(()) } else { write!(out, "<{}>", commas(&self.arguments)) }
    }
}
