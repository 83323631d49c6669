//! Writes functions, methods and generators. Each is made where it is first called, to fit what is in scope there.

use crate::features::Feature;
use crate::marks::{PAUSABLE, line, replaceable};
use crate::operation::{Operation, Piece};
use crate::signature::{Optional, Passing, Signature};
use crate::types::{Head, INT, T, Type, UNIT, commas};
use crate::writer::{Exit, IterMethod, Scope, TURNS, Variable, Writer, Yields};

/// More live values than a function keeps in registers.
const CROWD: usize = 66;

impl Writer {
    fn new_signature(&mut self) -> Signature {
        Signature { name: self.name(&format!("f{}x", self.seed)), ..Signature::default() }
    }

    fn signature(&mut self, can_take_inout: bool) -> Signature {
        let argument = if self.scope.is_generic { Some(T) } else { self.chance(25).then(|| self.data_type()) };
        let argument = argument.filter(|ty| *ty != UNIT);
        let mut signature = Signature { argument, ..self.new_signature() };
        // Each `inout` has a type of its own variable, whichever places the call picks for the others.
        let mut free = self.scope.variables.clone();
        free.retain(|variable| variable.can_change && can_take_inout);
        for _ in 0..if self.chance(4) { 9 } else { self.rng.usize(..4) } {
            let place = self.find_place(|place| free.iter().any(|variable| variable.name == place.variable));
            let (ty, can_change) = match place.filter(|_| self.chance(45)) {
                Some(place) => {
                    let mut rivals = self.places();
                    rivals.retain(|rival| rival.ty == place.ty);
                    free.retain(|variable| rivals.iter().all(|rival| rival.variable != variable.name));
                    (place.ty, true)
                }
                None => (self.any_type(), false),
            };
            signature.parameters.push(Variable { name: self.name("p"), ty: signature.abstracted(&ty), can_change });
        }
        if signature.argument.is_some() {
            signature.parameters.push(Variable { name: "seed".into(), ty: T, can_change: false });
        }
        signature
    }

    /// Now and then some parameters with a default, and a way for calls to pass each.
    fn optional_parameters(&mut self) -> Vec<Optional> {
        let mut optional = Vec::new();
        for position in 0..if self.chance(40) { self.rng.usize(1..4) } else { 0 } {
            let ty = self.any_type();
            let Some(default) = self.default_value(&ty).filter(|_| !ty.is_generic()) else { continue };
            let follows_positional = optional.iter().all(|it: &Optional| it.passing == Passing::ByPosition);
            let passing = match self.rng.u32(..5) {
                0 if follows_positional => Passing::ByPosition,
                0..3 => Passing::ByName,
                _ => Passing::Omitted,
            };
            let parameter = Variable { name: self.name("p"), ty, can_change: false };
            optional.push(Optional { parameter, default, position, passing });
        }
        self.rng.shuffle(&mut optional);
        optional.sort_by_key(|it| (it.passing, (it.passing == Passing::ByPosition).then_some(it.position)));
        optional
    }

    fn callback_parameter(&mut self, signature: &Signature) -> Variable {
        let count = [0, 1, 1, 2][self.rng.usize(..4)];
        let head = Head::Function { pausable: false, inout: count > 0 && self.chance(20) };
        let ty = Type::of(head, (0..=count).map(|_| signature.abstracted(&self.data_type())));
        Variable { name: self.name("callback"), ty, can_change: false }
    }

    fn scope_of(&self, signature: &Signature, exit: Exit) -> Scope {
        let optional = signature.optional.iter().map(|optional| &optional.parameter);
        Scope {
            variables: signature.parameters.iter().chain(optional).cloned().collect(),
            callbacks: signature.callback.iter().cloned().collect(),
            is_generic: signature.argument.is_some(),
            exit,
            repeats: self.scope.repeats,
            ..Scope::default()
        }
    }

