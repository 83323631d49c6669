//! Generates well-typed programs from seeds. Each must print the same on both engines, in any schedule and with its
//! pauses taken out, and free every object. One that does not is shrunk. `docs/verification.md` lists the settings.

mod callbacks;
mod cancelling;
mod catching;
mod constants;
mod constructors;
mod declarations;
mod expressions;
mod features;
mod formats;
mod formatting;
mod functions;
mod judge;
mod kernels;
mod library;
mod literals;
mod loans;
mod loops;
mod marks;
mod matching;
mod moves;
mod operation;
mod pattern;
mod patterns;
mod places;
#[path = "../process/mod.rs"]
mod process;
mod program;
mod retries;
mod shrink;
mod signature;
mod statements;
mod tasks;
mod types;
mod writer;

use std::ops::Range;
use std::path::Path;
use std::sync::Mutex;

use features::Usage;
use judge::{Fault, Rejection, Schedule, Way, judge, ways};
use marks::{Form, render};
use process::budget::{Budget, Deadline, on_every_core, report_coverage};
use program::{program, script};
use shrink::shrink;
use types::{Head, INT, Type};
use writer::{Variable, Writer};

const PROGRAMS_IN_A_SCRIPT: u64 = 10;

/// What the threads that judge scripts have done so far.
#[derive(Default)]
struct Tally {
    started: u64,
    agreed: u64,
    lines: u64,
    /// The first script that failed, with its first seed.
    failure: Option<(u64, String, Fault)>,
}

#[test]
fn every_way_to_run_a_program_agrees() {
    let usage = Mutex::new(Usage::default());
    judge_scripts("programs", script, |seed| usage.lock().unwrap().add(&program(seed)));
    print!("The programs that use each feature:\n{}", usage.into_inner().unwrap());
}

#[test]
fn every_way_to_run_a_kernel_agrees() {
    judge_scripts("kernels", kernels::script, |_| {});
}

/// `script` makes the script for some seeds, and `note` is told each seed whose program has passed.
fn judge_scripts(what: &str, script: fn(Range<u64>) -> String, note: impl Fn(u64) + Sync) {
    let budget = Budget::from_settings();
    let (first, count) = (budget.first_seed(), budget.count("KL_PROGRAMS", 100));
    let tally = Mutex::new(Tally::default());
    let next_seeds = || {
        let mut tally = tally.lock().unwrap();
        let (start, size) = (first + tally.started, PROGRAMS_IN_A_SCRIPT.min(count - tally.started));
        tally.started += size;
        (size > 0 && tally.failure.is_none() && !budget.is_spent()).then_some(start..start + size)
    };
    on_every_core(|| {
        while let Some(seeds) = next_seeds() {
            let marked = script(seeds.clone());
            let verdict = judge(&marked, &ways(seeds.start / PROGRAMS_IN_A_SCRIPT), budget.end());
            let mut tally = tally.lock().unwrap();
            match verdict {
                Ok(output) => {
                    tally.agreed += seeds.end - seeds.start;
                    tally.lines += output.lines().count() as u64;
                    for seed in seeds {
                        note(seed);
                    }
                }
                Err(Rejection::Fault(fault)) => _ = tally.failure.get_or_insert((seeds.start, marked, fault)),
                Err(Rejection::OutOfTime) => {}
            }
        }
    });

    let Tally { agreed, lines, failure, .. } = tally.into_inner().unwrap();
    report_coverage(&format!("{agreed} {what}, which agree on {lines} lines"));
    if let Some((seed, marked, fault)) = failure {
        panic!("{}", report(marked, fault, seed, budget.end()));
    }
    assert!(lines >= agreed, "the programs print too little to be compared");
}

/// Shrinks a script until the deadline, and keeps both of its forms.
fn report(marked: String, mut fault: Fault, seed: u64, deadline: Deadline) -> String {
    let all = ways(seed / PROGRAMS_IN_A_SCRIPT);
    let mut ways: Vec<Way> = vec![all[0]];
    // The ways with one seed are compared with each other too.
    let has_seed = matches!(fault.way.schedule, Schedule::Seed(_));
    ways.extend(all[1..].iter().filter(|way| **way == fault.way || has_seed && way.schedule == fault.way.schedule));
    let small = shrink(marked, |candidate| match judge(candidate, &ways, deadline) {
        Err(Rejection::Fault(new)) if (new.way, &new.kind) == (fault.way, &fault.kind) => {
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
    for word in ["pausable", "yield_now", "spawn", "select", "Mutex", ".cancel()"] {
        assert!(woven.contains(word) && !plain.contains(word), "{word}");
    }
}

#[test]
fn the_first_hundred_programs_cancel_race_and_retry() {
    let marked = script(0..100);
    let woven = render(&marked, Form::Woven);
    let endings = cancelling::ENDINGS.map(|(function, _)| function);
    for function in endings.iter().chain(&["cancel_at_once", "time_out", "either", "refuse"]) {
        let is_call = |line: &str| line.contains(&format!("{function}(")) && !line.contains(&format!("fn {function}"));
        assert!(woven.lines().any(is_call), "{function}");
    }
    // Much of a generated program is never reached, so the reference run has to show that these parts are.
    let Ok(output) = judge(&marked, &ways(0)[..1], Deadline::NONE) else { panic!("the plain form fails") };
    let cancels = output.lines().filter(|line| *line == "unwound").count();
    assert!(cancels >= 10, "{cancels}");
}

#[test]
fn the_first_hundred_programs_use_every_feature() {
    let mut usage = Usage::default();
    for seed in 0..100 {
        usage.add(&program(seed));
    }
    assert_eq!(usage.unused(), []);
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

/// Each argument of a callback may call it again.
#[test]
fn calls_inside_calls_keep_below_the_limit_on_nesting() {
    let mut writer = Writer::new(0);
    writer.budget = 10_000;
    let callback = Type::of(Head::Function { pausable: false, inout: false }, vec![INT; 20]);
    writer.scope.callbacks.push(Variable { name: "callback".into(), ty: callback, can_change: false });
    let (mut depth, mut deepest) = (0, 0);
    for letter in render(&writer.call_callback().unwrap().0, Form::Plain).chars() {
        depth += i32::from("([{".contains(letter)) - i32::from(")]}".contains(letter));
        deepest = deepest.max(depth);
    }
    assert!((20..200).contains(&deepest), "{deepest}");
}

#[test]
fn shrinking_keeps_only_what_a_failure_needs() {
    let marked = "⟨│let a = ⟨1│2⟩;⟩⟨│if ⟨true│c⟩ { ⟨│print(⟨1│(⟨1│bad⟩ + ⟨1│3⟩)⟩);⟩⟨│b;⟩ }⟩⟨│d;⟩";
    let small = shrink(marked.into(), |candidate| render(candidate, Form::Woven).contains("bad"));
    assert_eq!(render(&small, Form::Woven), "print(bad);");
}
