//! Files that a script may not use, and names that are not UTF-8 from outside.

use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::process::Command;

use crate::process::{Folder, binary, finish};

const NOBODY: u32 = 65534;

fn script(body: &str) -> Folder {
    let show = "pausable fn show<T>(f: pausable fn() -> T) { print(try { str(f()) } catch e { e.message }); }";
    Folder::with("script.kl", format!("import fs; import os; {show} pausable fn main() {{ {body} }}"))
}

/// Returns what `body` prints for a user whom permissions bind, in a folder that the user may write to.
fn without_privileges(body: &str) -> String {
    let folder = script(body);
    let mut command = folder.command(&["script.kl"]);
    if fs::metadata(folder.path()).unwrap().uid() == 0 {
        // Another user may be unable to reach the build's folder. A child makes the copy, because a descriptor that is
        // open for writing here could pass to the child of another test, and the file could then not be run.
        let copy = folder.path().join("vm");
        assert_eq!(finish(Command::new("cp").arg(binary()).arg(&copy)).status, 0);
        for path in [folder.path(), &copy, &folder.path().join("script.kl")] {
            fs::set_permissions(path, Permissions::from_mode(0o777)).unwrap();
        }
        command = Command::new(copy);
        command.arg("script.kl").current_dir(folder.path()).uid(NOBODY).gid(NOBODY);
    }
    let run = finish(&mut command);
    assert_eq!((run.status, run.stderr.as_str()), (0, ""));
    run.stdout
}

#[test]
fn a_folder_that_cannot_be_listed_fails_only_a_search_that_needs_it() {
    let shown = without_privileges(
        r#"for folder in ["t/src/a", "t/lib", "t/locked"] { fs.make_dir(folder); }
        fs.write("t/src/a/x.c", "");
        fs.chmod("t/locked", 0);
        defer { fs.chmod("t/locked", 0o700); }
        show(fn() { fs.walk("t") });
        show(fn() { fs.glob("t/**/*.c") });
        show(fn() { fs.walk("t", exclude: ["locked/"]) });
        show(fn() { fs.glob("t/{src/**/*.c,li?/*.h}") });"#,
    );
    let refusal = "cannot list t/locked: permission denied";
    let paths = r#"["t/lib", "t/src", "t/src/a", "t/src/a/x.c"]"#;
    assert_eq!(Vec::from_iter(shown.lines()), [refusal, refusal, paths, r#"["t/src/a/x.c"]"#]);
}

#[test]
fn an_argument_or_a_variable_that_is_not_utf8_names_its_file() {
    let folder = script(r#"print([os.args()[0], os.env("FILE").unwrap()].map(fs.read));"#);
    let name = OsStr::from_bytes(b"caf\xe9");
    fs::write(folder.path().join(name), "latin").unwrap();
    assert_eq!(finish(folder.command(&["script.kl"]).arg(name).env("FILE", name)).stdout, "[\"latin\", \"latin\"]\n");
}
