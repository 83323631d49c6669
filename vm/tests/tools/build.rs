//! `vm build`, and the tools that it makes.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::{Command, Stdio};

use crate::process::background::{Running, read, wait_until};
use crate::process::{Folder, Run, binary, finish};

const ECHO: &str = "import os;\nfn main() { print(os.args()); }\n";

fn build(folder: &Folder, script: &str, tool: &str) {
    let run = folder.vm(&["build", script, "-o", tool]);
    assert_eq!((run.status, &*run.stdout, &*run.stderr), (0, "", ""));
}

fn command(folder: &Folder, tool: &str) -> Command {
    let mut command = Command::new(folder.path().join(tool));
    command.current_dir("/").stdin(Stdio::null());
    command
}

fn run(folder: &Folder, tool: &str, arguments: &[&str]) -> Run {
    finish(command(folder, tool).args(arguments))
}

fn listing(folder: &Folder) -> Vec<String> {
    let entries = fs::read_dir(folder.path()).unwrap();
    let mut names = Vec::from_iter(entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()));
    names.sort();
    names
}

/// The script is a link into another folder, and reaches one file both through `..` and through a link.
fn project() -> Folder {
    let folder = Folder::with(
        "source/app/main.kl",
        "import \"../lib/ratio.kl\" as ratio;\nimport \"./alias.kl\" as alias;\nimport os;\n\
         fn main() {\n    let six: ratio.Number = alias.six();\n    print(ratio.divide(six, os.args().len()));\n}\n",
    );
    folder.write(
        "source/lib/ratio.kl",
        "import \"./six.kl\" as inner;\npub struct Number { value: int }\n\
         pub fn six() -> Number { Number(value: inner.SIX) }\n\
         pub fn divide(a: Number, b: int) -> int { a.value / b }\n",
    );
    folder.write("source/lib/six.kl", "pub const SIX = 6;\n");
    symlink("../lib/ratio.kl", folder.path().join("source/app/alias.kl")).unwrap();
    symlink("app/main.kl", folder.path().join("source/start.kl")).unwrap();
    folder
}

#[test]
fn every_argument_reaches_the_script() {
    let folder = Folder::with("echo.kl", ECHO);
    build(&folder, "echo.kl", "echo");
    let lists: [&[&str]; 7] =
        [&[], &["--help"], &["--version"], &["--dump"], &["test", "."], &["build", "-o", ""], &["--", "-e", "é"]];
    for arguments in lists {
        let run = run(&folder, "echo", arguments);
        assert_eq!((run.status, run.stdout, &*run.stderr), (0, format!("{arguments:?}\n"), ""));
    }
}

#[test]
fn a_tool_needs_no_source_and_names_places_from_the_folder_of_its_script() {
    let folder = project();
    let scripts =
        [("source/app/main.kl", "../lib/ratio.kl:4", "main.kl:6"), ("source/start.kl", "ratio.kl:4", "start.kl:6")];
    for (number, (script, ..)) in scripts.iter().enumerate() {
        build(&folder, folder.path().join(script).to_str().unwrap(), &format!("tool{number}"));
    }
    fs::remove_dir_all(folder.path().join("source")).unwrap();
    for (number, (_, inner, outer)) in scripts.iter().enumerate() {
        let tool = format!("tool{number}");
        assert_eq!(run(&folder, &tool, &["a", "b"]).stdout, "3\n");
        let Run { status, stderr, .. } = run(&folder, &tool, &[]);
        assert!(status == 1 && stderr.contains(inner) && stderr.contains(outer), "{stderr}");
        let builder = folder.path().file_name().unwrap().as_encoded_bytes();
        assert_eq!(memchr::memmem::find(&fs::read(folder.path().join(tool)).unwrap(), builder), None);
    }
}

#[test]
fn the_same_sources_give_the_same_bytes_from_anywhere() {
    let [first, second] = [project(), project()];
    build(&first, "source/app/main.kl", "one");
    build(&second, second.path().join("source/lib/../app/main.kl").to_str().unwrap(), "other");
    assert!(fs::read(first.path().join("one")).unwrap() == fs::read(second.path().join("other")).unwrap());
}

