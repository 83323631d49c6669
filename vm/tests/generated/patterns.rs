//! Chooses a pattern for a type.

use crate::features::Feature;
use crate::pattern::Pattern;
use crate::types::{Head, INT, Type, commas};
use crate::writer::Writer;

/// What the names of a pattern stand for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mode {
    Value,
    Inout,
}

const INT_RANGES: [(&str, &str, &str); 6] = [
    ("1", "..=", "4"),
    ("0", "..", "5"),
    ("-7", "..", "1"),
    ("3", "..=", "3"),
    ("5", "..=", "9223372036854775807"),
    ("-9223372036854775807", "..", "2"),
];
const STRING_RANGES: [(&str, &str, &str); 3] =
    [("\"a\"", "..=", "\"f\""), ("\"\"", "..", "\"a\""), ("\"a longer text\"", "..=", "\"made at 5\"")];

/// Each of these methods declares the names of its pattern, as variables that cannot change.
impl Writer {
    pub(crate) fn name_pattern(&mut self, ty: &Type) -> Pattern {
        Pattern::name(&self.bind(ty))
    }

    /// A pattern that takes any value.
    pub(crate) fn total_pattern(&mut self, ty: &Type, mode: Mode) -> Pattern {
        let has_one_case = ty.head == Head::Tuple || self.variants(ty).len() == 1;
        if has_one_case && self.chance(60) {
            return self.total_case(ty, 0, mode);
        }
        if ty.head == Head::List && self.chance(4) {
            return Pattern::list(&[], Some(self.rest_pattern(ty, mode)), &[]);
        }
        if self.chance(15) { Pattern::spelled("_") } else { self.name_pattern(ty) }
    }

    /// A pattern that some value does not match, if the type has one.
    pub(crate) fn partial_pattern(&mut self, ty: &Type, mode: Mode) -> Option<Pattern> {
        Some(match ty.head {
            Head::Int if self.chance(40) => Pattern::range(self.pick(&INT_RANGES)?),
            Head::Int if self.chance(15) => {
                let (name, value) = self.folded_int();
                Pattern::testing(name, format!("@ == {value}"))
            }
            Head::Int => {
                Pattern::literals(self.one_of(&["0", "1", "1 | 2 | 3", "-1", "LIMIT", "4 | 9223372036854775807"]))
            }
            Head::Float => Pattern::literals(self.one_of(&["1.0", "0.0", "-1.5"])),
            Head::Bool => Pattern::literals(self.one_of(&["true", "false"])),
            Head::String if self.chance(40) => Pattern::range(self.pick(&STRING_RANGES)?),
            Head::String => Pattern::literals(self.one_of(&["\"a\"", "\"\" | \"eight by\"", "\"a longer text\""])),
            Head::List => self.partial_list(ty, mode),
            Head::Option if self.chance(20) => Pattern::literals("None"),
            Head::Option => self.partial_case(ty, 0, mode),
            Head::Tuple if ty.arguments == [INT, INT] && self.chance(50) => {
                let (name, small) = (self.name_pattern(&INT), Pattern::range(INT_RANGES[0]));
                Pattern::either(Pattern::tuple(&[small.clone(), name.clone()]), Pattern::tuple(&[name, small]))
            }
            _ => match self.variants(ty).len() {
                0 if ty.head != Head::Tuple => return None,
                0 | 1 => self.tested_case(ty, mode)?,
                count => {
                    let index = self.rng.usize(..count);
                    match count > 2 && self.chance(30) {
                        true => self.either_variant(ty, [index, (index + 1) % count]),
                        false => self.partial_case(ty, index, mode),
                    }
                }
            },
        })
    }

    pub(crate) fn any_pattern(&mut self, ty: &Type, mode: Mode) -> Pattern {
        let partial = if self.chance(25) { self.partial_pattern(ty, mode) } else { None };
        partial.unwrap_or_else(|| self.total_pattern(ty, mode))
    }

    /// A pattern that takes any list of this length, and if it is open any longer list too.
    pub(crate) fn list_of_length(&mut self, ty: &Type, length: usize, is_open: bool, mode: Mode) -> Pattern {
        let items = Vec::from_iter((0..length).map(|_| self.total_pattern(&ty.arguments[0], mode)));
        match is_open {
            true => self.open_list(ty, &items, mode),
            false => Pattern::list(&items, None, &[]),
        }
    }

    fn partial_list(&mut self, ty: &Type, mode: Mode) -> Pattern {
        if self.chance(15) {
            let (name, skipped) = (self.name_pattern(&ty.arguments[0]), Pattern::spelled("_"));
            let longer = Pattern::list(&[skipped, name.clone()], Some(Pattern::default()), &[]);
            return Pattern::either(Pattern::list(&[name], None, &[]), longer);
        }
        let length = [0, 1, 1, 1, 2, 2, 3][self.rng.usize(..7)];
        let items = Vec::from_iter((0..length).map(|_| self.any_pattern(&ty.arguments[0], mode)));
        match length > 0 && self.chance(70) {
            true => self.open_list(ty, &items, mode),
            false => Pattern::list(&items, None, &[]),
        }
    }

