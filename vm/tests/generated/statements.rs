//! Writes blocks and their statements.

use std::ops::Range;

use crate::features::Feature;
use crate::library::CHANGES;
use crate::marks::{frozen, line};
use crate::types::{BOOL, Head, Type, UNIT, commas};
use crate::writer::{Exit, Variable, Writer};

/// What a program prints when it sees for itself that something is wrong, which may be so in all of its runs alike.
pub(crate) const ALARM: &str = "A CHECK HAS FAILED";

impl Writer {
    pub(crate) fn block(&mut self, result: &Type, statements: Range<usize>) -> String {
        self.scoped(|this| {
            let outer = this.scope.variables.len();
            let count = if this.has_room() { this.rng.usize(statements) } else { statements.start };
            let body: String = (0..count).map(|_| this.statement()).collect();
            let prints = this.print_variables(outer);
            let value = if *result == UNIT { String::new() } else { this.expression(result) + "\n" };
            format!("{{\n{body}{prints}{value}}}")
        })
    }

    /// Shows most of the variables from this index on. The others die early, some of them only in the woven form, which
    /// then moves a value where the plain form copies it.
    pub(crate) fn print_variables(&mut self, from: usize) -> String {
        let names = Vec::from_iter(self.scope.variables.iter().skip(from).map(|variable| variable.name.clone()));
        self.print_names(&names)
    }

    /// Shows most of the variables with these names.
    pub(crate) fn print_names(&mut self, names: &[String]) -> String {
        let variables = self.scope.variables.iter().filter(|it| it.ty.is_data() && names.contains(&it.name));
        let shown = variables.map(|Variable { name, .. }| match self.rng.u32(..8) {
            0 => String::new(),
            1 => line(&format!("«¦str({name});»")),
            _ => line(&format!("print({name});")),
        });
        shown.collect()
    }

    pub(crate) fn statement(&mut self) -> String {
        let nested = u32::from(self.has_room());
        line(&self.choose(&[
            (16, &|this| Some(this.binding())),
            (50, &|this| Some(this.any_of(&CHANGES, &UNIT)? + ";")),
            (4, &|this| this.change_by_function()),
            (6 * nested, &|this| this.replaced_part()),
            (6, &|this| {
                let ty = this.data_type();
                Some(format!("print({});", this.expression(&ty)))
            }),
            (2, &|this| {
                let ty = this.any_type();
                Some(format!("{};", this.expression(&ty)))
            }),
            (6, &|this| this.scope.can_pause.then(|| "«yield_now();¦»".into())),
            (30, &|this| Some(this.yield_for(&this.scope.yields.clone()?.reply)? + ";")),
            (4, &|this| Some(format!("if {} {{ {}; }}", this.expression(&BOOL), this.jump()))),
            (2, &|this| this.assertion()),
            (18 * nested, &|this| Some(this.branching(&UNIT))),
            (3 * nested, &|this| Some(format!("if {} {}", this.expression(&BOOL), this.block(&UNIT, 1..3)))),
            (nested, &|this| Some(this.block(&UNIT, 1..4))),
            (18 * nested, &|this| (this.can_repeat() || this.chance(30)).then(|| this.repetition())),
            (5 * nested, &|this| Some(this.defer())),
            (2 * nested, &|this| Some(this.defer_against_catch())),
            (2, &|this| Some(this.typed_by_later_use())),
            (2, &|this| this.compound_against_simple()),
            (5 * nested, &|this| Some(this.call_new_function(&UNIT)? + ";")),
            (3 * nested, &|this| this.watched_copy()),
            (3 * nested, &|this| Some(this.driven_generator())),
            (5 * nested, &|this| this.task_statement()),
            (6 * nested, &|this| this.cancellation()),
            (nested, &|this| this.retry_loop()),
            (12 * nested, &|this| this.moving_block()),
            (3 * nested, &|this| this.let_else()),
            (3 * nested, &|this| this.inout_let()),
            (5 * nested, &|this| this.disjoint_arguments()),
            (4, &|this| this.tuple_assignment()),
            (40, &|this| Some(format!("print({});", this.call_callback()?.0))),
        ]))
    }

    pub(crate) fn binding(&mut self) -> String {
        let ty = self.any_type();
        if (ty.head == Head::Tuple || self.is_struct(&ty)) && self.chance(25) {
            return self.destructuring(&ty);
        }
        let (written, value) = match self.chance(40) {
            true if self.chance(25) => (format!(": {}", self.aliased(&ty)), self.expected(&ty)),
            true => (format!(": {ty}"), self.expected(&ty)),
            false => (String::new(), self.expression(&ty)),
        };
        let shadowed = self.rng.choice(&self.scope.variables).filter(|it| !it.is_field()).map(|it| it.name.clone());
        let name = shadowed.filter(|name| name.starts_with('v') && self.chance(10)).unwrap_or_else(|| self.name("v"));
        let can_change = self.chance(75);
        self.declare(&name, &ty, can_change);
        format!("{} {name}{written} = {value};", if can_change { "var" } else { "let" })
    }

    /// `x = f(x)`, where the old value may be given away unless a handler can see it.
    fn change_by_function(&mut self) -> Option<String> {
        let variable =
            self.rng.choice(&self.scope.variables).filter(|it| it.can_change && it.ty.is_sendable())?.clone();
        let head = Head::Function { pausable: self.scope.can_pause && self.chance(50), inout: false };
        let callee = self.expression(&Type::of(head, [variable.ty.clone(), variable.ty]));
        Some(format!("{0} = {callee}({0});", variable.name))
    }

