//! Generates `docs/library.md` from the library's declarations and their `///` comments, and checks that the page is
//! current. `INSTA_UPDATE=always` rewrites it, as it does the snapshots.

mod process;

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use process::repository;

const INTRODUCTION: &str = "\
# The library

The prelude needs no `import`. A module's items are named through it: `import time;`, and then `time.now_ms()`.
Times are milliseconds as `int`; one of zero or less does not wait for the clock, and a huge one saturates.
[Tasks](tasks.md) and [I/O](io.md) have pages of their own for how their functions work together.

This page is generated from the declarations in `vm/library/`.
";

fn files(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.is_file());
    paths.sort();
    paths
}

/// An item as a user sees it: without its body, its needs, or what is private to the library.
fn signature(declaration: &str) -> String {
    let declaration = declaration.strip_prefix("pub ").unwrap_or(declaration);
    let is_function = ["fn ", "pausable fn ", "gen fn "].iter().any(|start| declaration.starts_with(start));
    let end = if is_function {
        [" where ", " {"].iter().find_map(|end| declaration.find(end))
    } else {
        declaration.find(" { _")
    };
    let shown = declaration[..end.unwrap_or(declaration.len())].trim_end_matches(';');
    // The hidden fields of a struct come after its others.
    if !is_function && let Some((visible, _)) = shown.split_once(", _") {
        return format!("{visible} }}");
    }
    shown.replace(", _source: string", "").replace(", }", " }").replace("( ", "(").replace(", )", ")")
}

/// Whether a declaration goes on in the next line.
fn is_unfinished(declaration: &str) -> bool {
    let is_open = |open, close| declaration.matches(open).count() > declaration.matches(close).count();
    let is_type = declaration.starts_with("pub struct") || declaration.starts_with("pub enum");
    is_open('(', ')') || (is_type && is_open('{', '}'))
}

fn section(page: &mut String, title: &str, source: &str) {
    let mut lines = source.lines().peekable();
    let about: Vec<&str> =
        std::iter::from_fn(|| lines.next_if(|line| line.starts_with("//"))).map(|line| line[2..].trim()).collect();
    _ = write!(page, "\n## {title}\n\n{}\n\n| Declaration | Meaning |\n|---|---|\n", about.join("\n"));
    let (mut comment, mut owner) = (Vec::new(), "");
    while let Some(line) = lines.next() {
        if let Some(text) = line.trim().strip_prefix("/// ") {
            comment.push(text);
            continue;
        }
        owner =
            if line == "}" { "" } else { line.strip_prefix("impl ").map_or(owner, |rest| rest.trim_end_matches(" {")) };
        let is_method = !owner.is_empty()
            && !source.contains(&format!("\nstruct {owner};"))
            && ["    fn ", "    pausable fn ", "    gen fn "].iter().any(|start| line.starts_with(start));
        if line.starts_with("pub ") || (is_method && !line.contains("fn _")) {
            let mut declaration = line.trim().to_owned();
            while is_unfinished(&declaration) {
                let next = lines.next().unwrap().trim();
                _ = write!(declaration, "{}", if next.starts_with("//") { String::new() } else { format!(" {next}") });
            }
            assert!(!comment.is_empty(), "`{declaration}` has no `///` comment");
            let name = if is_method { format!("fn {owner}.") } else { "fn ".into() };
            let row = [format!("`{}`", signature(&declaration).replacen("fn ", &name, 1)), comment.join(" ")];
            _ = writeln!(page, "| {} |", row.map(|cell| cell.replace('|', "\\|")).join(" | "));
        }
        comment.clear();
    }
}

#[test]
fn the_page_matches_the_declarations() {
    let (library, mut page) = (repository().join("vm/library"), String::from(INTRODUCTION));
    for (folder, kind) in [(library.join("prelude"), "Prelude:"), (library, "Module")] {
        for path in files(&folder) {
            section(
                &mut page,
                &format!("{kind} {}", path.file_stem().unwrap().display()),
                &fs::read_to_string(&path).unwrap(),
            );
        }
    }
    let path = repository().join("docs/library.md");
    if std::env::var("INSTA_UPDATE").is_ok_and(|value| value == "always") {
        fs::write(&path, &page).unwrap();
    }
    assert!(fs::read_to_string(path).unwrap() == page, "docs/library.md is out of date: run with INSTA_UPDATE=always");
}
