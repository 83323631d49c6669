//! Runs every script under `tests/` and `examples/` on both engines, against the comments inside it.
//!
//! | Comment | Meaning |
//! |---|---|
//! | `// expect: TEXT` | The next line of standard output. Under `tests/` there is no other output. |
//! | `// exit: N` | The exit status, if it is not 0. |
//! | `// stderr: TEXT` | Standard error contains this. Without one, a script that succeeds writes nothing there. |
//! | `// error: TEXT` | A compile error on this line, whose message contains this. |
//! | `// workers: any` | Also run with `--workers 4`, with `--stress`, and with a few seeds. |
//! | `// workers: many` | Run only with `--workers 4`, with and without `--stress`. |
//! | `// strict: fails` | The script leaves a task stuck. Any other that succeeds also runs with `--strict`. |
//!
//! A script runs in a fresh folder, without these comments, and must free every object. Files in a `lib` folder are
//! imports. Some folders also keep a snapshot beside each script: see [`snapshot_options`].
//!
//! Each script in `tests/cluster/` also runs with a fresh NATS server, and with `--network simulated`.
//!
//! With `KL_STRESS` set, only the runs with `--stress` are made, and that many times.

mod process;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use libtest_mimic::Arguments;
use process::budget::{Budget, Deadline, OutOfTime};
use process::nats::{self, Server};
use process::round_robin::{self, Job, Progress};
use process::{Folder, Run, repository, setting};

const DIRECTIVES: [&str; 6] = ["expect", "exit", "stderr", "error", "workers", "strict"];

/// One chooses uniformly, and one by priorities. Both are odd, since some scripts order their tasks by short sleeps.
const SEEDS: &[&str] = &["1", "3"];

const ENGINES: [&str; 2] = ["jit", "interp"];

/// Code is compiled soon after it first runs, so interpreted and compiled frames call and continue one another.
const MIXED: &[&str] = &["--compile-after", "1"];

const ONE_WORKER: &[&str] = &["--workers", "1"];
const FOUR_WORKERS: &[&str] = &["--workers", "4"];
const STRESS: &[&str] = &["--stress", "--workers", "4"];

#[derive(Clone, Copy, Default, PartialEq)]
enum Workers {
    #[default]
    One,
    Any,
    Many,
}

#[derive(Default)]
struct Case {
    /// The folder that the script is in.
    home: PathBuf,
    name: String,
    source: String,
    lines: Vec<String>,
    status: i32,
    in_stderr: Vec<String>,
    workers: Workers,
    leaves_stuck_task: bool,
    /// The script uses the cluster whose address is its argument.
    takes_address: bool,
}

fn main() -> ExitCode {
    let stress_rounds = setting("KL_STRESS", 0);
    let mut jobs = Vec::new();
    for path in ["tests", "examples"].into_iter().flat_map(|folder| scripts(&repository().join(folder))) {
        let name = path.strip_prefix(repository()).unwrap().display().to_string();
        let case = read(&path);
        if stress_rounds == 0 {
            jobs.push(Job::new(name, move |deadline| check(&case, deadline).map(|()| Progress::Finished)));
        } else if case.workers != Workers::One {
            jobs.push(stress_job(name, case, stress_rounds));
        }
    }
    let steps = if stress_rounds == 0 { "checks" } else { "rounds on both engines" };
    round_robin::run(&Arguments::from_args(), Budget::from_settings(), jobs, steps)
}

fn stress_job(name: String, case: Case, mut rounds: u64) -> Job {
    Job::new(name, move |deadline| {
        check_expectations(&case, STRESS, deadline)?;
        rounds -= 1;
        Ok(if rounds == 0 { Progress::Finished } else { Progress::Unfinished })
    })
}

fn scripts(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    let within = |path: PathBuf| match path.file_name().unwrap().to_str().unwrap() {
        "lib" | "bench" => Vec::new(),
        name if name.ends_with(".kl") => vec![path],
        _ if path.is_dir() => scripts(&path),
        _ => Vec::new(),
    };
    paths.into_iter().flat_map(within).collect()
}

