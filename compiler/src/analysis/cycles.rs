//! Finds the cycles of a graph, such as recursive functions or recursive types, by Tarjan's algorithm.

use crate::bytecode::{Callee, Function};
use crate::stack::deeper;

pub(crate) struct Cycles {
    /// For each node, whether a path leads from it back to it.
    pub(crate) on_cycle: Vec<bool>,
    /// Every node, after all that it reaches and that does not reach it.
    pub(crate) bottom_up: Vec<usize>,
    /// For each node, a number that it shares only with those on a cycle with it. The numbers rise along `bottom_up`.
    pub(crate) component: Vec<usize>,
}

struct Search<'a> {
    edges: &'a [Vec<usize>],
    /// For each node that has been seen: its place on the stack, or `usize::MAX` once it has left.
    places: Vec<Option<usize>>,
    stack: Vec<usize>,
    found: Cycles,
}

/// Returns the cycles in the graph of direct calls.
pub(crate) fn of_calls(functions: &[Function]) -> Cycles {
    let callees = |function: &Function| {
        let known = function.calls().filter_map(|call| match call.callee {
            Callee::Function(callee) => Some(callee.index()),
            _ => None,
        });
        known.collect()
    };
    find(&functions.iter().map(callees).collect::<Vec<_>>())
}

pub(crate) fn find(edges: &[Vec<usize>]) -> Cycles {
    find_from(edges, 0..edges.len())
}

/// Searches only what the roots reach.
pub(crate) fn find_from(edges: &[Vec<usize>], roots: impl IntoIterator<Item = usize>) -> Cycles {
    let found = Cycles { on_cycle: vec![false; edges.len()], bottom_up: Vec::new(), component: vec![0; edges.len()] };
    let mut search = Search { edges, places: vec![None; edges.len()], stack: Vec::new(), found };
    for node in roots {
        search.visit(node);
    }
    search.found
}

impl Search<'_> {
    /// Returns the lowest place on the stack that the node reaches.
    fn visit(&mut self, node: usize) -> usize {
        if let Some(place) = self.places[node] {
            return place;
        }
        let place = self.stack.len();
        self.places[node] = Some(place);
        self.stack.push(node);
        let lowest = self.edges[node].iter().map(|&next| deeper(|| self.visit(next))).min().unwrap_or(usize::MAX);
        if lowest >= place {
            let component = self.found.bottom_up.len();
            for member in self.stack.drain(place..).rev() {
                self.places[member] = Some(usize::MAX);
                self.found.on_cycle[member] = lowest == place;
                self.found.component[member] = component;
                self.found.bottom_up.push(member);
            }
            return usize::MAX;
        }
        lowest
    }
}
