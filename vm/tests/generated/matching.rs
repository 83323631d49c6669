//! Writes the expressions and statements that test patterns. A `match` is exhaustive, and each of its arms can be
//! reached. The plain form holds the value under a name, and tests and reads its parts one by one.

use crate::features::Feature;
use crate::loans::Loan;
use crate::marks::line;
use crate::pattern::Pattern;
use crate::patterns::Mode;
use crate::types::{BOOL, Head, Type, UNIT};
use crate::writer::Writer;

/// What is matched.
pub(crate) struct Subject {
    pub(crate) ty: Type,
    /// The code between `match` and the arms, where the plain form is always a `match`.
    pub(crate) opening: String,
    /// The code after the arms and their brace.
    pub(crate) closing: &'static str,
    pub(crate) loan: Option<Loan>,
}

/// A pattern that has been matched.
pub(crate) struct Bound {
    pub(crate) pattern: Pattern,
    /// The name under which the plain form holds the value.
    pub(crate) held: String,
    pub(crate) loan: Option<Loan>,
}

impl Subject {
    pub(crate) fn mode(&self) -> Mode {
        if self.loan.is_some() { Mode::Inout } else { Mode::Value }
    }
}

impl Bound {
    /// The pattern, where it always fits.
    pub(crate) fn head(&self) -> String {
        format!("«{}¦{}»", self.pattern.text, self.held)
    }

    /// The head of an arm in the plain form.
    pub(crate) fn plain_arm(&self) -> String {
        format!("{} if {}", self.held, self.pattern.test(&self.held))
    }

    /// The statements by which the plain form binds the names.
    pub(crate) fn bindings(&self, keyword: &str) -> String {
        format!("«¦{}»", self.pattern.bindings(keyword, &self.held))
    }
}

fn has_cases(ty: &Type) -> bool {
    matches!(ty.head, Head::Option | Head::Declared { .. } | Head::Tuple | Head::List)
}

impl Writer {
    pub(crate) fn bound(&mut self, pattern: Pattern, loan: Option<Loan>) -> Bound {
        Bound { pattern, held: self.name("s"), loan }
    }

    /// A value, or now and then a place that is lent for this feature.
    pub(crate) fn subject(&mut self, feature: Feature) -> Subject {
        if self.chance(65)
            && let Some((indexes, loan)) = self.lend(feature, has_cases)
        {
            let opening = format!("{}«¦ {{ {} => match {}»", indexes.values, indexes.names, loan.path);
            return Subject { ty: loan.place.ty.clone(), opening, closing: "«¦ }»", loan: Some(loan) };
        }
        let ty = self.subject_type();
        Subject { opening: self.expression(&ty), ty, closing: "", loan: None }
    }

    fn subject_type(&mut self) -> Type {
        let place = self.find_place(|place| has_cases(&place.ty)).filter(|_| self.chance(70));
        place.map_or_else(|| self.any_type(), |place| place.ty)
    }

    /// A pattern for `if let` or `while let`.
    pub(crate) fn condition_pattern(&mut self, subject: &Subject) -> Bound {
        let partial = self.partial_pattern(&subject.ty, subject.mode());
        let pattern = partial.unwrap_or_else(|| self.total_pattern(&subject.ty, subject.mode()));
        self.bound(pattern, subject.loan.clone())
    }

    /// The block that runs with the names of a pattern. `opening` writes its first statements.
    pub(crate) fn bound_block(
        &mut self,
        bound: &Bound,
        result: &Type,
        opening: impl FnOnce(&mut Writer) -> String,
    ) -> String {
        if let Some(loan) = &bound.loan {
            return self.lent_block(bound, loan, result, opening);
        }
        let (prints, opening) = (self.print_names(&bound.pattern.names()), self.scoped(opening));
        format!("{{\n{}{prints}{{ {opening} }}\n{} }}", bound.bindings("let"), self.block(result, 0..3))
    }

    pub(crate) fn if_let(&mut self, result: &Type) -> String {
        let subject = self.subject(Feature::InoutIfLet);
        let (bound, guard, then) = self.scoped(|this| {
            let bound = this.condition_pattern(&subject);
            let guard = this.condition_guard(&subject, &bound);
            let then = this.bound_block(&bound, result, |_| String::new());
            (bound, guard, then)
        });
        let (pattern, arm, otherwise) = (&bound.pattern.text, bound.plain_arm(), self.block(result, 0..2));
        let Subject { opening, closing, .. } = subject;
        format!(
            "«if let {pattern} =¦match» {opening} «¦{{ {arm}»{guard}«¦ =>» {then}« else ¦, _ => »{otherwise}«¦ }}»{closing}"
        )
    }

    pub(crate) fn matching(&mut self, result: &Type) -> String {
        let subject = self.subject(Feature::InoutMatch);
        let mut arms = String::new();
        while self.chance(35) {
            arms += &line(self.guarded_arm(&subject, result).trim_end());
        }
        arms += &self.exhaustive_arms(&subject, result);
        format!("match {} {{\n{arms}«¦_ => throw \"no arm fits\",\n»}}{}", subject.opening, subject.closing)
    }