    /// Adds a function to the items, or a method to its type.
    fn add_function(&mut self, signature: &Signature, can_pause: bool, result: &Type, body: &str) {
        let item = format!("{}{} -> {result} {body}", if can_pause { PAUSABLE } else { "" }, signature.head());
        let item = match signature.is_method() {
            true => format!("impl {} {{\n{}{item}\n}}", signature.parameters[0].ty, self.visibility()),
            false => item,
        };
        self.items += &line(&item);
    }

    /// Whether `call_written_function` can take a parameter `self` of this type.
    pub(crate) fn can_add_method(&self, ty: &Type) -> bool {
        matches!(ty.head, Head::Declared { .. }) && ty.arguments.is_empty()
    }

    /// Calls a new function with these parameters and arguments. `body` writes the code between its braces.
    pub(crate) fn call_written_function(
        &mut self,
        arguments: Vec<(Variable, String)>,
        result: &Type,
        body: impl FnOnce(&mut Writer) -> String,
    ) -> String {
        let (parameters, mut arguments): (Vec<_>, Vec<_>) = arguments.into_iter().unzip();
        let mut signature = Signature { parameters, ..self.new_signature() };
        if self.scope.is_generic {
            signature.argument = Some(T);
            signature.parameters.push(Variable { name: "seed".into(), ty: T, can_change: false });
            arguments.push("seed".into());
        }
        let can_pause = self.scope.can_pause && self.chance(50);
        let scope = Scope { can_pause, ..self.scope_of(&signature, Exit::Value(result.clone())) };
        let body = format!("{{\n{}\n}}", self.in_function(scope, body));
        self.add_function(&signature, can_pause, result, &body);
        let receiver = if signature.is_method() { arguments.remove(0) + "." } else { String::new() };
        format!("{receiver}{}({})", signature.name, commas(arguments))
    }

    pub(crate) fn call_new_function(&mut self, wanted: &Type) -> Option<String> {
        let mut signature = self.signature(true);
        let result = signature.abstracted(wanted);
        if self.chance(30) {
            signature.callback = Some(self.callback_parameter(&signature));
        }
        let can_pause = self.scope.can_pause && self.chance(if signature.callback.is_some() { 15 } else { 75 });
        let is_receiver =
            |ty: &Type| matches!(ty.head, Head::Declared { .. }) && ty.arguments.iter().all(|it| *it == T);
        let is_method = signature.parameters.first().is_some_and(|first| is_receiver(&first.ty));
        let is_recursive = !is_method && self.can_repeat() && self.chance(20);
        if is_method {
            signature.parameters[0].name = "self".into();
        }
        if !is_recursive {
            signature.optional = self.optional_parameters();
        }

        let mut scope = Scope { can_pause, ..self.scope_of(&signature, Exit::Value(result.clone())) };
        scope.repeats *= if is_recursive { TURNS } else { 1 };
        let body = self.in_function(scope, |this| match is_recursive {
            true => this.recursive_body(&signature, &result),
            false => this.body(&result),
        });
        let mut pieces = signature.call(if is_recursive { "2, " } else { "" });
        let can_spawn =
            signature.callback.is_none() && signature.parameters.iter().all(|it| !it.can_change && it.ty.is_sendable());
        let is_spawned = self.scope.can_pause && can_spawn && result.is_sendable() && self.chance(25);
        if is_spawned {
            pieces.insert(0, Piece::Text("«(spawn ¦»".into()));
            pieces.push(Piece::Text("«).join()¦»".into()));
        }
        if is_recursive {
            signature.parameters.insert(0, Variable { name: "fuel".into(), ty: INT, can_change: false });
        }

        self.add_function(&signature, can_pause, &result, &body);
        let operation = Operation { result, pieces, pauses: can_pause || is_spawned };
        let call = self.fill(&operation, signature.bindings());
        self.functions.push((operation, self.scope.repeats));
        call
    }

