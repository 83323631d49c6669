//! Formats generated programs, as they are and with noise between their tokens.

#[path = "../tools/fmt/properties.rs"]
mod properties;

use crate::marks::{Form, render};
use crate::process::setting;
use crate::program::script;

#[test]
fn formatting_keeps_the_comments_and_the_tree_of_a_program() {
    let first = setting("KL_SEED", 0);
    for seed in first..first + 30 * setting("KL_FORMAT_ROUNDS", 1) {
        let text = render(&script(seed..seed + 1), Form::Woven);
        assert!(properties::tree(&text).is_ok(), "KL_SEED={seed}");
        properties::check(&format!("program {seed}"), &text);
        properties::check(&format!("program {seed} with noise"), &properties::scatter(&text, seed, 12));
    }
}
