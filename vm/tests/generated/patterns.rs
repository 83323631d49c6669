//! Writes patterns, and the expressions that test them. A `match` is exhaustive, and each of its arms can be reached.

use crate::marks::line;
use crate::types::{BOOL, Head, Type, tuple};
use crate::writer::Writer;

impl Writer {
    /// A pattern that takes any value, and declares its names.
    pub(crate) fn total_pattern(&mut self, ty: &Type) -> String {
        if ty.head == Head::Tuple && self.chance(60) {
            return tuple(ty.arguments.iter().map(|part| self.total_pattern(part)).collect());
        }
        if self.chance(15) { "_".into() } else { self.bind(ty) }
    }

    /// A pattern that some value does not match, if the type has one.
    fn partial_pattern(&mut self, ty: &Type) -> Option<String> {
        Some(match ty.head {
            Head::Int => self.one_of(&["0", "1", "1 | 2 | 3", "-1", "LIMIT", "4 | 9223372036854775807"]).into(),
            Head::Float => self.one_of(&["1.0", "0.0", "-1.5"]).into(),
            Head::Bool => self.rng.bool().to_string(),
            Head::String => self.one_of(&["\"a\"", "\"\" | \"eight by\"", "\"a longer text\""]).into(),
            Head::Option if self.chance(20) => "None".into(),
            Head::Option => format!("Some({})", self.any_pattern(&ty.arguments[0])),
            Head::Tuple if !ty.arguments.is_empty() => {
                let tested = self.rng.usize(..ty.arguments.len());
                let test = self.partial_pattern(&ty.arguments[tested])?;
                let part = |(index, part)| if index == tested { test.clone() } else { self.any_pattern(part) };
                tuple(ty.arguments.iter().enumerate().map(part).collect())
            }
            _ => {
                let variants = Some(self.variants(ty)).filter(|variants| variants.len() > 1)?;
                let index = self.rng.usize(..variants.len());
                Self::variant(ty, index, variants[index].iter().map(|field| self.any_pattern(field)).collect())
            }
        })
    }

    fn any_pattern(&mut self, ty: &Type) -> String {
        let partial = if self.chance(25) { self.partial_pattern(ty) } else { None };
        partial.unwrap_or_else(|| self.total_pattern(ty))
    }

    /// Two variants as alternatives, which bind one name if they have a type of field in common.
    fn either_variant(&mut self, ty: &Type, indexes: [usize; 2]) -> String {
        let variants = self.variants(ty);
        let common = variants[indexes[0]].iter().find(|field| variants[indexes[1]].contains(field));
        let name = common.map(|field| self.bind(field));
        let alternative = |index: usize| {
            let mut fields = vec!["_".to_owned(); variants[index].len()];
            if let Some(at) = variants[index].iter().rposition(|field| Some(field) == common) {
                fields[at] = name.clone().unwrap();
            }
            Self::variant(ty, index, fields)
        };
        indexes.map(alternative).join(" | ")
    }

    fn subject(&mut self) -> Type {
        let has_cases = |ty: &Type| matches!(ty.head, Head::Option | Head::Declared { .. } | Head::Tuple);
        let place = self.find_place(|place| has_cases(&place.ty)).filter(|_| self.chance(70));
        place.map_or_else(|| self.any_type(), |place| place.ty)
    }

    pub(crate) fn if_let(&mut self, result: &Type) -> String {
        let subject = self.subject();
        let value = self.expression(&subject);
        let (pattern, then) = self.scoped(|this| {
            (this.partial_pattern(&subject).unwrap_or_else(|| this.total_pattern(&subject)), this.block(result, 0..3))
        });
        format!("if let {pattern} = {value} {then} else {}", self.block(result, 0..2))
    }

    pub(crate) fn matching(&mut self, result: &Type) -> String {
        let subject = self.subject();
        let (value, mut arms) = (self.expression(&subject), String::new());
        while self.chance(35) {
            let guarded = |this: &mut Writer| format!("{} if {}", this.any_pattern(&subject), this.expression(&BOOL));
            arms += &line(self.arm(result, guarded).trim_end());
        }
        let variants = self.variants(&subject);
        if subject.head == Head::Option && self.chance(60) {
            arms += &self.arm(result, |this| format!("Some({})", this.total_pattern(&subject.arguments[0])));
            arms += &self.arm(result, |_| "None".into());
        } else if !variants.is_empty() && !self.is_struct(&subject) && self.chance(70) {
            let mut left: Vec<usize> = (0..variants.len()).collect();
            self.rng.shuffle(&mut left);
            while let Some(index) = left.pop() {
                arms += &self.arm(result, |this| match left.pop_if(|_| this.chance(30)) {
                    Some(other) => this.either_variant(&subject, [index, other]),
                    None => Self::variant(
                        &subject,
                        index,
                        variants[index].iter().map(|it| this.total_pattern(it)).collect(),
                    ),
                });
            }
        } else {
            arms += &self.scoped(|this| {
                this.partial_pattern(&subject).map(|pattern| this.arm(result, |_| pattern)).unwrap_or_default()
            });
            arms += &self.arm(result, |this| this.total_pattern(&subject));
        }
        format!("match {value} {{\n{arms}}}")
    }

    pub(crate) fn arm(&mut self, result: &Type, head: impl FnOnce(&mut Writer) -> String) -> String {
        self.scoped(|this| {
            let outer = this.scope.variables.len();
            let (head, bound) = (head(this), this.print_variables(outer));
            format!("{head} => {{\n{bound}{} }},\n", this.block(result, 0..2))
        })
    }
}
