//! Writes the code in which the optimiser moves a value out of a place, with and without something that can still see
//! that place. The plain form reads from a copy that outlives the statement, so nothing can be moved there.

use crate::features::Feature;
use crate::marks::{PAUSABLE, line};
use crate::places::Place;
use crate::types::{BOOL, Head, STRING, Type, UNIT, commas};
use crate::writer::{Variable, Writer};

/// The code around a statement `@` that changes the variable `§`.
const SURROUNDINGS: [&str; 10] = [
    "@",
    "@",
    "@",
    "try { @ } catch e { print(e); }",
    "try { @ } catch e { print(e); print(§); }",
    "try { @ } catch e if str(§).len() % 2 == 0 { print(e); }",
    "try { @ } catch _ { print(§); }",
    "defer { print(§); } @",
    "for _ in 0..2 { @ }",
    "for _ in 0..2 { try { print(§); @ } catch _ { } }",
];

/// The ways for a function to fail, depending on its value `@`.
const FAILURES: [&str; 4] = [
    "if str(@).len() % 2 == 0 { throw \"it is even\"; }",
    "refuse(str(@).len() % 3 != 0, \"it is refused\");",
    "same(1 / (str(@).len() % 2));",
    "if LIMIT > 0 { throw \"it always fails\"; }",
];

fn is_movable(ty: &Type) -> bool {
    let is_counted = |head| !matches!(head, Head::Int | Head::Float | Head::Bool | Head::Tuple | Head::Option);
    ty.is_data() && ty.mentions(&is_counted)
}

impl Writer {
    /// A block with a move. Most work on a variable of their own, which no handler further out can read.
    pub(crate) fn moving_block(&mut self) -> Option<String> {
        self.scoped(|this| {
            if this.chance(20) {
                return this.block_that_moves_an_item();
            }
            let known =
                this.rng.choice(&this.scope.variables).filter(|it| it.can_change && is_movable(&it.ty)).cloned();
            if let Some(variable) = known.filter(|_| this.chance(50)) {
                return Some(this.surrounded_move(&variable));
            }
            let ty = this.declared_struct().filter(|_| this.chance(70)).unwrap_or_else(|| this.data_type());
            let variable =
                Some(Variable { name: this.name("w"), ty, can_change: true }).filter(|it| is_movable(&it.ty))?;
            let (name, value) = (&variable.name, this.expression(&variable.ty));
            this.declare(name, &variable.ty, true);
            Some(format!("{{ var {name} = {value};\n{}\n{} }}", this.surrounded_move(&variable), this.later_use(name)))
        })
    }

    /// Few variables are lists of several items that can be moved, so this block makes one.
    fn block_that_moves_an_item(&mut self) -> Option<String> {
        let item = Type::of(Head::List, [STRING]);
        let variable = Variable { name: self.name("w"), ty: Type::of(Head::List, [item.clone()]), can_change: true };
        let (name, first, second) = (&variable.name, self.literal(&item), self.literal(&item));
        self.declare(name, &variable.ty, true);
        let statement = self.surrounded(name, |this| this.move_of_item(&variable).unwrap());
        Some(format!("{{ var {name} = [{first}, {second}];\n{statement}\nprint({name}); }}"))
    }

    /// Shows a variable, one of its parts or nothing, which decides what is live after a move.
    fn later_use(&mut self, variable: &str) -> String {
        match self.find_place(|place| place.variable == variable) {
            Some(_) if self.chance(55) => line(&format!("print({variable});")),
            Some(part) if self.chance(85) => line(&format!("print({variable}{});", self.fixed_steps(&part))),
            _ => String::new(),
        }
    }

    fn surrounded_move(&mut self, variable: &Variable) -> String {
        let place = self.find_place(|place| place.variable == variable.name && is_movable(&place.ty)).unwrap();
        self.surrounded(&variable.name, |this| {
            this.choose(&[
                (3, &|this| Some(this.move_through_call(&place))),
                (6, &|this| this.move_into_struct(variable)),
                (3, &|this| Some(this.move_into_variable(&place))),
                (3, &|this| this.move_of_item(variable)),
                (4, &|this| this.move_into_variant(variable)),
                (2, &|this| this.move_of_rest(variable)),
                (3, &|this| (this.budget > -5).then(|| this.move_in_callee(variable, &place))),
                (2, &|this| (this.budget > -5).then(|| this.move_in_closure(variable))),
            ])
        })
    }

