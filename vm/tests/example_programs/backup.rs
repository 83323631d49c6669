//! `backup.kl`, used with real arguments.

use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::PathBuf;
use std::time::SystemTime;

use crate::example;
use crate::process::Folder;

fn project() -> Folder {
    let folder = example("backup.kl");
    folder.write("backup.toml", "source = 'my [notes]'\ndestination = 'out'\nexclude = ['cache/']\nkeep_last = 1\n");
    for name in ["a.txt", "deep/b.txt", "cache/c.txt"] {
        folder.write(&format!("my [notes]/{name}"), "one");
    }
    folder
}

fn backup(folder: &Folder, words: &[&str]) -> String {
    let run = folder.vm(&[&["backup.kl"], words].concat());
    assert_eq!((run.status, run.stderr.as_str()), (0, ""));
    run.stdout
}

/// Returns the folder of files in each snapshot, oldest first.
fn snapshots(folder: &Folder) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder.path().join("out")).unwrap();
    let mut folders =
        Vec::from_iter(entries.map(|entry| entry.unwrap().path().join("files")).filter(|path| path.exists()));
    folders.sort();
    folders
}

#[test]
fn only_what_has_changed_is_copied_and_old_snapshots_are_pruned() {
    let folder = project();
    let source = folder.path().join("my [notes]");
    let set_time = |name, time| File::open(source.join(name)).unwrap().set_modified(time).unwrap();
    assert!(backup(&folder, &["--dry-run", "save"]).starts_with("copy a.txt\ncopy deep/b.txt\n2 copied (6 bytes)"));
    assert!(!folder.path().join("out").exists());
    backup(&folder, &["save"]);

    // One file gets new contents under its old size and time.
    let time = fs::metadata(source.join("deep/b.txt")).unwrap().modified().unwrap();
    folder.write("my [notes]/deep/b.txt", "two");
    set_time("deep/b.txt", time);
    assert!(backup(&folder, &["save", "--dry-run"]).starts_with("0 copied"));
    assert_eq!(backup(&folder, &["save", "--rehash"]), "copy deep/b.txt\n1 copied (3 bytes), 1 unchanged\n");
    let [first, second] = <[_; 2]>::try_from(snapshots(&folder)).unwrap();
    assert_eq!(fs::metadata(second.join("a.txt")).unwrap().nlink(), 2);
    assert_eq!([&first, &second].map(|files| fs::read_to_string(files.join("deep/b.txt")).unwrap()), ["one", "two"]);
    assert!(!second.join("cache").exists());

    folder.write("out/0 not ours/kept", "");
    backup(&folder, &["prune", "--dry-run"]);
    assert!(first.exists());
    assert!(backup(&folder, &["prune"]).ends_with("1 removed, 1 kept\n"));
    assert_eq!(snapshots(&folder), [second]);
    assert!(folder.path().join("out/0 not ours/kept").exists());
}

#[test]
fn links_and_odd_names_are_kept_and_damage_is_found() {
    let folder = project();
    let odd = OsStr::from_bytes(b"caf\xe9");
    fs::write(folder.path().join("my [notes]").join(odd), "latin").unwrap();
    symlink(".", folder.path().join("my [notes]/loop")).unwrap();
    backup(&folder, &["save"]);
    assert_eq!(backup(&folder, &["verify"]), "1 verified, 0 faults\n");
    let files = snapshots(&folder).remove(0);
    assert_eq!(fs::read_to_string(files.join("loop").join(odd)).unwrap(), "latin");

    fs::write(files.join("a.txt"), "eno").unwrap();
    fs::remove_file(files.join("deep/b.txt")).unwrap();
    let run = folder.vm(&["backup.kl", "verify"]);
    assert_eq!(run.status, 1);
    assert_eq!(
        Vec::from_iter(run.stdout.lines().filter_map(|line| line.split(' ').next())),
        ["damaged", "missing", "1"]
    );
    assert!(backup(&folder, &["save", "--rehash"]).starts_with("copy a.txt\ncopy deep/b.txt\n2 copied"));
    backup(&folder, &["prune"]);
    assert_eq!(backup(&folder, &["verify"]), "1 verified, 0 faults\n");
}

#[test]
fn a_snapshot_has_the_modes_and_times_of_its_source() {
    let folder = project();
    let source = folder.path().join("my [notes]");
    folder.write("backup.toml", "source = 'my [notes]'\ndestination = 'out'\ninclude = ['**/*.txt']\n");
    backup(&folder, &["save"]);
    fs::set_permissions(source.join("deep"), Permissions::from_mode(0o710)).unwrap();
    for name in ["a.txt", "deep"] {
        File::open(source.join(name)).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    }
    backup(&folder, &["save"]);
    let files = snapshots(&folder).remove(1);
    let [file, deep] = ["a.txt", "deep"].map(|name| fs::metadata(files.join(name)).unwrap());
    assert_eq!((file.mtime(), deep.mtime(), deep.mode() & 0o777), (0, 0, 0o710));
}

#[test]
fn bad_settings_are_refused() {
    let folder = project();
    symlink("my [notes]/deep", folder.path().join("link")).unwrap();
    for (settings, cause) in [
        ("source = 'my [notes]'\ndestination = 'link/new'", "the destination is inside the source"),
        ("source = '.'\ndestination = 'out'", "the destination is inside the source"),
        ("source = 'absent'\ndestination = 'out'", "absent: no such file"),
        ("source = 'a'\ndestination = 'out'\nkeep_last = 'all'", "keep_last"),
        ("source = 'a'\ndestination = 'out'\nexclude = ['[']", "cannot use the pattern ["),
    ] {
        folder.write("backup.toml", settings);
        let run = folder.vm(&["backup.kl", "save"]);
        assert!(run.status == 2 && run.stderr.contains(cause), "{run:?}");
    }
}

#[test]
fn its_own_tests_pass() {
    let run = example("backup.kl").vm(&["test", "backup.kl"]);
    assert!(run.status == 0 && run.stdout.contains("1 passed"), "{run:?}");
}
