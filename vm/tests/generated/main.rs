//! Generates well-typed programs from seeds. Each must print the same on both engines and with its pauses taken out,
//! and free every object. One that does not is shrunk. `docs/verification.md` lists the settings.

mod declarations;
mod expressions;
mod functions;
mod judge;
mod library;
mod literals;
mod marks;
mod operation;
mod patterns;
mod places;
#[path = "../process/mod.rs"]
mod process;
mod program;
mod shrink;
mod statements;
mod tasks;
mod types;
mod writer;

use std::path::Path;

use judge::{Fault, Way, judge, ways};
use marks::{Form, render};
use process::setting;
use program::script;
use shrink::shrink;
use types::{Head, INT, Type};
use writer::Writer;

const PROGRAMS_IN_A_SCRIPT: u64 = 10;

#[test]
fn every_way_to_run_a_program_agrees() {
    let (first, count) = (setting("KL_SEED", 0), setting("KL_PROGRAMS", 100));
    let mut lines = 0;
    for start in (first..first + count).step_by(PROGRAMS_IN_A_SCRIPT as usize) {
        let marked = script(start..(start + PROGRAMS_IN_A_SCRIPT).min(first + count));
        let ways = ways(start / PROGRAMS_IN_A_SCRIPT);
        match judge(&marked, &ways) {
            Ok(output) => lines += output.lines().count() as u64,
            Err(fault) => panic!("{}", report(marked, &ways, fault, start)),
        }
        let done = (start - first + PROGRAMS_IN_A_SCRIPT).min(count);
        if done % 1000 == 0 {
            println!("{done} programs agree on {lines} lines");
        }
    }
    assert!(lines >= count, "the programs print too little to be compared");
}

/// Shrinks a script, and keeps both of its forms.
fn report(marked: String, ways: &[Way], mut fault: Fault, seed: u64) -> String {
    let mut ways = vec![ways[0], fault.way];
    ways.dedup();
    let small = shrink(marked, |candidate| match judge(candidate, &ways) {
        Err(new) if (new.way, &new.kind) == (fault.way, &fault.kind) => {
            fault = new;
            true
        }
        _ => false,
    });
    let path = |form: &str| Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("generated_{seed}_{form}.kl"));
    std::fs::write(path("woven"), render(&small, Form::Woven)).unwrap();
    std::fs::write(path("plain"), render(&small, Form::Plain)).unwrap();
    let Fault { way, kind, details } = fault;
    let (source, kept) = (render(&small, way.form), path("*"));
    format!("KL_SEED={seed} fails with {way:?}: {kind}\n{details}\n{source}\nBoth forms are in {}", kept.display())
}

#[test]
fn only_the_woven_form_pauses() {
    let marked = script(0..100);
    let [woven, plain] = [Form::Woven, Form::Plain].map(|form| render(&marked, form));
    for word in ["pausable", "yield_now", "spawn", "select", "Mutex"] {
        assert!(woven.contains(word) && !plain.contains(word), "{word}");
    }
}

/// Each field of a key may read the map again, with another key.
#[test]
fn keys_inside_keys_keep_to_the_budget() {
    let mut writer = Writer::new(0);
    let budget = writer.budget as usize;
    writer.declare("map", &Type::of(Head::Map, [Type::of(Head::Tuple, vec![INT; 50]), INT]), false);
    let reads: usize = (0..100).map(|_| writer.expression(&INT).matches("map[").count()).sum();
    assert!((1..=100 + 50 * budget).contains(&reads), "{reads}");
}

#[test]
fn shrinking_keeps_only_what_a_failure_needs() {
    let marked = "⟨│let a = ⟨1│2⟩;⟩⟨│if ⟨true│c⟩ { ⟨│print(⟨1│(⟨1│bad⟩ + ⟨1│3⟩)⟩);⟩⟨│b;⟩ }⟩⟨│d;⟩";
    let small = shrink(marked.into(), |candidate| render(candidate, Form::Woven).contains("bad"));
    assert_eq!(render(&small, Form::Woven), "print(bad);");
}
