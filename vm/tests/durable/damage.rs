//! Stores that cannot be written, or are not what they were.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::process::Command;

use crate::process::background::Running;
use crate::process::{Folder, binary, finish, setting};
use crate::running::{START, assert_prints, assert_refused, stopped, store_files, with_stop};

/// Its store has several commits in the log, and rows in the file itself.
const SCRIPT: &str = r#"
pausable fn main() {
    var map = [:];
    for n in 0..6000 {
        map["key ${n}"] = n;
        if n % 100 == 0 { durable.checkpoint(); }
    }
    let jobs: Mailbox<int> = durable.inbox("jobs");
    stop();
    print((map.len(), map.values().fold(0, fn(a, b) { a + b }), map["key 77"], jobs.get()));
}"#;

const RESULT: &str = "(6000, 17997000, 77, 5)\n";

fn stopped_with_message() -> Folder {
    let folder = stopped(SCRIPT);
    assert_prints(folder.vm(&["durable", "send", "store", "jobs", "5"]), "");
    folder
}

fn put_back(folder: &Folder, files: impl IntoIterator<Item = (String, Vec<u8>)>) {
    fs::remove_dir_all(folder.path().join("store")).unwrap();
    for (name, bytes) in files {
        folder.write(&format!("store/{name}"), bytes);
    }
}

#[test]
fn a_damaged_or_cut_store_is_refused_or_gives_the_right_result() {
    let (folder, mut rng, mut refusals) = (stopped_with_message(), fastrand::Rng::with_seed(setting("KL_SEED", 0)), 0);
    let whole = store_files(&folder);
    for round in 0..setting("KL_DAMAGES", 60) {
        let mut files = whole.clone();
        let bytes = files.get_mut(["store.db", "store.db-wal"][rng.usize(..2)]).unwrap();
        let at = if round % 5 == 0 { rng.usize(..100) } else { rng.usize(..bytes.len()) };
        match round % 3 {
            0 => bytes[at] ^= 1 << rng.u8(..8),
            1 => bytes.truncate(at),
            _ => bytes.iter_mut().skip(at).take(4096).for_each(|byte| *byte = rng.u8(..)),
        }
        put_back(&folder, files.clone());
        let run = folder.vm(START);
        if run.status == 0 {
            assert_prints(run, RESULT);
        } else {
            assert_refused(run, "error: cannot use store: ");
            assert!(store_files(&folder) == files, "round {round} has changed the store");
            refusals += 1;
        }
    }
    assert!(refusals > 0);
}

#[test]
fn a_store_that_has_lost_a_file_or_its_header_does_not_start_anew() {
    let folder = stopped_with_message();
    let whole = store_files(&folder);
    for lost in ["store.db", "store.db-wal"] {
        put_back(&folder, whole.clone().into_iter().filter(|(name, _)| name != lost));
        assert_refused(folder.vm(START), "its store is damaged: ");
    }
    for length in [0, 1, 2, 100] {
        let mut files = whole.clone();
        files.get_mut("store.db").unwrap().truncate(length);
        put_back(&folder, files.clone());
        assert_refused(folder.vm(START), "its store is damaged: ");
        assert!(store_files(&folder) == files);
    }
    let mut files = whole.clone();
    files.get_mut("store.db").unwrap()[18] = 6;
    put_back(&folder, files);
    assert_refused(folder.vm(START), "has lost its header");
    put_back(&folder, whole.into_iter().filter(|(name, _)| name != "store.db-shm"));
    assert_prints(folder.vm(START), RESULT);
}

#[test]
fn a_store_from_a_later_release_is_refused_by_every_command() {
    let folder = Folder::with("job.kl", "fn main() {}");
    assert_prints(folder.vm(START), "");
    folder.write(
        "raise.kl",
        r#"import sqlite; pausable fn main() { sqlite.open("store/store.db").script("pragma user_version = 2"); }"#,
    );
    assert_prints(folder.vm(&["raise.kl"]), "");
    let commands: [&[&str]; 5] = [
        START,
        &["durable", "resume", "store"],
        &["durable", "status", "store"],
        &["durable", "cancel", "store"],
        &["durable", "send", "store", "jobs", "1"],
    ];
    for command in commands {
        assert_refused(folder.vm(command), "has version 2 of the format, and this `vm` knows none after 1");
    }
}

