//! Finding the paths under a folder, with walkdir. Each function blocks.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

use walkdir::{DirEntry, WalkDir};

use crate::io::glob::{Search, Selector};
use crate::io::names;
use crate::io::pool::Cancellation;

/// The sorted paths, or the folder that could not be listed and the reason.
pub(super) type Found = Result<Vec<String>, (String, io::Error)>;

/// What a search makes of one path.
struct Verdict {
    is_match: bool,
    may_enter: bool,
}

pub(super) fn walk(dir: &str, exclude: &[Selector], wanted: &Cancellation) -> Found {
    // walkdir would take a file for a tree with nothing in it.
    fs::read_dir(names::to_system(dir)).map_err(|error| (dir.into(), error))?;
    let prefix = if dir.ends_with('/') { dir.into() } else { format!("{dir}/") };
    find(&prefix, wanted, |rest, entry| {
        let is_included = !exclude.iter().any(|selector| selector.matches(rest, entry.file_type().is_dir()));
        Verdict { is_match: is_included, may_enter: is_included }
    })
}

pub(super) fn glob(search: &Search, wanted: &Cancellation) -> Found {
    let mut found = Vec::new();
    for literal in &search.literals {
        match fs::symlink_metadata(names::to_system(literal)) {
            Ok(_) if literal.trim_end_matches('/').is_empty() => found.push("/".into()),
            Ok(_) => found.push(literal.trim_end_matches('/').into()),
            Err(error) if is_missing(&error) => {}
            Err(error) => return Err((literal.clone(), error)),
        }
    }
    for (prefix, selectors) in &search.by_prefix {
        found.extend(find(prefix, wanted, |rest, entry| {
            let is_dir = entry.file_type().is_dir();
            Verdict {
                is_match: selectors.iter().any(|selector| selector.matches(rest, is_dir)),
                may_enter: is_dir && selectors.iter().any(|selector| selector.may_enter(rest, entry.depth())),
            }
        })?);
    }
    found.sort();
    found.dedup();
    Ok(found)
}

/// Lists the folder `prefix`, which is empty or ends with a slash. `judge` is given the rest of each path.
fn find(prefix: &str, wanted: &Cancellation, judge: impl Fn(&str, &DirEntry) -> Verdict) -> Found {
    let root = names::to_system(if prefix.is_empty() { "./" } else { prefix });
    let rest_of = |path: &Path| names::to_script(path.strip_prefix(&root).unwrap_or(path));
    let mut found = Vec::new();
    let visit = |entry: &DirEntry| {
        let rest = rest_of(entry.path());
        let verdict = judge(&rest, entry);
        if verdict.is_match {
            found.push(format!("{prefix}{rest}"));
        }
        verdict.may_enter || !entry.file_type().is_dir()
    };
    for entry in WalkDir::new(&root).min_depth(1).into_iter().filter_entry(visit) {
        wanted.check().map_err(|error| (prefix.into(), error))?;
        let Err(error) = entry else { continue };
        let folder = format!("{prefix}{}", error.path().map(rest_of).unwrap_or_default());
        // A prefix that names nothing is no error, nor is what has been removed since its folder was listed.
        if let Some(error) = error.into_io_error().filter(|error| !is_missing(error)) {
            return Err((folder, error));
        }
    }
    found.sort_unstable();
    Ok(found)
}

fn is_missing(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}
