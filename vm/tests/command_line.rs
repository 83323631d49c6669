//! The command line: its options, its dumps, and what it says of bad input.

mod process;

use std::fs;

use process::{Folder, repository, run_script};

const ARGUMENTS: &str = "import os;\nfn main() { print(os.args()); }\n";
const WOVEN: &str = "
pausable fn unused(label: string) -> int { yield_now(); label.len() }
fn generic<T>(value: T) -> T { value }
fn main() { print(generic(1)); }
";

#[test]
fn a_script_gets_all_that_follows_its_name() {
    let folder = Folder::with("a.kl", ARGUMENTS);
    let run = folder.vm(&["--workers", "1", "a.kl", "--help", "check", "--", "--engine", "é x", "--dump"]);
    assert_eq!(run.stdout, "[\"--help\", \"check\", \"--\", \"--engine\", \"é x\", \"--dump\"]\n");
    assert_eq!(folder.vm(&["a.kl", "--", "x"]).stdout, "[\"--\", \"x\"]\n");
    assert_eq!(folder.vm(&["a.kl", "check"]).stdout, "[\"check\"]\n");
    assert_eq!(folder.vm(&["a.kl", "--version"]).stdout, "[\"--version\"]\n");
}

#[test]
fn dump_may_follow_the_script() {
    let folder = Folder::with("a.kl", WOVEN);
    assert_eq!(folder.vm(&["a.kl", "--dump"]), folder.vm(&["--dump", "a.kl"]));
    assert_eq!(
        folder.vm(&["a.kl", "--dump=ir", "--only", "unused"]),
        folder.vm(&["--dump=ir", "--only=unused", "a.kl"])
    );
}

#[test]
fn each_stage_can_be_dumped() {
    let folder = Folder::with("a.kl", WOVEN);
    let stages = [("ast", "unused"), ("ir", "pausable fn unused"), ("woven", "capture 1 { label: string }")];
    for (stage, text) in stages.into_iter().chain([("clif", "resume entry\nfunction"), ("asm", "ret")]) {
        let all = folder.vm(&[&format!("--dump={stage}"), "a.kl"]);
        assert!(all.status == 0 && all.stdout.contains(text) && all.stdout.contains("main"), "{stage}: {all:?}");
        let only = folder.vm(&[&format!("--dump={stage}"), "--only", "unused", "a.kl"]);
        assert!(only.stdout.contains(text) && !only.stdout.contains("main"), "{stage}: {only:?}");
        let unknown = folder.vm(&[&format!("--dump={stage}"), "--only", "absent", "a.kl"]);
        assert!(unknown.status == 2 && unknown.stderr.contains("absent"), "{stage}: {unknown:?}");
    }
    assert!(!folder.vm(&["--dump=ir", "a.kl"]).stdout.contains("down"));
}

#[test]
fn library_code_is_dumped_only_by_name() {
    let folder = Folder::with("a.kl", "pausable fn main() { join_all([spawn { 1 }]); }");
    assert!(!folder.vm(&["--dump", "a.kl"]).stdout.contains("fn join_all"));
    assert!(folder.vm(&["--dump", "--only", "join_all", "a.kl"]).stdout.starts_with("woven fn join_all"));
}

#[test]
fn outer_sees_the_statuses_that_it_does_in_kilim() {
    let source = fs::read(repository().join("tests/conformance/core/four_statuses.kl")).unwrap();
    let run = Folder::with("a.kl", source).vm(&["--trace-fiber", "a.kl"]);
    let statuses = ["NOT_PAUSING__NO_STATE", "NOT_PAUSING__HAS_STATE", "PAUSING__NO_STATE", "PAUSING__HAS_STATE"];
    let ups = run.stderr.lines().filter_map(|line| line.strip_prefix("task 1 outer: up at pc ")?.split_once(" -> "));
    let seen: Vec<usize> = ups.map(|(_, name)| statuses.iter().position(|&each| each == name).unwrap()).collect();
    assert_eq!(seen, [0, 2, 3, 1, 2, 1]);
    assert_eq!(run.stdout, "30\n");
}

#[test]
fn stats_count_what_happened() {
    let source = "pausable fn unused() { yield_now(); }\npausable fn main() { spawn { yield_now(); }; yield_now(); }";
    let run = Folder::with("a.kl", source).vm(&["--stats", "--workers", "1", "--compile-after", "0", "a.kl"]);
    assert_eq!(run.stderr, "tasks: 2\npauses: 2\npreemptions: 0\nsteals: 0\nthreads: 1\nfunctions compiled: 4\n");
}

#[test]
fn check_compiles_every_file_and_runs_none() {
    let folder = Folder::with("good.kl", ARGUMENTS);
    folder.write("module.kl", "pub fn no_main() {}");
    folder.write("bad.kl", "fn main() { absent(); }");
    let good = folder.vm(&["check", "good.kl", "module.kl"]);
    assert_eq!((good.status, good.stdout + &good.stderr), (0, String::new()));
    let bad = folder.vm(&["check", "bad.kl", "missing.kl", "good.kl"]);
    assert!(bad.status == 2 && bad.stderr.contains("bad.kl:1:13") && bad.stderr.contains("missing.kl"), "{bad:?}");
}

