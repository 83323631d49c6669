//! Decides what to hoist out of one loop, without changing anything.

use foldhash::{HashMap, HashSet};
use kl_compiler::bytecode::Binary;

use super::counters::Counter;
use crate::engines::jit::ssa::{Address, Block, Flow, Graph, Location, Locations, Loop, Op, Value};

pub(super) enum Step {
    /// Moves an operation before the loop. Unless it is known to be safe there, it gets a guard.
    Hoist { value: Value, from: Block, is_known_safe: bool },
    /// A parameter has only one edge left, which passes this other value.
    Same { value: Value, other: Value },
    /// Once the object is unique before the loop, it stays so, and all the members are that object.
    Unique { object: Value, members: Vec<Value>, counts: Location, class: Address },
    /// A guard ensures that a branch always takes this edge. Its condition is invariant, or moves with the counter.
    Decide { block: Block, edge: usize, counter: Option<Counter> },
}

#[derive(Default)]
pub(super) struct Plan {
    pub(super) steps: Vec<Step>,
    pub(super) needs_guards: bool,
}

pub(super) struct Planner<'p, 'a> {
    pub(super) graph: &'p Graph<'a>,
    pub(super) flow: &'p Flow,
    pub(super) found: &'p Loop,
    /// The block of each value that is defined in the loop and not known to be invariant.
    variant: HashMap<Value, Block>,
    /// The edges that the fast loop can take, so far as the walk has come.
    taken: HashSet<(Block, usize)>,
    /// What the loop is assumed to write, and what the walk has found that it does.
    assumed: Locations,
    written: Locations,
    /// The objects whose headers are read before the loop, or first thing in it.
    known_objects: HashSet<(Value, Address)>,
    plan: Plan,
}

impl Plan {
    /// A write can vanish with what is hoisted, so this begins by assuming that there is none, and plans again until the
    /// assumption covers the writes that remain.
    pub(super) fn of(graph: &Graph<'_>, flow: &Flow, found: &Loop) -> Plan {
        let defined =
            |&block: &Block| graph[block].parameters.iter().chain(&graph[block].body).map(move |&value| (value, block));
        let variant: HashMap<Value, Block> = found.blocks.iter().flat_map(defined).collect();
        let known_objects = known_objects(graph, flow, found.header);
        let mut assumed = Locations::NONE;
        loop {
            let (variant, known_objects) = (variant.clone(), known_objects.clone());
            let (taken, written, plan) = Default::default();
            let mut planner = Planner { graph, flow, found, variant, taken, assumed, written, known_objects, plan };
            // An object in a variable may be read before it is made unique, so those come first.
            for &value in
                found.blocks.iter().filter(|&&block| !graph[block].is_cold).flat_map(|&block| &graph[block].body)
            {
                if let (Op::Unique(counts, class), false) = (graph[value].op, planner.is_invariant(value)) {
                    planner.unique(value, counts, class);
                }
            }
            for &block in &found.blocks {
                planner.block(block);
            }
            if assumed.with(planner.written) == assumed {
                return planner.plan;
            }
            assumed = assumed.with(planner.written);
        }
    }
}

fn known_objects(graph: &Graph<'_>, flow: &Flow, header: Block) -> HashSet<(Value, Address)> {
    let above = flow.order.iter().filter(|&&block| flow.dominates(block, header));
    let nodes = above.flat_map(|&block| &graph[block].body).map(|&value| &graph[value]);
    nodes
        .filter_map(|node| if let Op::Header(_, class) = node.op { Some((node.args[0], class)) } else { None })
        .collect()
}

impl Planner<'_, '_> {
    pub(super) fn is_invariant(&self, value: Value) -> bool {
        !self.variant.contains_key(&value)
    }

    /// Returns the edges into a block of the loop that have not been ruled out.
    fn live_edges(&self, block: Block) -> impl Iterator<Item = &[Value]> {
        let edges = self.flow.predecessors(block).iter().filter(|edge| self.taken.contains(edge));
        edges.map(|&(from, edge)| &self.graph[from].exit.edges[edge].args[..])
    }

