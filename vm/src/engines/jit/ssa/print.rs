//! Prints the SSA form, for `--dump=ssa`. Values and blocks are numbered as they appear, and cold blocks come last.

use std::fmt::Write;

use foldhash::HashMap;
use kl_compiler::bytecode::{Callee, Program};

use super::{Access, Block, Edge, ExitKind, Flow, Graph, Op, Value, Width};

/// A number this far from zero is more likely a short text or a mask, and is printed in hexadecimal.
const LEAST_HEXADECIMAL: u64 = 1 << 40;

struct Printer<'a> {
    graph: &'a Graph<'a>,
    program: &'a Program,
    blocks: HashMap<Block, usize>,
    /// The values that have a name, which are the parameters and those that something uses.
    values: HashMap<Value, usize>,
}

impl Graph<'_> {
    pub(crate) fn print(&self, flow: &Flow, program: &Program) -> String {
        let mut order = flow.order.clone();
        order.sort_by_key(|&block| self[block].is_cold);
        let mut used = foldhash::HashSet::default();
        for data in order.iter().map(|&block| &self[block]) {
            used.extend(data.body.iter().flat_map(|&value| &self[value].args).chain(&data.parameters).copied());
            used.extend(data.exit.uses());
        }
        let defined = order.iter().flat_map(|&block| self[block].parameters.iter().chain(&self[block].body));
        let values = defined.copied().filter(|value| used.contains(value)).zip(0..).collect();
        let printer = Printer { graph: self, program, blocks: order.iter().copied().zip(0..).collect(), values };
        order.into_iter().map(|block| printer.block(block)).collect()
    }
}

impl Printer<'_> {
    fn block(&self, block: Block) -> String {
        let data = &self.graph[block];
        let cold = if data.is_cold { " cold" } else { "" };
        let mut text = format!("{}{cold}:\n", self.edge(&Edge { to: block, args: data.parameters.clone() }));
        for &value in &data.body {
            let node = &self.graph[value];
            let name = self.values.get(&value).map(|number| format!("v{number} = ")).unwrap_or_default();
            _ = writeln!(text, "    {}", format!("{name}{} {}", self.op(node.op), self.list(&node.args)).trim_end());
        }
        let edges = data.exit.edges.iter().map(|edge| self.edge(edge)).collect::<Vec<_>>().join(", ");
        let args = self.list(&data.exit.args);
        let exit = match data.exit.kind {
            ExitKind::Jump => format!("jump {edges}"),
            ExitKind::Branch => format!("branch {args} [{edges}]"),
            ExitKind::Switch => format!("switch {args} [{edges}]"),
            ExitKind::Return(outcome) => format!("return {} {args}", snake_case(outcome)),
            ExitKind::Unreachable => "unreachable".into(),
        };
        _ = writeln!(text, "    {}", exit.trim_end());
        text
    }

    fn edge(&self, edge: &Edge) -> String {
        let number = self.blocks[&edge.to];
        if edge.args.is_empty() { format!("b{number}") } else { format!("b{number}({})", self.list(&edge.args)) }
    }

    fn list(&self, values: &[Value]) -> String {
        values.iter().map(|&value| self.value(value)).collect::<Vec<_>>().join(", ")
    }

    fn value(&self, value: Value) -> String {
        match self.graph[value].op {
            Op::Int(int) if int.unsigned_abs() >= LEAST_HEXADECIMAL => format!("{int:#x}"),
            Op::Int(int) => int.to_string(),
            Op::Float(bits) => format!("{:?}", f64::from_bits(bits)),
            Op::Object(_) => "constant".into(),
            _ => format!("v{}", self.values[&value]),
        }
    }

    fn op(&self, op: Op) -> String {
        let access = |Access { location, offset, width }| {
            format!("{}{offset:+} @{}", if width == Width::Byte { "byte " } else { "" }, location.0)
        };
        let detail = match op {
            Op::Unary(operator) => return operator.name().into(),
            Op::Binary(operator) => return operator.name().into(),
            Op::Header(header, _) => return snake_case(header),
            Op::Unsigned(operator) | Op::Overflows(operator, _) => operator.name().into(),
            Op::Load(at) | Op::Store(at) | Op::WriteBack(at) => access(at),
            Op::Item(number, _) | Op::Result(number) | Op::WasCapturedAt(number) => number.to_string(),
            Op::Capture(number) | Op::LeaveLoop(number) => number.to_string(),
            Op::Read(area, word) | Op::Write(area, word) => format!("{} {word}", snake_case(area)),
            Op::CountHandle { is_retain } => (if is_retain { "+1" } else { "-1" }).into(),
            Op::TestBits { are_clear } => (if are_clear { "clear" } else { "set" }).into(),
            Op::Tick { polls: true } => "polling".into(),
            Op::Raise(_, trap) => snake_case(trap),
            Op::Call(number, _) => match self.graph.calls[number as usize].0.callee {
                Callee::Function(function) => self.program.functions[function].name.clone(),
                Callee::Native(native) => native.name.into(),
                other => snake_case(other),
            },
            _ => return snake_case(op),
        };
        format!("{}[{detail}]", snake_case(op))
    }
}

/// Returns the name of an enum's variant in small letters, without its fields.
fn snake_case(variant: impl std::fmt::Debug) -> String {
    let mut name = String::new();
    for letter in format!("{variant:?}").chars().take_while(char::is_ascii_alphabetic) {
        if letter.is_ascii_uppercase() && !name.is_empty() {
            name.push('_');
        }
        name.push(letter.to_ascii_lowercase());
    }
    name
}