#[test]
fn check_takes_the_scripts_under_a_folder() {
    let folder = Folder::with("app/good.kl", "fn main() {}");
    folder.write("app/notes.txt", "not a script");
    folder.write("app/.hidden/bad.kl", "not a script");
    assert_eq!(folder.vm(&["check", "app"]).status, 0);
    folder.write("app/lib/bad.kl", "fn main() { absent(); }");
    let run = folder.vm(&["check", "."]);
    assert!(run.status == 2 && run.stderr.contains("--> app/lib/bad.kl:1:13"), "{run:?}");
}

#[test]
fn a_pipe_under_a_folder_is_refused_and_not_waited_for() {
    let folder = Folder::with("a.kl", "test \"runs\" {}\n");
    assert!(std::process::Command::new("mkfifo").arg(folder.path().join("b.kl")).status().unwrap().success());
    for command in ["check", "test", "fmt"] {
        let run = folder.vm(&[command, "."]);
        assert_eq!((run.status, &*run.stderr), (2, "error: b.kl is not a regular file\n"), "{command}");
    }
}

#[test]
fn an_error_in_a_file_is_shown_once_however_that_is_imported() {
    let folder =
        Folder::with("a.kl", r#"import "./lib/bad.kl" as one; import "./lib/../lib/bad.kl" as two; fn main() {}"#);
    folder.write("lib/b.kl", r#"import "./bad.kl" as bad; fn main() {}"#);
    let says_one_error = |arguments: &[&str]| {
        let run = folder.vm(arguments);
        assert_eq!((run.status, run.stderr.matches("error").count()), (2, 1), "{arguments:?}: {run:?}");
    };
    for bad in ["pub fn f() -> int { absent }", "pub fn f( {}"] {
        folder.write("lib/bad.kl", bad);
        says_one_error(&["a.kl"]);
        says_one_error(&["check", "a.kl", "lib/b.kl", "lib/bad.kl"]);
    }
    // A file that cannot be read has no place of its own, so each script reports it at its first import.
    folder.write("lib/bad.kl", b"// caf\xe9");
    says_one_error(&["a.kl"]);
}

#[test]
fn help_and_version_succeed() {
    let folder = Folder::with("a.kl", "");
    assert!(folder.vm(&["--help"]).stdout.contains("--trace-fiber"));
    assert_eq!(folder.vm(&["--version"]).stdout, format!("vm {}\n", env!("CARGO_PKG_VERSION")));
}

#[test]
fn bad_input_gets_status_2_and_its_cause() {
    let folder = Folder::with("empty.kl", "");
    folder.write("latin1.kl", b"fn main() {\n    print(\"caf\xe9\");\n}");
    folder.write("folder.kl/inside", "");
    let cases: [(&[&str], &str); 9] = [
        (&[], "Usage"),
        (&["missing.kl"], "missing.kl"),
        (&["folder.kl"], "folder.kl"),
        (&["empty.kl"], "`main`"),
        (&["latin1.kl"], "UTF-8"),
        (&["--workers", "0", "empty.kl"], "--workers"),
        (&["--engine", "steam", "empty.kl"], "steam"),
        (&["--dump=all", "empty.kl"], "all"),
        (&["--wrokers", "1", "empty.kl"], "--workers"),
    ];
    for (arguments, cause) in cases {
        let run = folder.vm(arguments);
        assert!(run.status == 2 && run.stdout.is_empty() && run.stderr.contains(cause), "{arguments:?}: {run:?}");
    }
}

#[test]
fn a_file_means_the_same_however_it_was_saved() {
    let clean = "fn main() {\n    // a comment\n    print([\"two\nlines\"]);\n    print(1 / [].len());\n}\n";
    let forms = [
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\r"),
        format!("\u{feff}{clean}"),
        clean.replace("    ", "\t"),
        clean.trim_end().into(),
    ];
    for form in forms {
        let run = run_script(&form);
        assert_eq!((run.status, run.stdout.as_str()), (1, "[\"two\\nlines\"]\n"), "{form:?}");
        assert!(run.stderr.contains("script.kl:5:") && !run.stderr.contains('\r'), "{run:?}");
    }
}

#[test]
fn a_script_with_a_first_line_for_the_shell_runs_directly() {
    use std::os::unix::fs::PermissionsExt;
    let folder = Folder::with("tool", format!("#!{}\n{ARGUMENTS}", env!("CARGO_BIN_EXE_vm")));
    fs::set_permissions(folder.path().join("tool"), fs::Permissions::from_mode(0o755)).unwrap();
    let run =
        process::finish(std::process::Command::new("sh").args(["-c", "./tool -v --stats"]).current_dir(folder.path()));
    assert_eq!(run.stdout, "[\"-v\", \"--stats\"]\n");
}

#[test]
fn a_script_can_read_its_environment() {
    let folder =
        Folder::with("a.kl", r#"import os; fn main() { print(["KL_SET", "KL_UNSET", "", "a=\0"].map(os.env)); }"#);
    let run = process::finish(folder.command(&["a.kl"]).env("KL_SET", "é"));
    assert_eq!(run.stdout, "[Some(\"é\"), None, None, None]\n");
}
