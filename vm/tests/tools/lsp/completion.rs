//! Completion, in code that does not parse.

use serde_json::Value;

use super::editor::{CURSOR, Editor, list, with_edits};

const ITEMS: &str = "\
import json;
import \"./b.kl\" as b;
struct User { name: string, tags: List<string> = [] }
enum Role { Guest, Admin(int) }
impl User {
    fn new() -> User { User(name: \"\") }
    fn greet(self) {}
}
";

const OTHER: &str = "\
pub struct Counter { shown: int, priv hidden: int = 0 }
impl Counter { fn read(self) {} priv fn reset(self) {} }
pub fn make() -> Counter { Counter(shown: 1) }
fn private() {}
";

fn labels(completions: &Value) -> Vec<&str> {
    list(completions).iter().map(|item| item["label"].as_str().unwrap()).collect()
}

fn editor() -> Editor {
    let editor = Editor::new();
    editor.folder.write("b.kl", OTHER);
    editor
}

fn in_body(line: &str) -> String {
    format!("{ITEMS}fn main(user: User) {{\n    {{ let gone = 1; }}\n    {line}\n    let later = \"later\";\n}}\n")
}

#[test]
fn after_a_dot_come_the_members_that_may_be_used() {
    let user = "name tags greet";
    let cases = [
        ("user.‸", user),
        ("user.na‸", user),
        ("print(\"😀 ${user.‸}\");", user),
        ("print(max(1, user.‸", user),
        ("print(\"${user.‸", user),
        ("print(\"${user.name} ${user.‸\");", user),
        ("print(\"${user.‸}", user),
        ("select { let v = user.‸ }", user),
        ("spawn user.‸", user),
        ("if user.‸ {", user),
        ("for tag in user.‸", user),
        ("let n = [user].map(fn(it) { it.‸", user),
        ("match user.‸", user),
        ("[user]\n        .first()\n        .unwrap()\n        .‸", user),
        ("var all = []; all[0].‸; all.push(user);", user),
        ("User.‸", "new greet"),
        ("Role.‸", "Guest Admin"),
        ("match Role.Guest { Role.‸ }", "Guest Admin"),
        ("(1, user).‸", "0 1"),
        ("b.‸", "Counter make"),
        ("let c: b.‸", "Counter make"),
        ("b.make().‸", "shown read"),
        ("absent.‸", ""),
        ("// user.‸", ""),
        ("print(\"user.‸\");", ""),
        ("let ‸", ""),
    ];
    let mut editor = editor();
    for (line, expected) in cases {
        assert_eq!(labels(&editor.ask("completion", &in_body(line))).join(" "), expected, "{line}");
    }
}

#[test]
fn the_library_offers_what_is_public_with_its_documentation() {
    let mut editor = editor();
    for (line, name, detail) in
        [("user.tags.in‸", "insert", "fn List<T>.insert(inout self, "), ("json.‸", "encode", "fn json.encode<T>(")]
    {
        let found = editor.ask("completion", &in_body(line));
        let item = list(&found).iter().find(|item| item["label"] == name).unwrap();
        assert!(item["detail"].as_str().unwrap().starts_with(detail) && item["documentation"].is_object(), "{item}");
        assert!(!labels(&found).iter().any(|label| label.starts_with('_')));
    }
}

#[test]
fn a_bare_name_may_be_whatever_is_in_scope() {
    let cases = [
        ("let near = 1; ‸", "near user", "print User b while http", "gone later name"),
        ("User(name: \"\", ‸", "tags: user", "main", "name:"),
        ("let n: ‸", "Role User b json", "int List http", "user print while"),
    ];
    let mut editor = editor();
    for (line, first, present, absent) in cases {
        let found = editor.ask("completion", &in_body(line));
        let labels = labels(&found);
        assert!(labels.join(" ").starts_with(first), "{line}: {labels:?}");
        assert!(present.split(' ').all(|name| labels.contains(&name)), "{line}: {labels:?}");
        assert!(!absent.split(' ').any(|name| labels.contains(&name)), "{line}: {labels:?}");
    }
    assert!(labels(&editor.ask("completion", "str‸\nfn main() {}")).contains(&"struct"));
}

#[test]
fn imports_are_completed() {
    let mut editor = editor();
    editor.folder.write("lib/c.kl", "");
    let modules = editor.ask("completion", "import ‸\nfn main() {}");
    assert!(labels(&modules).contains(&"sqlite") && !labels(&modules).contains(&"print"));
    assert_eq!(labels(&editor.ask("completion", "import \"./b.kl\" { ‸\n")), ["Counter", "make"]);
    let files = editor.ask("completion", "import \"./‸\n");
    let mut files = labels(&files);
    files.sort();
    assert_eq!(files, ["b.kl", "lib/"]);
    assert_eq!(labels(&editor.ask("completion", "import \"./lib/‸\" as c;\n")), ["c.kl"]);
}

#[test]
fn a_module_that_is_chosen_gets_its_import() {
    let text = "// About.\n\n/// Starts.\nfn main() { ht‸ }\n";
    let found = editor().ask("completion", text);
    let http = list(&found).iter().find(|item| item["label"] == "http").unwrap();
    let edited = with_edits(&text.replace(CURSOR, ""), &http["additionalTextEdits"]);
    assert_eq!(edited, "// About.\n\nimport http;\n\n/// Starts.\nfn main() { ht }\n");

    let found = editor().ask("completion", "import os;\nfn main() { json.en‸ }");
    let encode = list(&found).iter().find(|item| item["label"] == "encode").unwrap();
    assert_eq!(encode["additionalTextEdits"][0]["newText"], "import json;\n");
}
