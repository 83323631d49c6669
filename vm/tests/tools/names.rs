//! A script may have the name of a command.

use crate::process::Folder;

const COMMANDS: [&str; 6] = ["build", "doc", "durable", "fmt", "lsp", "repl"];

#[test]
fn a_script_that_is_named_like_a_command_runs() {
    for name in COMMANDS {
        let folder = Folder::with(name, "import os;\nfn main() { print(os.args()); }\n");
        let run = folder.vm(&["--workers", "1", name, "--check", "-"]);
        assert_eq!((run.status, &*run.stdout), (0, "[\"--check\", \"-\"]\n"), "{name}");
    }
}
