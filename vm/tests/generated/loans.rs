//! Writes code that changes the parts of a place through other names: the blocks of `inout` patterns, and calls with
//! two `inout` fields of one variable. The plain form changes copies, and has a `defer` write them back.

use crate::features::Feature;
use crate::library::CHANGES;
use crate::marks::line;
use crate::matching::Bound;
use crate::places::{Indexes, Place};
use crate::types::{BOOL, Head, Type, UNIT};
use crate::writer::{Variable, Writer};

/// A place whose parts the names of a pattern stand for.
#[derive(Clone)]
pub(crate) struct Loan {
    pub(crate) place: Place,
    /// The place in the plain form, where its indexes have been evaluated.
    pub(crate) path: String,
    /// Whether the place is an item of a list that a `for` walks. The list is then lent until the loop ends.
    pub(crate) is_walked: bool,
}

impl Writer {
    /// A block that makes a variable with parts, and works on it with `inout` patterns and arguments.
    pub(crate) fn lending_block(&mut self) -> String {
        let list = Type::of(Head::List, [self.data_type()]);
        let other = self.thrown_type().unwrap_or_else(|| Type::of(Head::Option, [list.clone()]));
        let (name, ty) = (self.name("w"), Type::of(Head::Tuple, [list, other]));
        let budget = std::mem::take(&mut self.budget);
        let value = self.literal(&ty);
        self.budget = budget;
        self.set_can_change(|_| true, false);
        self.declare(&name, &ty, true);
        let statement = self.lending_statement();
        match self.rng.u32(..3) {
            0 => format!("{{ var {name} = {value};\ndefer {{ print({name}); }}\n{statement} }}"),
            1 => format!("{{ var {name} = {value};\ntry {{ {statement} }} catch e {{ print(e); }}\nprint({name}); }}"),
            _ => format!("{{ var {name} = {value};\n{statement}print({name}); }}"),
        }
    }

    /// A statement that is likely to lend a place.
    fn lending_statement(&mut self) -> String {
        line(&self.choose(&[
            (4, &|this| Some(this.matching(&UNIT))),
            (2, &|this| Some(this.if_let(&UNIT))),
            (1, &|this| this.inout_let()),
            (5, &|this| Some(this.repetition_with(Writer::lending_header))),
            (2, &|this| this.disjoint_arguments()),
        ]))
    }

    /// Finds a place to lend. The indexes spell `inout` and the place in the woven form.
    pub(crate) fn lend(&mut self, feature: Feature, fits: impl Fn(&Type) -> bool) -> Option<(Indexes, Loan)> {
        let fits = |place: &Place| place.can_change && fits(&place.ty);
        let lent = self.scope.lent_names.clone();
        let nested = self.find_place(|place| fits(place) && lent.contains(&place.variable)).filter(|_| self.chance(70));
        let nesting = if nested.is_some() { Feature::NestedInout.to_string() } else { String::new() };
        let place = nested.or_else(|| self.find_place(fits))?;
        let (mut indexes, path) = self.evaluate_indexes(&place);
        indexes.values = format!("{feature}{nesting}«inout ¦»{}", indexes.values);
        Some((indexes, Loan { place, path, is_walked: false }))
    }

