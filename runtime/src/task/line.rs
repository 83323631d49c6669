//! A waiting line: first in, first out, and any entry can leave in constant time.

/// Where an entry stands. Once it has left, a later one may get the same key.
#[derive(Clone, Copy, Default)]
pub(crate) struct Key(u32);

const NONE: u32 = u32::MAX;

/// An emptied line keeps room for this many: more saves allocations, and fewer gives back memory after a crowd.
const KEPT_ROOM: usize = 1024;

pub(crate) struct Line<T> {
    nodes: Vec<Node<T>>,
    first: u32,
    last: u32,
    /// Vacant nodes are linked through `next`.
    vacant: u32,
}

struct Node<T> {
    entry: Option<T>,
    previous: u32,
    next: u32,
}

impl<T> Default for Line<T> {
    #[inline]
    fn default() -> Line<T> {
        Line { nodes: Vec::new(), first: NONE, last: NONE, vacant: NONE }
    }
}

impl<T> Line<T> {
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.first == NONE
    }

    #[inline(always)]
    pub(crate) fn push(&mut self, entry: T) -> Key {
        let mut index = self.vacant;
        if index == NONE {
            index = self.grow();
        }
        let node = &mut self.nodes[index as usize];
        self.vacant = node.next;
        // A vacant node has nothing to drop.
        std::mem::forget(std::mem::replace(node, Node { entry: Some(entry), previous: self.last, next: NONE }));
        match std::mem::replace(&mut self.last, index) {
            NONE => self.first = index,
            last => self.nodes[last as usize].next = index,
        }
        Key(index)
    }

    #[inline(never)]
    fn grow(&mut self) -> u32 {
        if self.nodes.is_empty() {
            self.nodes.reserve_exact(1);
        }
        self.nodes.push(Node { entry: None, previous: NONE, next: NONE });
        self.nodes.len() as u32 - 1
    }

    #[inline(always)]
    pub(crate) fn pop(&mut self) -> Option<T> {
        self.remove(Key(self.first))
    }

    pub(crate) fn get(&self, key: Key) -> Option<&T> {
        self.nodes.get(key.0 as usize)?.entry.as_ref()
    }

    #[inline(always)]
    pub(crate) fn remove(&mut self, key: Key) -> Option<T> {
        let node = self.nodes.get_mut(key.0 as usize)?;
        let entry = node.entry.take()?;
        let (previous, next) = (node.previous, node.next);
        node.next = std::mem::replace(&mut self.vacant, key.0);
        match previous {
            NONE => self.first = next,
            _ => self.nodes[previous as usize].next = next,
        }
        match next {
            NONE => self.last = previous,
            _ => self.nodes[next as usize].previous = previous,
        }
        if self.nodes.len() > KEPT_ROOM && self.is_empty() {
            self.shrink();
        }
        Some(entry)
    }

    #[cold]
    fn shrink(&mut self) {
        *self = Line::default();
    }

    /// In order of arrival.
    pub(crate) fn iter(&self) -> impl Iterator<Item = &T> {
        let node = |index: u32| self.nodes.get(index as usize);
        std::iter::successors(node(self.first), move |before| node(before.next)).filter_map(|node| node.entry.as_ref())
    }
}
