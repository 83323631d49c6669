//! Feeds the compiler changed copies of the scripts under `tests/` and `examples/`. It must not panic or hang on any.
//! `docs/verification.md` lists the settings.

mod compile;
mod mutate;
#[path = "../process/mod.rs"]
mod process;

use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{fs, panic, thread};

use compile::{entries, is_accepted};
use fastrand::Rng;
use mutate::{mutate, statement, words};
use process::budget::{Budget, report_coverage};
use process::repository;

/// Only there to end a compilation that hangs. One takes milliseconds.
const PATIENCE: Duration = Duration::from_secs(120);

fn scripts(path: PathBuf) -> Vec<(PathBuf, Vec<u8>)> {
    match path.extension() {
        _ if path.is_dir() => entries(&path).into_iter().flat_map(scripts).collect(),
        Some(extension) if extension == "kl" => vec![(path.clone(), fs::read(path).unwrap())],
        _ => Vec::new(),
    }
}

#[test]
fn the_compiler_survives_mutated_scripts() {
    let kept = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("mutant_{}.kl", std::process::id()));
    let (progress, watched) = mpsc::channel();
    let path = kept.clone();
    let fuzzer = thread::spawn(move || fuzz(&path, |seed| progress.send(seed).unwrap()));
    let mut last = 0;
    loop {
        match watched.recv_timeout(PATIENCE) {
            Ok(seed) => last = seed,
            Err(RecvTimeoutError::Timeout) => panic!("KL_SEED={last} hangs: see {}", kept.display()),
            Err(RecvTimeoutError::Disconnected) => break,
        }
    }
    assert!(fuzzer.join().is_ok(), "the last was KL_SEED={last}: see {}", kept.display());
    fs::remove_file(kept).unwrap();
}

/// Each mutant is written to `kept` first, so that it outlives even an abort.
fn fuzz(kept: &Path, starting: impl Fn(u64)) {
    let corpus: Vec<_> = ["tests", "examples"].iter().flat_map(|folder| scripts(repository().join(folder))).collect();
    let budget = Budget::from_settings();
    let (first, count) = (budget.first_seed(), budget.count("KL_MUTANTS", 1500));
    let (mut tried, mut accepted) = (0, 0);
    while tried < count && !budget.is_spent() {
        let seed = first + tried;
        let mut rng = Rng::with_seed(seed);
        let [(path, original), (_, other)] = [(); 2].map(|()| &corpus[rng.usize(..corpus.len())]);
        let mut text = original.clone();
        for _ in 0..[1, 1, 1, 2, 2, 3, 6][rng.usize(..7)] {
            mutate(&mut text, other, &mut rng);
        }

        starting(seed);
        fs::write(kept, &text).unwrap();
        let Ok(is_sound) = panic::catch_unwind(|| is_accepted(path, &text)) else {
            panic::set_hook(Box::new(|_| {}));
            let small = shrink(path, text);
            drop(panic::take_hook());
            fs::write(kept, &small).unwrap();
            panic!("a mutant of {} shrinks to\n{}", path.display(), String::from_utf8_lossy(&small));
        };
        (tried, accepted) = (tried + 1, accepted + u64::from(is_sound));
    }
    report_coverage(&format!("{tried} mutants, of which {accepted} compile"));
    assert!(tried < 1000 || (1..tried).contains(&accepted), "the mutants do not reach both outcomes");
}

/// Removes statements and then words, from last to first, as long as the compiler still panics.
fn shrink(path: &Path, mut text: Vec<u8>) -> Vec<u8> {
    for by_statements in [true, true, false] {
        for word in words(&text).into_iter().rev() {
            let mut smaller = text.clone();
            if word.end <= text.len() {
                smaller.drain(if by_statements { statement(&text, word.start) } else { word });
                if panic::catch_unwind(|| is_accepted(path, &smaller)).is_err() {
                    text = smaller;
                }
            }
        }
    }
    text
}
