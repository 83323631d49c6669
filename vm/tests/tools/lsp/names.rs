//! Hover, definitions, signatures and symbols.

use serde_json::{Value, json};

use super::editor::{CURSOR, Editor, covered, list, position};

const ITEMS: &str = "\
import http;
/// A place on the map.
struct Point<T> {
    /// To the east.
    x: T,
    y: int = 0,
}
enum Shape { Dot, Circle(radius: float) }
type Pair = (int, int);
const LIMIT = 3;
impl Point<T> {
    /// Waits for the tide.
    pausable fn wait(self, ms: int, twice: bool = false) -> T { self.x }
}
";

/// Returns the items, and a function that is still being typed.
fn with_line(line: &str) -> String {
    format!("{ITEMS}pausable fn main() {{\n    var point = Point(x: \"é😀\");\n    {line}\n    print(point);\n}}\n")
}

#[test]
fn hover_tells_the_type_the_comment_and_whether_it_may_pause() {
    let cases = [
        ("po‸int.", "var point: Point<string>", ""),
        ("(point‸)", "var point: Point<string>", ""),
        ("point.‸x", "x: string", "To the east."),
        (
            "point.wa‸it(",
            "pausable fn Point<T>.wait(self, ms: int, twice: bool = false) -> T",
            "Waits for the tide.\n\nMay pause.",
        ),
        ("point.wait(1, tw‸ice: true);", "twice: bool", ""),
        (
            "let p: Po‸int<int> =",
            "struct Point<T> {\n    /// To the east.\n    x: T,\n    y: int = 0,\n}",
            "A place on the map.",
        ),
        ("if let Shape.Cir‸cle(radius) = Shape.Dot", "Shape.Circle(radius: float)", ""),
        ("let p: Pa‸ir", "type Pair = (int, int)", ""),
        ("rows: for n in 0..3 { break ro‸ws; }", "rows:", "The label of a loop."),
        ("LIM‸IT +", "const LIMIT: int = 3", ""),
        ("let ‸late = []; late.push(1.5);", "let late: List<float>", ""),
        ("let ‸f = pausable fn(n: int) { n };", "let f: pausable fn(int) -> int", "May pause."),
        ("\"${point.x.le‸n()}\"", "fn string.len(self) -> int", "The length in bytes.\n\nDoes not pause."),
    ];
    let mut editor = Editor::new();
    for (line, signature, text) in cases {
        let hover = editor.ask("hover", &with_line(line));
        assert_eq!(hover["contents"]["value"], format!("```kl\n{signature}\n```\n\n{text}").trim(), "{line}");
    }
    let map = editor.ask("hover", &with_line("[1].ma‸p"))["contents"]["value"].to_string();
    assert_eq!(map, "null", "a method that is not called is an error");
    let map = editor.ask("hover", &with_line("[1].ma‸p("))["contents"]["value"].to_string();
    assert!(map.contains("fn List<T>.map<U>(self, ") && map.contains("May pause if `f` does."), "{map}");
    let generic = editor.ask("hover", "/// Not this.\nfn f<T>(a: ‸T) {}");
    assert_eq!(generic["contents"]["value"], "```kl\nT\n```\n\nA type parameter.");
    assert_eq!(editor.ask("hover", &with_line("// po‸int")), Value::Null);
}

/// Returns the file of a location, and its line with the covered text in brackets.
fn shown(editor: &Editor, location: &Value) -> (String, String) {
    let uri = location["uri"].as_str().unwrap();
    let (text, start) = (editor.text(uri), &location["range"]["start"]);
    let line = text.lines().nth(start["line"].as_u64().unwrap() as usize).unwrap();
    let name = covered(&text, &location["range"]);
    (uri.rsplit('/').next().unwrap().into(), line.trim().replacen(name, &format!("[{name}]"), 1))
}

