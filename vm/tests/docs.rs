//! Keeps the manual true.
//!
//! Every `kl` block must compile without a warning, unless a `console` block follows it directly. In a `console`
//! block each `$ vm …` line is run, on the `kl` block before it or on a file in `examples/`, and must print the lines
//! under it. There a line that is only `…` stands for any lines, and `…` at the end of a line for the rest of it.

mod process;

use std::fs;
use std::path::PathBuf;

use process::{Folder, repository};

fn pages() -> Vec<PathBuf> {
    let folders = ["docs", "docs/library"].map(|folder| fs::read_dir(repository().join(folder)).unwrap());
    let docs = folders.into_iter().flatten().map(|entry| entry.unwrap().path()).filter(|path| path.is_file());
    docs.chain([repository().join("README.md")]).collect()
}

/// Each fenced block, as its language and its text.
fn blocks(page: &str) -> Vec<(&str, &str)> {
    page.split("\n```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap()).collect()
}

fn fits(shown: &[&str], printed: &[&str]) -> bool {
    match (shown, printed) {
        (["…", rest @ ..], _) => (0..=printed.len()).any(|skipped| fits(rest, &printed[skipped..])),
        ([line, rest @ ..], [first, more @ ..]) => {
            let is_same = line.strip_suffix('…').map_or(*line == first.trim_end(), |start| first.starts_with(start));
            is_same && fits(rest, more)
        }
        _ => shown.is_empty() && printed.iter().all(|line| line.is_empty()),
    }
}

fn check_session(session: &str, script: &str) {
    for run in format!("\n{session}").split("\n$ ").skip(1) {
        let (command, shown) = run.split_once('\n').unwrap_or((run, ""));
        let arguments = command.strip_prefix("vm ").unwrap_or_else(|| panic!("`{command}` does not run vm"));
        let name = arguments.split(' ').find(|word| word.ends_with(".kl")).unwrap_or("script.kl");
        let folder = Folder::with(name, fs::read_to_string(repository().join(name)).unwrap_or(format!("{script}\n")));
        let mut shell = std::process::Command::new("sh");
        shell.args(["-c", &format!("\"$0\" {arguments} 2>&1"), env!("CARGO_BIN_EXE_vm")]).current_dir(folder.path());
        let printed = process::finish(&mut shell).stdout;
        let [shown, lines] = [shown, &printed].map(|text| text.lines().collect::<Vec<_>>());
        assert!(fits(&shown, &lines), "`{command}` printed:\n{printed}");
    }
}

#[test]
fn code_compiles_and_prints_what_is_shown() {
    for path in pages() {
        let page = fs::read_to_string(&path).unwrap();
        let (blocks, mut script) = (blocks(&page), "");
        for (index, &(language, text)) in blocks.iter().enumerate() {
            match language {
                "console" => check_session(text, script),
                "kl" if blocks.get(index + 1).is_some_and(|next| next.0 == "console") => script = text,
                "kl" => {
                    script = text;
                    let run = Folder::with("script.kl", text).vm(&["check", "script.kl"]);
                    assert_eq!((run.status, run.stderr.as_str()), (0, ""), "in {}", path.display());
                }
                _ => {}
            }
        }
    }
}

#[test]
fn links_lead_somewhere() {
    for path in pages() {
        let page = fs::read_to_string(&path).unwrap();
        let prose: String = page.split('`').step_by(2).collect();
        for link in prose.split("](").skip(1).map(|rest| rest.split([')', '#']).next().unwrap()) {
            assert!(link.contains("://") || path.parent().unwrap().join(link).exists(), "{link} in {}", path.display());
        }
    }
}