fn read(path: &Path) -> Case {
    let name = path.file_name().unwrap().to_str().unwrap().to_owned();
    let home = path.parent().unwrap().to_owned();
    let mut case = Case { takes_address: home.ends_with("tests/cluster"), home, name, ..Case::default() };
    for (line, number) in fs::read_to_string(path).unwrap().lines().zip(1..) {
        let split = |&directive: &&'static str| Some((directive, line.split_once(&format!("// {directive}:"))?));
        let (directive, (code, text)) = DIRECTIVES.iter().find_map(split).unwrap_or(("", (line, "")));
        let text = text.strip_prefix(' ').unwrap_or(text).to_owned();
        case.source += &format!("{}\n", code.trim_end_matches(|end| end == ' ' && !directive.is_empty()));
        match directive {
            "expect" => case.lines.push(text),
            "exit" => case.status = text.parse().unwrap(),
            "stderr" => case.in_stderr.push(text),
            "error" => {
                case.status = 2;
                case.in_stderr.extend([format!("{}:{number}:", case.name), text]);
            }
            "workers" => case.workers = if text == "any" { Workers::Any } else { Workers::Many },
            "strict" => case.leaves_stuck_task = true,
            _ => {}
        }
    }
    case
}

/// The options whose output is kept in a `.snap` file beside the script. `INSTA_UPDATE=always` rewrites those.
fn snapshot_options(folder: &Path) -> Option<&'static [&'static str]> {
    match folder.strip_prefix(repository()).unwrap().to_str().unwrap() {
        "tests/errors" | "tests/reports" => Some(ONE_WORKER),
        "tests/errors/warnings" => Some(&["check"]),
        "tests/dumps" => Some(&["--dump"]),
        "tests/passes/bytecode" => Some(&["--dump=ir", "--only", "example"]),
        "tests/passes/ssa" => Some(&["--dump=ssa", "--only", "example"]),
        _ => None,
    }
}

fn run(case: &Case, engine: &str, options: &[&str], deadline: Deadline) -> Result<Run, OutOfTime> {
    folder_for(case).vm_before(deadline, &[options, &["--engine", engine, &case.name]].concat())
}

fn folder_for(case: &Case) -> Folder {
    let folder = Folder::with(&case.name, &case.source);
    for library in fs::read_dir(case.home.join("lib")).into_iter().flatten().map(Result::unwrap) {
        folder.write(&format!("lib/{}", library.file_name().display()), fs::read(library.path()).unwrap());
    }
    for sibling in case.source.lines().filter_map(|line| line.strip_prefix("import \"./")?.split('"').next()) {
        if sibling != case.name
            && let Ok(source) = fs::read(case.home.join(sibling))
        {
            folder.write(sibling, source);
        }
    }
    folder
}

fn check(case: &Case, deadline: Deadline) -> Result<(), OutOfTime> {
    let schedules: &[_] = match case.workers {
        Workers::One => &[ONE_WORKER],
        Workers::Any => &[ONE_WORKER, FOUR_WORKERS, STRESS],
        Workers::Many => &[FOUR_WORKERS, STRESS],
    };
    for schedule in schedules {
        check_expectations(case, schedule, deadline)?;
    }
    if case.leaves_stuck_task {
        let run = run(case, "jit", &["--strict", "--workers", "1"], deadline)?;
        assert!(run.status == 3 && run.stderr.contains("error: deadlock: "), "with --strict\n{}", run.stderr);
    }
    if case.workers == Workers::Any {
        for seed in SEEDS {
            check_seed(case, seed, deadline)?;
        }
    }
    if case.takes_address {
        check_other_brokers(case, deadline)?;
    }
    match snapshot_options(&case.home) {
        Some(options) => check_snapshot(case, options, deadline),
        None => Ok(()),
    }
}

