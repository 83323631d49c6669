//! Each script in `patterns/` has a `scenario` with a common bug, and its fix. A comment gives a part of the bug's report.

use std::fs;

use crate::process::{Folder, repository};
use crate::{assert_contains, command_after, simulate};

const TICKER: &str = "(spawn { for _ in time.ticker(5) {} }).background();";

/// Returns each pattern as a script, alone and beside a ticker.
fn scripts(is_fixed: bool) -> Vec<String> {
    let files = fs::read_dir(repository().join("vm/tests/bugs/patterns")).unwrap();
    let patterns = Vec::from_iter(files.map(|file| fs::read_to_string(file.unwrap().path()).unwrap()));
    assert!(patterns.len() >= 12);
    let script =
        |pattern, company| format!("import time; {pattern}pausable fn main() {{ {company} scenario({is_fixed}); }}");
    patterns.iter().flat_map(|pattern| [script(pattern, ""), script(pattern, TICKER)]).collect()
}

#[test]
fn each_bug_is_found_and_both_of_its_commands_repeat_it() {
    for script in scripts(false) {
        let found = simulate(&script, &["--strict", "--explore", "1000"]);
        assert!(matches!(found.status, 1 | 3), "{script}\n{}", found.stderr);
        let expected = script.lines().find_map(|line| line.strip_prefix("// report: ")).unwrap();
        assert_contains(&found.stderr, &[expected]);

        let folder = Folder::with("a.kl", &script);
        let [whole, shrunk] = ["replay it with:", "replay that with:"]
            .map(|words| folder.vm(&[&command_after(&found.stderr, words)[..], &["a.kl"]].concat()));
        assert!(whole.stdout == found.stdout && found.stderr.starts_with(&whole.stderr), "{}", whole.stderr);
        assert_eq!((whole.status, shrunk.status), (found.status, found.status), "{}", found.stderr);
        let choices = command_after(&found.stderr, "replay that with:")[3];
        assert!(choices.split(',').count() <= 3, "{}", found.stderr);
    }
}

#[test]
fn each_fix_passes() {
    for script in scripts(true) {
        let run = simulate(&script, &["--strict", "--explore", "1000"]);
        assert_eq!((run.status, &*run.stderr), (0, "no failure in 1000 seeds\n"), "{script}");
    }
}
