//! Prints bytecode, woven or not, for `--dump`.

use std::fmt::Write;

use foldhash::HashMap;

use super::*;

const COMMENT_COLUMN: usize = 44;
const MAX_SOURCE_CHARS: usize = 72;
const MAX_DATA_CHARS: usize = 60;

impl Program {
    pub fn print(&self, function: FunctionId) -> String {
        let function = &self.functions[function];
        let mut printer = Printer { program: self, function, names: names(function), text: String::new(), line: None };
        printer.function();
        printer.text
    }
}

struct Printer<'a> {
    program: &'a Program,
    function: &'a Function,
    names: HashMap<Reg, String>,
    text: String,
    /// The source line that was last shown.
    line: Option<u32>,
}

/// Temporaries are numbered as they appear. A name that is taken gets a number after it.
fn names(function: &Function) -> HashMap<Reg, String> {
    let (mut names, mut taken, mut temporaries) = (HashMap::default(), HashMap::<String, u32>::default(), 0..);
    let mut name = |&reg: &Reg, _| {
        names.entry(reg).or_insert_with(|| {
            let declared = function.registers[reg].name.as_deref().map(String::from);
            let name = declared.unwrap_or_else(|| format!("t{}", temporaries.next().unwrap_or(0)));
            match taken.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1) {
                1 => name,
                count => format!("{name}#{count}"),
            }
        });
    };
    for parameter in &function.parameters {
        name(&parameter.reg, Role::Write);
    }
    for block in &function.blocks {
        for instruction in &block.instructions {
            instruction.op.registers(&mut name);
        }
        block.exit.registers(&mut name);
    }
    names
}

fn list<T>(items: impl IntoIterator<Item = T>, show: impl Fn(T) -> String) -> String {
    items.into_iter().map(show).collect::<Vec<_>>().join(", ")
}

