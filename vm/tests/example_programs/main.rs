//! Checks the scripts under `examples/` where comments inside them cannot.

mod arguments;
mod benchmarks;
mod demonstrations;
#[path = "../process/mod.rs"]
mod process;

use std::fs;

use process::{Folder, repository};

/// A folder with a copy of the script at this path under `examples/`.
fn example(path: &str) -> Folder {
    Folder::with(path, source(path))
}

fn source(path: &str) -> String {
    fs::read_to_string(repository().join("examples").join(path)).unwrap()
}

/// The names, without `.kl`, of the scripts in this folder of the repository.
fn scripts_in(folder: &str) -> Vec<String> {
    let name = |entry: fs::DirEntry| Some(entry.file_name().to_str()?.strip_suffix(".kl")?.to_owned());
    let mut names =
        Vec::from_iter(fs::read_dir(repository().join(folder)).unwrap().map(Result::unwrap).filter_map(name));
    names.sort();
    names
}
