//! Runs every script under `tests/` and `examples/` on both engines, against the comments inside it.
//!
//! | Comment | Meaning |
//! |---|---|
//! | `// expect: TEXT` | The next line of standard output. Under `tests/` there is no other output. |
//! | `// exit: N` | The exit status, if it is not 0. |
//! | `// stderr: TEXT` | Standard error contains this. Without one, a script that succeeds writes nothing there. |
//! | `// error: TEXT` | A compile error on this line, whose message contains this. |
//! | `// workers: any` | The result is the same with `--workers 4`, so run that too, and with a few seeds. |
//! | `// workers: many` | Run only with `--workers 4`. |
//!
//! A script runs in a fresh folder, without these comments, and must free every object. Files in a `lib` folder are
//! imports. Some folders also keep a snapshot beside each script: see [`snapshot_options`].

mod process;

use std::fs;
use std::path::{Path, PathBuf};

use libtest_mimic::{Arguments, Trial};
use process::{Folder, repository};

const DIRECTIVES: [&str; 5] = ["expect", "exit", "stderr", "error", "workers"];

/// One chooses uniformly, and one by priorities.
const SEEDS: &[&str] = &["1", "2"];

#[derive(Default)]
struct Case {
    name: String,
    source: String,
    lines: Vec<String>,
    status: i32,
    in_stderr: Vec<String>,
    workers: Vec<&'static str>,
}

fn main() {
    let mut trials = Vec::new();
    for path in ["tests", "examples"].into_iter().flat_map(|folder| scripts(&repository().join(folder))) {
        let name = path.strip_prefix(repository()).unwrap().display().to_string();
        trials.push(Trial::test(name, move || {
            check(&path);
            Ok(())
        }));
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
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
    let mut case = Case { name, workers: vec!["1"], ..Case::default() };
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
            "workers" => case.workers = if text == "any" { vec!["1", "4"] } else { vec!["4"] },
            _ => {}
        }
    }
    case
}

/// The options whose output is kept in a `.snap` file beside the script. `INSTA_UPDATE=always` rewrites those.
fn snapshot_options(folder: &Path) -> Option<&'static [&'static str]> {
    match folder.strip_prefix(repository()).unwrap().to_str().unwrap() {
        "tests/errors" | "tests/reports" => Some(&["--workers", "1"]),
        "tests/errors/warnings" => Some(&["check"]),
        "tests/dumps" => Some(&["--dump"]),
        _ => None,
    }
}

fn check(path: &Path) {
    let (case, home) = (read(path), path.parent().unwrap());
    let prepare = || {
        let folder = Folder::with(&case.name, &case.source);
        for library in fs::read_dir(home.join("lib")).into_iter().flatten().map(Result::unwrap) {
            folder.write(&format!("lib/{}", library.file_name().display()), fs::read(library.path()).unwrap());
        }
        folder
    };
    let is_example = path.starts_with(repository().join("examples"));
    let is_free_form = is_example || home.ends_with("warnings");

    for (engine, workers) in ["jit", "interp"].into_iter().flat_map(|each| case.workers.iter().map(move |n| (each, n)))
    {
        let run = prepare().vm(&["--check-leaks", "--engine", engine, "--workers", workers, &case.name]);
        let about = format!("with --engine {engine} --workers {workers}\n{}", run.stderr);
        assert_eq!(run.status, case.status, "{about}");
        if !is_free_form || !case.lines.is_empty() {
            assert_eq!(run.stdout.lines().collect::<Vec<_>>(), case.lines, "{about}");
        }
        assert!(!(is_example && run.stdout.is_empty() && run.stderr.is_empty()), "an example shows something");
        case.in_stderr.iter().for_each(|text| assert!(run.stderr.contains(text), "no `{text}` {about}"));
        assert!(run.stderr.is_empty() || case.status != 0 || !case.in_stderr.is_empty(), "{about}");
    }

    for seed in if case.workers.len() > 1 { SEEDS } else { &[] } {
        let [jit, interp] = ["jit", "interp"]
            .map(|engine| prepare().vm(&["--check-leaks", "--engine", engine, "--seed", seed, &case.name]));
        assert_eq!(jit, interp, "with --seed {seed}");
        assert_eq!(jit.status, case.status, "with --seed {seed}\n{}", jit.stderr);
        assert!(case.lines.is_empty() || jit.stdout.lines().eq(&case.lines), "with --seed {seed}\n{}", jit.stdout);
    }

    if let Some(options) = snapshot_options(home) {
        let [jit, interp] = ["jit", "interp"].map(|engine| {
            let run = prepare().vm(&[options, &["--engine", engine, &case.name]].concat());
            run.stdout + &run.stderr
        });
        assert_eq!(jit, interp, "the engines differ");
        insta::with_settings!({ snapshot_path => home, prepend_module_to_snapshot => false, omit_expression => true }, {
            insta::assert_snapshot!(case.name.trim_end_matches(".kl"), jit);
        });
    }
}
