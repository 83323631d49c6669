//! The control flow of a graph: the order of its blocks, their predecessors and dominators, and its loops.

use smallvec::SmallVec;

use super::{Block, Graph};

const UNREACHED: u32 = u32::MAX;

/// A block, and the position of one of its edges.
type EdgeFrom = (Block, usize);

pub(crate) struct Flow {
    /// The blocks that can be reached, in reverse postorder.
    pub(crate) order: Vec<Block>,
    /// The same blocks in a preorder of the dominator tree. Each comes after its predecessors, except round a cycle.
    pub(crate) tree_order: Vec<Block>,
    /// For each block, its position in `order`.
    positions: Vec<u32>,
    predecessors: Vec<SmallVec<[EdgeFrom; 2]>>,
    /// For each block, the positions in `tree_order` of itself and of the last block that it dominates.
    subtrees: Vec<(u32, u32)>,
}

/// A natural loop.
pub(crate) struct Loop {
    pub(crate) header: Block,
    /// The blocks that jump back to the header.
    pub(crate) latches: Vec<Block>,
    /// All of its blocks in reverse postorder, so the header is the first.
    pub(crate) blocks: Vec<Block>,
}

impl Flow {
    pub(super) fn of(graph: &Graph<'_>) -> Flow {
        let order = reverse_postorder(graph);
        let mut positions = vec![UNREACHED; graph.block_count()];
        let mut predecessors = vec![SmallVec::new(); graph.block_count()];
        for (&block, position) in order.iter().zip(0..) {
            positions[block.index()] = position;
            for (number, edge) in graph[block].exit.edges.iter().enumerate() {
                predecessors[edge.to.index()].push((block, number));
            }
        }
        let mut flow = Flow { order, tree_order: Vec::new(), positions, predecessors, subtrees: Vec::new() };
        flow.number_tree(&flow.immediate_dominators());
        flow
    }

    pub(crate) fn reaches(&self, block: Block) -> bool {
        self.positions.get(block.index()).is_some_and(|&position| position != UNREACHED)
    }

    pub(crate) fn predecessors(&self, block: Block) -> &[EdgeFrom] {
        &self.predecessors[block.index()]
    }

    /// Returns whether an edge between these blocks closes a cycle.
    pub(crate) fn goes_back(&self, from: Block, to: Block) -> bool {
        self.positions[to.index()] <= self.positions[from.index()]
    }

    pub(crate) fn closes_cycle(&self, block: Block) -> bool {
        self.predecessors(block).iter().any(|&(from, _)| self.goes_back(from, block))
    }

    /// A block dominates itself.
    pub(crate) fn dominates(&self, upper: Block, lower: Block) -> bool {
        let (first, last) = self.subtrees[upper.index()];
        (first..=last).contains(&self.subtrees[lower.index()].0)
    }

    /// Returns the loop of which this block is the header. A cycle with several ways in is no loop.
    pub(crate) fn loop_at(&self, header: Block) -> Option<Loop> {
        let sources = self.predecessors(header).iter().map(|&(from, _)| from);
        let latches: Vec<Block> = sources.filter(|&from| self.goes_back(from, header)).collect();
        if latches.is_empty() || !latches.iter().all(|&latch| self.dominates(header, latch)) {
            return None;
        }
        let mut inside = foldhash::HashSet::from_iter([header]);
        let mut pending = latches.clone();
        while let Some(block) = pending.pop() {
            if inside.insert(block) {
                pending.extend(self.predecessors(block).iter().map(|&(from, _)| from));
            }
        }
        let mut blocks = Vec::from_iter(inside);
        blocks.sort_by_key(|block| self.positions[block.index()]);
        Some(Loop { header, latches, blocks })
    }

    /// Returns how many loops each block is in.
    pub(crate) fn loop_depths(&self) -> Vec<u32> {
        let mut depths = vec![0; self.positions.len()];
        for block in self.order.iter().filter_map(|&header| self.loop_at(header)).flat_map(|found| found.blocks) {
            depths[block.index()] += 1;
        }
        depths
    }

    /// Returns the loops that have no cycle inside them.
    pub(crate) fn innermost_loops(&self) -> impl Iterator<Item = Loop> {
        let loops = self.order.iter().filter_map(|&block| self.loop_at(block));
        loops.filter(|found| !found.blocks[1..].iter().any(|&block| self.closes_cycle(block)))
    }

    /// Returns the position of each block's immediate dominator, by the iteration of Cooper, Harvey and Kennedy.
    fn immediate_dominators(&self) -> Vec<u32> {
        let mut dominators = vec![UNREACHED; self.order.len()];
        dominators[0] = 0;
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            for (position, &block) in self.order.iter().enumerate().skip(1) {
                let common = |mut a: u32, mut b: u32| {
                    while a != b {
                        let later = if a > b { &mut a } else { &mut b };
                        *later = dominators[*later as usize];
                    }
                    a
                };
                // From the last one back, a long row of predecessors is walked once and not once for each.
                let sources = self.predecessors(block).iter().rev().map(|&(from, _)| self.positions[from.index()]);
                let found = sources.filter(|&from| dominators[from as usize] != UNREACHED).reduce(common);
                let found = found.expect("a predecessor comes earlier in the order");
                has_changed |= std::mem::replace(&mut dominators[position], found) != found;
            }
        }
        dominators
    }

    fn number_tree(&mut self, dominators: &[u32]) {
        let mut sizes = vec![1; self.order.len()];
        for position in (1..self.order.len()).rev() {
            sizes[dominators[position] as usize] += sizes[position];
        }
        // For each block, the number of its next child.
        let mut next = vec![1; self.order.len()];
        self.subtrees = vec![(UNREACHED, 0); self.positions.len()];
        self.subtrees[Block::ENTRY.index()] = (0, sizes[0] - 1);
        self.tree_order = self.order.clone();
        for (position, &block) in self.order.iter().enumerate().skip(1) {
            let number = next[dominators[position] as usize];
            next[dominators[position] as usize] += sizes[position];
            next[position] = number + 1;
            self.subtrees[block.index()] = (number, number + sizes[position] - 1);
            self.tree_order[number as usize] = block;
        }
    }
}

/// A block's first edge leads to the block after it, if it can.
fn reverse_postorder(graph: &Graph<'_>) -> Vec<Block> {
    use kl_compiler::bytecode::BlockId;
    let order = kl_compiler::reverse_postorder(graph.block_count(), BlockId(Block::ENTRY.0), |id, successors| {
        successors.extend(graph[Block(id.0)].exit.edges.iter().rev().map(|edge| BlockId(edge.to.0)));
    });
    order.into_iter().map(|id| Block(id.0)).collect()
}
