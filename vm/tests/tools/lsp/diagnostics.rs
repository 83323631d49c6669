//! Errors, warnings and the hints at pause sites.

use serde_json::json;

use super::editor::{Editor, covered};

const NONE: [&str; 0] = [];

#[test]
fn an_error_comes_with_its_advice_and_goes_when_it_is_mended() {
    let mut editor = Editor::new();
    let text = "fn nap() {\n    sleep(1);\n}\n";
    editor.write("a.kl", text);
    let error = &editor.diagnostics("a.kl")[0];
    assert_eq!((covered(text, &error["range"]), &error["severity"]), ("sleep(1)", &json!(1)));
    assert!(error["message"].as_str().unwrap().contains("\nhelp: write `pausable fn nap`"), "{error}");
    assert_eq!(covered(text, &error["relatedInformation"][0]["location"]["range"]), "nap");
    editor.write("a.kl", &format!("pausable {text}"));
    assert_eq!(editor.problems("a.kl"), NONE);
}

#[test]
fn warnings_are_those_of_check() {
    let mut editor = Editor::new();
    let text = "fn main() {\n    var items = [1];\n    items.push(2);\n}\n";
    editor.write("a.kl", text);
    editor.folder.write("a.kl", text);
    let warning = &editor.diagnostics("a.kl")[0];
    let message = warning["message"].as_str().unwrap().lines().next().unwrap();
    assert!(warning["severity"] == 2 && editor.folder.vm(&["check", "a.kl"]).stderr.contains(message), "{warning}");
}

#[test]
fn the_warnings_of_the_optimiser_come_at_once_in_a_small_program_and_later_in_a_large_one() {
    let text = "\
fn grow(items: List<int>, n: int) -> List<int> { var more = items; more.push(1 / n); more }
fn main() {
    var items = [];
    for n in 0..3 { try { items = grow(items, n); } catch _ { print(items); } }
}
";
    let mut editor = Editor::new();
    editor.write("a.kl", text);
    let warning = editor.problems("a.kl");
    assert!(warning[0].contains("copies the old value"), "{warning:?}");
    editor.write("a.kl", &format!("{text}{}", "// A line of comment.\n".repeat(2000)));
    assert_eq!(editor.problems("a.kl"), NONE);
    editor.notify("$/setTrace", json!({ "value": "off" }));
    assert_eq!(editor.problems("a.kl"), warning);
}

#[test]
fn the_checker_goes_on_after_a_syntax_error_and_does_not_blame_its_guesses() {
    let mut editor = Editor::new();
    editor.write(
        "a.kl",
        "fn a() {\n    let n = [1].;\n    print(n + 1);\n    absent();\n}\nfn b() -> int {\n    a();\n    \"\"\n}\n",
    );
    let expected = [
        "2 ;: expected a name or a number, found `;`",
        "4 absent: unknown name `absent`",
        "8 \"\": expected `int`, found `string`",
    ];
    assert_eq!(editor.problems("a.kl"), expected);
    editor.write("a.kl", "fn a(n: int) {\n    print(\"open);\n}\nfn b() {\n    a(true);\n}\n");
    assert_eq!(editor.problems("a.kl"), ["2 \": this string is never closed", "5 true: expected `int`, found `bool`"]);
}

#[test]
fn there_may_be_more_errors_than_a_run_shows() {
    let mut editor = Editor::new();
    editor.write("a.kl", &String::from_iter((0..60).map(|n| format!("fn f{n}() -> int {{ true }}\n"))));
    assert_eq!(editor.problems("a.kl").len(), 60);
}

#[test]
fn a_failed_import_is_one_error() {
    let mut editor = Editor::new();
    editor.write(
        "a.kl",
        "import jsn;\nimport time { nw };\nfn f(v: jsn.Value) -> int {\n    jsn.encode(nw());\n    true\n}\n",
    );
    let expected = [
        "1 jsn: there is no standard module `jsn`",
        "2 nw: the module `time` has no `nw`",
        "5 true: expected `int`, found `bool`",
    ];
    assert_eq!(editor.problems("a.kl"), expected);
}