    fn open_list(&mut self, ty: &Type, items: &[Pattern], mode: Mode) -> Pattern {
        let (first, last) = items.split_at(self.rng.usize(..=items.len()));
        Pattern::list(first, Some(self.rest_pattern(ty, mode)), last)
    }

    fn rest_pattern(&mut self, ty: &Type, mode: Mode) -> Pattern {
        if mode == Mode::Value && self.chance(70) { self.name_pattern(ty) } else { Pattern::default() }
    }

    /// The types in a *case*: a tuple, a struct, `Some`, or the variant of this index.
    fn case_fields(&self, ty: &Type, index: usize) -> Vec<Type> {
        match ty.head {
            Head::Tuple | Head::Option => ty.arguments.clone(),
            _ => self.variants(ty).swap_remove(index),
        }
    }

    /// A pattern that takes any value of one case.
    pub(crate) fn total_case(&mut self, ty: &Type, index: usize, mode: Mode) -> Pattern {
        let parts = self.field_patterns(ty, index, |this, field| this.total_pattern(field, mode));
        self.case(ty, index, &parts)
    }

    fn partial_case(&mut self, ty: &Type, index: usize, mode: Mode) -> Pattern {
        let parts = self.field_patterns(ty, index, |this, field| this.any_pattern(field, mode));
        self.case(ty, index, &parts)
    }

    /// The only case of a type, with a test of one field.
    fn tested_case(&mut self, ty: &Type, mode: Mode) -> Option<Pattern> {
        let fields = self.case_fields(ty, 0);
        let tested = self.rng.choice(0..fields.len())?;
        let test = self.partial_pattern(&fields[tested], mode)?;
        let part = |(at, field)| if at == tested { test.clone() } else { self.any_pattern(field, mode) };
        let parts = Vec::from_iter(fields.iter().enumerate().map(part));
        Some(self.case(ty, 0, &parts))
    }

    /// A field may be bound to its own name, but only once in a program, so that such a name hides no other.
    fn field_patterns(
        &mut self,
        ty: &Type,
        index: usize,
        write: impl Fn(&mut Writer, &Type) -> Pattern,
    ) -> Vec<Pattern> {
        let mut parts = Vec::new();
        for (at, field) in self.case_fields(ty, index).iter().enumerate() {
            let name = format!("f{at}");
            if self.has_named_fields(ty, index) && self.chance(40) && self.bound_fields.insert(at) {
                self.declare(&name, field, false);
                parts.push(Pattern::name(&name));
            } else if field.mentions(&|head| head == ty.head) && self.chance(70) {
                // The pattern of a recursive type has to end.
                parts.push(self.name_pattern(field));
            } else {
                parts.push(write(self, field));
            }
        }
        parts
    }

    /// Two variants as alternatives, which bind one name if they have a type of field in common.
    pub(crate) fn either_variant(&mut self, ty: &Type, indexes: [usize; 2]) -> Pattern {
        let variants = self.variants(ty);
        let common = variants[indexes[0]].iter().find(|field| variants[indexes[1]].contains(field));
        let name = common.map(|field| self.name_pattern(field));
        let [first, second] = indexes.map(|index| {
            let mut parts = vec![Pattern::spelled("_"); variants[index].len()];
            if let Some(at) = variants[index].iter().rposition(|field| Some(field) == common) {
                parts[at] = name.clone().unwrap();
            }
            self.case(ty, index, &parts)
        });
        Pattern::either(first, second)
    }

    fn case(&mut self, ty: &Type, index: usize, parts: &[Pattern]) -> Pattern {
        if ty.head == Head::Tuple {
            return Pattern::tuple(parts);
        }
        let text = self.case_text(ty, index, parts);
        if self.is_struct(ty) {
            return Pattern::structure(text, parts);
        }
        let prefix = self.name("part");
        let names = Vec::from_iter((0..parts.len()).map(|at| format!("{prefix}x{at}")));
        Pattern::variant(text, &self.full_case(ty, index, names.clone()), &names, parts)
    }

    /// Named fields come in any order, and `..` may stand for those that are not looked at.
    fn case_text(&mut self, ty: &Type, index: usize, parts: &[Pattern]) -> String {
        if ty.head == Head::Option || parts.is_empty() {
            return self.full_case(ty, index, parts.iter().map(|part| part.text.clone()).collect());
        }
        let (is_named, skips) = (self.has_named_fields(ty, index), self.chance(50));
        let mut shown = Vec::from_iter(parts.iter().map(|part| part.text.as_str()).enumerate());
        if is_named {
            shown.retain(|(_, text)| !skips || *text != "_");
            self.rng.shuffle(&mut shown);
        } else {
            while shown.pop_if(|(_, text)| skips && *text == "_").is_some() {}
        }
        let dots = (shown.len() < parts.len()).then(|| "..".to_owned());
        let field = |&(at, text): &(usize, &str)| match is_named && text != format!("f{at}") {
            true => format!("f{at}: {text}"),
            false => text.to_owned(),
        };
        let feature = if is_named { Feature::StructPattern.to_string() } else { String::new() };
        format!("{feature}{}({})", self.case_name(ty, index), commas(shown.iter().map(field).chain(dots)))
    }
}