    /// Puts one of the [`SURROUNDINGS`] around a statement that changes this variable.
    fn surrounded(&mut self, variable: &str, write: impl FnOnce(&mut Writer) -> String) -> String {
        let surroundings = self.one_of(&SURROUNDINGS).replace('§', variable);
        let (before, after) = surroundings.split_once('@').unwrap();
        self.scoped(|this| {
            if before.starts_with("for") {
                this.scope.loops.clear();
            }
            if before.starts_with("defer") {
                this.scope.yields = None;
            }
            format!("{{ {before}{}{after} }}", write(this))
        })
    }

    /// Now and then, code that runs while a place may be empty: it reads the variable, leaves, or does anything.
    fn interruption(&mut self, variable: &str) -> String {
        match self.rng.u32(..10) {
            0 | 1 => self.later_use(variable),
            2 | 3 if self.spend() => line(&format!("if {} {{ {}; }}", self.expression(&BOOL), self.jump())),
            4 | 5 if self.spend() => format!("{{ {} }}", self.scoped(Writer::statement)),
            _ => String::new(),
        }
    }

    /// Returns the code that reads a place, and the code around the statement that does so.
    fn source(&mut self, place: &Place) -> (String, String, String) {
        let (variable, kept) = (&place.variable, self.name("kept"));
        let read = format!("«{variable}¦{kept}[0]»{}", self.fixed_steps(place));
        (read, format!("«¦let {kept} = [{variable}]; »"), format!("«¦ str({kept});»"))
    }

    /// `xs = grow(xs)`, for any place.
    fn move_through_call(&mut self, place: &Place) -> String {
        let (read, before, after) = self.source(place);
        let (path, grown) = (place.variable.clone() + &self.fixed_steps(place), self.grown(&place.ty, read.clone()));
        let value = match self.rng.u32(..6) {
            0 => format!("if str({path}).len() % 2 == 0 {{ {grown} }} else {{ {read} }}"),
            1 => format!("({grown}, match () {{ _ => {{ {} }} }}).0", self.interruption(&place.variable)),
            _ => grown,
        };
        format!("{}{before}{path} = {value};{after}", Feature::MovedPlace)
    }

    /// `s = S(xs: grow(s.xs), ..s)`, or the same with each field written out, or with another variable on the left.
    fn move_into_struct(&mut self, variable: &Variable) -> Option<String> {
        let structs = Vec::from_iter(
            self.places().into_iter().filter(|it| it.variable == variable.name && self.is_struct(&it.ty)),
        );
        let place = self.pick(&structs)?;
        let (read, before, after) = self.source(&place);
        let fields = self.variants(&place.ty).swap_remove(0);
        let mut order = Vec::from_iter(0..fields.len());
        self.rng.shuffle(&mut order);
        let given = self.rng.usize(1..=fields.len());
        let mut written = Vec::new();
        for (position, &at) in order[..given].iter().enumerate() {
            // A field may come from another of its type, or look at the whole, so that one part is read twice.
            let from = self.pick(&Vec::from_iter((0..fields.len()).filter(|&other| fields[other] == fields[at])))?;
            let value = match self.rng.u32(..8) {
                _ if position == 0 => self.grown(&fields[at], format!("{read}.f{at}")),
                0 => self.grown(&fields[at], format!("{read}.f{from}")),
                1 => format!("shown({read}).f{at}"),
                2 => format!("{read}.f{from}"),
                _ => format!("{read}.f{at}"),
            };
            written.push(format!("f{at}: {value}"));
        }
        if given < fields.len() {
            let others = commas(order[given..].iter().map(|at| format!("f{at}: {read}.f{at}")));
            written.push(format!("{}«..{read}¦{others}»", Feature::StructBase));
        }
        let value = format!("{}({})", self.case_name(&place.ty, 0), commas(written));
        let statement = match self.chance(75) {
            true => format!("{}{} = {value};", place.variable, self.fixed_steps(&place)),
            false => format!("let rebuilt = {value}; print(rebuilt);"),
        };
        Some(format!("{}{before}{statement}{after}", Feature::MovedIntoStruct))
    }

