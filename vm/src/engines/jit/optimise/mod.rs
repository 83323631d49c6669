//! The passes over the SSA form, in their order. Each can be [switched off](Passes), and any choice of them gives code
//! that means the same.

mod dead_code;
mod fold;
mod hoist;
mod interval;
mod numbering;
mod polling;
mod ranges;
mod rotate;
mod selects;
mod simplify;
mod switches;
mod threading;

use kl_compiler::{Pass, Passes};

use super::ssa::{Flow, Graph};

/// A pass takes a settled graph with its flow, and leaves one that has yet to be settled.
type Run = fn(&mut Graph<'_>, &Flow);

/// Numbering and ranges run twice: first so that loops are seen at their simplest, and then on what was hoisted.
const ORDER: &[(Pass, Run)] = &[
    (Pass::Simplify, simplify::run),
    (Pass::Numbering, numbering::run),
    (Pass::Ranges, ranges::run),
    (Pass::Simplify, simplify::run),
    (Pass::Threading, threading::run),
    (Pass::Simplify, simplify::run),
    (Pass::Hoist, hoist::run),
    (Pass::Simplify, simplify::run),
    (Pass::Numbering, numbering::run),
    (Pass::Rotate, rotate::run),
    (Pass::Simplify, simplify::run),
    (Pass::Ranges, ranges::run),
    (Pass::Simplify, simplify::run),
    (Pass::DeadCode, dead_code::run),
    (Pass::Switches, switches::run),
    (Pass::Selects, selects::run),
    (Pass::Simplify, simplify::run),
    (Pass::Polling, polling::run),
    (Pass::DeadCode, dead_code::run),
];

/// Returns the flow of the result.
pub(super) fn optimise(graph: &mut Graph<'_>, passes: Passes) -> Flow {
    let mut flow = graph.settle();
    debug_assert_eq!(graph.verify(&flow), Ok(()), "as it was built");
    for &(pass, run) in ORDER.iter().filter(|&&(pass, _)| passes.has(pass)) {
        run(graph, &flow);
        flow = graph.settle();
        debug_assert_eq!(graph.verify(&flow), Ok(()), "after `{}`", pass.name());
    }
    flow
}
