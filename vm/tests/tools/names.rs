//! The names of commands and of their outputs, which must not get in the way of scripts.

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

#[test]
fn a_word_that_may_have_been_meant_as_a_command_gets_advice() {
    let folder = Folder::with("build", "#!/bin/sh\nmake all\n");
    let run = folder.vm(&["build", "a.kl", "-o", "a"]);
    assert!(run.status == 2 && run.stderr.contains("help: the file `build` hides the command `vm build`"), "{run:?}");
    assert!(folder.vm(&["help"]).stderr.ends_with("help: `vm --help` lists the commands\n"));
    let help = folder.vm(&["--help"]).stdout;
    assert!(COMMANDS.iter().all(|name| help.contains(&format!("\n  {name}  "))), "{help}");
}

#[test]
fn no_output_takes_the_place_of_a_script() {
    let script = "fn main() {}";
    let folder = Folder::with("job", script);
    folder.write("other.kl", script);
    std::os::unix::fs::symlink("other.kl", folder.path().join("link")).unwrap();
    for output in ["link", "./job"] {
        for arguments in
            [&["build", "job", "-o", output][..], &["--profile", output, "job"], &["--timeline", output, "job"]]
        {
            assert_eq!(folder.vm(arguments).status, 2, "{arguments:?}");
        }
    }
    assert_eq!(folder.vm(&["--profile", "out", "--timeline", "./out", "job"]).status, 2);
    assert_eq!(["job", "other.kl"].map(|name| std::fs::read_to_string(folder.path().join(name)).unwrap()), [script; 2]);
}
