//! Resumes each script under `edits/` on an edited source.
//!
//! A case is a script in the form of a diff: a line that starts with `-` is only in the old source, and one with `+` only
//! in the new. `// expect:` gives a line that the resumed run prints, and `// refused:` a part of the refusal.

use std::fs;

use crate::process::{Folder, repository};
use crate::running::{START, assert_prints, assert_refused, stop, stopped, store_files, with_stop};

const ENGINES: [[&str; 2]; 2] = [["jit", "interp"], ["interp", "jit"]];

fn version(case: &str, left_out: char) -> String {
    let lines = case.lines().filter(|line| !line.starts_with(left_out));
    with_stop(&lines.map(|line| format!("{}\n", line.get(1..).unwrap_or_default())).collect::<String>())
}

fn comments<'a>(source: &'a str, mark: &'a str) -> impl Iterator<Item = &'a str> {
    source.lines().filter_map(move |line| Some(line.split_once(mark)?.1))
}

/// Calls `check` with a store of each case's old source, its new source, and the command that goes on with that.
fn for_each_case(kind: &str, check: impl Fn(&Folder, &str, &[&str])) {
    let entries = fs::read_dir(repository().join("vm/tests/durable/edits").join(kind)).unwrap();
    let mut paths = Vec::from_iter(entries.map(|entry| entry.unwrap().path()));
    paths.sort();
    assert!(!paths.is_empty());
    for (path, [old_engine, new_engine]) in paths.iter().zip(ENGINES.iter().cycle()) {
        println!("{}", path.display());
        let case = fs::read_to_string(path).unwrap();
        let (folder, new) = (Folder::with("job.kl", version(&case, '+')), version(&case, '-'));
        stop(&folder, &["--workers", "1", "--engine", old_engine]);
        folder.write("job.kl", &new);
        check(&folder, &new, &[&["--workers", "1", "--engine", new_engine], START].concat());
    }
}

#[test]
fn accepted_edits_go_on_from_the_right_place() {
    for_each_case("accepted", |folder, source, resume| {
        let before = store_files(folder);
        assert_prints(folder.vm(&["durable", "check", "store", "job.kl"]), "job.kl can resume store\n");
        assert!(store_files(folder) == before);
        assert_prints(
            folder.vm(resume),
            &comments(source, "// expect: ").map(|line| format!("{line}\n")).collect::<String>(),
        );
    });
}

#[test]
fn refused_edits_leave_the_store_as_it_was() {
    for_each_case("refused", |folder, source, resume| {
        let (before, cause) = (store_files(folder), comments(source, "// refused: ").next().unwrap());
        assert_refused(folder.vm(&["durable", "check", "store", "job.kl"]), cause);
        let refusal = folder.vm(resume);
        assert!(refusal.stderr.contains("`vm durable resume store`"), "{refusal:?}");
        assert_refused(refusal, cause);
        assert!(store_files(folder) == before);
        assert_eq!(folder.vm(&["durable", "resume", "store"]).status, 0);
    });
}

#[test]
fn a_file_as_people_save_it_is_the_same_source() {
    let script = "pausable fn main() {\n    let n = 7;\n    stop();\n    print(n);\n}";
    let folder = stopped(script);
    folder.write(
        "job.kl",
        format!("\u{feff}{}", with_stop(script).trim_end().replace('\n', "\r\n").replace("    ", "\t")),
    );
    assert_prints(folder.vm(START), "7\n");
}

#[test]
fn the_stored_source_has_the_imports_and_is_that_of_the_last_start() {
    let script = |word: &str| {
        with_stop(&format!(
            r#"import "./lib/part.kl" as part; pausable fn main() {{ part.hold(fn() {{ stop(); stop(); }}); print("{word}"); }}"#
        ))
    };
    let folder = Folder::with("job.kl", script("first"));
    folder.write("lib/part.kl", "pub pausable fn hold(f: pausable fn()) { let n = 1; f(); print(n); }");
    stop(&folder, &[]);
    folder.write("job.kl", script("second"));
    folder.write("lib/part.kl", "pub pausable fn hold(f: pausable fn()) { let n = 5; f(); print(n + 10); }");
    stop(&folder, &[]);
    fs::remove_file(folder.path().join("job.kl")).unwrap();
    fs::remove_dir_all(folder.path().join("lib")).unwrap();
    assert_prints(folder.vm(&["durable", "resume", "store"]), "11\nsecond\n");
}
