//! Has each pause of the test scripts cancel its task, and then throw. Every `defer` that was reached must still run
//! exactly once, and every object must be freed.
//!
//! It tries a few pauses of each script, chosen by a seed. With `KL_LONG` set it tries every one.

mod process;

use std::collections::BTreeMap;
use std::fs;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::Path;

use libtest_mimic::{Arguments, Trial};
use process::{Folder, repository};

const FOLDERS: [&str; 6] =
    ["conformance/core", "conformance/language", "conformance/tasks", "language", "pausing", "tasks"];

/// A script with more pauses only repeats itself.
const MAX_PAUSES: u64 = 400;

/// Signs of a script that does not compile, needs several workers, ends early, is there for its size, or counts on the
/// depth of the stack, which differs between the engines.
const UNSUITABLE: [&str; 6] = ["// error:", "// workers: many", "// exit: 1", "os.exit", "00_000", "stack_overflow"];

const QUICK_FAULTS: u64 = 2;

/// A fault may leave the script stuck, and then this cancels it, so that the run still ends with every task.
const NEW_MAIN: &str = "\npausable fn main() { try { timeout(1_000_000_000, old_main); } catch _ { } }";

fn main() {
    let mut trials = Vec::new();
    for entry in FOLDERS.iter().flat_map(|folder| fs::read_dir(repository().join("tests").join(folder)).unwrap()) {
        let path = entry.unwrap().path();
        let source = fs::read_to_string(&path).unwrap_or_default();
        let imports_a_file = source.contains("import \"");
        if source.contains("pausable fn main(") && !imports_a_file && !UNSUITABLE.iter().any(|it| source.contains(it)) {
            let name = path.strip_prefix(repository()).unwrap().to_owned();
            trials.push(Trial::test(name.display().to_string(), move || {
                check(&name, &instrument(&source));
                Ok(())
            }));
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}

/// Each `defer` tells when it is reached and when it runs.
fn instrument(source: &str) -> String {
    let source = source.replace("fn main(", "fn old_main(");
    let mut pieces = source.split("defer {");
    let first = pieces.next().unwrap().to_owned();
    let told = |(rest, number)| format!("eprint(\"@reached {number}\"); defer {{ eprint(\"@ran {number}\");{rest}");
    first + &pieces.zip(1..).map(told).collect::<String>() + NEW_MAIN
}

fn check(name: &Path, source: &str) {
    let folder = Folder::with("script.kl", source);
    let calm = folder.vm(&["--seed", "1", "--stats", "script.kl"]);
    let pauses = calm.stderr.lines().find_map(|line| line.strip_prefix("pauses: ")).expect(&calm.stderr);
    let pauses = pauses.parse::<u64>().unwrap().min(MAX_PAUSES);
    let chosen = |draw| 1 + BuildHasherDefault::<DefaultHasher>::default().hash_one((name, draw)) % pauses;
    let tried: Vec<u64> = match std::env::var_os("KL_LONG") {
        Some(_) => (1..=pauses).collect(),
        None => (0..QUICK_FAULTS.min(pauses)).map(chosen).collect(),
    };

    for fault in tried.iter().flat_map(|pause| ["cancel", "throw"].map(|kind| format!("{kind}:{pause}"))) {
        let [jit, interp] = ["jit", "interp"].map(|engine| {
            folder.vm(&["--check-leaks", "--seed", "1", "--fault", &fault, "--engine", engine, "script.kl"])
        });
        assert_eq!(jit, interp, "with --fault {fault}");
        // A `defer` that waits for a task that the fault has ended is stuck, and those outside it never run.
        if jit.status == 3 {
            continue;
        }
        assert!(jit.status <= 1, "with --fault {fault}: {jit:?}");
        let mut pending = BTreeMap::<&str, i64>::new();
        for (event, defer) in jit.stderr.lines().filter_map(|line| line.strip_prefix('@')?.split_once(' ')) {
            let count = pending.entry(defer).or_default();
            *count += if event == "reached" { 1 } else { -1 };
            assert!(*count >= 0, "with --fault {fault}, defer {defer} ran twice");
        }
        assert!(pending.values().all(|&count| count == 0), "with --fault {fault}, some did not run: {pending:?}");
    }
}