    /// A failure shows its source text, so that has to be the same in both forms.
    fn assertion(&mut self) -> Option<String> {
        let left = self.rng.choice(&self.scope.variables).filter(|variable| variable.ty.is_data())?.clone();
        let right = self.expression(&left.ty);
        Some(format!("try {{ let right = {right}; assert_eq({}, right); }} catch e {{ print(e); }}", left.name))
    }

    pub(crate) fn defer(&mut self) -> String {
        // No `yield` may come while it is pending.
        self.scope.yields = None;
        self.scoped(|this| {
            this.forbid_jumps();
            let from = this.scope.variables.len().saturating_sub(this.rng.usize(..3));
            let prints = this.print_variables(from);
            let body = this.block(&UNIT, usize::from(prints.is_empty())..3);
            match this.scope.is_cancelled {
                true => format!("defer {{\n{prints}try {body} catch e {{ print(e); }} }}"),
                false => format!("defer {{\n{prints}{body} }}"),
            }
        })
    }

    fn forbid_jumps(&mut self) {
        self.scope.exit = Exit::Forbidden;
        self.scope.loops.clear();
    }

    /// A `defer`, whose plain form does the same with `catch`. No jump leaves the block.
    fn defer_against_catch(&mut self) -> String {
        self.scoped(|this| {
            this.forbid_jumps();
            this.scope.yields = None;
            let (cleanup, body) = (frozen(&this.block(&UNIT, 1..3)), this.block(&UNIT, 1..4));
            let rethrow = format!("None }} catch e {{ Some(e) }};\n{cleanup}\nif let Some(e) = failure {{ throw e; }}");
            format!("{{\n«defer {cleanup}¦let failure = try {{»\n{body}\n«¦{rethrow}»\n}}")
        })
    }

    fn typed_by_later_use(&mut self) -> String {
        let (item, name) = (self.any_type(), self.name("v"));
        let value = self.expression(&item);
        let (head, empty, filling) = match self.rng.bool() {
            true => (Head::List, "[]", format!(".push({value})")),
            false => (Head::Option, "None", format!(" = Some({value})")),
        };
        self.declare(&name, &Type::of(head, [item]), true);
        format!("var {name} = {empty};\n{name}{filling};")
    }

    /// `+=`, whose plain form spells out the order of evaluation and cannot change the value in place.
    fn compound_against_simple(&mut self) -> Option<String> {
        let can_add = |head| matches!(head, Head::Int | Head::String | Head::Bytes | Head::List);
        let Variable { name, ty, .. } =
            self.rng.choice(&self.scope.variables).filter(|it| it.can_change && can_add(it.ty.head))?.clone();
        let right = self.expression(&ty);
        Some(format!("{{ «{name} +=¦let right =» {right};«¦ let old = {name}; {name} = old + right; same(old);» }}"))
    }

    /// A place that is read and then overwritten. The plain form reads it from a copy, so nothing can be moved out.
    fn replaced_part(&mut self) -> Option<String> {
        let place = self.find_place(|place| place.can_change && place.ty.is_data() && place.ty.head != Head::Int)?;
        let (name, steps, old) = (&place.variable, self.fixed_steps(&place), self.name("old"));
        let read = format!("«{name}¦same({name})»{steps}");
        if matches!(place.ty.head, Head::String | Head::Bytes | Head::List) && self.chance(40) {
            return Some(format!("{name}{steps} = {read} + {};", self.expression(&place.ty)));
        }
        Some(format!(
            "{{ let {old} = {read};\n{{ {} }}\n{name}{steps} = same({old}); }}",
            self.scoped(Writer::statement)
        ))
    }

    /// Checks that changes to a value do not reach a copy of it.
    fn watched_copy(&mut self) -> Option<String> {
        let place = self.find_place(|place| place.can_change && place.ty.is_data())?;
        let (original, copy, text) = (self.place(&place), self.name("copy"), self.name("text"));
        let body = self.block(&UNIT, 2..4);
        Some(format!(
            "let {copy} = {original}; let {text} = str({copy});\n{body}\nif str({copy}) != {text} {{ print({ALARM:?}); }}"
        ))
    }

    /// An assignment to a tuple of places, which may overlap. The plain form spells out the order of evaluation.
    fn tuple_assignment(&mut self) -> Option<String> {
        let first = self.find_place(|place| place.can_change)?;
        let is_swap = self.chance(50);
        let mut places = vec![first.clone()];
        for _ in 0..self.rng.usize(1..3) {
            places.push(self.find_place(|place| place.can_change && (!is_swap || place.ty == first.ty))?);
        }
        let (mut targets, mut writes) = (String::new(), String::new());
        for (index, place) in places.iter().enumerate() {
            let (indexes, path) = self.evaluate_indexes(place);
            targets += &format!("«¦let {} = »{}«, ¦; »", indexes.names, indexes.values);
            writes += &format!(" {path} = right.{index};");
        }
        let right = match is_swap {
            true => format!("({})", commas(places.iter().rev().map(|place| self.place(place)))),
            false => self.expression(&Type::of(Head::Tuple, places.into_iter().map(|place| place.ty))),
        };
        Some(format!("{}{{ «(¦»{targets}«)¦let right» = {right};«¦{writes}» }}", Feature::TupleAssignment))
    }
}
