//! Writes loops, and the jumps that leave them.
//!
//! The plain form has no labels. A loop inside a labelled one has a flag there, which every way to end a lap sets:
//! to zero, or to the number of a jump that has further to go. The code after the loop carries that jump on.

use crate::features::Feature;
use crate::loans::Loan;
use crate::marks::{line, replaceable};
use crate::matching::{Bound, Subject};
use crate::pattern::Pattern;
use crate::patterns::Mode;
use crate::types::{BOOL, Head, INT, Type, UNIT};
use crate::writer::{Loop, TURNS, Writer};

const JUMPS: [&str; 2] = ["break", "continue"];

/// The code around the body of a loop.
pub(crate) struct Header {
    opening: String,
    closing: String,
    bound: Bound,
    /// A statement that each lap runs, before or after its others.
    step: String,
}

fn jump_number(depth: usize, jump: &str) -> usize {
    1 + 2 * depth + usize::from(jump == "continue")
}

impl Loop {
    /// The statement that sets the flag, if there is one.
    fn setting(&self, value: impl std::fmt::Display) -> String {
        self.flag.as_ref().map(|flag| format!("{flag} = {value}; ")).unwrap_or_default()
    }
}

impl Writer {
    pub(crate) fn repetition(&mut self) -> String {
        self.repetition_with(Writer::header)
    }

    pub(crate) fn repetition_with(&mut self, header: fn(&mut Writer) -> Header) -> String {
        let turn = self.name("turn");
        let turns = if self.can_repeat() { TURNS } else { 1 };
        let is_in_labelled = self.scope.loops.iter().any(|outer| outer.label.is_some());
        let own = Loop {
            label: self.chance(30).then(|| self.name("outer")),
            flag: is_in_labelled.then(|| self.name("exit")),
        };
        let looped = self.scoped(|this| {
            this.declare(&turn, &INT, false);
            let Header { opening, closing, bound, step } = header(this);
            this.scope.repeats *= turns;
            this.scope.loops.push(own.clone());
            let (early, late) = if this.chance(50) { (step, String::new()) } else { (String::new(), step) };
            let body = this.bound_block(&bound, &UNIT, |this| early + &this.lap_opening());
            let late = if late.is_empty() { late } else { bound.bindings("let") + &late };
            let count = format!("{turn} += 1; if {turn} > {turns} {{ break; }}");
            format!("{opening} {{\n{count}\n{body}\n{late}«¦{}»}}{closing}", own.setting(0))
        });
        let label = own.label.map(|label| format!("«{label}: ¦»")).unwrap_or_default();
        let (before, after) = own.flag.map(|flag| (format!("«¦var {flag} = 0; »"), self.carry_on(&flag))).unzip();
        let whole = format!("{}{label}{looped}{}", before.unwrap_or_default(), after.unwrap_or_default());
        format!("var {turn} = 0;\n{}", replaceable(&whole, ""))
    }

    /// The first statements of a lap, which see to it that labels are used from inner loops.
    fn lap_opening(&mut self) -> String {
        let own = self.scope.loops.last().unwrap().clone();
        let mut code = String::new();
        if own.flag.is_some() && self.chance(70) {
            code += &line(&format!("if {} {{ {}; }}", self.expression(&BOOL), self.labelled_jump().unwrap()));
        }
        if own.label.is_some() && self.chance(70) {
            code += &line(&self.repetition());
        }
        code
    }

    /// The code after an inner loop of the plain form, whose flag has this name.
    fn carry_on(&self, flag: &str) -> String {
        let depth = self.scope.loops.len() - 1;
        let outer = &self.scope.loops[depth];
        let arrival = |jump| format!("if {flag} == {} {{ {}{jump}; }} ", jump_number(depth, jump), outer.setting(0));
        format!("«¦\n{}if {flag} != 0 {{ {}break; }}»", JUMPS.map(arrival).concat(), outer.setting(flag))
    }

    /// A `break` or a `continue` for the innermost loop.
    pub(crate) fn unlabelled_jump(&mut self) -> Option<String> {
        let jump = self.one_of(&JUMPS);
        Some(format!("«{jump}¦{}»", self.plain_jump(self.scope.loops.len().checked_sub(1)?, jump)))
    }

    pub(crate) fn labelled_jump(&mut self) -> Option<String> {
        let depths = Vec::from_iter((0..self.scope.loops.len()).filter(|&at| self.scope.loops[at].label.is_some()));
        let (depth, jump) = (self.pick(&depths)?, self.one_of(&JUMPS));
        let label = self.scope.loops[depth].label.as_ref()?;
        Some(format!("{}«{jump} {label}¦{}»", Feature::LabelledJump, self.plain_jump(depth, jump)))
    }

    /// A jump after which the innermost loop has no more laps.
    pub(crate) fn jump_out_of_loop(&mut self) -> String {
        match self.chance(60) {
            true => format!("«break¦{}»", self.plain_jump(self.scope.loops.len() - 1, "break")),
            false => self.without_loops(Writer::jump),
        }
    }

    fn plain_jump(&self, depth: usize, jump: &str) -> String {
        let innermost = self.scope.loops.len() - 1;
        let (number, jump) = if depth == innermost { (0, jump) } else { (jump_number(depth, jump), "break") };
        match self.scope.loops[innermost].setting(number) {
            setting if setting.is_empty() => jump.into(),
            setting => format!("(match () {{ _ => {{ {setting}{jump} }} }})"),
        }
    }

    /// Writes code that has no `break` or `continue` for the loops around it.
    fn without_loops<V>(&mut self, write: impl FnOnce(&mut Writer) -> V) -> V {
        self.scoped(|this| {
            this.scope.loops.clear();
            write(this)
        })
    }

