//! The SSA form in which the JIT optimises: blocks with parameters, over values of one word each.
//!
//! `build/` makes it from woven bytecode, `optimise/` improves it, and `emit/` hands it to Cranelift. It keeps what
//! Cranelift cannot know, which is that kl's values have no aliases that could change them:
//!
//! 1. A call changes no object that the caller can still reach. What it takes `inout` comes back as a new value.
//! 2. A list or a text whose length changes becomes a new value, so its header is a pure function of the value.
//! 3. Only the graph's own stores change anything else, and each names the [`Location`] that it changes.
//! 4. An object that has been copied, or made unique, is a new value too, and so is each part that is then loaded from it. What
//!    is known of the counts of the old one's parts is never applied to them.
//!
//! A check is an ordinary branch to a cold block.

mod flow;
mod op;
mod print;
mod repair;
mod verify;

use std::ops::{Index, IndexMut};

use foldhash::HashMap;
use kl_compiler::bytecode::{Call, FunctionId, SiteId, WordKind};
use smallvec::SmallVec;

pub(crate) use self::flow::{Flow, Loop};
pub(crate) use self::op::{Access, Address, Area, Header, Keys, Location, Locations, Op, Sign, Width};
pub(crate) use self::repair::Copies;
use crate::abi::Outcome;
use crate::image::LinkedOperand;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Value(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Block(u32);

pub(crate) type Values = SmallVec<[Value; 4]>;

/// An operation, which is also the value that it makes.
#[derive(Clone)]
pub(crate) struct Node {
    pub(crate) op: Op,
    pub(crate) args: Values,
    pub(crate) is_float: bool,
    /// The site that the operation was built for, which only a profile uses.
    pub(crate) site: Option<SiteId>,
}

#[derive(Default)]
pub(crate) struct BlockData {
    pub(crate) parameters: Vec<Value>,
    pub(crate) body: Vec<Value>,
    pub(crate) exit: Exit,
    pub(crate) is_cold: bool,
}

#[derive(Clone, Default)]
pub(crate) struct Exit {
    pub(crate) kind: ExitKind,
    pub(crate) args: Values,
    pub(crate) edges: SmallVec<[Edge; 2]>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum ExitKind {
    Jump,
    /// Takes the first edge if its argument is not zero, and otherwise the second.
    Branch,
    /// Takes the edge that its argument numbers, or the last edge if there is no such one.
    Switch,
    /// Returns the outcome, and its arguments after that.
    Return(Outcome),
    #[default]
    Unreachable,
}

#[derive(Clone)]
pub(crate) struct Edge {
    pub(crate) to: Block,
    pub(crate) args: Vec<Value>,
}

/// The code of one entry. Constants stand in no block.
pub(crate) struct Graph<'a> {
    pub(crate) function: FunctionId,
    /// Whether the entry begins at the function's start, and so has all of its code.
    pub(crate) is_whole: bool,
    nodes: Vec<Node>,
    blocks: Vec<BlockData>,
    constants: HashMap<Op, Value>,
    /// The calls that [`Op::Call`] numbers.
    pub(crate) calls: Vec<(&'a Call, LinkedOperand)>,
}

impl Value {
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

impl Block {
    pub(crate) const ENTRY: Block = Block(0);

    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

impl Edge {
    pub(crate) fn bare(to: Block) -> Edge {
        Edge { to, args: Vec::new() }
    }
}

impl Exit {
    pub(crate) fn jump(edge: Edge) -> Exit {
        Exit { kind: ExitKind::Jump, args: Values::new(), edges: smallvec::smallvec![edge] }
    }

    pub(crate) fn branch(condition: Value, then: Edge, otherwise: Edge) -> Exit {
        Exit { kind: ExitKind::Branch, args: smallvec::smallvec![condition], edges: [then, otherwise].into() }
    }

    /// Returns the condition, if this is a branch.
    pub(crate) fn condition(&self) -> Option<Value> {
        (self.kind == ExitKind::Branch).then(|| self.args[0])
    }

    /// Returns every value that the exit reads or passes on.
    pub(crate) fn uses(&self) -> impl Iterator<Item = Value> {
        self.args.iter().chain(self.edges.iter().flat_map(|edge| &edge.args)).copied()
    }

    pub(crate) fn uses_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        self.args.iter_mut().chain(self.edges.iter_mut().flat_map(|edge| &mut edge.args))
    }
}

impl Graph<'_> {
    pub(crate) fn new(function: FunctionId, is_whole: bool) -> Self {
        Graph {
            function,
            is_whole,
            nodes: Vec::new(),
            blocks: vec![BlockData::default()],
            constants: HashMap::default(),
            calls: Vec::new(),
        }
    }

    pub(crate) fn value_count(&self) -> usize {
        self.nodes.len()
    }

    pub(crate) fn block_count(&self) -> usize {
        self.blocks.len()
    }

    pub(crate) fn add_block(&mut self, is_cold: bool) -> Block {
        self.blocks.push(BlockData { is_cold, ..BlockData::default() });
        Block(self.blocks.len() as u32 - 1)
    }

    /// Makes a node that stands in no block yet.
    pub(crate) fn add_node(&mut self, op: Op, args: &[Value], is_float: bool) -> Value {
        self.nodes.push(Node { op, args: args.into(), is_float, site: None });
        Value(self.nodes.len() as u32 - 1)
    }

    /// Adds a node that makes an integer, or nothing, to the end of a block.
    pub(crate) fn append(&mut self, block: Block, op: Op, args: &[Value]) -> Value {
        let value = self.add_node(op, args, false);
        self[block].body.push(value);
        value
    }

    pub(crate) fn add_parameter(&mut self, block: Block, is_float: bool) -> Value {
        let value = self.add_node(Op::Parameter, &[], is_float);
        self[block].parameters.push(value);
        value
    }

    /// Makes a block with parameters like those of another.
    pub(crate) fn add_block_like(&mut self, model: Block) -> Block {
        let block = self.add_block(self[model].is_cold);
        for parameter in self[model].parameters.clone() {
            self.add_parameter(block, self[parameter].is_float);
        }
        block
    }

    pub(crate) fn int(&mut self, value: i64) -> Value {
        self.intern(Op::Int(value))
    }

    pub(crate) fn constant(&mut self, kind: WordKind, bits: u64) -> Value {
        match kind {
            WordKind::Float => self.intern(Op::Float(bits)),
            WordKind::Counted if bits as i64 > 0 => self.intern(Op::Object(Address(bits as usize))),
            _ => self.int(bits as i64),
        }
    }

    fn intern(&mut self, op: Op) -> Value {
        if let Some(&known) = self.constants.get(&op) {
            return known;
        }
        let value = self.add_node(op, &[], matches!(op, Op::Float(_)));
        self.constants.insert(op, value);
        value
    }

    pub(crate) fn as_int(&self, value: Value) -> Option<i64> {
        if let Op::Int(int) = self[value].op { Some(int) } else { None }
    }

    /// Makes every use of a value a use of another, from the next [`Graph::settle`] on.
    pub(crate) fn replace(&mut self, value: Value, by: Value) {
        debug_assert_ne!(value, self.resolve(by));
        self[value].op = Op::Replaced;
        self[value].args = smallvec::smallvec![by];
    }

    /// Drops a node or a parameter that nothing uses, at the next [`Graph::settle`].
    pub(crate) fn remove(&mut self, value: Value) {
        self[value].op = Op::Removed;
        self[value].args.clear();
    }

    /// Returns the value that stands for this one after all replacements.
    pub(crate) fn resolve(&self, mut value: Value) -> Value {
        while self[value].op == Op::Replaced {
            value = self[value].args[0];
        }
        value
    }

    pub(crate) fn resolve_args(&mut self, value: Value) {
        for position in 0..self[value].args.len() {
            self[value].args[position] = self.resolve(self[value].args[position]);
        }
    }

    pub(crate) fn resolve_exit(&mut self, block: Block) {
        let mut exit = std::mem::take(&mut self[block].exit);
        for used in exit.uses_mut() {
            *used = self.resolve(*used);
        }
        self[block].exit = exit;
    }

    /// Carries out the replacements and removals, empties the blocks that cannot be reached, and returns the flow of
    /// what is left.
    pub(crate) fn settle(&mut self) -> Flow {
        let flow = Flow::of(self);
        let Graph { nodes, blocks, .. } = self;
        let is_kept = |value: &Value| !matches!(nodes[value.index()].op, Op::Replaced | Op::Removed);
        for index in 0..blocks.len() {
            if !flow.reaches(Block(index as u32)) {
                blocks[index] = BlockData::default();
            }
            let mut edges = std::mem::take(&mut blocks[index].exit.edges);
            for edge in &mut edges {
                let mut parameters = blocks[edge.to.index()].parameters.iter();
                edge.args.retain(|_| parameters.next().is_some_and(is_kept));
            }
            blocks[index].exit.edges = edges;
        }
        for block in blocks {
            block.parameters.retain(is_kept);
            block.body.retain(is_kept);
        }
        for &block in &flow.order {
            for position in 0..self[block].body.len() {
                self.resolve_args(self[block].body[position]);
            }
            self.resolve_exit(block);
        }
        flow
    }

    /// Returns the block that defines each value. A constant belongs to the entry.
    pub(crate) fn homes(&self, flow: &Flow) -> Vec<Block> {
        let mut homes = vec![Block::ENTRY; self.nodes.len()];
        for &block in &flow.order {
            for value in self[block].parameters.iter().chain(&self[block].body) {
                homes[value.index()] = block;
            }
        }
        homes
    }

    /// Returns what each edge into a block passes for the parameter at this position.
    pub(crate) fn incoming(&self, flow: &Flow, block: Block, position: usize) -> impl Iterator<Item = Value> {
        let edges = flow.predecessors(block).iter().map(|&(from, edge)| &self[from].exit.edges[edge]);
        edges.map(move |edge| self.resolve(edge.args[position]))
    }
}

macro_rules! index_by {
    ($($id:ty => $field:ident: $item:ty),*) => {$(
        impl Index<$id> for Graph<'_> {
            type Output = $item;

            fn index(&self, id: $id) -> &$item {
                &self.$field[id.index()]
            }
        }

        impl IndexMut<$id> for Graph<'_> {
            fn index_mut(&mut self, id: $id) -> &mut $item {
                &mut self.$field[id.index()]
            }
        }
    )*};
}

index_by!(Value => nodes: Node, Block => blocks: BlockData);