fn check_expectations(case: &Case, schedule: &[&str], deadline: Deadline) -> Result<(), OutOfTime> {
    let ways =
        ENGINES.map(|engine| (engine, &[][..])).into_iter().chain((schedule == ONE_WORKER).then_some(("jit", MIXED)));
    for (engine, options) in ways {
        let is_strict = (options == MIXED || schedule == STRESS) && case.status == 0 && !case.leaves_stuck_task;
        let checks: &[&str] = if is_strict { &["--check-leaks", "--strict"] } else { &["--check-leaks"] };
        let options = [checks, options, schedule].concat();
        let run = run(case, engine, &options, deadline)?;
        check_run(case, &run, &format!("--engine {engine} {}", options.join(" ")));
    }
    Ok(())
}

fn check_run(case: &Case, run: &Run, way: &str) {
    let about = format!("with {way}\n{}", run.stderr);
    assert_eq!(run.status, case.status, "{about}");
    // The output of an example without `// expect:` is checked by `example_programs/`.
    let is_free_form = case.home == repository().join("examples") || case.home.ends_with("warnings");
    if !is_free_form || !case.lines.is_empty() {
        assert_eq!(run.stdout.lines().collect::<Vec<_>>(), case.lines, "{about}");
    }
    for text in &case.in_stderr {
        assert!(run.stderr.contains(text), "no `{text}` {about}");
    }
    assert!(run.stderr.is_empty() || case.status != 0 || !case.in_stderr.is_empty(), "{about}");
}

/// The same expectations hold for a real server and for the stand-in, so that the two cannot drift apart.
fn check_other_brokers(case: &Case, deadline: Deadline) -> Result<(), OutOfTime> {
    let check_with = |options: &[&str], address: &str| {
        let arguments = [&["--check-leaks"], options, &[&case.name, address]].concat();
        folder_for(case).vm_before(deadline, &arguments).map(|run| check_run(case, &run, &arguments.join(" ")))
    };
    check_with(&["--seed", "1", "--network", "simulated"], "nats://cluster.test")?;
    if nats::is_installed(&format!("{} on a server", case.name)) {
        check_with(&["--engine", "jit", "--workers", "1"], &Server::start("").url())?;
        check_with(&["--engine", "interp", "--stress", "--workers", "4"], &Server::start("").url())?;
    }
    Ok(())
}

fn check_seed(case: &Case, seed: &str, deadline: Deadline) -> Result<(), OutOfTime> {
    let [jit, interp] = ENGINES.map(|engine| run(case, engine, &["--check-leaks", "--seed", seed], deadline));
    let (jit, interp) = (jit?, interp?);
    assert_eq!(jit, interp, "with --seed {seed}");
    assert_eq!(jit.status, case.status, "with --seed {seed}\n{}", jit.stderr);
    assert!(case.lines.is_empty() || jit.stdout.lines().eq(&case.lines), "with --seed {seed}\n{}", jit.stdout);
    Ok(())
}

fn check_snapshot(case: &Case, options: &[&str], deadline: Deadline) -> Result<(), OutOfTime> {
    let [jit, interp] = ENGINES.map(|engine| run(case, engine, options, deadline).map(|run| run.stdout + &run.stderr));
    let (mut jit, interp) = (jit?, interp?);
    assert_eq!(jit, interp, "the engines differ");
    // A script under `tests/passes/` is named after a pass, and its snapshot shows the code without that pass too.
    if case.home.parent().is_some_and(|parent| parent.ends_with("passes")) {
        let pass = case.name.split(['_', '.']).next().unwrap();
        let without = run(case, "jit", &[options, &["--without", pass]].concat(), deadline)?;
        assert!(without.status == 0 && without.stdout != jit, "`{pass}` changes nothing\n{}", without.stderr);
        jit = format!("{}\n=== without `{pass}`\n{}\n=== with it\n{jit}", case.source, without.stdout);
    }
    let home = &case.home;
    insta::with_settings!({ snapshot_path => home, prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!(case.name.trim_end_matches(".kl"), jit);
    });
    Ok(())
}
