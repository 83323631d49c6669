//! Generates the last section of each page in `docs/library/` from the library's declarations and their `///` comments,
//! and checks that the pages are current. `INSTA_UPDATE=always` rewrites them, as it does the snapshots.

mod process;

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use process::repository;

const HEADING: &str = "\n## Declarations\n";

fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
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
    shown
        .replace(", _source: string", "")
        .replace(", _site: int = -1", "")
        .replace(", }", " }")
        .replace("( ", "(")
        .replace(", )", ")")
}

/// Whether a declaration goes on in the next line.
fn is_unfinished(declaration: &str) -> bool {
    let is_open = |open, close| declaration.matches(open).count() > declaration.matches(close).count();
    let is_type = declaration.starts_with("pub struct") || declaration.starts_with("pub enum");
    is_open('(', ')') || (is_type && is_open('{', '}'))
}

/// Adds the first comment of a file, and a table of its declarations. `module` is the text of all the module's files.
fn add_table(page: &mut String, source: &str, module: &str) {
    let mut lines = source.lines().peekable();
    let about: Vec<&str> =
        std::iter::from_fn(|| lines.next_if(|line| line.starts_with("//"))).map(|line| line[2..].trim()).collect();
    _ = write!(page, "\n{}\n\n| Declaration | Meaning |\n|---|---|\n", about.join("\n"));
    let (mut comment, mut owner) = (Vec::new(), "");
    while let Some(line) = lines.next() {
        if let Some(text) = line.trim().strip_prefix("/// ") {
            comment.push(text);
            continue;
        }
        owner =
            if line == "}" { "" } else { line.strip_prefix("impl ").map_or(owner, |rest| rest.trim_end_matches(" {")) };
        let is_method = !owner.is_empty()
            && ![";", " {"].iter().any(|end| module.contains(&format!("\nstruct {owner}{end}")))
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

/// Returns the generated section for a module, which is a file or a folder of files.
fn declarations(module: &Path) -> String {
    let files = if module.is_dir() { entries(module) } else { vec![module.into()] };
    let sources: Vec<String> = files.iter().map(|path| fs::read_to_string(path).unwrap()).collect();
    let mut section = String::from(HEADING);
    for (path, source) in files.iter().zip(&sources) {
        let mut table = String::new();
        add_table(&mut table, source, &sources.concat());
        // A file of private items has nothing to show.
        if table.ends_with("|---|---|\n") {
            continue;
        }
        if module.is_dir() {
            _ = writeln!(section, "\n### {}", name(path));
        }
        section += &table;
    }
    section
}

fn name(path: &Path) -> &str {
    path.file_stem().unwrap().to_str().unwrap()
}

#[test]
fn each_module_has_a_page_that_matches_its_declarations() {
    let index = fs::read_to_string(repository().join("docs/library.md")).unwrap();
    for module in entries(&repository().join("vm/library")) {
        let link = format!("library/{}.md", name(&module));
        let path = repository().join("docs").join(&link);
        let page = fs::read_to_string(&path).unwrap_or_else(|_| panic!("docs/{link} is missing"));
        let written = page.split(HEADING).next().unwrap();
        let current = format!("{written}{}", declarations(&module));
        if std::env::var("INSTA_UPDATE").is_ok_and(|value| value == "always") {
            fs::write(&path, &current).unwrap();
        } else {
            assert!(page == current, "docs/{link} is out of date: run with INSTA_UPDATE=always");
        }
        assert!(page.split("\n## ").next().unwrap().contains("```kl"), "docs/{link} does not open with an example");
        assert!(index.contains(&link), "docs/library.md has no link to {link}");
    }
}
