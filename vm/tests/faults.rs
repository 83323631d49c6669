//! Has each pause of the test scripts cancel its task, and then throw. Every `defer` that was reached must still run
//! exactly once, and every object must be freed.
//!
//! It tries a few pauses of each script, chosen by `KL_SEED`. With `KL_SECONDS` set it tries as many as fit.

mod process;

use std::collections::BTreeMap;
use std::fs;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::process::ExitCode;

use fastrand::Rng;
use libtest_mimic::Arguments;
use process::budget::{Budget, Deadline, OutOfTime};
use process::round_robin::{self, Job, Progress};
use process::{Folder, repository, setting};

const FOLDERS: [&str; 6] =
    ["conformance/core", "conformance/language", "conformance/tasks", "language", "pausing", "tasks"];

/// A script with more pauses only repeats itself.
const MAX_PAUSES: u64 = 400;

/// Signs of a script that does not compile, needs several workers, ends early, is there for its size, or counts on the
/// depth of the stack, which differs between the engines.
const UNSUITABLE: [&str; 6] = ["// error:", "// workers: many", "// exit: 1", "os.exit", "00_000", "stack_overflow"];

const QUICK_PAUSES: usize = 2;

/// A fault may leave the script stuck, and then this cancels it, so that the run still ends with every task.
const NEW_MAIN: &str = "\npausable fn main() { try { timeout(1_000_000_000, old_main); } catch _ { } }";

fn main() -> ExitCode {
    let budget = Budget::from_settings();
    let most_pauses = if budget.is_timed() { usize::MAX } else { QUICK_PAUSES };
    let mut jobs = Vec::new();
    for entry in FOLDERS.iter().flat_map(|folder| fs::read_dir(repository().join("tests").join(folder)).unwrap()) {
        let path = entry.unwrap().path();
        let source = fs::read_to_string(&path).unwrap_or_default();
        let imports_a_file = source.contains("import \"");
        if source.contains("pausable fn main(") && !imports_a_file && !UNSUITABLE.iter().any(|it| source.contains(it)) {
            let name = path.strip_prefix(repository()).unwrap().display().to_string();
            jobs.push(job(name, instrument(&source), most_pauses));
        }
    }
    round_robin::run(&Arguments::from_args(), budget, jobs, "pauses")
}

/// Each step of the job tries both faults at one pause.
fn job(name: String, source: String, most_pauses: usize) -> Job {
    let seed = BuildHasherDefault::<DefaultHasher>::default().hash_one((&name, setting("KL_SEED", 0)));
    let mut untried: Option<Vec<u64>> = None;
    Job::new(name, move |deadline| {
        let folder = Folder::with("script.kl", &source);
        let untried = match &mut untried {
            Some(untried) => untried,
            None => {
                let mut pauses = Vec::from_iter(1..=count_pauses(&folder, deadline)?.min(MAX_PAUSES));
                Rng::with_seed(seed).shuffle(&mut pauses);
                pauses.truncate(most_pauses);
                untried.insert(pauses)
            }
        };
        if let Some(pause) = untried.pop() {
            check(&folder, &format!("cancel:{pause}"), deadline)?;
            check(&folder, &format!("throw:{pause}"), deadline)?;
        }
        Ok(if untried.is_empty() { Progress::Finished } else { Progress::Unfinished })
    })
}

/// Each `defer` tells when it is reached and when it runs.
fn instrument(source: &str) -> String {
    let source = source.replace("fn main(", "fn old_main(");
    let mut pieces = source.split("defer {");
    let first = pieces.next().unwrap().to_owned();
    let told = |(rest, number)| format!("eprint(\"@reached {number}\"); defer {{ eprint(\"@ran {number}\");{rest}");
    first + &pieces.zip(1..).map(told).collect::<String>() + NEW_MAIN
}

fn count_pauses(folder: &Folder, deadline: Deadline) -> Result<u64, OutOfTime> {
    let calm = folder.vm_before(deadline, &["--seed", "1", "--stats", "script.kl"])?;
    let pauses = calm.stderr.lines().find_map(|line| line.strip_prefix("pauses: ")).expect(&calm.stderr);
    Ok(pauses.parse().unwrap())
}

fn check(folder: &Folder, fault: &str, deadline: Deadline) -> Result<(), OutOfTime> {
    let run = |engine| {
        folder.vm_before(deadline, &["--check-leaks", "--seed", "1", "--fault", fault, "--engine", engine, "script.kl"])
    };
    let (jit, interp) = (run("jit")?, run("interp")?);
    assert_eq!(jit, interp, "with --fault {fault}");
    // A `defer` that waits for a task that the fault has ended is stuck, and those outside it never run.
    if jit.status == 3 {
        return Ok(());
    }
    assert!(jit.status <= 1, "with --fault {fault}: {jit:?}");
    let mut pending = BTreeMap::<&str, i64>::new();
    for (event, defer) in jit.stderr.lines().filter_map(|line| line.strip_prefix('@')?.split_once(' ')) {
        let count = pending.entry(defer).or_default();
        *count += if event == "reached" { 1 } else { -1 };
        assert!(*count >= 0, "with --fault {fault}, defer {defer} ran twice");
    }
    assert!(pending.values().all(|&count| count == 0), "with --fault {fault}, some did not run: {pending:?}");
    Ok(())
}
