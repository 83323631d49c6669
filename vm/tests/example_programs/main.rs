//! Checks the scripts under `examples/` where comments inside them cannot.

mod arguments;
mod backup;
mod benchmarks;
mod demonstrations;
mod interpreter;
mod notes_service;
#[path = "../process/mod.rs"]
mod process;
mod raft;

use std::fs;

use process::{Folder, repository};

const ENGINES: [&str; 2] = ["jit", "interp"];

/// A folder with a copy of the script at this path under `examples/`.
fn example(path: &str) -> Folder {
    Folder::with(path, source(path))
}

/// A folder with a copy of a script and of the files that it imports.
fn example_with_imports(path: &str, imports: &[&str]) -> Folder {
    let folder = example(path);
    for import in imports {
        folder.write(import, source(import));
    }
    folder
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