#[test]
fn imports_are_read_from_the_editor_before_the_disk() {
    let mut editor = Editor::new();
    editor.folder.write("lib/b.kl", "import \"../new/c.kl\" as c;\npub fn saved() {}\n");
    editor.write("a.kl", "import time;\nimport \"./lib/b.kl\" as b;\nfn main() { b.unsaved(); }\n");
    let expected =
        ["2 \"./lib/b.kl\": b.kl:1 has an error: cannot read ", "3 unsaved: the module `b` has no `unsaved`"];
    let problems = editor.problems("a.kl");
    assert!(
        problems.len() == 2 && problems.iter().zip(expected).all(|(it, start)| it.starts_with(start)),
        "{problems:?}"
    );
    editor.write("new/c.kl", "pub fn never_saved() {}\n");
    editor.write("lib/b.kl", "import \"../new/c.kl\" as c;\npub fn unsaved() { c.never_saved(); }\n");
    assert_eq!(editor.problems("a.kl"), NONE);
    editor.notify("textDocument/didClose", json!({ "textDocument": { "uri": editor.uri("lib/b.kl") } }));
    assert_eq!(editor.problems("lib/b.kl"), NONE);
    assert_eq!(editor.problems("a.kl"), [expected[1]]);
}

#[test]
fn an_import_of_the_servers_own_input_is_refused() {
    let mut editor = Editor::new();
    editor.write("a.kl", "import \"/dev/stdin\" as input;\n");
    assert_eq!(editor.problems("a.kl"), ["1 \"/dev/stdin\": cannot read /dev/stdin: it is not a regular file"]);
}

#[test]
fn columns_count_utf16_units_however_the_file_was_saved() {
    let mut editor = Editor::new();
    let text = "fn f() { print(\"é😀\" + first); }\nfn g() {\n\tprint(\"😀😀\" + second);\n}";
    for saved in [text.into(), text.replace('\n', "\r\n"), text.replace('\n', "\r"), format!("\u{feff}{text}")] {
        editor.write("a.kl", &saved);
        assert_eq!(editor.problems("a.kl"), ["1 first: unknown name `first`", "3 second: unknown name `second`"]);
    }
}

#[test]
fn edits_of_ranges_are_applied_in_order() {
    let mut editor = Editor::new();
    editor.write("a.kl", "fn f() {\r\n    print(\"😀\" + 1);\r\n}\r\n");
    assert_eq!(editor.problems("a.kl").len(), 1);
    let edit = |line: u32, from: u32, to: u32, text: &str| json!({ "range": { "start": { "line": line, "character": from }, "end": { "line": line, "character": to } }, "text": text });
    let changes = [edit(1, 17, 18, "a"), edit(0, 8, 8, "\r\nlet a = \"\";")];
    editor.notify(
        "textDocument/didChange",
        json!({ "textDocument": { "uri": editor.uri("a.kl"), "version": 9 }, "contentChanges": changes }),
    );
    assert_eq!(editor.problems("a.kl"), NONE);
}

#[test]
fn a_signature_that_is_half_typed_hides_the_hints() {
    let mut editor = Editor::new();
    for result in ["", "Generator<", "List<>"] {
        let text =
            format!("fn f() -> {result} {{}}\npausable fn main() {{\n    for (a, b) in f() {{ sleep(a + b); }}\n}}\n");
        editor.write("a.kl", &text);
        assert_eq!(editor.with_hints("a.kl"), text);
    }
}

#[test]
fn each_pause_site_says_what_it_saves_even_beside_a_function_with_an_error() {
    let hinted = "\
pausable fn add(inbox: Mailbox<int>, label: string) -> int {
    let base = label.len();
    base + inbox.get()«pause saves base»
}
pausable fn drain(inbox: Mailbox<int>, step: int) {
    for n in inbox {«pause saves step, 1 temporary»
        print(n + step);
    }«tick saves step, 1 temporary»
    sleep(1)«pause saves nothing»;
}
gen fn count(first: int) -> Generator<int> {
    yield first«pause saves first»;
    yield first + 1«pause saves nothing»;
}
";
    let text = String::from_iter(hinted.split(['«', '»']).step_by(2));
    let mut editor = Editor::new();
    for rest in ["", "pausable fn broken() -> int {\n    sleep(1);\n    add(Mailbox.\n}\n"] {
        editor.write("a.kl", &format!("{text}{rest}"));
        assert_eq!(editor.with_hints("a.kl"), format!("{hinted}{rest}"));
    }
}
