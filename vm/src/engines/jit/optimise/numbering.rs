//! Global value numbering: reuses the result of an operation that has been done on every path to here.
//!
//! Each location has a *version*, which a write to it renews, and a read is reused only within one version. A write
//! also says what a read would find, so a stored value is not loaded again and a unique object is not tested again.

use foldhash::HashMap;
use kl_compiler::bytecode::Binary;

use super::fold::fold;
use crate::engines::jit::ssa::{Block, Flow, Graph, Header, Location, Locations, Op, Value, Values};

type Versions = [u32; Location::COUNT];

struct Numbering<'g, 'a> {
    graph: &'g mut Graph<'a>,
    flow: &'g Flow,
    /// The result of each operation on its operands, with the block from which on that is known. Blocks are visited in
    /// a preorder of the dominator tree, so a result that does not dominate the current block is never of use again.
    results: HashMap<(Op, Values, u32), (Value, Block)>,
    block: Block,
    /// The body of the block, up to the current operation.
    body: Vec<Value>,
    versions: Versions,
    last_version: u32,
}

pub(super) fn run(graph: &mut Graph<'_>, flow: &Flow) {
    let mut at_end: Vec<Versions> = vec![[0; Location::COUNT]; graph.block_count()];
    let (results, versions) = (HashMap::default(), at_end[0]);
    let mut numbering =
        Numbering { graph, flow, results, block: Block::ENTRY, body: Vec::new(), versions, last_version: 0 };
    for &block in &flow.tree_order {
        numbering.enter(block, &at_end);
        for value in std::mem::take(&mut numbering.graph[block].body) {
            numbering.visit(value);
            numbering.body.push(value);
        }
        numbering.graph[block].body = std::mem::take(&mut numbering.body);
        at_end[block.index()] = numbering.versions;
    }
}

impl Numbering<'_, '_> {
    fn enter(&mut self, block: Block, at_end: &[Versions]) {
        self.block = block;
        let sources = self.flow.predecessors(block).iter().map(|&(from, _)| from);
        let mut earlier = sources.filter(|&from| !self.flow.goes_back(from, block)).map(|from| &at_end[from.index()]);
        let Some(first) = earlier.next() else { return };
        let mut changed = Locations::NONE;
        for other in earlier {
            let differing =
                Locations::ALL.iter().filter(|each| other[usize::from(each.0)] != first[usize::from(each.0)]);
            changed = differing.fold(changed, Locations::with);
        }
        if self.flow.closes_cycle(block) {
            changed = self.flow.loop_at(block).map_or(Locations::ALL, |found| {
                let nodes = found.blocks.iter().flat_map(|&inside| &self.graph[inside].body);
                nodes.fold(changed, |all, &value| all.with(self.graph[value].op.writes()))
            });
        }
        self.versions = *first;
        self.renew(changed);
    }

    fn renew(&mut self, locations: Locations) {
        self.last_version += 1;
        for location in locations.iter() {
            self.versions[usize::from(location.0)] = self.last_version;
        }
    }

    fn key(&self, op: Op, args: &[Value]) -> (Op, Values, u32) {
        (op, args.into(), op.reads().map_or(0, |location| self.versions[usize::from(location.0)]))
    }

    fn known(&self, op: Op, args: &[Value]) -> Option<Value> {
        let &(value, from) = self.results.get(&self.key(op, args))?;
        self.flow.dominates(from, self.block).then_some(value)
    }

    fn learn(&mut self, op: Op, args: &[Value], result: Value) {
        self.results.insert(self.key(op, args), (result, self.block));
    }

    fn visit(&mut self, value: Value) {
        self.graph.resolve_args(value);
        fold(self.graph, value);
        let (op, args) = (self.graph[value].op, self.graph[value].args.clone());
        let yes = self.graph.int(1);
        match op {
            Op::Store(access) if self.known(Op::Load(access), &args[..1]) == Some(args[1]) => self.graph.remove(value),
            Op::Store(access) | Op::WriteBack(access) => {
                self.renew(op.writes());
                self.learn(Op::Load(access), &args[..1], args[1]);
            }
            Op::Unique(counts, class) if self.known(Op::IsUnique(Some(counts), class), &args[..1]) == Some(yes) => {
                self.graph.replace(value, args[0]);
            }
            Op::Unique(counts, class) => {
                self.learn(Op::IsUnique(Some(counts), class), &[value], yes);
                self.carry_over(Op::Header(Header::Length, class), args[0], value);
            }
            Op::SetLength(counts, class) => {
                if counts.is_some() {
                    self.learn(Op::IsUnique(counts, class), &[value], yes);
                }
                self.learn(Op::Header(Header::Length, class), &[value], args[1]);
                for header in [Header::Items, Header::Room] {
                    self.carry_over(Op::Header(header, class), args[0], value);
                }
            }
            Op::Find(keys) | Op::FindOrAdd(keys, _) if keys.are_plain => self.look_up(value, Op::Find(keys)),
            Op::Find(_) => {}
            _ if op.is_pure() => match self.known(op, &args) {
                Some(earlier) => self.graph.replace(value, earlier),
                None => self.learn(op, &args, value),
            },
            _ => self.renew(op.writes()),
        }
    }

    /// Notes that a part of the header of one object is that of another too.
    fn carry_over(&mut self, header: Op, from: Value, to: Value) {
        if let Some(known) = self.known(header, &[from]) {
            self.learn(header, &[to], known);
        }
    }

    /// Reuses an earlier search for the same key, or gives its result to this one as a hint. So a map is searched once
    /// in `counts[key] = (counts.get(key) ?? 0) + 1`, unless the key is new.
    fn look_up(&mut self, value: Value, find: Op) {
        let (op, mut search) = (self.graph[value].op, Values::from(&self.graph[value].args[1..]));
        let map = search[0];
        match self.known(find, &search) {
            Some(found) if op == find => return self.graph.replace(value, found),
            Some(found) => self.graph[value].args[0] = found,
            None if matches!(self.graph[map].op, Op::Unique(..))
                && self.graph.as_int(self.graph[value].args[0]).is_some() =>
            {
                search[0] = self.graph[map].args[0];
                if let Some(found) = self.known(find, &search) {
                    let is_same = self.graph.add_node(Op::Binary(Binary::Equal), &[map, search[0]], false);
                    let none = self.graph.int(0);
                    let hint = self.graph.add_node(Op::Select, &[is_same, found, none], false);
                    self.body.extend([is_same, hint]);
                    self.graph[value].args[0] = hint;
                }
                search[0] = map;
            }
            None => {}
        }
        self.renew(op.writes());
        self.learn(find, &search, value);
    }
}