#[test]
fn a_tool_knows_the_path_and_the_name_that_it_was_run_by() {
    let script = "import flags;\nimport os;\nstruct Options { loud: bool = false }\n\
                  fn main() { print(os.script_path()); let options: Options = flags.parse(); print(options); }\n";
    let folder = Folder::with("main.kl", script);
    let bin = folder.path().join("bin");
    fs::create_dir(&bin).unwrap();
    build(&folder, "main.kl", "bin/greet");
    symlink("greet", bin.join("hello")).unwrap();
    for name in ["greet", "hello"] {
        let Run { stdout, .. } = finish(Command::new(name).env("PATH", &bin).arg("--help"));
        assert!(stdout.starts_with(&format!("{}\n", bin.join(name).display())), "{stdout}");
        assert!(stdout.contains(&format!("Usage: {name} ")), "{stdout}");
    }
}

#[test]
fn a_script_that_cannot_run_builds_nothing() {
    let folder = Folder::with("in/wrong.kl", "fn main() { nothing(); }\n");
    folder.write("in/library.kl", "pub fn one() -> int { 1 }\n");
    for script in ["in/wrong.kl", "in/library.kl", "in/missing.kl", "in"] {
        let refusal = folder.vm(&["build", script, "-o", "tool"]);
        assert_eq!(refusal.status, 2);
        assert_eq!(refusal, folder.vm(&[script]));
    }
    assert_eq!(listing(&folder), ["in"]);
}

#[test]
fn a_tool_takes_the_place_of_nothing_that_matters() {
    let main = "import \"./part\" as part;\nfn main() { print(part.ONE); }\n";
    let folder = Folder::with("main", main);
    folder.write("part", "pub const ONE = 1;\n");
    symlink("part", folder.path().join("link")).unwrap();
    assert!(Command::new("mkfifo").arg(folder.path().join("pipe")).status().unwrap().success());
    // The test uses a copy of `vm`, so that a failure does not destroy the one that the other tests run.
    assert!(Command::new("cp").arg(binary()).arg(folder.path().join("vm")).status().unwrap().success());
    let before = listing(&folder);
    for (tool, cause) in [
        ("main", "that is one of its sources"),
        ("./part", "that is one of its sources"),
        ("link", "that is one of its sources"),
        ("vm", "that is the `vm` that is running"),
        (".", "that is a folder"),
        ("pipe", "that is not a regular file"),
        ("other.kl", "that is the name of a script"),
        ("missing/tool", "there is no folder missing"),
    ] {
        let run = finish(command(&folder, "vm").current_dir(folder.path()).args(["build", "main", "-o", tool]));
        assert_eq!((run.status, run.stderr), (2, format!("error: cannot build {tool}: {cause}\n")));
    }
    assert_eq!((listing(&folder), &*read(&folder, "main")), (before, main));
}

#[test]
fn a_tool_can_be_replaced_while_it_runs() {
    let script = "import os;\npausable fn main() { print(\"up\"); os.wait_for_interrupt(); print(\"old\"); }\n";
    let folder = Folder::with("old.kl", script);
    folder.write("new.kl", ECHO);
    build(&folder, "old.kl", "tool");
    symlink("tool", folder.path().join("link")).unwrap();
    let mut old = Running::start(&folder, command(&folder, "tool"));
    wait_until(|| read(&folder, "out") == "up\n");
    build(&folder, "new.kl", "link");
    assert_eq!(run(&folder, "tool", &["new"]).stdout, "[\"new\"]\n");
    old.signal("TERM");
    assert_eq!((old.wait(), &*read(&folder, "out")), (Some(0), "up\nold\n"));
}

#[test]
fn a_damaged_tool_says_so() {
    let folder = Folder::with("echo.kl", ECHO);
    let vm_bytes = fs::metadata(binary()).unwrap().len();
    // Other programs do the damage, since a file that this process has open for writing could not be run.
    let damages = [
        "printf more >> tool".into(),
        format!("dd if=/dev/null of=tool bs=1 seek={}", vm_bytes + 20),
        format!("dd if=/dev/null of=tool bs=1 seek={}", vm_bytes - 20),
        format!("printf '#' | dd of=tool bs=1 conv=notrunc seek={}", vm_bytes + 40),
        "strip tool".into(),
    ];
    for damage in damages {
        build(&folder, "echo.kl", "tool");
        assert_eq!(finish(Command::new("sh").args(["-c", &damage]).current_dir(folder.path())).status, 0);
        let Run { status, stdout, stderr } = run(&folder, "tool", &["--help"]);
        assert!(status == 2 && stdout.is_empty() && stderr.contains("tool is damaged"), "{damage}: {stderr}");
    }
}
