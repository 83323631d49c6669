//! The command: its paths, its statuses, and what it does to files.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::process::Command;

use crate::process::{Folder, Run, binary, finish, repository};

const UNTIDY: &str = "fn main( ){print(1);}";
const TIDY: &str = "fn main() { print(1); }\n";

fn read(folder: &Folder, name: &str) -> String {
    fs::read_to_string(folder.path().join(name)).unwrap()
}

fn set_mode(folder: &Folder, name: &str, mode: u32) {
    fs::set_permissions(folder.path().join(name), Permissions::from_mode(mode)).unwrap();
}

fn assert_says(run: Run, status: i32, stdout: &str) {
    assert_eq!((run.status, &*run.stdout, &*run.stderr), (status, stdout, ""));
}

#[test]
fn with_no_path_it_formats_the_scripts_under_the_working_folder() {
    let folder = Folder::with("tidy.kl", TIDY);
    for name in ["a.kl", "inner/b.kl", ".hidden/c.kl", "d.txt"] {
        folder.write(name, UNTIDY);
    }
    assert_says(folder.vm(&["fmt", "--check"]), 1, "a.kl\ninner/b.kl\n");
    assert_eq!(read(&folder, "a.kl"), UNTIDY);
    assert_says(folder.vm(&["fmt"]), 0, "");
    let texts = ["a.kl", "inner/b.kl", ".hidden/c.kl", "d.txt"].map(|name| read(&folder, name));
    assert_eq!(texts, [TIDY, TIDY, UNTIDY, UNTIDY]);
    assert_says(folder.vm(&["fmt", "--check"]), 0, "");
    assert_says(folder.vm(&["fmt", "--check", "d.txt", "inner"]), 1, "d.txt\n");
    assert_eq!(fs::read_dir(folder.path().join("inner")).unwrap().count(), 1);
}

#[test]
fn a_dash_is_standard_input() {
    let with_input = |text: &str, arguments: &[&str]| {
        let folder = Folder::with("input", text);
        finish(folder.command(arguments).stdin(File::open(folder.path().join("input")).unwrap()))
    };
    assert_says(with_input(UNTIDY, &["fmt", "-"]), 0, TIDY);
    assert_says(with_input(TIDY, &["fmt", "-"]), 0, TIDY);
    assert_says(with_input(UNTIDY, &["fmt", "--check", "-"]), 1, "<stdin>\n");
    assert_says(with_input(TIDY, &["fmt", "--check", "-"]), 0, "");
    let run = with_input("fn main( {", &["fmt", "-"]);
    assert!(run.status == 2 && run.stdout.is_empty() && run.stderr.contains("<stdin>:1:"), "{run:?}");
}

#[test]
fn a_file_that_cannot_be_parsed_is_left_alone_and_stops_no_other() {
    let broken = "fn main( ) {\n    let a = ;\n}";
    let folder = Folder::with("a.kl", broken);
    folder.write("b.kl", b"// a\n// \xff");
    // Neither its imports nor its types are the formatter's business.
    folder.write("c.kl", "import  missing;fn f()->int{true}");
    for (arguments, listed) in [(&["fmt", "--check", "gone.kl", "."][..], "c.kl\n"), (&["fmt", "gone.kl", "."], "")] {
        let run = folder.vm(arguments);
        assert_eq!((run.status, &*run.stdout), (2, listed));
        for part in ["cannot read gone.kl", "a.kl:2:", "b.kl:2: the file is not valid UTF-8"] {
            assert!(run.stderr.contains(part), "{}", run.stderr);
        }
    }
    assert_eq!(read(&folder, "a.kl"), broken);
    assert_eq!(fs::read(folder.path().join("b.kl")).unwrap(), b"// a\n// \xff");
    assert_eq!(read(&folder, "c.kl"), "import missing;\nfn f() -> int { true }\n");
}