    pub(crate) fn call_old_function(&mut self, wanted: &Type) -> Option<String> {
        let affordable = self.functions.iter().filter(|(_, repeats)| *repeats >= self.scope.repeats);
        self.any_of(&Vec::from_iter(affordable.map(|(operation, _)| operation.clone())), wanted)
    }

    /// A function as a value. It may have more parameters, with defaults, which are variables in the plain form.
    pub(crate) fn named_function(&mut self, wanted: &Type) -> Option<String> {
        let Head::Function { pausable: can_pause, inout } = wanted.head else { return None };
        let (result, types) = wanted.arguments.split_last().filter(|_| !self.scope.is_generic)?;
        let parameter = |(ty, index): (&Type, u32)| Variable {
            name: self.name("p"),
            ty: ty.clone(),
            can_change: inout && index == 0,
        };
        let parameters = types.iter().zip(0..).map(parameter).collect();
        let optional = if self.spend() { self.optional_parameters() } else { Vec::new() };
        let signature = Signature { parameters, optional, ..self.new_signature() };
        let scope = Scope { can_pause, ..self.scope_of(&signature, Exit::Value(result.clone())) };
        let (body, kind) = (self.in_function(scope, |this| this.body(result)), if can_pause { PAUSABLE } else { "" });
        let variable = |Optional { parameter, default, .. }: &Optional| {
            format!("{}«¦let {}: {} = {default}; »", Feature::DefaultArgument, parameter.name, parameter.ty)
        };
        let variables: String = signature.optional.iter().map(variable).collect();
        self.items += &line(&format!("{kind}{} -> {result} {{ {variables}{body} }}", signature.head_with("")));
        Some(signature.name)
    }

    fn body(&mut self, result: &Type) -> String {
        let (before, after) = self.crowd();
        let statements: String = (0..self.rng.usize(..4)).map(|_| self.statement()).collect();
        format!("{{\n{before}{statements}{}{after}{}\n}}", self.print_variables(0), self.expected(result))
    }

    fn recursive_body(&mut self, signature: &Signature, result: &Type) -> String {
        let (base, before) = (self.expression(result), self.scoped(Writer::statement));
        let argument =
            |it: &Variable| if it.can_change { format!("inout {}", it.name) } else { self.expression(&it.ty) };
        let callback = signature.callback.iter().map(|callback| callback.name.clone());
        let arguments = commas(signature.parameters.iter().map(argument).chain(callback));
        let call = format!("{}(fuel - 1, {arguments})", signature.name);
        let (inner, call) = (self.bind(result), replaceable(&call, &self.simplest(result)));
        format!(
            "{{\nif fuel == 0 {{ return {base}; }}\n{{\n{before}}}\nlet {inner} = {call};\n{} }}",
            self.body(result)
        )
    }

    /// Now and then, statements that keep many values alive between them. Only the woven form has them, so code with a
    /// frame is compared with code without one.
    pub(crate) fn crowd(&mut self) -> (String, String) {
        if !self.chance(2) {
            return Default::default();
        }
        let prefix = self.name("crowd");
        let names = (0..CROWD).map(|index| format!("{prefix}x{index}"));
        let lets: String = names.clone().zip(0..).map(|(name, index)| format!("let {name} = {index}; ")).collect();
        let check = format!("assert_eq({}, {});", Vec::from_iter(names).join(" ^ "), (0..CROWD).fold(0, |a, b| a ^ b));
        (line(&format!("«{lets}¦»")), line(&format!("«{check}¦»")))
    }