#[test]
fn a_definition_may_be_in_this_file_in_another_or_in_the_library() {
    let mut editor = Editor::new();
    editor.folder.write("my lib/b.kl", "\u{feff}/* 😀 */ pub fn far() {}\r\n");
    let cases = [
        ("poi‸nt", "a.kl", "var [point] = Point(x: \"é😀\");"),
        ("Point(‸y: 1", "a.kl", "[y]: int = 0,"),
        ("let point = 1; { let point = 2; } ‸point", "a.kl", "let [point] = 1; { let point = 2; } point"),
        ("sle‸ep(", "task.kl", "pub pausable fn [sleep]("),
        ("http.g‸et(", "client.kl", "pub pausable fn [get]("),
        ("let n: Li‸st<int>", "list.kl", "impl [List]<T> {"),
    ];
    for (line, file, expected) in cases {
        let location = editor.ask("definition", &with_line(line));
        let (found, shown) = shown(&editor, &location);
        assert!(found == file && shown.starts_with(expected), "{line}: {found}: {shown}");
    }
    let location = editor.ask("definition", "import \"./my lib/b.kl\" as b;\nfn main() { b.f‸ar(); }");
    assert_eq!(
        (&location["uri"], &location["range"]["start"]["character"]),
        (&json!(editor.uri("my lib/b.kl")), &json!(16))
    );
    assert_eq!(editor.ask("definition", "import \"./my ‸lib/b.kl\" as b;")["uri"], editor.uri("my lib/b.kl"));
}

#[test]
fn a_file_of_the_library_has_no_errors_and_leads_further() {
    let mut editor = Editor::new();
    let location = editor.ask("definition", &with_line("http.g‸et("));
    let uri = location["uri"].as_str().unwrap();
    let text = editor.text(uri);
    let cursor = editor.write(uri, &text.replacen("request(\"GET\"", "‸request(\"GET\"", 1));
    assert_eq!(editor.diagnostics(uri), json!([]));
    let location = editor.request("textDocument/definition", cursor.clone()).unwrap();
    assert!(shown(&editor, &location).1.contains("fn [request]("), "{location}");
    assert_eq!(editor.rename(cursor, "other").unwrap_err(), "`request` is a part of the standard library");
}

#[test]
fn a_signature_marks_the_parameter_at_the_cursor() {
    let cases = [
        ("point.wait(‸", Some("ms: int")),
        ("point.wait(max(1, 2), ‸", Some("twice: bool = false")),
        ("point.wait([1, 2‸].len())", Some("ms: int")),
        ("Point.wait(‸)", Some("self")),
        ("Point(y: ‸", Some("y: int = 0")),
        ("print(Shape.Circle(‸))", Some("radius: float")),
        ("let f = fn(a: int, b: bool) {}; f(1, ‸", Some("bool")),
        ("print(fn() { ‸ })", None),
        ("print(1)‸", None),
    ];
    let mut editor = Editor::new();
    for (line, expected) in cases {
        let help = editor.ask("signatureHelp", &with_line(line));
        let active =
            help["activeParameter"].as_u64().map(|at| &help["signatures"][0]["parameters"][at as usize]["label"]);
        assert_eq!(active.and_then(Value::as_str), expected, "{line}: {help}");
    }
}

#[test]
fn symbols_nest_and_cover_their_declarations() {
    fn outline(text: &str, symbols: &Value) -> String {
        let symbol = |it: &Value| {
            let whole = covered(text, &it["range"]);
            assert!(whole.contains(covered(text, &it["selectionRange"])));
            let ends = format!("{}…{}", whole.split(' ').next().unwrap(), whole.chars().last().unwrap());
            format!("{} {ends}({})", it["name"].as_str().unwrap(), outline(text, &it["children"])).replace("()", "")
        };
        Vec::from_iter(list(symbols).iter().map(symbol)).join(", ")
    }
    let mut editor = Editor::new();
    let text = with_line("point.") + "test \"it works\" {}\nfn";
    let expected = "Point struct…}(x x:…T, y y:…0), Shape enum…}(Dot Dot…t, Circle Circle(radius:…t(radius radius:…t)), \
        Pair type…), LIMIT const…3, Point impl…}(wait pausable…}), main pausable…}, it works test…}";
    assert_eq!(outline(&text, &editor.ask("documentSymbol", &text)), expected);

    editor.folder.write("deep/b.kl", "fn wait_here() {}");
    let found = editor.request("workspace/symbol", json!({ "query": "WAIT" })).unwrap();
    assert_eq!(Vec::from_iter(list(&found).iter().map(|it| &it["name"])), ["wait", "wait_here"]);
}

#[test]
fn a_document_without_a_file_is_served_too() {
    let mut editor = Editor::new();
    let text = "fn f() {}\nfn g() { ‸f(); }";
    let cursor = editor.write("untitled:Untitled-1", text);
    let location = editor.request("textDocument/definition", cursor).unwrap();
    assert_eq!(
        (&location["uri"], &location["range"]["start"]),
        (&json!("untitled:Untitled-1"), &position(&text.replace(CURSOR, ""), 3))
    );
}
