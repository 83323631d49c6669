//! Copies blocks, and then restores the SSA form, in which a value has one definition.

use foldhash::HashMap;
use smallvec::SmallVec;

use super::{Block, Flow, Graph, Value};

/// What has been copied. Blocks that are copied together are a *group*, and so are their copies. A group is named by its
/// first block.
#[derive(Default)]
pub(crate) struct Copies {
    groups: HashMap<Block, Block>,
    /// For each value that has been copied, what stands for it in each group.
    definitions: HashMap<Value, SmallVec<[(Block, Value); 2]>>,
}

impl Copies {
    /// Copies blocks that are in reverse postorder, and returns the copies. Their edges to one another lead to the
    /// copies, except those to the first block. The graph needs [`Copies::repair`] once edges lead to the copies.
    pub(crate) fn copy(&mut self, graph: &mut Graph<'_>, blocks: &[Block]) -> Vec<Block> {
        let copies: Vec<Block> = blocks.iter().map(|&block| graph.add_block_like(block)).collect();
        let renamed_blocks: HashMap<Block, Block> =
            blocks.iter().copied().zip(copies.iter().copied()).skip(1).collect();
        let mut renamed: HashMap<Value, Value> = HashMap::default();
        for (&block, &copy) in blocks.iter().zip(&copies) {
            renamed.extend(graph[block].parameters.iter().copied().zip(graph[copy].parameters.iter().copied()));
            for value in graph[block].body.clone() {
                let mut node = graph[value].clone();
                for arg in &mut node.args {
                    *arg = *renamed.get(arg).unwrap_or(arg);
                }
                let new = graph.add_node(node.op, &node.args, node.is_float);
                graph[new].site = node.site;
                graph[copy].body.push(new);
                renamed.insert(value, new);
            }
            let mut exit = graph[block].exit.clone();
            for used in exit.uses_mut() {
                *used = *renamed.get(used).unwrap_or(used);
            }
            for edge in &mut exit.edges {
                edge.to = *renamed_blocks.get(&edge.to).unwrap_or(&edge.to);
            }
            graph[copy].exit = exit;
            self.groups.extend([(block, blocks[0]), (copy, copies[0])]);
            for &value in graph[block].parameters.iter().chain(&graph[block].body) {
                let definitions =
                    self.definitions.entry(value).or_insert_with(|| smallvec::smallvec![(blocks[0], value)]);
                definitions.push((copies[0], renamed[&value]));
            }
        }
        copies
    }

    /// Gives each use of a copied value the definition that reaches it, through new parameters where several do.
    pub(crate) fn repair(self, graph: &mut Graph<'_>) {
        if self.groups.is_empty() {
            return;
        }
        let flow = Flow::of(graph);
        let mut repair = Repair { copies: self, flow: &flow, at_start: HashMap::default(), unfilled: Vec::new() };
        for &block in &flow.order {
            for value in graph[block].body.clone() {
                for position in 0..graph[value].args.len() {
                    graph[value].args[position] = repair.reaching(graph, graph[value].args[position], block);
                }
            }
            let mut exit = std::mem::take(&mut graph[block].exit);
            for used in exit.uses_mut() {
                *used = repair.reaching(graph, *used, block);
            }
            graph[block].exit = exit;
        }
        // The parameters of one block are filled in the order in which they were added.
        let mut filled = 0;
        while let Some(&(value, block)) = repair.unfilled.get(filled) {
            filled += 1;
            for &(from, edge) in flow.predecessors(block) {
                let argument = repair.reaching(graph, value, from);
                graph[from].exit.edges[edge].args.push(argument);
            }
        }
    }
}

struct Repair<'a> {
    copies: Copies,
    flow: &'a Flow,
    /// What stands for a copied value at the start of a block.
    at_start: HashMap<(Value, Block), Value>,
    /// The new parameters, each as its copied value and its block.
    unfilled: Vec<(Value, Block)>,
}

impl Repair<'_> {
    /// Returns what stands for a value at the end of a block.
    fn reaching(&mut self, graph: &mut Graph<'_>, value: Value, mut block: Block) -> Value {
        let Some(definitions) = self.copies.definitions.get(&value) else { return value };
        let mut passed = Vec::new();
        let found = loop {
            let group = self.copies.groups.get(&block);
            if let Some(&(_, defined)) = definitions.iter().find(|(home, _)| Some(home) == group) {
                break defined;
            }
            if let Some(&known) = self.at_start.get(&(value, block)) {
                break known;
            }
            passed.push(block);
            if let &[(only, _)] = self.flow.predecessors(block) {
                block = only;
            } else {
                self.unfilled.push((value, block));
                break graph.add_parameter(block, graph[value].is_float);
            }
        };
        self.at_start.extend(passed.into_iter().map(|block| ((value, block), found)));
        found
    }
}
