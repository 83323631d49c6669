//! Opens the stores that earlier releases have written. The files under `stores/` may never change.

use std::fs;
use std::process::{Command, Stdio};

use crate::process::{Folder, binary, finish, repository};
use crate::running::assert_prints;

/// Returns each engine with its arguments. One takes the source from the store, and the other from the script's file.
fn ways_to_resume(script: &str) -> [(&str, [&str; 3]); 2] {
    [("jit", ["durable", "resume", "store"]), ("interp", ["--durable", "store", script])]
}

#[test]
fn version_1_goes_on_from_every_kind_of_wait() {
    let home = repository().join("vm/tests/durable/stores/v1");
    for (engine, source) in ways_to_resume("every_wait.kl") {
        let folder = Folder::with("go", "");
        folder.write("pipe", "from a file");
        for name in
            ["every_wait.kl", "data.csv", "data.db", "most.db", "out.txt", "out.gz", "store/store.db", "store/lock"]
        {
            folder.write(name, fs::read(home.join(name)).unwrap());
        }
        assert!(folder.vm(&["durable", "status", "store"]).stdout.starts_with("state: stopped\n"));
        assert_prints(folder.vm(&["durable", "send", "store", "go", "true"]), "");
        let mut command = Command::new("sh");
        command.args(["-c", r#"exec 9<. "$0" "$@""#]).arg(binary()).args(["--engine", engine]).args(source);
        let resumed = finish(command.current_dir(folder.path()).stdin(Stdio::null()));
        assert_eq!((resumed.status, resumed.stdout), (0, fs::read_to_string(home.join("output.txt")).unwrap()));
        // The timer of this warning is overdue, and races with the end of the transaction.
        assert!(
            resumed.stderr.lines().all(|line| line.contains("has waited 10 s for the transaction")),
            "{}",
            resumed.stderr
        );
    }
}

#[test]
fn version_1_goes_on_from_the_waits_of_the_cluster() {
    let home = repository().join("vm/tests/durable/stores/v1/cluster");
    for (engine, source) in ways_to_resume("cluster_waits.kl") {
        let folder = Folder::with("store/lock", "");
        for name in ["cluster_waits.kl", "store/store.db"] {
            folder.write(name, fs::read(home.join(name)).unwrap());
        }
        let resumed = folder.vm(&[&["--engine", engine][..], &source].concat());
        assert_prints(resumed, "[1, 2, 3]\nhandled a call\nhandled job 1\n[\"second\"]\n42\n");
    }
}