    /// `p = Some(grow(xs))` after a match of `p` has bound `xs`, for an option or any variant.
    fn move_into_variant(&mut self, variable: &Variable) -> Option<String> {
        let mut cases = Vec::new();
        for place in self.places().into_iter().filter(|it| it.variable == variable.name && !self.is_struct(&it.ty)) {
            let variants =
                if place.ty.head == Head::Option { vec![place.ty.arguments.clone()] } else { self.variants(&place.ty) };
            for (index, fields) in variants.into_iter().enumerate() {
                cases.extend(fields.iter().position(is_movable).map(|at| (place.clone(), index, fields.clone(), at)));
            }
        }
        let (place, index, fields, at) = self.pick(&cases)?;
        let (read, before, after) = self.source(&place);
        let mut parts = Vec::from_iter(fields.iter().map(|_| self.name("part")));
        let pattern = self.full_case(&place.ty, index, parts.clone());
        parts[at] = self.grown(&fields[at], parts[at].clone());
        let (path, value) =
            (place.variable.clone() + &self.fixed_steps(&place), self.full_case(&place.ty, index, parts));
        let statement = match self.chance(50) {
            true => format!("{path} = if let {pattern} = {read} {{ {value} }} else {{ {read} }};"),
            false => format!("if let {pattern} = {read} {{ {}{path} = {value}; }}", self.interruption(&variable.name)),
        };
        Some(format!("{}{before}{statement}{after}", Feature::MovedIntoVariant))
    }

    /// Replaces a list by the rest that a pattern has bound, which may be cut in place.
    fn move_of_rest(&mut self, variable: &Variable) -> Option<String> {
        let place = self.find_place(|place| place.variable == variable.name && place.ty.head == Head::List)?;
        let (read, before, after) = self.source(&place);
        let path = place.variable.clone() + &self.fixed_steps(&place);
        let test = format!("if «let [first, ..rest] = {path}¦{read}.len() > 0»");
        let bindings = format!("«¦let first = {read}[0]; let rest = {read}.slice(1, {read}.len()); »");
        let (early, late) = (self.interruption(&variable.name), self.interruption(&variable.name));
        let body = format!("{bindings}{early}{path} = rest; {late}print(first);");
        Some(format!("{}{before}{test} {{ {body} }}{after}", Feature::MovedRest))
    }

    /// `var ys = s.xs;` and a change to `ys`, which may then be put back.
    fn move_into_variable(&mut self, place: &Place) -> String {
        let (read, before, after) = self.source(place);
        let name = self.name("taken");
        let change = self.growth(&name, &place.ty);
        let between = self.interruption(&place.variable);
        let end = match self.chance(50) {
            true => format!("{}{} = {name};", place.variable, self.fixed_steps(place)),
            false => format!("print({name});"),
        };
        format!("{}{before}var {name} = {read};\n{change}{between}{end}{after}", Feature::MovedIntoVariable)
    }

    /// Takes an item of a list, and stores it by an index that may be another one, or equal only when the code runs.
    fn move_of_item(&mut self, variable: &Variable) -> Option<String> {
        let has_movable_items = |ty: &Type| ty.head == Head::List && is_movable(&ty.arguments[0]);
        let place = self.find_place(|place| place.variable == variable.name && has_movable_items(&place.ty))?;
        let (read, before, after) = self.source(&place);
        let (list, at, item) =
            (place.variable.clone() + &self.fixed_steps(&place), self.name("at"), self.name("taken"));
        let last = format!("{list}.len() - 1");
        let indexes = [at.as_str(), &at, &at, "0", "0", "1", &last];
        let [from, seen, other] = [(); 3].map(|()| self.pick(&indexes).unwrap());
        let to = if self.chance(80) { from } else { other };
        let between = match self.rng.u32(..3) {
            0 => format!("{at} = {last};"),
            1 => format!("print({list}[{seen}]);"),
            _ => self.interruption(&variable.name),
        };
        let change = self.growth(&item, &place.ty.arguments[0]);
        Some(format!(
            "{}var {at} = LIMIT % 7; {before}var {item} = {read}[{from}];\n{change}{between}{list}[{to}] = {item};{after}",
            Feature::MovedItem
        ))
    }