impl Printer<'_> {
    fn function(&mut self) {
        let function = self.function;
        let keyword = match function.kind {
            FunctionKind::Plain => "fn",
            FunctionKind::Pausable if function.woven => "woven fn",
            FunctionKind::Pausable => "pausable fn",
            FunctionKind::Generator(_) if function.woven => "woven gen fn",
            FunctionKind::Generator(_) => "gen fn",
        };
        let parameters =
            list(&function.parameters, |each| format!("{}{}", passing(each, "lent "), self.typed(each.reg)));
        let result = match function.kind {
            FunctionKind::Generator(yielded) => format!(" -> Generator<{}>", self.program.types[yielded].name),
            _ if function.result == TypeId::UNIT => String::new(),
            _ => format!(" -> {}", self.program.types[function.result].name),
        };
        _ = writeln!(self.text, "{keyword} {}({parameters}){result}", function.name);

        for (id, block) in function.block_ids().zip(&function.blocks) {
            let shows_source = !matches!(block.label, Label::Capture(_) | Label::Restore(_));
            let site = |instruction: &Instruction| {
                (shows_source && !matches!(instruction.op, Op::Release(_))).then_some(instruction.site)
            };
            self.line(format!("{}:", self.label(id)), block.instructions.first().and_then(site));
            for instruction in &block.instructions {
                let text = format!("    {}{}", self.op(&instruction.op), self.handler(instruction.handler));
                self.line(text, site(instruction));
            }
            if !matches!(block.exit, Exit::Jump(next) if next.0 == id.0 + 1) {
                self.line(format!("    {}", self.exit(&block.exit)), None);
            }
        }
    }

    /// Adds a line, with its source beside it if that is new. Inlined code shows the line of its call.
    fn line(&mut self, text: String, site: Option<SiteId>) {
        let outermost = std::iter::successors(site, |&site| self.program.sites[site].caller).last();
        match outermost.map(|site| self.program.locate(site)).filter(|place| self.line != Some(place.line)) {
            Some(place) => {
                self.line = Some(place.line);
                let source: String = place.text.trim_start().chars().take(MAX_SOURCE_CHARS).collect();
                let width = COMMENT_COLUMN - 1;
                _ = writeln!(self.text, "{text:width$} ; {}: {}", place.line, source.trim_end());
            }
            None => _ = writeln!(self.text, "{text}"),
        }
    }

    fn label(&self, block: BlockId) -> String {
        match self.function.blocks[block].label {
            Label::Numbered => format!("b{}", block.0),
            Label::Start => "start".into(),
            Label::Unwind => "unwind".into(),
            Label::Prelude => "prelude".into(),
            Label::WrongPc => "wrong_pc".into(),
            Label::Call(pc) => format!("call{pc}"),
            Label::Restore(pc) => format!("restore{pc}"),
            Label::Next(pc) => format!("next{pc}"),
            Label::Capture(pc) => format!("capture{pc}"),
            Label::Leave => "leave".into(),
        }
    }

    fn handler(&self, handler: Option<BlockId>) -> String {
        handler.map(|handler| format!(" else {}", self.label(handler))).unwrap_or_default()
    }

    fn name(&self, reg: &Reg) -> String {
        self.names[reg].clone()
    }

    fn type_of(&self, reg: Reg) -> &Type {
        &self.program.types[self.function.registers[reg].ty]
    }

    fn typed(&self, reg: Reg) -> String {
        format!("{}: {}", self.name(&reg), self.type_of(reg).name)
    }

    fn op(&self, op: &Op) -> String {
        let name = |reg| self.name(reg);
        match op {
            Op::Const { to, value } => format!("{} = {}", name(to), self.constant(value, self.type_of(*to))),
            Op::Move { to, from } => format!("{} = {}", name(to), name(from)),
            Op::Unary { to, operator, operand } => format!("{} = {} {}", name(to), operator.name(), name(operand)),
            Op::Binary { to, operator, left, right } => {
                format!("{} = {} {}, {}", name(to), operator.name(), name(left), name(right))
            }
            Op::Make { to, variant, fields } => {
                let variant = &self.type_of(*to).aggregate().variants[*variant as usize].name;
                format!("{} = make {variant}({})", name(to), list(fields, name))
            }
            Op::Load { to, place } => format!("{} = load {}", name(to), self.place(place)),
            Op::Take { to, place } => format!("{} = take {}", name(to), self.place(place)),
            Op::Store { place, from } => format!("store {} = {}", self.place(place), name(from)),
            Op::Push { list, item } => format!("push {}, {}", name(list), name(item)),
            Op::Call(call) => self.call(call),
            Op::Retain(reg) => format!("retain {}", name(reg)),
            Op::Release(reg) => format!("release {}", name(reg)),
            Op::Keep(reg) => format!("keep {}", name(reg)),
            Op::CheckStack => "check_stack".into(),
            Op::CheckStop => "check_stop".into(),
            Op::Tick => "tick".into(),
            Op::Down => "down".into(),
            Op::Capture { pc, saved } => format!("capture {pc} {}", self.saved(saved)),
            Op::Restore { pc, saved } => format!("restore {pc} {}", self.saved(saved)),
            Op::CheckCall => "check_call".into(),
        }
    }

    fn saved(&self, saved: &[Reg]) -> String {
        if saved.is_empty() { "{ }".into() } else { format!("{{ {} }}", list(saved, |&reg| self.typed(reg))) }
    }

    fn constant(&self, constant: &Constant, ty: &Type) -> String {
        match constant {
            Constant::Int(value) => value.to_string(),
            Constant::Float(value) => format!("{value:?}"),
            Constant::Bool(value) => value.to_string(),
            Constant::String(value) => format!("{value:?}"),
            Constant::Function(function) => format!("fn {}", self.program.functions[*function].name),
            Constant::Data(data) => {
                let mut text = String::new();
                self.data(data, ty, &mut text);
                match text.char_indices().nth(MAX_DATA_CHARS) {
                    Some((end, _)) => format!("{}…", &text[..end]),
                    None => text,
                }
            }
            Constant::Empty => "empty".into(),
            Constant::Zero => "zero".into(),
        }
    }

    /// Appends a folded value as source text. The walk stops early once the text is too long to be shown whole.
    fn data(&self, data: &DefaultValue, ty: &Type, text: &mut String) {
        let (tag, parts) = match data {
            DefaultValue::Scalar(Constant::String(string)) if matches!(ty.kind, TypeKind::Bytes) => {
                return text.push_str(&format!("bytes{:?}", string.as_bytes()));
            }
            DefaultValue::Scalar(constant) => return text.push_str(&self.constant(constant, ty)),
            DefaultValue::Computed(slot) => return text.push_str(&format!("constant {slot}")),
            DefaultValue::Compound(tag, parts) => (*tag, parts),
        };
        let (open, close) = brackets(ty, tag, parts.len());
        text.push_str(&open);
        for (index, part) in parts.iter().enumerate() {
            if text.chars().count() > MAX_DATA_CHARS {
                return;
            }
            let is_map_value = matches!(ty.kind, TypeKind::Map(..)) && index % 2 == 1;
            if index > 0 {
                text.push_str(if is_map_value { ": " } else { ", " });
            }
            if let TypeKind::Aggregate(_) = ty.kind {
                let name = &ty.field(tag, index as u32).name;
                if !name.is_empty() && !name.starts_with('_') {
                    _ = write!(text, "{name}: ");
                }
            }
            self.data(part, &self.program.types[ty.part(tag, index as u32)], text);
        }
        text.push_str(close);
    }

    fn place(&self, place: &Place) -> String {
        let (mut text, mut ty) = (self.name(&place.root), self.type_of(place.root));
        for projection in &place.projections {
            match *projection {
                Projection::Item(index) | Projection::Key(index) => _ = write!(text, "[{}]", self.name(&index)),
                Projection::Field { variant, index } => {
                    let variant = &ty.aggregate().variants[variant as usize];
                    _ = match &variant.fields[index as usize].name[..] {
                        "" if ty.aggregate().is_enum() => write!(text, ".{}.{index}", variant.name),
                        "" => write!(text, ".{index}"),
                        name => write!(text, ".{name}"),
                    };
                }
            }
            ty = &self.program.types[projection.part_of(ty)];
        }
        text
    }

    fn call(&self, call: &Call) -> String {
        let show = |each: &Argument| format!("{}{}", passing(each, ""), self.name(&each.reg));
        let callee = match call.callee {
            Callee::Function(function) => self.program.functions[function].name.clone(),
            Callee::Native(native) => native.name.into(),
            Callee::Value => "value".into(),
            Callee::Yield => "yield".into(),
            Callee::Preempt => "preempt".into(),
        };
        let to = if self.type_of(call.to).words.is_empty() { String::new() } else { self.name(&call.to) + " = " };
        let releases = if call.releases.is_empty() { "" } else { " releasing " };
        format!(
            "{to}call {callee}({}){releases}{}",
            list(&call.arguments, show),
            list(&call.releases, |reg| self.name(reg))
        )
    }

    fn exit(&self, exit: &Exit) -> String {
        let label = |block: &BlockId| self.label(*block);
        let handed_back =
            |inouts: &[Reg]| inouts.iter().map(|reg| format!(", inout {}", self.name(reg))).collect::<String>();
        match exit {
            Exit::Jump(target) => format!("jump {}", label(target)),
            Exit::Branch { condition, then, otherwise } => {
                format!("branch {} [true: {}, false: {}]", self.name(condition), label(then), label(otherwise))
            }
            Exit::Return { value, inouts } if self.type_of(*value).words.is_empty() => {
                format!("return (){}", handed_back(inouts))
            }
            Exit::Return { value, inouts } => format!("return {}{}", self.name(value), handed_back(inouts)),
            Exit::Unwind { inouts } => format!("return failed{}", handed_back(inouts)),
            Exit::Unreachable => "unreachable".into(),
            Exit::SwitchPc { targets, otherwise } => {
                let targets = list(targets.iter().enumerate(), |(pc, target)| format!("{pc}: {}", label(target)));
                format!("switch pc [{targets}] else {}", label(otherwise))
            }
            Exit::Tick { next, spent } => format!("tick [left: {}, spent: {}]", label(next), label(spent)),
            Exit::Up(up) => format!(
                "up [NOT_PAUSING__NO_STATE: {}, NOT_PAUSING__HAS_STATE: {},\n        \
                 PAUSING__NO_STATE: {}, PAUSING__HAS_STATE: {}]{}",
                label(&up.not_pausing_no_state),
                label(&up.not_pausing_has_state),
                label(&up.pausing_no_state),
                label(&up.pausing_has_state),
                self.handler(up.handler),
            ),
            Exit::ReturnPaused => "return paused".into(),
        }
    }
}

/// Returns the source text before and after the parts of a list, a map or an aggregate.
fn brackets(ty: &Type, tag: u32, parts: usize) -> (String, &'static str) {
    let aggregate = match &ty.kind {
        TypeKind::Aggregate(aggregate) => aggregate,
        TypeKind::Map(..) if parts == 0 => return ("[:".into(), "]"),
        _ => return ("[".into(), "]"),
    };
    let variant = &aggregate.variants[tag as usize].name;
    let name = match aggregate.form {
        Form::Enum => format!("{}.{variant}", aggregate.name),
        Form::Option => variant.clone(),
        Form::Tuple | Form::Struct | Form::Opaque | Form::Captures | Form::Frame => aggregate.name.clone(),
    };
    match parts {
        0 if aggregate.is_enum() => (name, ""),
        1 if aggregate.form == Form::Tuple => (name + "(", ",)"),
        _ => (name + "(", ")"),
    }
}

fn passing(argument: &Argument, lent: &'static str) -> &'static str {
    match argument.passing {
        Passing::Move => "",
        Passing::Lend => lent,
        Passing::InOut => "inout ",
    }
}