#[test]
fn a_file_is_replaced_whole_and_only_if_it_changes() {
    let folder = Folder::with("real/tool", UNTIDY);
    let (tool, link) = (folder.path().join("real/tool"), folder.path().join("link.kl"));
    set_mode(&folder, "real/tool", 0o751);
    symlink("real/tool", &link).unwrap();
    let reader = File::open(&tool).unwrap();
    assert_says(folder.vm(&["fmt", "link.kl"]), 0, "");
    assert_eq!((std::io::read_to_string(reader).unwrap(), read(&folder, "real/tool")), (UNTIDY.into(), TIDY.into()));
    assert!(link.is_symlink());

    let first = tool.metadata().unwrap();
    assert_eq!(first.mode() & 0o7777, 0o751);
    assert_says(folder.vm(&["fmt"]), 0, "");
    let second = tool.metadata().unwrap();
    assert_eq!((first.ino(), first.modified().unwrap()), (second.ino(), second.modified().unwrap()));
}

#[test]
fn a_read_only_file_is_refused() {
    let folder = Folder::with("a.kl", UNTIDY);
    folder.write("tidy.kl", TIDY);
    set_mode(&folder, "a.kl", 0o444);
    set_mode(&folder, "tidy.kl", 0o444);
    let run = folder.vm(&["fmt"]);
    assert_eq!((run.status, &*run.stderr), (2, "error: cannot write a.kl: it is read-only\n"));
    assert_eq!(read(&folder, "a.kl"), UNTIDY);
}

#[test]
fn a_file_in_a_read_only_folder_is_refused() {
    let folder = Folder::with("locked/a.kl", UNTIDY);
    let mut command = folder.command(&["fmt", "locked"]);
    // No folder is read-only to root. Another user needs a copy of `vm` that it can reach.
    if folder.path().metadata().unwrap().uid() == 0 {
        fs::copy(binary(), folder.path().join("vm")).unwrap();
        command = Command::new("sh");
        command.args(["-c", "./vm fmt locked"]).current_dir(folder.path()).uid(65_534);
    }
    for (name, mode) in [(".", 0o755), ("locked/a.kl", 0o666), ("locked", 0o555)] {
        set_mode(&folder, name, mode);
    }
    let run = finish(&mut command);
    set_mode(&folder, "locked", 0o755);
    assert!(run.stderr.starts_with("error: cannot write locked/a.kl: no new file can be made in "), "{run:?}");
    assert_eq!((run.status, &*read(&folder, "locked/a.kl")), (2, UNTIDY));
}

#[test]
fn a_pipe_is_not_opened() {
    let folder = Folder::with("a.kl", UNTIDY);
    assert_says(finish(Command::new("mkfifo").arg(folder.path().join("pipe.kl"))), 0, "");
    for arguments in [&["fmt"][..], &["fmt", "pipe.kl"]] {
        let run = folder.vm(arguments);
        assert!(run.status == 2 && run.stderr.starts_with("error: pipe.kl is not a regular file"), "{run:?}");
    }
    assert_eq!(read(&folder, "a.kl"), TIDY);
}

#[test]
fn the_help_of_flags_stays_the_same() {
    let source = "import flags;
        /// The tool.
        struct Options { /// Not the help of `a`.
            a: int = 0,
            /// The help of `b`,
            ///   in two lines.
            b: int = 0, c: int = 0,
            /// Not the help of `d`.

            d: int = 0
            /// Not the help of `e`.
            , e: int = 0,
            /// Not the help of `f`.
            priv
            f: int = 0 }
        pausable fn main() { let options: Options = flags.parse(); }";
    let folder = Folder::with("a.kl", source);
    let before = folder.vm(&["a.kl", "--help"]);
    assert!(before.stdout.contains("The help of `b`") && !before.stdout.contains("Not the"), "{before:?}");
    assert_says(folder.vm(&["fmt"]), 0, "");
    assert_ne!(read(&folder, "a.kl"), source);
    assert_eq!(folder.vm(&["a.kl", "--help"]), before);
}

#[test]
fn a_durable_run_can_go_on_with_its_formatted_source() {
    let home = repository().join("vm/tests/durable/stores/v1");
    let folder = Folder::with("store/lock", "");
    folder.write("store/store.db", fs::read(home.join("store/store.db")).unwrap());
    let source = fs::read_to_string(home.join("every_wait.kl")).unwrap();
    // The noise breaks most lists, which then get trailing commas.
    folder.write("every_wait.kl", super::properties::scatter(&source, 0, 5));
    assert_says(folder.vm(&["fmt"]), 0, "");
    let run = folder.vm(&["durable", "check", "store", "every_wait.kl"]);
    assert_eq!((run.status, &*run.stderr), (0, ""));
}