    /// A move out of an `inout` parameter. It often fails halfway, with no handler but those of the callers.
    fn move_in_parameter(&mut self, parameter: &Variable) -> String {
        if self.chance(50) {
            return self.surrounded_move(parameter);
        }
        let place = self.find_place(|place| place.variable == parameter.name && is_movable(&place.ty)).unwrap();
        let (read, before, after) = self.source(&place);
        let (path, grown) = (place.variable.clone() + &self.fixed_steps(&place), self.grown(&place.ty, read));
        let failure = line("refuse(LIMIT > 0, \"it fails halfway\");");
        format!("{{ {before}{path} = ({grown}, match () {{ _ => {{ {failure} }} }}).0;{after} }}")
    }

    /// The move is in a closure with an `inout` parameter, whose callers the optimiser does not know.
    fn move_in_closure(&mut self, variable: &Variable) -> String {
        let parameter = Variable { name: self.name("p"), ..variable.clone() };
        let can_pause = self.scope.can_pause && self.chance(50);
        let body = self.in_function(self.captured(can_pause, &UNIT), |this| {
            this.declare(&parameter.name, &parameter.ty, true);
            this.move_in_parameter(&parameter)
        });
        let (mark, Variable { name, ty, .. }) = (if can_pause { PAUSABLE } else { "" }, parameter);
        format!("{}({mark}fn(inout {name}: {ty}) -> () {body})(inout {});", Feature::MovedInCallee, variable.name)
    }

    /// Passes a variable or a part of it to a new function or method, as `inout` or by value, for the move to be there.
    fn move_in_callee(&mut self, variable: &Variable, part: &Place) -> String {
        let (path, ty) = match self.chance(70) {
            true => (variable.name.clone(), variable.ty.clone()),
            false => (part.variable.clone() + &self.fixed_steps(part), part.ty.clone()),
        };
        let is_inout = self.chance(75);
        let name = if self.can_add_method(&ty) { "self".into() } else { self.name("p") };
        let argument = if is_inout && name != "self" { format!("inout {path}") } else { path.clone() };
        let parameter = Variable { name, ty: ty.clone(), can_change: is_inout };
        let arguments = vec![(parameter.clone(), argument)];
        let call = if is_inout {
            self.call_written_function(arguments, &UNIT, |this| this.move_in_parameter(&parameter))
        } else {
            let call = self.call_written_function(arguments, &ty, |this| {
                let own = Variable { name: this.name("w"), can_change: true, ..parameter.clone() };
                this.declare(&own.name, &own.ty, true);
                format!("var {0} = {1};\n{2}\n{0}", own.name, parameter.name, this.surrounded_move(&own))
            });
            format!("{path} = {call}")
        };
        // A second caller may have a handler that the first has not.
        let again =
            if self.chance(30) { self.surrounded(&variable.name, |_| format!("{call};")) } else { String::new() };
        format!("{}{again}{call};", Feature::MovedInCallee)
    }

    /// Calls a new function that changes its argument and returns it.
    fn grown(&mut self, ty: &Type, argument: String) -> String {
        let parameter = Variable { name: "old".into(), ty: ty.clone(), can_change: false };
        self.call_written_function(vec![(parameter, argument)], ty, |this| {
            this.scope.variables.retain(|variable| variable.name != "old");
            format!("var grown = old;\n{}grown", this.growth("grown", ty))
        })
    }

    /// Statements that change this variable, and may pause or fail before or after that.
    fn growth(&mut self, name: &str, ty: &Type) -> String {
        let change = match ty.head {
            Head::List if self.chance(75) => line(&format!("{name}.push({});", self.simplest(&ty.arguments[0]))),
            Head::String if self.chance(75) => line(&format!("{name} += \" and more\";")),
            _ => self.scoped(|this| {
                this.declare(name, ty, true);
                this.change_to(&[name.into()])
            }),
        };
        let mut statements = vec![change];
        if self.scope.can_pause && self.chance(70) {
            statements.push(line("«yield_now();¦»"));
        }
        if self.chance(40) {
            statements.push(line(&self.one_of(&FAILURES).replace('@', name)));
        }
        self.rng.shuffle(&mut statements);
        statements.concat()
    }
}