    fn exhaustive_arms(&mut self, subject: &Subject, result: &Type) -> String {
        let (ty, mode, mut arms) = (&subject.ty, subject.mode(), String::new());
        let variants = self.variants(ty).len();
        if ty.head == Head::Option && self.chance(60) {
            arms += &self.arm(subject, result, |this| Some(this.total_case(ty, 0, mode)));
            arms += &self.arm(subject, result, |_| Some(Pattern::literals("None")));
        } else if ty.head == Head::List && self.chance(50) {
            let longest = self.rng.usize(1..3);
            for length in (0..=longest).rev() {
                arms +=
                    &self.arm(subject, result, |this| Some(this.list_of_length(ty, length, length == longest, mode)));
            }
        } else if variants > 1 && self.chance(70) {
            let mut left: Vec<usize> = (0..variants).collect();
            self.rng.shuffle(&mut left);
            while let Some(index) = left.pop() {
                arms += &self.arm(subject, result, |this| match left.pop_if(|_| this.chance(30)) {
                    Some(other) => Some(this.either_variant(ty, [index, other])),
                    None => Some(this.total_case(ty, index, mode)),
                });
            }
        } else {
            arms += &self.arm(subject, result, |this| this.partial_pattern(ty, mode));
            arms += &self.arm(subject, result, |this| Some(this.total_pattern(ty, mode)));
        }
        arms
    }

    /// Returns no code if there is no pattern.
    fn arm(
        &mut self,
        subject: &Subject,
        result: &Type,
        pattern: impl FnOnce(&mut Writer) -> Option<Pattern>,
    ) -> String {
        self.scoped(|this| {
            let Some(pattern) = pattern(this) else { return String::new() };
            let bound = this.bound(pattern, subject.loan.clone());
            let body = this.bound_block(&bound, result, |_| String::new());
            format!("«{}¦{}» => {body},\n", bound.pattern.text, bound.plain_arm())
        })
    }

    fn guarded_arm(&mut self, subject: &Subject, result: &Type) -> String {
        self.scoped(|this| {
            let pattern = this.any_pattern(&subject.ty, subject.mode());
            let bound = this.bound(pattern, subject.loan.clone());
            let (guard, body) = (this.guard(&bound, "if"), this.bound_block(&bound, result, |_| String::new()));
            format!("«{}¦{}»{guard} => {body},\n", bound.pattern.text, bound.plain_arm())
        })
    }

    /// A guard, which the woven form starts with `word`. In the plain form it follows the tests of the pattern.
    fn guard(&mut self, bound: &Bound, word: &str) -> String {
        let condition = self.scoped(|this| match &bound.loan {
            Some(loan) => {
                this.hide(&loan.place);
                format!("{}{}", Feature::InoutGuard, this.expression(&BOOL))
            }
            None => this.expression(&BOOL),
        });
        format!("« {word} ¦ && (match () {{ _ => {{ »{}{condition}«¦ }} }})»", bound.bindings("let"))
    }

    /// Now and then, a guard for `if let` or `while let`. After a `bool`, `&&` would be the operator.
    pub(crate) fn condition_guard(&mut self, subject: &Subject, bound: &Bound) -> String {
        match subject.ty != BOOL && self.chance(30) {
            true => format!("{}{}", Feature::ConditionGuard, self.guard(bound, "&&")),
            false => String::new(),
        }
    }

    /// A `let` or a `var` with a pattern that always fits.
    pub(crate) fn destructuring(&mut self, ty: &Type) -> String {
        let (value, keyword) = (self.expression(ty), self.one_of(&["let", "var"]));
        let pattern = self.total_pattern(ty, Mode::Value);
        let names = pattern.names();
        self.set_can_change(|name| names.iter().any(|bound| bound == name), keyword == "var");
        let bound = self.bound(pattern, None);
        format!("{keyword} {} = {value}; {}", bound.head(), bound.bindings(keyword))
    }

    pub(crate) fn let_else(&mut self) -> Option<String> {
        let ty = self.subject_type();
        let outer = self.scope.clone();
        let pattern = self.partial_pattern(&ty, Mode::Value)?;
        let (value, otherwise) = self.in_scope(outer, |this| (this.expression(&ty), this.diverging_block()));
        let bound = self.bound(pattern, None);
        let (head, test, bindings) = (bound.head(), bound.pattern.test(&bound.held), bound.bindings("let"));
        Some(format!("{}let {head} = {value}« else¦; if !({test})» {otherwise}«;¦» {bindings}", Feature::LetElse))
    }

    /// A block that starts with `let … = inout`, with an `else` if its pattern needs one.
    pub(crate) fn inout_let(&mut self) -> Option<String> {
        let (indexes, loan) = self.lend(Feature::InoutLet, |_| true)?;
        let outer = self.scope.clone();
        Some(self.scoped(|this| {
            let partial = if this.chance(50) { this.partial_pattern(&loan.place.ty, Mode::Inout) } else { None };
            let otherwise = partial.as_ref().map(|_| this.in_scope(outer, Writer::diverging_block));
            let pattern = partial.unwrap_or_else(|| this.total_pattern(&loan.place.ty, Mode::Inout));
            let bound = this.bound(pattern, Some(loan.clone()));
            let (text, held, test) = (&bound.pattern.text, &bound.held, bound.pattern.test(&bound.held));
            let otherwise = otherwise.map(|block| format!("« else¦ if !({test})» {block}")).unwrap_or_default();
            let head = format!("let «{text}¦{}» = {}«¦; let {held} = {};»", indexes.names, indexes.values, loan.path);
            format!("{{ {head}{otherwise}«;¦»\n{} }}", this.bound_block(&bound, &UNIT, |_| String::new()))
        }))
    }

    fn diverging_block(&mut self) -> String {
        format!("{{ {} {}; }}", self.block(&UNIT, 0..2), self.jump())
    }
}
