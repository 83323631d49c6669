//! Puts programs together, and several of them into one script, since starting `vm` costs as much as running one.

use std::ops::Range;

use crate::marks::{PAUSABLE, line};
use crate::writer::Writer;

/// The marked text of a script that runs the programs of these seeds in turn.
pub(crate) fn script(seeds: Range<u64>) -> String {
    let call = |seed| line(&format!("try {{ program{seed}(); }} catch e {{ print(e); }}"));
    let (programs, calls): (String, String) = seeds.map(|seed| (program(seed), call(seed))).unzip();
    let preambles = [include_str!("preamble.kl"), include_str!("cancelling.kl"), include_str!("reference.kl")];
    let preamble = preambles.map(|text| text.split_once('\n').unwrap().1).concat();
    format!("{preamble}{programs}{PAUSABLE}fn main() {{\n{calls}}}\n")
}

/// The marked text of one program.
pub(crate) fn program(seed: u64) -> String {
    let mut writer = Writer::new(seed);
    for _ in 0..writer.rng.usize(1..4) {
        writer.declare_type();
    }
    writer.favourites = (0..3).map(|depth| writer.new_type(depth)).collect();
    writer.scope.can_pause = true;

    // The first variables are made of literals alone, so that a program seldom fails before it has any.
    let budget = std::mem::take(&mut writer.budget);
    let mut body: String = (0..writer.rng.usize(2..5)).map(|_| line(&writer.binding())).collect();
    // Some statements are rare among the others, so most programs start with one, on a budget of its own.
    writer.budget = budget / 2;
    let opening = match writer.rng.u32(..20) {
        0..6 => writer.scoped(Writer::cancellation),
        6 | 7 => writer.scoped(Writer::retry_loop),
        8..12 => Some(writer.scoped(Writer::lending_block)),
        12..16 => writer.scoped(Writer::moving_block),
        _ => None,
    };
    if let Some(opening) = opening {
        body += &guarded(&opening);
    }
    writer.budget = budget;
    let (before, after) = writer.crowd();
    while writer.budget > 0 {
        body += &match writer.chance(60) {
            true => guarded(&writer.scoped(Writer::statement)),
            false => writer.statement(),
        };
    }
    let prints = writer.print_variables(0);
    let entry = line(&format!("{PAUSABLE}fn program{seed}() {{\n{before}{body}{prints}{after}}}"));
    writer.items + &entry
}

/// A line that runs these statements, and goes on if they fail.
fn guarded(statements: &str) -> String {
    line(&format!("try {{\n{statements}}} catch e {{ print(e); }}"))
}
