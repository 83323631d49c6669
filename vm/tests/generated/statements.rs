//! Writes blocks and their statements.

use std::ops::Range;

use crate::library::CHANGES;
use crate::marks::{frozen, line, replaceable};
use crate::types::{BOOL, Head, INT, Type, UNIT};
use crate::writer::{Exit, TURNS, Variable, Writer};

/// What a program prints when it sees for itself that something is wrong, which may be so in all of its runs alike.
pub(crate) const ALARM: &str = "A COPY HAS CHANGED";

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
        let variables = self.scope.variables.iter().skip(from).filter(|variable| variable.ty.is_data());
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
            (12 * nested, &|this| Some(this.branching(&UNIT))),
            (3 * nested, &|this| Some(format!("if {} {}", this.expression(&BOOL), this.block(&UNIT, 1..3)))),
            (nested, &|this| Some(this.block(&UNIT, 1..4))),
            (14 * nested, &|this| this.can_repeat().then(|| this.repetition())),
            (5 * nested, &|this| Some(this.defer())),
            (2 * nested, &|this| Some(this.defer_against_catch())),
            (2, &|this| Some(this.typed_by_later_use())),
            (2, &|this| this.compound_against_simple()),
            (5 * nested, &|this| Some(this.call_new_function(&UNIT)? + ";")),
            (3 * nested, &|this| this.watched_copy()),
            (3 * nested, &|this| Some(this.driven_generator())),
            (5 * nested, &|this| this.task_statement()),
            (4 * nested, &|this| this.cancellation()),
            (nested, &|this| this.retry_loop()),
        ]))
    }

    pub(crate) fn binding(&mut self) -> String {
        let ty = self.any_type();
        if ty.head == Head::Tuple && self.chance(30) {
            let value = self.expression(&ty);
            return format!("let {} = {value};", self.total_pattern(&ty));
        }
        let (written, value) = match self.chance(40) {
            true => (format!(": {ty}"), self.expected(&ty)),
            false => (String::new(), self.expression(&ty)),
        };
        let shadowed = self.rng.choice(&self.scope.variables).map(|variable| variable.name.clone());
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
            (this.scope.exit, this.scope.can_break) = (Exit::Forbidden, false);
            let from = this.scope.variables.len().saturating_sub(this.rng.usize(..3));
            let prints = this.print_variables(from);
            let body = this.block(&UNIT, usize::from(prints.is_empty())..3);
            match this.scope.is_cancelled {
                true => format!("defer {{\n{prints}try {body} catch e {{ print(e); }} }}"),
                false => format!("defer {{\n{prints}{body} }}"),
            }
        })
    }

    /// A `defer`, whose plain form does the same with `catch`. No jump leaves the block.
    fn defer_against_catch(&mut self) -> String {
        self.scoped(|this| {
            (this.scope.exit, this.scope.can_break, this.scope.yields) = (Exit::Forbidden, false, None);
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

    fn repetition(&mut self) -> String {
        let turn = self.name("turn");
        let count = format!("{turn} += 1; if {turn} > {TURNS} {{ break; }}");
        let looped = self.scoped(|this| {
            this.declare(&turn, &INT, false);
            let outer = this.scope.variables.len();
            let head = this.loop_head();
            this.scope.repeats *= TURNS;
            this.scope.can_break = true;
            let (prints, body) = (this.print_variables(outer), this.block(&UNIT, 1..4));
            format!("{head} {{\n{count}\n{prints}{body} }}")
        });
        format!("var {turn} = 0;\n{}", replaceable(&looped, ""))
    }

    fn loop_head(&mut self) -> String {
        let over = |this: &mut Writer, source: String, item: &Type| {
            Some(format!("for {} in {source}", this.total_pattern(item)))
        };
        let condition = |this: &mut Writer, ty: &Type| {
            this.scope.can_break = false;
            this.expression(ty)
        };
        self.budget += 1;
        self.choose(&[
            (2, &|_| Some("loop".into())),
            (2, &|this| Some(format!("while {}", condition(this, &BOOL)))),
            (2, &|this| {
                let item = this.any_type();
                let value = condition(this, &Type::of(Head::Option, [item.clone()]));
                Some(format!("while let Some({}) = {value}", this.total_pattern(&item)))
            }),
            (3, &|this| {
                let from = if this.chance(70) { "0".into() } else { this.expression(&INT) };
                let range = format!("{from} {} {}", this.one_of(&["..", "..="]), this.expression(&INT));
                over(this, range, &INT)
            }),
            (8, &|this| {
                let walks = |head| matches!(head, Head::List | Head::Map | Head::Bytes | Head::Generator);
                let ty = match this.find_place(|place| walks(place.ty.head)) {
                    Some(place) => place.ty,
                    None => Type::of(Head::List, [this.any_type()]),
                };
                let item = match ty.head {
                    Head::Map => Type::of(Head::Tuple, ty.arguments.clone()),
                    Head::Generator if ty.arguments[1] != UNIT => return None,
                    _ => ty.arguments.first().unwrap_or(&INT).clone(),
                };
                let source = this.expression(&ty);
                over(this, source, &item)
            }),
            (2, &|this| {
                let item = this.data_type();
                let source = this.expression(&Type::of(Head::Generator, [item.clone(), UNIT]));
                over(this, source, &item)
            }),
            (2, &|this| {
                let (source, item) = this.stream()?;
                over(this, source, &item)
            }),
        ])
    }
}
