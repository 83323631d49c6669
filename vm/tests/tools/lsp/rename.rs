//! References and renames.

use serde_json::json;

use super::editor::{CURSOR, Editor, list};

#[test]
fn a_rename_changes_the_uses_of_one_declaration_and_no_namesake() {
    // Each `@` is the old name `x`, and becomes the new one.
    let cases = [
        "fn f(‸@: int) -> int { let y = (@); { let x = 1; print(x); } print(\"x ${@:>2}\"); fn() { @ }() } // x",
        "struct P { ‸@: int }\nfn f(p: P, x: int) { print(P(@: x).@); let P(@: y) = p; var q = p; q.@ += 1; }",
        "fn f(‸@: int = 1) -> int { @ }\nfn g(x: int) { f(@: x); }",
        "enum E { A(int), B(int) }\nfn f(e: E) -> int { match e { E.A(@) | E.B(‸@) => @ } }",
        "struct S { x: int }\nimpl S { fn ‸@(self) {} }\nfn f(s: S) { s.@(); S.@(s); print(s.x); }",
        "import time as @;\nfn f(d: @.Date) { ‸@.now(); }",
        "fn ‸@() {}\nfn f() {\n    @();\n    print(1.\n}",
        "const @ = 1;\nfn f(n: int) { match n { ‸@ => print(@), _ => {} } }",
        "struct ‸@ {}\ntype T = List<@>;\nimpl @ { fn new() -> @ { @() } }",
        "fn f<@>(a: ‸@, n: List<@> = []) -> @ { let b: @ = a; fn(c: @) { c }(b) }\nfn g<x>(a: x) {}",
        "struct S<‸@> { a: @, b: List<@> = [] }\nimpl S<x> { fn f(self) -> x { self.a } }",
        "struct S<x> { a: x }\nimpl S<@> { fn f(self) -> ‸@ { self.a }\nfn g<U>(self, u: U, a: @) {} }",
        "enum E<@> { A(‸@) }\ntype Pair<x> = (x, x);",
        "type Pair<‸@> = (@, @);",
        "fn f(x: bool) { @: loop { y: while x { if x { continue ‸@; } break; } break @; } x: loop { break x; } }",
    ];
    let mut editor = Editor::new();
    for case in cases {
        let cursor = editor.write("a.kl", &case.replace('@', "x"));
        assert_eq!(editor.rename(cursor, "né").unwrap()["a.kl"], case.replace('@', "né").replace(CURSOR, ""));
    }
}

#[test]
fn a_name_that_is_both_a_field_and_a_variable_is_written_out() {
    let text = "struct P { x: int }\nfn f(p: P) -> P { let P(x) = p; P(x) }";
    let mut editor = Editor::new();
    let field = editor.write("a.kl", &text.replacen("x", "‸x", 1));
    let expected = "struct P { y: int }\nfn f(p: P) -> P { let P(y: x) = p; P(y: x) }";
    assert_eq!(editor.rename(field, "y").unwrap()["a.kl"], expected);
    let variable = editor.write("a.kl", &text.replace("P(x) }", "P(‸x) }"));
    let expected = "struct P { x: int }\nfn f(p: P) -> P { let P(x: y) = p; P(x: y) }";
    assert_eq!(editor.rename(variable, "y").unwrap()["a.kl"], expected);
}

#[test]
fn files_that_import_the_declaration_are_found_though_they_are_closed() {
    let mut editor = Editor::new();
    editor.folder.write("app/main.kl", "import \"../lib.kl\" { area };\r\nfn main() { print(\"😀\"); area(); }\r\n");
    editor.folder.write("other.kl", "import \"./lib.kl\" as lib;\nfn area() { lib.area(); }\n");
    editor.folder.write("unrelated.kl", "fn area() {}\n");
    let mut cursor = editor.write("lib.kl", "pub fn ar‸ea() {}\n");
    let renamed = editor.rename(cursor.clone(), "size").unwrap();
    assert_eq!(renamed.len(), 3);
    assert_eq!(renamed["app/main.kl"], "import \"../lib.kl\" { size };\r\nfn main() { print(\"😀\"); size(); }\r\n");
    assert_eq!(renamed["other.kl"], "import \"./lib.kl\" as lib;\nfn area() { lib.size(); }\n");
    for (with_declaration, count) in [(true, 4), (false, 3)] {
        cursor["context"] = json!({ "includeDeclaration": with_declaration });
        assert_eq!(list(&editor.request("textDocument/references", cursor.clone()).unwrap()).len(), count);
    }
    assert_eq!(list(&editor.request("textDocument/documentHighlight", cursor).unwrap()).len(), 1);
}

#[test]
fn a_rename_that_would_change_the_meaning_is_refused() {
    let clash = "would clash";
    let cases = [
        ("fn f() { let a = 1; let ‸b = 2; print(a); }", "a", clash),
        ("fn f() { let ‸a = 1; let b = 2; print(a); }", "b", clash),
        ("fn ‸f() {}\nfn g() {}", "g", clash),
        ("fn ‸f(n: int) {}\nfn g() { print(1); }", "print", clash),
        ("fn f() { match 1 { ‸a => {} } }", "Big", clash),
        ("struct S {}\nimpl S { gen fn ‸iter(self) -> Generator<int> {} }\nfn f() { for _ in S() {} }", "items", clash),
        ("struct P {}\nfn f<‸T>(a: T, b: P) {}", "P", clash),
        ("fn f<‸T, U>(a: T) {}", "U", clash),
        ("fn f() { ‸a: loop { b: loop { break a; } } }", "b", clash),
        ("fn ‸a() {}\nfn f() {\n    let z = 1 a();\n}", "b", "whether a.kl:3 has a use"),
        ("struct P { ‸x: int }\nfn f() { print(unwritten().x); }", "y", "whether a.kl:2 has a use"),
        ("fn ‸main() {}", "start", "a program starts at `main`"),
        ("fn ‸f() {}", "while", "cannot be a name"),
        ("fn ‸f() {}", "a b", "cannot be a name"),
        ("fn f() { ‸print(1); }", "show", "standard library"),
        ("import ‸time;", "clock", "write `import time as other;`"),
        ("struct S {}\nimpl S { fn f(‸self) {} }", "this", "keyword"),
        ("fn f() { ‸1; }", "one", "nothing to rename"),
    ];
    let mut editor = Editor::new();
    for (text, name, reason) in cases {
        let cursor = editor.write("a.kl", text);
        let refusal = editor.rename(cursor, name).unwrap_err();
        assert!(refusal.contains(reason), "{text}: {refusal}");
    }
}