    fn block(&mut self, block: Block) {
        let data = &self.graph[block];
        if block != self.found.header {
            let edges = Vec::from_iter(self.live_edges(block).map(Vec::from));
            match &edges[..] {
                [] => return,
                [only] => self.pass_on(&data.parameters, only),
                _ => {}
            }
        }
        for &value in &data.body {
            if !data.is_cold && !self.is_invariant(value) {
                self.operation(value, block);
            }
            let node = &self.graph[value];
            let vanishes = matches!(node.op, Op::WriteBack(_)) && self.is_invariant(node.args[1]);
            self.written = self.written.with(if vanishes { Locations::NONE } else { node.op.writes() });
        }
        let decided = self.decide(block);
        self.taken.extend(
            (0..data.exit.edges.len())
                .filter(|&edge| decided.is_none_or(|only| only == edge))
                .map(|edge| (block, edge)),
        );
    }

    fn pass_on(&mut self, parameters: &[Value], arguments: &[Value]) {
        for (&value, &other) in parameters.iter().zip(arguments) {
            if self.is_invariant(other) && self.variant.remove(&value).is_some() {
                self.plan.steps.push(Step::Same { value, other });
            }
        }
    }

    fn operation(&mut self, value: Value, from: Block) {
        let node = &self.graph[value];
        if let Op::Unique(counts, class) = node.op {
            return self.unique(value, counts, class);
        }
        let is_known_safe = match node.op {
            _ if !node.args.iter().all(|&arg| self.is_invariant(arg)) => return,
            op if op.reads().is_some_and(|location| self.assumed.contains(location)) => return,
            op if op.is_arithmetic() => true,
            Op::Binary(Binary::Divide | Binary::Remainder) | Op::Unsigned(_) => {
                self.graph.as_int(node.args[1]).is_some_and(|divisor| divisor > 0)
            }
            Op::Header(_, class) => !self.known_objects.insert((node.args[0], class)),
            Op::Item(..) => false,
            // The address of a map's value may be zero.
            Op::Load(_) if matches!(self.graph[node.args[0]].op, Op::Header(..) | Op::Item(..)) => true,
            _ => return,
        };
        self.variant.remove(&value);
        self.plan.needs_guards |= !is_known_safe;
        self.plan.steps.push(Step::Hoist { value, from, is_known_safe });
    }

    /// Plans for an object that is made unique, if it is the same one in every lap and nothing retains one of its type.
    fn unique(&mut self, unique: Value, counts: Location, class: Address) {
        if self.assumed.contains(counts) {
            return;
        }
        // The web of values that hold the object: parameters that pass it on, and the operations that make it unique.
        let (mut members, mut sources, mut pending) = (Vec::new(), HashSet::default(), vec![unique]);
        while let Some(value) = pending.pop() {
            let Some(&block) = self.variant.get(&value) else {
                sources.insert(value);
                continue;
            };
            if members.contains(&value) {
                continue;
            }
            members.push(value);
            let node = &self.graph[value];
            match self.graph[block].parameters.iter().position(|&parameter| parameter == value) {
                None if matches!(node.op, Op::Unique(..)) => pending.push(node.args[0]),
                None => return,
                Some(position) => {
                    let edges = self.flow.predecessors(block).iter();
                    let inside =
                        edges.filter(|(from, _)| block != self.found.header || self.found.latches.contains(from));
                    pending.extend(inside.map(|&(from, edge)| self.graph[from].exit.edges[edge].args[position]));
                    sources.extend((block == self.found.header).then_some(value));
                }
            }
        }
        if let &[object] = &Vec::from_iter(sources)[..] {
            for member in &members {
                self.variant.remove(member);
            }
            self.plan.needs_guards = true;
            self.plan.steps.push(Step::Unique { object, members, counts, class });
        }
    }

    /// Plans a guard for a branch that has a cold side, and returns the edge that is left.
    fn decide(&mut self, block: Block) -> Option<usize> {
        let data = &self.graph[block];
        let condition = data.exit.condition().filter(|_| !data.is_cold)?;
        let edge = match [0, 1].map(|edge| self.graph[data.exit.edges[edge].to].is_cold) {
            [false, true] => 0,
            [true, false] => 1,
            _ => return None,
        };
        let counter =
            if self.is_invariant(condition) { None } else { Some(self.counter_of_check(block, condition, edge)?) };
        self.plan.needs_guards = true;
        self.plan.steps.push(Step::Decide { block, edge, counter });
        Some(edge)
    }
}
