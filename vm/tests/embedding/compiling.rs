//! Where source comes from, what a script may import, and the compiler's messages.

use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex};

use kl_vm::{CompileError, Compiler, Module};

use crate::runs;

fn message(error: &CompileError) -> &str {
    error.diagnostics()[0].message()
}

#[test]
fn diagnostics_are_values_and_display_with_their_source() {
    let error = Compiler::new()
        .compile("a.kl", "pub fn f() -> string {\n    \"é\" + lenght\n}\nfn g() { let length = 1; lenght }");
    let error = error.unwrap_err();
    let places: Vec<_> = error.diagnostics().iter().map(|each| each.location().unwrap()).collect();
    let places: Vec<_> = places.iter().map(|place| (place.path.as_str(), place.line, place.column)).collect();
    assert_eq!(places, [("a.kl", 2, 11), ("a.kl", 4, 26)]);
    assert!(message(&error).contains("`lenght`"));
    assert_eq!(error.diagnostics()[1].help(), ["did you mean `length`?"]);
    assert!(error.to_string().contains("2 |     \"é\" + lenght"), "{error}");
}

#[test]
fn a_file_and_its_imports_come_from_the_file_system() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().join("root.kl");
    std::fs::write(&root, "\u{feff}import \"./part.kl\" as part;\r\npub fn f() -> int { part.SEVEN }").unwrap();
    let missing = Compiler::new().compile_file(&root).unwrap_err();
    assert!(message(&missing).ends_with("part.kl: no such file"), "{missing}");

    std::fs::write(folder.path().join("part.kl"), "pub const SEVEN = 7;").unwrap();
    let run = Compiler::new().compile_file(&root).unwrap().start().unwrap();
    assert_eq!(run.call::<i64>("f", ()).unwrap(), 7);

    let text = Compiler::new().compile(&root, &std::fs::read_to_string(&root).unwrap()).unwrap_err();
    assert!(message(&text).ends_with("the host lets this script import no files"), "{text}");
    assert!(
        Compiler::new().compile_file(folder.path().join("none.kl")).unwrap_err().diagnostics()[0].location().is_none()
    );
}

#[test]
fn a_loader_is_asked_once_for_each_file_by_its_plain_path() {
    let asked = Arc::new(Mutex::new(Vec::new()));
    let log = asked.clone();
    let compiler = Compiler::new().loader(move |path: &Path| {
        log.lock().unwrap().push(path.display().to_string());
        match path.to_str().unwrap() {
            "app/main.kl" => {
                Ok(r#"import "./lib/a.kl" as a; import "./b.kl" as b; pub fn f() -> int { a.f() + b.N }"#.into())
            }
            "app/lib/a.kl" => Ok(r#"import "../b.kl" as b; pub fn f() -> int { 10 * b.N }"#.into()),
            "app/b.kl" => Ok("pub const N = 4;".into()),
            _ => Err(io::Error::other("not in the bundle")),
        }
    });
    assert_eq!(compiler.compile_file("app/main.kl").unwrap().start().unwrap().call::<i64>("f", ()).unwrap(), 44);
    assert_eq!(*asked.lock().unwrap(), ["app/main.kl", "app/lib/a.kl", "app/b.kl"]);

    let error = compiler.compile("app/text.kl", r#"import "./b.kl" as b; import "./c.kl" as c;"#).unwrap_err();
    assert_eq!(message(&error), "cannot read app/c.kl: not in the bundle");
}

#[test]
fn only_the_allowed_standard_modules_can_be_imported() {
    let compiler = Compiler::new().standard_modules(&["json", "http"]);
    for run in runs(compiler.clone(), "import json; import http; pub fn f() -> string { json.encode([1]) }") {
        assert_eq!(run.call::<String>("f", ()).unwrap(), "[1]");
    }
    for refused in ["fs", "os", "net", "io"] {
        let error = compiler.compile("a.kl", &format!("import {refused};")).unwrap_err();
        assert!(message(&error).contains("host") && message(&error).contains(refused), "{error}");
    }
    let through_a_file = compiler.loader(|_| Ok("import os;".into())).compile("a.kl", "import \"./b.kl\" as b;");
    assert_eq!(through_a_file.unwrap_err().diagnostics()[0].location().unwrap().path, "b.kl");

    let misspelt = Compiler::new().standard_modules(&["jsno"]).compile("a.kl", "").unwrap_err();
    assert_eq!(message(&misspelt), "the host allows `jsno`, but there is no such standard module");
}

#[test]
fn a_host_module_hides_a_standard_one() {
    let os = Module::new("os", "pub fn cores() -> int;").function("cores", || Ok(1000));
    for run in runs(Compiler::new().standard_modules(&[]).module(os), "import os; pub fn f() -> int { os.cores() }") {
        assert_eq!(run.call::<i64>("f", ()).unwrap(), 1000);
    }
}

#[test]
fn a_small_stack_can_compile_a_deep_script() {
    let source = format!("pub fn f() -> int {{ 0{} }}", " + 1".repeat(5000));
    let small = std::thread::Builder::new().stack_size(256 << 10);
    let result =
        small.spawn(move || Compiler::new().compile("a.kl", &source).unwrap().start().unwrap().call::<i64>("f", ()));
    assert_eq!(result.unwrap().join().unwrap().unwrap(), 5000);
}
