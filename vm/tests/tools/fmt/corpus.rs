//! Formats every script in the repository, as it is and with noise between its tokens.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use super::properties::{check, format, normalise, pieces, scatter, tree};
use crate::process::{binary, finish, repository, setting};

/// Returns the name and the text of each script that is UTF-8.
fn scripts() -> Vec<(String, String)> {
    let walk = |folder| walkdir::WalkDir::new(repository().join(folder)).sort_by_file_name();
    let paths = ["examples", "tests", "vm"].into_iter().flat_map(walk).map(|entry| entry.unwrap().into_path());
    let name = |path: &Path| path.strip_prefix(repository()).unwrap().display().to_string();
    let scripts = paths.filter(|path| path.extension().is_some_and(|extension| extension == "kl"));
    scripts.filter_map(|path| Some((name(&path), fs::read_to_string(path).ok()?))).collect()
}

/// Those that the formatter takes. It may refuse one only with the first error of the parser.
static SCRIPTS: LazyLock<Vec<(String, String)>> = LazyLock::new(|| {
    let mut all = scripts();
    all.retain(|(name, text)| match format(text) {
        Ok(_) => true,
        Err(error) if tree(text).is_err_and(|errors| errors[0] == error) => false,
        Err(error) => panic!("{name}: {error}"),
    });
    assert!(all.len() > 700, "{}", all.len());
    all
});

#[test]
fn the_examples_and_the_library_are_formatted() {
    let run =
        finish(Command::new(binary()).args(["fmt", "--check", "examples", "vm/library"]).current_dir(repository()));
    assert_eq!((run.status, &*run.stdout, &*run.stderr), (0, "", ""), "run `vm fmt examples vm/library`");
}

#[test]
fn every_script_keeps_its_comments_and_its_tree_whatever_its_line_ends() {
    for (name, text) in &*SCRIPTS {
        let formatted = check(name, text);
        let clean = normalise(text);
        let with_tabs = |piece: &str| piece.replace("    ", if piece.starts_with('\n') { "\t" } else { "    " });
        let untidy = String::from_iter(pieces(clean.trim_end()).into_iter().map(with_tabs)).replace('\n', "\r\n");
        assert!(format(&format!("\u{feff}{untidy}")) == Ok(formatted), "{name}");
    }
}

/// `KL_FORMAT_ROUNDS` asks for more, from `KL_SEED` on.
#[test]
fn comments_and_line_breaks_can_stand_between_any_tokens() {
    let first = setting("KL_SEED", 0);
    for round in first..first + setting("KL_FORMAT_ROUNDS", 1) {
        for (index, (name, text)) in (0..).zip(&*SCRIPTS) {
            let rarity = [1, 3, 10, 40][(round + index) as usize % 4];
            let scattered = scatter(&normalise(text), round << 32 | index, rarity);
            check(&format!("{name} in round {round}"), &scattered);
        }
    }
}

#[test]
fn a_script_on_one_line_is_laid_out() {
    for (name, text) in &*SCRIPTS {
        let clean = normalise(text);
        let is_break = |piece: &str| piece.trim().is_empty() || piece.starts_with("//") || piece.starts_with("#!");
        let line = String::from_iter(pieces(&clean).into_iter().map(|piece| if is_break(piece) { " " } else { piece }));
        let formatted = check(&format!("{name} on one line"), &line);
        // Nothing can shorten a line that a string or a comment fills.
        let is_too_long = |line: &&str| line.chars().count() > 120 && !line.contains(['"', '*']);
        if name.starts_with("examples") || name.starts_with("vm/library") {
            assert_eq!(formatted.lines().find(is_too_long), None, "{name}");
        }
    }
}
