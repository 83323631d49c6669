//! Writes functions, methods and generators. Each is made where it is first called, to fit what is in scope there.

use crate::marks::{PAUSABLE, line, replaceable};
use crate::operation::{Operation, Piece};
use crate::types::{Bindings, Head, INT, T, Type, UNIT, commas};
use crate::writer::{Exit, Scope, TURNS, Variable, Writer, Yields};

/// More live values than a function keeps in registers.
const CROWD: usize = 66;

struct Signature {
    name: String,
    /// Those that can change are `inout`.
    parameters: Vec<Variable>,
    /// What `T` is at the first call.
    argument: Option<Type>,
}

impl Signature {
    fn head(&self, is_method: bool) -> String {
        let parameter = |it: &Variable| match (if it.can_change { "inout " } else { "" }, it.name.as_str()) {
            (mode, "self") => format!("{mode}self"),
            (mode, name) => format!("{mode}{name}: {}", it.ty),
        };
        let is_in_generic_impl = is_method && !self.parameters[0].ty.arguments.is_empty();
        let generics = if self.argument.is_some() && !is_in_generic_impl { "<T>" } else { "" };
        format!("fn {}{generics}({})", self.name, commas(self.parameters.iter().map(parameter)))
    }

    /// A type of the first call, as the function sees it.
    fn abstracted(&self, ty: &Type) -> Type {
        ty.rewrite(&mut |part| (Some(part) == self.argument.as_ref()).then_some(T))
    }

    fn bindings(&self) -> Bindings {
        self.argument.iter().map(|ty| ('T', ty.clone())).collect()
    }

    fn call(&self, is_method: bool, first: &str) -> Vec<Piece> {
        let mut parameters = self.parameters.iter().map(|it| (it.can_change, it.ty.clone()));
        let mut pieces = Vec::new();
        if is_method {
            let (inout, ty) = parameters.next().unwrap();
            pieces.extend([if inout { Piece::Place(ty) } else { Piece::Value(ty) }, Piece::Text(".".into())]);
        }
        pieces.push(Piece::Text(format!("{}({first}", self.name)));
        pieces.extend(Writer::arguments(parameters));
        pieces
    }
}

impl Writer {
    fn signature(&mut self, can_take_inout: bool) -> Signature {
        let argument = if self.scope.is_generic { Some(T) } else { self.chance(25).then(|| self.data_type()) };
        let argument = argument.filter(|ty| *ty != UNIT);
        let mut signature =
            Signature { name: self.name(&format!("f{}x", self.seed)), parameters: Vec::new(), argument };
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

    fn scope_of(&self, signature: &Signature, exit: Exit) -> Scope {
        let (variables, is_generic) = (signature.parameters.clone(), signature.argument.is_some());
        Scope { variables, is_generic, exit, repeats: self.scope.repeats, ..Scope::default() }
    }

    pub(crate) fn call_new_function(&mut self, wanted: &Type) -> Option<String> {
        let mut signature = self.signature(true);
        let result = signature.abstracted(wanted);
        let can_pause = self.scope.can_pause && self.chance(75);
        let is_receiver =
            |ty: &Type| matches!(ty.head, Head::Declared { .. }) && ty.arguments.iter().all(|it| *it == T);
        let is_method = signature.parameters.first().is_some_and(|first| is_receiver(&first.ty));
        let is_recursive = !is_method && self.can_repeat() && self.chance(20);
        if is_method {
            signature.parameters[0].name = "self".into();
        }

        let mut scope = Scope { can_pause, ..self.scope_of(&signature, Exit::Value(result.clone())) };
        scope.repeats *= if is_recursive { TURNS } else { 1 };
        let body = self.in_function(scope, |this| match is_recursive {
            true => this.recursive_body(&signature, &result),
            false => this.body(&result),
        });
        let mut pieces = signature.call(is_method, if is_recursive { "2, " } else { "" });
        let can_spawn = signature.parameters.iter().all(|it| !it.can_change && it.ty.is_sendable());
        let is_spawned = self.scope.can_pause && can_spawn && result.is_sendable() && self.chance(25);
        if is_spawned {
            pieces.insert(0, Piece::Text("«(spawn ¦»".into()));
            pieces.push(Piece::Text("«).join()¦»".into()));
        }
        if is_recursive {
            signature.parameters.insert(0, Variable { name: "fuel".into(), ty: INT, can_change: false });
        }

        let item = format!("{}{} -> {result} {body}", if can_pause { PAUSABLE } else { "" }, signature.head(is_method));
        self.items +=
            &line(&if is_method { format!("impl {} {{\n{item}\n}}", signature.parameters[0].ty) } else { item });
        let operation = Operation { result, pieces, pauses: can_pause || is_spawned };
        let call = self.fill(&operation, signature.bindings());
        self.functions.push((operation, self.scope.repeats));
        call
    }

    pub(crate) fn call_old_function(&mut self, wanted: &Type) -> Option<String> {
        let affordable = self.functions.iter().filter(|(_, repeats)| *repeats >= self.scope.repeats);
        self.any_of(&Vec::from_iter(affordable.map(|(operation, _)| operation.clone())), wanted)
    }

    /// A function as a value.
    pub(crate) fn named_function(&mut self, wanted: &Type) -> Option<String> {
        let Head::Function { pausable: can_pause, inout } = wanted.head else { return None };
        let (result, types) = wanted.arguments.split_last().filter(|_| !self.scope.is_generic)?;
        let parameter = |(ty, index): (&Type, u32)| Variable {
            name: self.name("p"),
            ty: ty.clone(),
            can_change: inout && index == 0,
        };
        let parameters = types.iter().zip(0..).map(parameter).collect();
        let signature = Signature { name: self.name(&format!("f{}x", self.seed)), parameters, argument: None };
        let scope = Scope { can_pause, ..self.scope_of(&signature, Exit::Value(result.clone())) };
        let (body, kind) = (self.in_function(scope, |this| this.body(result)), if can_pause { PAUSABLE } else { "" });
        self.items += &line(&format!("{kind}{} -> {result} {body}", signature.head(false)));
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
        let call = format!("{}(fuel - 1, {})", signature.name, commas(signature.parameters.iter().map(argument)));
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
        let exit = Exit::Fixed(if is_collected { "return«¦ all»" } else { "return" }.into());
        let scope = Scope { yields: Some(yields.clone()), ..self.scope_of(&signature, exit) };
        let body = self.in_function(scope, |this| {
            let ((before, after), first) = (this.crowd(), line(&this.binding()));
            let statements: String = (0..this.rng.usize(2..5)).map(|_| this.statement()).collect();
            format!("{before}{first}{statements}{}{after}", this.print_variables(0))
        });
        let (head, list) = (signature.head(false), Type::of(Head::List, [yields.value]));
        self.items += &line(&match is_collected {
            true => format!("«gen ¦»{head} -> «{ty}¦{list}» {{\n«¦var all: {list} = [];\n»{body}«¦all\n»}}"),
            false => format!("gen {head} -> {ty} {{\n{body}}}"),
        });
        let operation = Operation { result: ty, pieces: signature.call(false, ""), pauses: false };
        self.fill(&operation, signature.bindings()).unwrap()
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