    fn header(&mut self) -> Header {
        self.budget += 1;
        self.choose(&[
            (2, &|this| Some(this.bare_header("loop".into()))),
            (2, &|this| {
                let condition = this.without_loops(|this| this.expression(&BOOL));
                Some(this.bare_header(format!("while {condition}")))
            }),
            (4, &|this| Some(this.while_let())),
            (3, &|this| this.rest_loop()),
            (3, &|this| {
                let from = if this.chance(70) { "0".into() } else { this.expression(&INT) };
                let range = format!("{from} {} {}", this.one_of(&["..", "..="]), this.expression(&INT));
                Some(this.for_header(&range, &INT))
            }),
            (8, &|this| this.for_in_collection()),
            (5, &|this| this.for_in_place()),
            (1, &|this| {
                let item = this.data_type();
                let set = this.expression(&Type::of(Head::Set, [item.clone()]));
                Some(this.for_header(&format!("{}{set}«¦.to_list()»", Feature::SetLoop), &item))
            }),
            (2, &|this| {
                let (ty, item) = this.iterable()?;
                let value = this.expression(&ty);
                Some(this.for_header(&format!("{}{value}«¦.iter()»", Feature::IterLoop), &item))
            }),
            (2, &|this| {
                let item = this.data_type();
                let source = this.expression(&Type::of(Head::Generator, [item.clone(), UNIT]));
                Some(this.for_header(&source, &item))
            }),
            (2, &|this| {
                let (source, item) = this.stream()?;
                Some(this.for_header(&source, &item))
            }),
        ])
    }

    /// The header of a loop that is likely to lend a place, or else to change it.
    pub(crate) fn lending_header(&mut self) -> Header {
        self.choose(&[
            (3, &|this| this.for_in_place()),
            (2, &|this| Some(this.while_let())),
            (2, &|this| this.rest_loop()),
        ])
    }

    fn bare_header(&mut self, opening: String) -> Header {
        Header::new(opening, self.bound(Pattern::default(), None))
    }

    fn for_header(&mut self, source: &str, item: &Type) -> Header {
        let pattern = self.total_pattern(item, Mode::Value);
        let bound = self.bound(pattern, None);
        Header::new(format!("for {} in {source}", bound.head()), bound)
    }

    fn for_in_collection(&mut self) -> Option<Header> {
        let walks = |head| matches!(head, Head::List | Head::Map | Head::Bytes | Head::Generator);
        let ty = match self.find_place(|place| walks(place.ty.head)) {
            Some(place) => place.ty,
            None => Type::of(Head::List, [self.any_type()]),
        };
        let item = match ty.head {
            Head::Map => Type::of(Head::Tuple, ty.arguments.clone()),
            Head::Generator if ty.arguments[1] != UNIT => return None,
            _ => ty.arguments.first().unwrap_or(&INT).clone(),
        };
        let source = self.expression(&ty);
        Some(self.for_header(&source, &item))
    }

    /// `for … in inout`, whose plain form counts through the indexes.
    fn for_in_place(&mut self) -> Option<Header> {
        let (indexes, Loan { place, path: list, .. }) = self.lend(Feature::InoutFor, |ty| ty.head == Head::List)?;
        let (pattern, at) = (self.total_pattern(&place.ty.arguments[0], Mode::Inout), self.name("at"));
        let bound = self.bound(pattern, Some(Loan { place, path: format!("{list}[{at}]"), is_walked: true }));
        let (text, held) = (&bound.pattern.text, &bound.held);
        let opening = format!(
            "«for {text} in¦let {} =» {}«¦; for ({at}, {held}) in {list}.enumerate()»",
            indexes.names, indexes.values
        );
        Some(Header::new(opening, bound))
    }

    fn while_let(&mut self) -> Header {
        let subject = self.without_loops(|this| this.subject(Feature::InoutWhileLet));
        let bound = self.condition_pattern(&subject);
        let guard = self.without_loops(|this| this.condition_guard(&subject, &bound));
        Header::while_let(&subject, bound, &guard)
    }

    /// A loop that takes a list apart, and puts the rest in its place.
    fn rest_loop(&mut self) -> Option<Header> {
        let place = self.find_place(|place| place.can_change && place.ty.head == Head::List)?;
        let path = place.variable.clone() + &self.fixed_steps(&place);
        let (item, rest) = ([self.total_pattern(&place.ty.arguments[0], Mode::Value)], self.name_pattern(&place.ty));
        let step = line(&format!("{}{path} = {};", Feature::RestLoop, rest.text));
        let pattern = match self.chance(75) {
            true => Pattern::list(&item, Some(rest), &[]),
            false => Pattern::list(&[], Some(rest), &item),
        };
        let subject = Subject { ty: place.ty, opening: path, closing: "", loan: None };
        Some(Header { step, ..Header::while_let(&subject, self.bound(pattern, None), "") })
    }
}

impl Header {
    fn new(opening: String, bound: Bound) -> Header {
        Header { opening, closing: String::new(), bound, step: String::new() }
    }

    fn while_let(subject: &Subject, bound: Bound, guard: &str) -> Header {
        let (pattern, arm) = (&bound.pattern.text, bound.plain_arm());
        let opening = format!("«while let {pattern} =¦loop {{ match» {}«¦ {{ {arm}»{guard}«¦ =>»", subject.opening);
        Header { closing: format!("«¦, _ => break }}»{}«¦ }}»", subject.closing), ..Header::new(opening, bound) }
    }
}
