//! Decides what to hoist out of one loop, without changing anything.

use foldhash::{HashMap, HashSet};
use kl_compiler::bytecode::Binary;

use super::counters::Counter;
use crate::engines::jit::ssa::{Address, Block, Flow, Graph, Location, Locations, Loop, Op, Value};

pub(super) enum Step {
    /// Moves an operation before the loop. Unless it is known to be safe there, it gets a guard.
    Hoist { value: Value, from: Block, is_known_safe: bool },
    /// A value is another, such as a parameter that has only one edge left.
    Same { value: Value, other: Value },
    /// A value is what another is as the loop is entered.
    SameAsAtStart { value: Value, other: Value },
    /// A guard ensures that an object is unique as the loop is entered.
    RequireUnique { object: Value, counts: Location, class: Address },
    /// A test of uniqueness holds in every lap.
    Holds(Value),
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
    /// The objects that have a guard of uniqueness, and the values that a step replaces for that reason.
    unique_objects: HashSet<Value>,
    settled: HashSet<Value>,
    plan: Plan,
}

/// The values of a loop that hold one object on its way round.
#[derive(Default)]
struct Web {
    members: Vec<Value>,
    /// Where it enters the loop: invariants, and parameters of the header.
    sources: Vec<Value>,
    /// Whether its length changes on the way, which makes it a new value.
    is_resized: bool,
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
            let (taken, written, unique_objects, settled, plan) = Default::default();
            let mut planner = Planner {
                graph,
                flow,
                found,
                variant,
                taken,
                assumed,
                written,
                known_objects,
                unique_objects,
                settled,
                plan,
            };
            // An object in a variable may be read before it is made unique, so those come first.
            for &value in
                found.blocks.iter().filter(|&&block| !graph[block].is_cold).flat_map(|&block| &graph[block].body)
            {
                planner.uniqueness(value);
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
            if self.is_invariant(other) && self.variant.remove(&value).is_some() && self.settled.insert(value) {
                self.plan.steps.push(Step::Same { value, other });
            }
        }
    }

    fn operation(&mut self, value: Value, from: Block) {
        let node = &self.graph[value];
        if let Op::Unique(..) | Op::IsUnique(..) = node.op {
            return self.uniqueness(value);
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
            // A load of a map's value stays, since its address is zero if the key is missing.
            Op::Load(_) if matches!(self.graph[node.args[0]].op, Op::Header(..) | Op::Item(..)) => true,
            _ => return,
        };
        self.variant.remove(&value);
        self.plan.needs_guards |= !is_known_safe;
        self.plan.steps.push(Step::Hoist { value, from, is_known_safe });
    }

    /// Plans for a test of whether an object is unique, if nothing in the loop retains one of its type. It is then unique
    /// throughout, provided that its sources are before the loop.
    fn uniqueness(&mut self, test: Value) {
        let node = &self.graph[test];
        let (Op::Unique(counts, class) | Op::IsUnique(Some(counts), class)) = node.op else { return };
        if self.assumed.contains(counts) || self.settled.contains(&test) {
            return;
        }
        let Some(web) = self.web(node.args[0]) else { return };
        for &object in web.sources.iter().filter(|&&object| self.unique_objects.insert(object)) {
            self.plan.needs_guards = true;
            self.plan.steps.push(Step::RequireUnique { object, counts, class });
        }
        let gives_object = matches!(node.op, Op::Unique(..));
        if let (&[object], false) = (&web.sources[..], web.is_resized) {
            for value in web.members.into_iter().chain(gives_object.then_some(test)) {
                if self.variant.remove(&value).is_some() && self.settled.insert(value) {
                    self.plan.steps.push(Step::SameAsAtStart { value, other: object });
                }
            }
        }
        if self.settled.insert(test) {
            let step = if gives_object { Step::Same { value: test, other: node.args[0] } } else { Step::Holds(test) };
            self.plan.steps.push(step);
        }
    }

    /// Follows an object back to where it comes from, unless that can be a load or a call within the loop.
    fn web(&self, object: Value) -> Option<Web> {
        let (mut web, mut pending) = (Web::default(), vec![object]);
        while let Some(value) = pending.pop() {
            if web.members.contains(&value) || web.sources.contains(&value) {
                continue;
            }
            let Some(&block) = self.variant.get(&value) else {
                web.sources.push(value);
                continue;
            };
            web.members.push(value);
            let node = &self.graph[value];
            match (self.graph[block].parameters.iter().position(|&parameter| parameter == value), node.op) {
                (None, Op::Unique(..)) => pending.push(node.args[0]),
                (None, Op::SetLength(..) | Op::Grow(_)) => web.is_resized = true,
                (None, _) => return None,
                (Some(position), _) => {
                    let is_header = block == self.found.header;
                    let edges = self.flow.predecessors(block).iter();
                    let inside = edges.filter(|(from, _)| !is_header || self.found.latches.contains(from));
                    pending.extend(inside.map(|&(from, edge)| self.graph[from].exit.edges[edge].args[position]));
                    web.sources.extend(is_header.then_some(value));
                }
            }
        }
        Some(web)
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
