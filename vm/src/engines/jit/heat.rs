//! Decides when code is worth compiling. Its *heat* is the number of instructions that have been interpreted in it, and it
//! is *hot* once those have taken about as long as compiling it would.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, AtomicU64, Ordering};

use kl_compiler::bytecode::{BlockId, Function};

use super::conventions::Entry;
use super::facts::Facts;
use super::flow_graph::size;
use crate::engines::interpreter::Offsets;
use crate::image::Image;

/// How many times over code is interpreted before it is compiled, unless the user says otherwise.
pub const COMPILE_AFTER: u32 = 400;
/// Compiling anything at all takes as long as compiling this many more instructions.
const FIXED_COST: usize = 30;

/// One entry, on its way from being interpreted to being compiled.
pub(super) struct Tier {
    /// Workers add to this without a lock, and may lose one another's counts.
    heat: AtomicU64,
    /// The address of the entry's code. Other workers wait here while one compiles it.
    pub(super) code: OnceLock<usize>,
}

pub(super) struct LoopTier {
    header: BlockId,
    blocks: OnceLock<(Box<[BlockId]>, usize)>,
    pub(super) tier: Tier,
}

/// What the JIT keeps for a function that has run.
pub(super) struct Tiers {
    pub(super) offsets: Offsets,
    size: usize,
    /// These are found when something may first be hot.
    facts: OnceLock<Facts>,
    /// The fresh, the start and the resume entry.
    entries: [Tier; 3],
    /// The blocks that an edge goes back to, in rising order.
    loops: OnceLock<Box<[LoopTier]>>,
    /// The bridge in each direction, or null.
    pub(super) bridges: [AtomicPtr<u8>; 2],
}

impl Tier {
    fn new() -> Tier {
        Tier { heat: AtomicU64::new(0), code: OnceLock::new() }
    }

    pub(super) fn warm(&self, instructions: usize) {
        self.heat.store(self.heat.load(Ordering::Relaxed) + instructions as u64, Ordering::Relaxed);
    }

    fn is_hot(&self, size: usize, compile_after: u32) -> bool {
        self.heat.load(Ordering::Relaxed) >= (size + FIXED_COST) as u64 * u64::from(compile_after)
    }
}

impl Tiers {
    pub(super) fn new(function: &Function, offsets: Offsets) -> Tiers {
        let (size, entries) = (size(function, Entry::Fresh), [(); 3].map(|()| Tier::new()));
        Tiers { offsets, size, facts: OnceLock::new(), entries, loops: OnceLock::new(), bridges: Default::default() }
    }

    pub(super) fn facts(&self, function: &Function, image: &Image) -> &Facts {
        self.facts.get_or_init(|| Facts::of(function, image))
    }

    pub(super) fn of(&self, entry: Entry<'_>) -> &Tier {
        match entry {
            Entry::Fresh => &self.entries[0],
            Entry::Start => &self.entries[1],
            Entry::Resume => &self.entries[2],
            Entry::Loop(blocks) => {
                &self.loops.get().expect("the loop is one of these")[self.loop_number(blocks[0])].tier
            }
        }
    }

    pub(super) fn is_hot(&self, entry: Entry<'_>, compile_after: u32) -> bool {
        self.of(entry).is_hot(self.size, compile_after)
    }

    pub(super) fn loop_at(&self, function: &Function, header: BlockId) -> &LoopTier {
        let loops = self.loops.get_or_init(|| {
            let mut headers = Vec::new();
            for id in function.block_ids() {
                function.blocks[id].successors(|target| headers.extend((target <= id).then_some(target)));
            }
            headers.sort();
            headers.dedup();
            headers.into_iter().map(|header| LoopTier { header, blocks: OnceLock::new(), tier: Tier::new() }).collect()
        });
        &loops[self.loop_number(header)]
    }

    fn loop_number(&self, header: BlockId) -> usize {
        self.loops.get().map_or(0, |loops| loops.partition_point(|each| each.header < header))
    }

    /// Returns the blocks of one of the loops if it is hot. They are not looked for until it could be.
    pub(super) fn blocks_if_hot<'a>(
        &self,
        found: &'a LoopTier,
        function: &Function,
        image: &Image,
        compile_after: u32,
    ) -> Option<&'a [BlockId]> {
        if !found.tier.is_hot(0, compile_after) {
            return None;
        }
        let (blocks, size) = found.blocks.get_or_init(|| {
            let blocks = self.facts(function, image).loop_blocks(found.header);
            let size = size(function, Entry::Loop(&blocks));
            (blocks.into(), size)
        });
        (!blocks.is_empty() && found.tier.is_hot(*size, compile_after)).then_some(blocks)
    }
}