#[test]
fn a_second_process_is_refused() {
    let folder = Folder::with("job.kl", r#"pausable fn main() { print("up"); sleep(600_000); }"#);
    let _first = Running::until_it_prints(&folder, START, "up");
    assert_refused(folder.vm(START), "cannot use store: another process is running it");
    assert_refused(folder.vm(&["durable", "resume", "store"]), "another process is running it");
}

/// A limit on the size of files fails a write as a full disk does, and needs no disk of its own.
#[test]
fn a_commit_that_fails_stops_the_run_and_leaves_the_last_checkpoint() {
    let script = r#"pausable fn main() { var all = []; for n in 0..40 { all.push("${n}".repeat(20_000)); print(n); durable.checkpoint(); } print(all.len()); }"#;
    let folder = Folder::with("job.kl", with_stop(script));
    let mut limited = Command::new("sh");
    limited.args(["-c", r#"ulimit -f 600; exec "$0" "$@""#]).arg(binary()).args(START).current_dir(folder.path());
    let failed = finish(&mut limited);
    assert!(failed.status == 1 && failed.stderr.contains("error: cannot commit a checkpoint to store: "), "{failed:?}");
    assert!(failed.stdout.starts_with("0\n1\n"), "{failed:?}");
    let all = failed.stdout + &folder.vm(START).stdout;
    let mut numbers = Vec::from_iter(all.lines().map(|line| line.parse::<u32>().unwrap()));
    // The last batch of output may repeat.
    numbers.dedup();
    assert!(numbers.into_iter().eq(0..=40) && all.lines().count() <= 42, "{all}");
}

#[test]
fn a_read_only_folder_is_refused_and_can_be_looked_at() {
    const NOBODY: u32 = 65534;
    let folder = stopped_with_message();
    let set_modes = |of_folder, of_file| {
        for name in store_files(&folder).into_keys() {
            fs::set_permissions(folder.path().join("store").join(name), Permissions::from_mode(of_file)).unwrap();
        }
        for path in [folder.path().join("store"), folder.path().into()] {
            fs::set_permissions(path, Permissions::from_mode(of_folder)).unwrap();
        }
    };
    // Modes do not bind the superuser, and another user may not reach the build folder.
    let is_superuser = folder.path().metadata().unwrap().uid() == 0;
    let copy = folder.path().join("vm");
    assert!(Command::new("cp").arg(binary()).arg(&copy).status().unwrap().success());
    let vm = |arguments: &[&str]| {
        let mut command = Command::new(&copy);
        if is_superuser {
            command.uid(NOBODY).gid(NOBODY);
        }
        finish(command.args(arguments).current_dir(folder.path()))
    };
    set_modes(0o555, 0o444);
    assert_refused(vm(START), "cannot use store: permission denied");
    assert_refused(vm(&["--durable", "other", "job.kl"]), "cannot use other: permission denied");
    assert_refused(vm(&["durable", "send", "store", "jobs", "6"]), "cannot use store: permission denied");
    assert!(vm(&["durable", "status", "store"]).stdout.starts_with("state: failed"));
    set_modes(0o700, 0o600);
    assert_prints(folder.vm(START), RESULT);
}

#[test]
fn a_report_that_cannot_be_written_is_an_error() {
    let folder = stopped(SCRIPT);
    for arguments in [&["durable", "status", "store"][..], &["durable", "check", "store", "job.kl"]] {
        let full = fs::File::options().write(true).open("/dev/full").unwrap();
        let output = folder.command(arguments).stdout(full).output().unwrap();
        let errors = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(1) && errors.contains("cannot write to standard output"), "{errors}");
    }
}
