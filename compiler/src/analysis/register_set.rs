//! Sets of registers that share their structure.
//!
//! The live sets of neighbouring instructions differ in a register or two. As persistent radix trees they cost time
//! and memory only for those differences, which keeps liveness near linear even with thousands of live values.

use std::rc::Rc;

use crate::bytecode::Reg;

#[derive(Clone, Default)]
pub struct RegisterSet(Node);

#[derive(Clone)]
enum Node {
    /// The 64 registers from `base`. With no bits it is the empty set, which is never inside a branch.
    Leaf {
        base: u32,
        bits: u64,
    },
    Branch(Rc<Branch>),
}

/// The `span` registers from `base`, in two halves.
struct Branch {
    base: u32,
    span: u64,
    len: usize,
    halves: [Node; 2],
}

impl Default for Node {
    fn default() -> Node {
        Node::Leaf { base: 0, bits: 0 }
    }
}

impl Node {
    fn of(reg: Reg) -> Node {
        Node::Leaf { base: reg.0 & !63, bits: 1 << (reg.0 & 63) }
    }

    fn len(&self) -> usize {
        match self {
            Node::Leaf { bits, .. } => bits.count_ones() as usize,
            Node::Branch(branch) => branch.len,
        }
    }

    fn range(&self) -> (u32, u64) {
        match self {
            Node::Leaf { base, .. } => (*base, 64),
            Node::Branch(branch) => (branch.base, branch.span),
        }
    }

    fn is(&self, other: &Node) -> bool {
        matches!((self, other), (Node::Branch(a), Node::Branch(b)) if Rc::ptr_eq(a, b))
    }

    /// The union of two nodes whose ranges do not overlap.
    fn join(a: Node, b: Node) -> Node {
        if a.len() == 0 || b.len() == 0 {
            return if a.len() == 0 { b } else { a };
        }
        let (first, second) = (a.range().0, b.range().0);
        let span = 2u64 << (first ^ second).ilog2();
        let (base, len) = (first & !((span - 1) as u32), a.len() + b.len());
        Node::Branch(Rc::new(Branch { base, span, len, halves: if first < second { [a, b] } else { [b, a] } }))
    }

    /// If `inner` lies within one half of this node: the node's halves, and which of them.
    fn half_for(&self, inner: &Node) -> Option<(&[Node; 2], usize)> {
        let Node::Branch(branch) = self else { return None };
        let (base, span) = inner.range();
        let offset = u64::from(base.checked_sub(branch.base)?);
        (span < branch.span && offset < branch.span).then(|| (&branch.halves, usize::from(offset >= branch.span / 2)))
    }

    /// Joins two halves, unless that would only rebuild this node, as an equal size shows.
    fn or_join(&self, a: Node, b: Node) -> Node {
        if a.len() + b.len() == self.len() { self.clone() } else { Node::join(a, b) }
    }

    fn union(&self, other: &Node) -> Node {
        if other.len() == 0 || self.is(other) {
            return self.clone();
        }
        if self.len() == 0 {
            return other.clone();
        }
        if let Some((halves, half)) = self.half_for(other) {
            return self.or_join(halves[half].union(other), halves[1 - half].clone());
        }
        match (self, other) {
            _ if other.half_for(self).is_some() => other.union(self),
            _ if self.range() != other.range() => Node::join(self.clone(), other.clone()),
            (&Node::Leaf { base, bits }, Node::Leaf { bits: more, .. }) => Node::Leaf { base, bits: bits | more },
            (Node::Branch(a), Node::Branch(b)) => {
                let larger = if a.len >= b.len { self } else { other };
                larger.or_join(a.halves[0].union(&b.halves[0]), a.halves[1].union(&b.halves[1]))
            }
            _ => unreachable!("a branch is wider than a leaf"),
        }
    }

    fn minus(&self, other: &Node) -> Node {
        if self.is(other) || self.len() == 0 {
            return Node::default();
        }
        if let Some((halves, half)) = self.half_for(other) {
            return self.or_join(halves[half].minus(other), halves[1 - half].clone());
        }
        if let Some((halves, half)) = other.half_for(self) {
            return self.minus(&halves[half]);
        }
        match (self, other) {
            _ if self.range() != other.range() => self.clone(),
            (&Node::Leaf { base, bits }, Node::Leaf { bits: less, .. }) => Node::Leaf { base, bits: bits & !less },
            (Node::Branch(a), Node::Branch(b)) => {
                self.or_join(a.halves[0].minus(&b.halves[0]), a.halves[1].minus(&b.halves[1]))
            }
            _ => unreachable!("a branch is wider than a leaf"),
        }
    }

    fn collect(&self, registers: &mut Vec<Reg>) {
        match *self {
            Node::Leaf { base, mut bits } => {
                while bits != 0 {
                    registers.push(Reg(base + bits.trailing_zeros()));
                    bits &= bits - 1;
                }
            }
            Node::Branch(ref branch) => {
                for half in &branch.halves {
                    half.collect(registers);
                }
            }
        }
    }
}

impl RegisterSet {
    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub fn contains(&self, reg: Reg) -> bool {
        Node::of(reg).minus(&self.0).len() == 0
    }

    pub(crate) fn insert(&mut self, reg: Reg) {
        self.0 = self.0.union(&Node::of(reg));
    }

    pub(crate) fn remove(&mut self, reg: Reg) {
        self.0 = self.0.minus(&Node::of(reg));
    }

    pub(crate) fn union(&self, other: &RegisterSet) -> RegisterSet {
        RegisterSet(self.0.union(&other.0))
    }

    pub(crate) fn minus(&self, other: &RegisterSet) -> RegisterSet {
        RegisterSet(self.0.minus(&other.0))
    }

    /// Returns the registers in rising order.
    pub fn to_vec(&self) -> Vec<Reg> {
        let mut registers = Vec::with_capacity(self.len());
        self.0.collect(&mut registers);
        registers
    }
}

impl FromIterator<Reg> for RegisterSet {
    fn from_iter<I: IntoIterator<Item = Reg>>(registers: I) -> RegisterSet {
        let mut set = RegisterSet::default();
        for reg in registers {
            set.insert(reg);
        }
        set
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn agrees_with_an_ordered_set() {
        let mut seed = 1u64;
        let mut random = |below: u64| {
            seed = seed * 48271 % 2_147_483_647;
            (seed % below) as usize
        };
        let mut sets = vec![(RegisterSet::default(), BTreeSet::new()); 6];
        for _ in 0..20_000 {
            let (a, b) = (random(6), random(6));
            let reg = Reg(random([70, 700, 70_000][a % 3]) as u32);
            let (other, other_model) = sets[b].clone();
            let (set, model) = &mut sets[a];
            match random(20) {
                0 => (*set, *model) = (set.minus(&other), &*model - &other_model),
                1..=2 => (*set, *model) = (set.union(&other), &*model | &other_model),
                3..=7 => _ = (set.remove(reg), model.remove(&reg)),
                _ => _ = (set.insert(reg), model.insert(reg)),
            }
            assert_eq!(set.to_vec(), Vec::from_iter(model.iter().copied()));
            assert_eq!((set.len(), set.contains(reg)), (model.len(), model.contains(&reg)));
        }
    }
}
