//! Writes `throw` and `try`. In the plain form a `try` has one clause, which tests the error as the others would.

use crate::features::Feature;
use crate::marks::line;
use crate::statements::ALARM;
use crate::types::{BOOL, Head, INT, STRING, T, Type};
use crate::writer::Writer;

/// The ways for the value `@` to be thrown, each with whether it needs pausable code around it.
const THROWS: [(&str, bool); 7] = [
    ("throw @;", false),
    ("throw @;", false),
    ("try { throw @; } catch passing { throw passing; }", false),
    ("raising(fn() { throw @; }).next();", false),
    ("«(spawn¦(fn()» { throw @; })«.join()¦()»;", true),
    ("«timeout(NEVER, ¦(»fn() { «yield_now(); ¦»throw @; })«¦()»;", true),
    ("«group_of([spawn¦(fn()» { throw @; }«]).wait()¦)()»;", true),
];

impl Writer {
    /// A struct or an enum. Few type arguments are used, so that a clause is likely to name the type that was thrown.
    pub(crate) fn thrown_type(&mut self) -> Option<Type> {
        let index = self.rng.choice(0..self.declarations.len())?;
        let argument = self.pick(&[INT, if self.scope.is_generic { T } else { STRING }]);
        let head = Head::Declared { program: self.seed, index };
        Some(Type::of(head, argument.filter(|_| self.declarations[index].is_generic)))
    }

    pub(crate) fn typed_throw(&mut self) -> Option<String> {
        let ty = self.thrown_type()?;
        Some(format!("{}throw {}", Feature::TypedThrow, self.expression(&ty)))
    }

    pub(crate) fn try_catch(&mut self, result: &Type) -> String {
        if self.chance(60)
            && let Some(thrown) = self.thrown_type()
        {
            return self.try_with_clauses(result, &thrown);
        }
        let (body, error) = (self.block(result, 1..4), self.name("e"));
        let handler = self.scoped(|this| {
            this.declare(&format!("{error}.message"), &STRING, false);
            this.block(result, 0..2)
        });
        format!("try {body} catch {error} {{ print({error}); {handler} }}")
    }

    fn try_with_clauses(&mut self, result: &Type, thrown: &Type) -> String {
        let (throw, body, caught) = (self.likely_throw(thrown), self.block(result, 0..3), self.name("caught"));
        let mut clauses = Vec::new();
        let mut covered = Vec::new();
        for _ in 0..self.rng.usize(1..4) {
            let ty = if self.chance(50) { Some(thrown.clone()) } else { self.thrown_type() };
            let ty = ty.filter(|ty| !covered.contains(ty) && self.chance(85));
            let is_guarded = ty.is_none() || self.chance(40);
            clauses.push(self.clause(result, &caught, ty.as_ref(), is_guarded));
            covered.extend(ty.filter(|_| !is_guarded));
        }
        if self.chance(70) {
            clauses.push(self.clause(result, &caught, None, false));
        }
        let closing = format!("«¦throw {caught}{} }}»", " }".repeat(clauses.len()));
        format!("try {{\n{throw}{body} }}«¦ catch {caught} {{»{}{closing}", clauses.concat())
    }

    /// A statement that often throws a value of this type.
    fn likely_throw(&mut self, ty: &Type) -> String {
        let (name, value) = (self.name("thrown"), self.expression(ty));
        let condition = if self.chance(60) { "LIMIT > 0".into() } else { self.expression(&BOOL) };
        let ways = Vec::from_iter(THROWS.iter().filter(|(_, pauses)| self.scope.can_pause || !pauses));
        let throw = self.pick(&ways).unwrap().0.replace('@', &name);
        line(&format!("{}let {name} = {value}; if {condition} {{ {throw} }}", Feature::TypedThrow))
    }

    /// In the plain form a clause is a `match`, whose last arm is left open for the clauses that follow.
    fn clause(&mut self, result: &Type, caught: &str, ty: Option<&Type>, is_guarded: bool) -> String {
        let name = self.name("e");
        self.scoped(|this| {
            let head = match ty {
                Some(ty) => {
                    this.declare(&name, ty, false);
                    let value = thrown_value(caught, ty);
                    format!("{}«catch {name}: {ty}¦match {value} {{ Some({name})»", Feature::TypedCatch)
                }
                None => {
                    this.declare(&format!("{name}.message"), &STRING, false);
                    format!("«catch {name}¦match Some({caught}) {{ Some({name})»")
                }
            };
            let guard =
                if is_guarded { format!("{} if {}", Feature::CatchGuard, this.expression(&BOOL)) } else { "".into() };
            let rethrow = match this.chance(25) {
                true => line(&format!("{}if {} {{ throw {name}; }}", Feature::Rethrow, this.expression(&BOOL))),
                false => String::new(),
            };
            let trace =
                if ty.is_none() && this.chance(20) { line(&format!("«{name}.trace();¦»")) } else { "".into() };
            format!(
                "\n{head}{guard}«¦ =>» {{ print({name});\n{trace}{rethrow}{} }}«¦, _ => »",
                this.block(result, 0..2)
            )
        })
    }
}

/// An option of the value that an error holds. The kind and the message of the error must agree with the answer.
fn thrown_value(error: &str, ty: &Type) -> String {
    let kind = Type::simple(ty.head);
    let is_wrong = format!("{error} != Error(kind: \"{kind}\", message: str(value))");
    let is_missed = if ty.arguments.is_empty() { format!("{error}.kind == \"{kind}\"") } else { "false".into() };
    format!(
        "(try {{ throw {error} }} catch value: {ty} {{ if {is_wrong} {{ print({ALARM:?}); }} Some(value) }} \
         catch _ {{ if {is_missed} {{ print({ALARM:?}); }} None }})"
    )
}
