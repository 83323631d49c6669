//! `vm doc`.

use crate::process::Folder;

const SCRIPT: &str = "\
// Shapes.

/// A circle.
pub struct Circle { radius: float, priv cache: int = 0 }

impl Circle {
    /// The area.
    ///
    /// It is never negative.
    fn area(self) -> float { 0.0 }
    priv fn forget(self) {}
}

fn private() {}
";

fn doc(arguments: &[&str]) -> String {
    let run = Folder::with("shapes.kl", SCRIPT).vm(&[&["doc"], arguments].concat());
    assert_eq!((run.status, run.stderr.as_str()), (0, ""), "{arguments:?}");
    run.stdout
}

#[test]
fn a_function_has_its_signature_and_its_text() {
    let expected =
        "pausable fn http.get(url: string, headers: Map<string, string> = [:]) -> Response\n    Fetches a URL.\n";
    assert_eq!(doc(&["http.get"]), expected);
    assert_eq!(doc(&["http", "get"]), expected);
    assert_eq!(doc(&["string.len"]), "fn string.len(self) -> int\n    The length in bytes.\n");
    assert!(doc(&["assert_eq"]).starts_with("fn assert_eq<T>(") && !doc(&["assert_eq"]).contains("_source"));
}

#[test]
fn a_type_has_its_methods_and_a_bare_name_has_all_its_meanings() {
    let mailbox = doc(&["Mailbox"]);
    assert!(
        mailbox.starts_with("struct Mailbox<T>\n") && mailbox.contains("pausable fn Mailbox<T>.get(self) -> T\n"),
        "{mailbox}"
    );
    let encode = doc(&["encode"]);
    assert!(encode.contains("fn json.encode<T>(") && encode.contains("fn toml.encode<T>("), "{encode}");
}

#[test]
fn each_module_has_a_page_without_what_is_hidden() {
    let index = doc(&[]);
    let modules = index.lines().take(2).flat_map(|line| line.split_once(": ").unwrap().1.split(", "));
    for module in modules {
        let page = doc(&[module]);
        assert!(page.contains("fn ") && !page.contains("._") && !page.contains(" _s"), "{module}: {page}");
    }
}

#[test]
fn a_script_has_a_page_of_its_public_items() {
    let area = "fn Circle.area(self) -> float\n    The area.\n\n    It is never negative.\n";
    assert_eq!(
        doc(&["shapes.kl"]),
        format!("// shapes.kl\n    Shapes.\n\nstruct Circle {{\n    radius: float,\n}}\n    A circle.\n\n{area}")
    );
    assert_eq!(doc(&["shapes.kl", "area"]), area);
}

#[test]
fn an_unknown_name_gets_status_2_and_a_near_one() {
    let folder = Folder::with("a.kl", "");
    let run = folder.vm(&["doc", "json.encod"]);
    assert_eq!(
        (run.status, &*run.stderr),
        (2, "error: nothing public is named `json.encod`\nhelp: did you mean `json.encode`?\n")
    );
    let run = folder.vm(&["doc", "absent.kl"]);
    assert_eq!((run.status, &*run.stderr), (2, "error: cannot read absent.kl: no such file\n"));
}

#[test]
fn a_script_with_errors_gets_a_warning_beside_its_page() {
    let run = Folder::with("a.kl", "pub fn whole() {}\npub fn half(").vm(&["doc", "a.kl", "whole"]);
    assert!(
        run.status == 0 && run.stdout == "fn whole()\n" && run.stderr.starts_with("warning: a.kl has errors"),
        "{run:?}"
    );
}
