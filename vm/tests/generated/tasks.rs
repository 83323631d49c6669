//! Writes code with tasks, mailboxes and locks, together with plain code that has the same effect.
//!
//! Only one task at a time runs code that prints, so the output is the same in any order of scheduling.

use crate::marks::{frozen, line};
use crate::types::{BOOL, Head, Type, UNIT, tuple};
use crate::writer::Writer;

/// The ticks that a task gets before it is preempted.
const TICKS: u32 = 20_000;

impl Writer {
    pub(crate) fn spawn_block(&mut self, ty: &Type) -> Option<String> {
        (self.scope.can_pause && ty.is_sendable()).then(|| {
            let body = self.in_function(self.captured(true, ty), |this| this.block(ty, 0..3));
            format!("(«spawn¦fn() -> {ty}» {body})«.join()¦()»")
        })
    }

    /// A mailbox to loop over, and the type of its messages.
    pub(crate) fn stream(&mut self) -> Option<(String, Type)> {
        self.scope.can_pause.then(|| {
            let (item, room) = (self.any_type(), self.rng.u32(..3));
            (format!("«stream({room}, ¦»{}«)¦»", self.expression(&Type::of(Head::List, [item.clone()]))), item)
        })
    }

    /// A `select` in which one arm can be taken, or else the last. Its plain form is a `match`.
    pub(crate) fn select(&mut self, result: &Type) -> Option<String> {
        if !self.scope.can_pause {
            return None;
        }
        let ty = self.any_type();
        let value = self.expression(&ty);
        let idle =
            self.one_of(&["", "sleep(NEVER) => throw \"late\",\n", "let text = silent().get() => throw text,\n"]);
        if self.chance(40) {
            let guard = frozen(&self.expression(&BOOL));
            let taken = self.select_arm(result, |this| {
                let pattern = this.select_pattern(&ty);
                // The operand of an arm that its guard rules out is not evaluated.
                let plain = format!(") }} else {{ None }}) {{\nSome({pattern})");
                format!("«select {{\n{idle}let {pattern} = ready(¦match (if {guard} {{ Some(»{value}«).get() if {guard}¦{plain}»")
            });
            return Some(format!("{taken}{}}}", self.select_arm(result, |_| "«else¦_»".into())));
        }
        let taken = self.select_arm(result, |this| {
            let (before, after, given, plain) = match this.rng.u32(..4) {
                0 => ("later(", ").get()", ty.clone(), "{}"),
                1 => ("later(", ").next()", Type::of(Head::Option, [ty.clone()]), "Some({})"),
                2 => ("same(spawn nap(", ")).join()", ty.clone(), "{}"),
                _ => ("Mailbox.bounded(1).put(", ")", UNIT, "({}, ()).1"),
            };
            let (pattern, (open, close)) = (this.select_pattern(&given), plain.split_once("{}").unwrap());
            format!("«select {{\n{idle}let {pattern} = {before}¦match {open}»{value}«{after}¦{close} {{\n{pattern}»")
        });
        Some(taken + "}")
    }

    /// A pattern that takes any value, and is the same in both forms.
    fn select_pattern(&mut self, ty: &Type) -> String {
        if ty.head == Head::Tuple && self.chance(60) {
            return tuple(ty.arguments.iter().map(|part| self.select_pattern(part)).collect());
        }
        if self.chance(15) { "_".into() } else { self.bind(ty) }
    }

    fn select_arm(&mut self, result: &Type, head: impl FnOnce(&mut Writer) -> String) -> String {
        self.scoped(|this| {
            let outer = this.scope.variables.len();
            let (head, bound) = (head(this), this.print_variables(outer));
            format!("{head} => {{\n{bound}{} }},\n", this.block(result, 0..2))
        })
    }

    pub(crate) fn task_statement(&mut self) -> Option<String> {
        self.scope.can_pause.then(|| {
            self.choose(&[
                (3, &|this| Some(this.mutex())),
                (3, &|this| Some(this.onlooker())),
                (2, &|this| Some(this.queue())),
                // Leaves so few ticks that one of the next loop turns or calls is preempted.
                (1, &|this| Some(format!("«spin({});¦»", TICKS - this.rng.u32(1..4)))),
            ])
        })
    }

    fn mutex(&mut self) -> String {
        let (ty, lock) = (self.data_type(), self.name("lock"));
        let start = format!("«let¦var» {lock} = «Mutex.new(¦»{}«)¦»;\n", self.expression(&ty));
        let with = |closure: String| format!("«{lock}.with(¦»{closure}«)¦(inout {lock})»");
        let change = Type::of(Head::Function { pausable: true, inout: true }, [ty.clone(), self.data_type()]);
        let change = line(&format!("try {{ print({}); }} catch e {{ print(e); }}", with(self.closure(&change))));
        format!("{start}{change}{};", with(format!("(fn(inout held: {ty}) {{ print(held); }})")))
    }

    /// Another task holds a value while this one goes on, and may change its own copy.
    fn onlooker(&mut self) -> String {
        let (ty, task) = (self.data_type(), self.name("task"));
        let (value, body) = (self.expression(&ty), self.block(&UNIT, 1..4));
        format!("let {task} = «spawn describe¦str»({value});\n{body}\nprint({task}«.join()¦»);")
    }

    fn queue(&mut self) -> String {
        let (ty, mailbox) = (self.any_type(), self.name("box"));
        let puts: String = (0..2).map(|_| format!("{mailbox}.«put¦try_put»({});\n", self.expression(&ty))).collect();
        let (between, name) = (self.scoped(Writer::statement), self.name("v"));
        self.declare(&name, &ty, true);
        format!(
            "let {mailbox} = Mailbox.new();\n{puts}{{\n{between}}}\nvar {name} = {mailbox}.«get()¦try_get().unwrap()»;"
        )
    }
}
