//! A list of waiters: first in, first out, and any entry can leave in constant time.

/// The position of an entry. Once that entry has left, a later one may get the same key.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Key(u32);

const NONE: u32 = u32::MAX;
const HEAD: Key = Key(NONE);

/// An emptied list keeps room for this many entries. More saves allocations, and fewer gives back memory after a crowd.
const KEPT_ROOM: usize = 1024;

pub(crate) struct WaitList<T> {
    /// An entry that found the list empty. Most lists never have another, and so need no allocation and no links.
    head: Option<T>,
    rest: Option<Box<Links<T>>>,
}

struct Links<T> {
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

impl<T> Default for WaitList<T> {
    #[inline]
    fn default() -> WaitList<T> {
        WaitList { head: None, rest: None }
    }
}

impl<T> WaitList<T> {
    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        self.head.is_none() && self.rest.as_ref().is_none_or(|rest| rest.first == NONE)
    }

    #[inline(always)]
    pub(crate) fn push(&mut self, entry: T) -> Key {
        if self.is_empty() {
            std::mem::forget(self.head.replace(entry));
            return HEAD;
        }
        self.push_behind(entry)
    }

    #[inline(never)]
    fn push_behind(&mut self, entry: T) -> Key {
        self.rest.get_or_insert_with(|| Box::new(Links::EMPTY)).push(entry)
    }

    #[inline(always)]
    pub(crate) fn pop(&mut self) -> Option<T> {
        self.head.take().or_else(|| {
            let rest = self.rest.as_mut().filter(|rest| rest.first != NONE)?;
            rest.remove(rest.first)
        })
    }

    pub(crate) fn get(&self, key: Key) -> Option<&T> {
        if key == HEAD { self.head.as_ref() } else { self.rest.as_ref()?.nodes.get(key.0 as usize)?.entry.as_ref() }
    }

    pub(crate) fn remove(&mut self, key: Key) -> Option<T> {
        if key == HEAD { self.head.take() } else { self.rest.as_mut()?.remove(key.0) }
    }

    /// Returns the entries in order of arrival.
    pub(crate) fn iter(&self) -> impl Iterator<Item = &T> {
        self.head.iter().chain(self.rest.iter().flat_map(|rest| {
            let node = |index: u32| rest.nodes.get(index as usize);
            std::iter::successors(node(rest.first), move |before| node(before.next)).flat_map(|node| &node.entry)
        }))
    }
}

impl<T> Links<T> {
    const EMPTY: Links<T> = Links { nodes: Vec::new(), first: NONE, last: NONE, vacant: NONE };

    fn push(&mut self, entry: T) -> Key {
        let node = Node { entry: Some(entry), previous: self.last, next: NONE };
        let mut index = self.vacant;
        if index == NONE {
            index = self.nodes.len() as u32;
            self.nodes.push(node);
        } else {
            self.vacant = std::mem::replace(&mut self.nodes[index as usize], node).next;
        }
        match std::mem::replace(&mut self.last, index) {
            NONE => self.first = index,
            last => self.nodes[last as usize].next = index,
        }
        Key(index)
    }

    #[inline(never)]
    fn remove(&mut self, index: u32) -> Option<T> {
        let node = self.nodes.get_mut(index as usize)?;
        let entry = node.entry.take()?;
        let Node { previous, next, .. } = *node;
        node.next = std::mem::replace(&mut self.vacant, index);
        match previous {
            NONE => self.first = next,
            _ => self.nodes[previous as usize].next = next,
        }
        match next {
            NONE => self.last = previous,
            _ => self.nodes[next as usize].previous = previous,
        }
        if self.first == NONE && self.nodes.len() > KEPT_ROOM {
            *self = Links::EMPTY;
        }
        Some(entry)
    }
}