    /// The block of an `inout` pattern. It may go on after the last use of the names, and then use the place again.
    pub(crate) fn lent_block(
        &mut self,
        bound: &Bound,
        loan: &Loan,
        result: &Type,
        opening: impl FnOnce(&mut Writer) -> String,
    ) -> String {
        let names = bound.pattern.names();
        let write_back = bound.pattern.write_back(&bound.held, &loan.path);
        let goes_on = !loan.is_walked && self.chance(40);
        let whole = self.scope.variables.iter().find(|variable| variable.name == loan.place.variable).unwrap().clone();
        let lent = self.scoped(|this| {
            this.hide(&loan.place);
            this.set_can_change(|name| names.iter().any(|lent| lent == name), true);
            this.scope.lent_names.extend(names.clone());
            // The `defer` of the plain form cannot be pending at a `yield`.
            this.scope.yields.take_if(|yields| !yields.is_collected);
            let (change, opening) = (this.change_to(&names), this.scoped(opening));
            let escape = this.escape(&whole, &names, &write_back, loan.is_walked).unwrap_or_default();
            let nested =
                if this.chance(35) && this.spend() { this.scoped(Writer::lending_statement) } else { String::new() };
            let prints = if this.chance(50) { this.print_names(&names) } else { String::new() };
            let last = if goes_on { this.block(&UNIT, 0..3) } else { this.block(result, 0..3) };
            format!(
                "{{\n{}«¦defer {{ {write_back}}}\n»{change}{{ {opening} }}\n{escape}{nested}{prints}{last} }}",
                bound.bindings("var")
            )
        });
        if !goes_on {
            return lent;
        }
        self.scoped(|this| {
            this.scope.variables.retain(|variable| !names.contains(&variable.name));
            format!("{{ {lent}\n{}{} }}", this.print_names(&[whole.name]), this.block(result, 0..3))
        })
    }

    /// Takes the variable of a place out of scope, and leaves the fields beside that place.
    pub(crate) fn hide(&mut self, place: &Place) {
        let siblings = Vec::from_iter(self.places().into_iter().filter(|other| other.is_sibling_of(place)));
        self.scope.variables.retain(|variable| variable.name != place.variable);
        for sibling in siblings {
            let name = sibling.variable.clone() + &self.fixed_steps(&sibling);
            self.declare(&name, &sibling.ty, true);
        }
    }

    /// A statement that changes one of these variables, if there are any.
    pub(crate) fn change_to(&mut self, names: &[String]) -> String {
        if names.is_empty() {
            return String::new();
        }
        self.scoped(|this| {
            this.set_can_change(|name| names.iter().all(|changed| changed != name), false);
            line(&(this.choose(&[(1, &|this| this.any_of(&CHANGES, &UNIT))]) + ";"))
        })
    }

    /// Now and then, a branch that shows the lent variable on its way out of the block, where the names are dead.
    fn escape(&mut self, whole: &Variable, names: &[String], write_back: &str, is_walked: bool) -> Option<String> {
        if !whole.ty.is_data() || self.chance(65) {
            return None;
        }
        let condition = self.expression(&BOOL);
        let jump = self.scoped(|this| {
            this.scope.variables.retain(|variable| !names.contains(&variable.name));
            if is_walked { this.jump_out_of_loop() } else { this.jump() }
        });
        Some(line(&format!(
            "{}if {condition} {{ «¦{write_back}»print({}); {jump}; }}",
            Feature::InoutEscape,
            whole.name
        )))
    }

    /// Calls a new function with two `inout` arguments that start from one variable.
    pub(crate) fn disjoint_arguments(&mut self) -> Option<String> {
        let first = self.find_place(|place| place.can_change && place.starts_with_field())?;
        let second = self.find_place(|place| place.variable == first.variable && place.is_disjoint_from(&first))?;
        let (mut arguments, mut copies, mut writes) = (Vec::new(), String::new(), String::new());
        for place in [first, second] {
            let (name, path) = (self.name("p"), place.variable.clone() + &self.fixed_steps(&place));
            copies += &format!("var {name} = {path}; ");
            writes += &format!("{path} = {name}; ");
            let argument = format!("inout «{path}¦{name}»");
            arguments.push((Variable { name, ty: place.ty, can_change: true }, argument));
        }
        let names = Vec::from_iter(arguments.iter().map(|(parameter, _)| parameter.name.clone()));
        let call = self.call_written_function(arguments, &UNIT, |this| {
            format!("{}{}", this.change_to(&names), this.block(&UNIT, 1..3))
        });
        Some(format!("{}{{ «¦{copies}defer {{ {writes}}} »{call}; }}", Feature::DisjointInout))
    }
}
