//! The verifier of the SSA form, which debug builds run after each pass. A settled graph holds these invariants:
//!
//! 1. Each edge passes a value of the right kind for each parameter of its target.
//! 2. A value is defined before each of its uses, on every path.

use super::{Flow, Graph};

impl Graph<'_> {
    pub(crate) fn verify(&self, flow: &Flow) -> Result<(), String> {
        let homes = self.homes(flow);
        let mut is_defined = vec![false; self.value_count()];
        for &block in &flow.tree_order {
            let data = &self[block];
            let check = |is_defined: &[bool], used: super::Value| {
                let is_available = is_defined[used.index()] && flow.dominates(homes[used.index()], block);
                if is_available || self[used].op.is_constant() {
                    return Ok(());
                }
                Err(format!("{used:?}, which is {:?}, is not defined before its use in {block:?}", self[used].op))
            };
            for parameter in &data.parameters {
                is_defined[parameter.index()] = true;
            }
            for &value in &data.body {
                self[value].args.iter().try_for_each(|&used| check(&is_defined, used))?;
                is_defined[value.index()] = true;
            }
            data.exit.uses().try_for_each(|used| check(&is_defined, used))?;
            for edge in &data.exit.edges {
                let is_float = |&value: &super::Value| self[value].is_float;
                if !edge.args.iter().map(is_float).eq(self[edge.to].parameters.iter().map(is_float)) {
                    return Err(format!("{block:?} passes the wrong values to {:?}", edge.to));
                }
            }
        }
        Ok(())
    }
}
