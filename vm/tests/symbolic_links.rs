//! Imports in scripts that are reached by symbolic links.

mod process;

use std::fs::{self, File};
use std::os::unix::fs::symlink;

use process::{Folder, finish};

/// `bin/tool.kl` is a link to `tool/main.kl`, which imports a link to a file with an import of its own.
fn installed() -> Folder {
    let main = r#"import "./lib.kl" as lib; fn main() { print(lib.name()); } test "runs" { lib.name(); }"#;
    let folder = Folder::with("tool/main.kl", main);
    folder.write("common/lib.kl", r#"import "./inner.kl" as inner; pub fn name() -> string { inner.NAME }"#);
    folder.write("common/inner.kl", r#"pub const NAME = "real";"#);
    fs::create_dir(folder.path().join("bin")).unwrap();
    symlink("../tool/main.kl", folder.path().join("bin/tool.kl")).unwrap();
    symlink("../common/lib.kl", folder.path().join("tool/lib.kl")).unwrap();
    folder
}

#[test]
fn imports_are_found_beside_the_real_file() {
    let folder = installed();
    assert_eq!(folder.vm(&["bin/tool.kl"]).stdout, "real\n");
    assert_eq!(finish(folder.command(&["tool.kl"]).current_dir(folder.path().join("bin"))).stdout, "real\n");
    assert_eq!(folder.vm(&["check", "bin/tool.kl"]).status, 0);
    assert_eq!(folder.vm(&["test", "bin"]).stdout, "bin/tool.kl: \"runs\" ... ok\n1 passed, 0 failed\n");
    let script = File::open(folder.path().join("tool/main.kl")).unwrap();
    assert_eq!(finish(folder.command(&["/dev/stdin"]).stdin(script)).stdout, "real\n");
}

#[test]
fn a_file_beside_the_link_comes_first_unless_it_is_the_link() {
    let folder = installed();
    symlink("../tool/main.kl", folder.path().join("bin/lib.kl")).unwrap();
    assert_eq!(folder.vm(&["bin/lib.kl"]).stdout, "real\n");
    fs::remove_file(folder.path().join("bin/lib.kl")).unwrap();
    folder.write("bin/lib.kl", r#"pub fn name() -> string { "beside the link" }"#);
    assert_eq!(folder.vm(&["bin/tool.kl"]).stdout, "beside the link\n");
}

#[test]
fn a_missing_import_is_named_beside_the_real_file() {
    let folder = installed();
    fs::remove_file(folder.path().join("tool/lib.kl")).unwrap();
    assert!(folder.vm(&["bin/tool.kl"]).stderr.contains("/tool/lib.kl: no such file"));
    assert!(folder.vm(&["tool/main.kl"]).stderr.contains("cannot read tool/lib.kl: no such file"));
}