    /// Calls a new generator. One that is collected is a function that returns a list in the plain form.
    pub(crate) fn new_generator(&mut self, wanted: &Type, is_collected: bool) -> String {
        self.budget -= 3;
        let signature = self.signature(false);
        let ty = signature.abstracted(wanted);
        let yields = Yields { value: ty.arguments[0].clone(), reply: ty.arguments[1].clone(), is_collected };
        let body = self.generator_body(&signature, yields.clone());
        let (head, list) = (signature.head(), Type::of(Head::List, [yields.value]));
        self.items += &line(&match is_collected {
            true => format!("«gen ¦»{head} -> «{ty}¦{list}» {{\n«¦var all: {list} = [];\n»{body}«¦all\n»}}"),
            false => format!("gen {head} -> {ty} {{\n{body}}}"),
        });
        let operation = Operation { result: ty, pieces: signature.call(""), pauses: false };
        self.fill(&operation, signature.bindings()).unwrap()
    }

    fn generator_body(&mut self, signature: &Signature, yields: Yields) -> String {
        let exit = Exit::Fixed(if yields.is_collected { "return«¦ all»" } else { "return" }.into());
        let scope = Scope { yields: Some(yields), ..self.scope_of(signature, exit) };
        self.in_function(scope, |this| {
            let ((before, after), first) = (this.crowd(), line(&this.binding()));
            let statements: String = (0..this.rng.usize(2..5)).map(|_| this.statement()).collect();
            format!("{before}{first}{statements}{}{after}", this.print_variables(0))
        })
    }

    /// A type with a method `iter`, which is written if it is missing, and the type of its items.
    pub(crate) fn iterable(&mut self) -> Option<(Type, Type)> {
        let index = self.rng.choice(0..self.declarations.len()).filter(|&it| !self.declarations[it].is_generic)?;
        let ty = Type::simple(Head::Declared { program: self.seed, index });
        match self.declarations[index].iter.clone() {
            IterMethod::Written { item, repeats } if repeats >= self.scope.repeats => return Some((ty, item)),
            IterMethod::Missing => self.declarations[index].iter = IterMethod::Unfinished,
            _ => return None,
        }
        let item = self.in_scope(Scope::default(), Writer::data_type);
        let parameters = vec![Variable { name: "self".into(), ty: ty.clone(), can_change: false }];
        let signature = Signature { name: "iter".into(), parameters, ..Signature::default() };
        let body = self.generator_body(&signature, Yields { value: item.clone(), reply: UNIT, is_collected: false });
        let (head, first) = (signature.head(), self.simplest(&item));
        self.items += &line(&format!("impl {ty} {{ gen {head} -> Generator<{item}> {{\nyield {first};\n{body}}} }}"));
        self.declarations[index].iter = IterMethod::Written { item: item.clone(), repeats: self.scope.repeats };
        Some((ty, item))
    }

    pub(crate) fn collected_generator(&mut self, wanted: &Type) -> Option<String> {
        let item = wanted.arguments.first().filter(|item| wanted.head == Head::List && item.is_data())?;
        Some(self.new_generator(&Type::of(Head::Generator, [item.clone(), UNIT]), true) + "«.to_list()¦»")
    }

    pub(crate) fn yield_for(&mut self, reply: &Type) -> Option<String> {
        let yields = self.scope.yields.clone().filter(|yields| yields.reply == *reply)?;
        let value = self.expression(&yields.value);
        Some(if yields.is_collected { format!("«(yield ¦all.push(»{value})") } else { format!("(yield {value})") })
    }

    /// Starts a generator, takes a few values, and leaves it in scope.
    pub(crate) fn driven_generator(&mut self) -> String {
        let reply = if self.chance(60) { self.data_type() } else { UNIT };
        let (ty, name) = (Type::of(Head::Generator, [self.data_type(), reply.clone()]), self.name("g"));
        let start = format!("let {name} = {};\n{}", self.expression(&ty), line(&format!("print({name}.next());")));
        self.declare(&name, &ty, false);
        let step = |_| match reply == UNIT {
            true => line(&format!("print({name}.next());")),
            false => line(&format!("print({name}.send({}));", self.expression(&reply))),
        };
        start + &(0..2).map(step).collect::<String>()
    }
}
