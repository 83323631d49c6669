//! Formatting of the editor's text.

use serde_json::{Value, json};

use super::editor::{Editor, with_edits};

fn edits(editor: &mut Editor, text: &str) -> Value {
    let mut params = editor.write("a.kl", text);
    params["options"] = json!({ "tabSize": 8, "insertSpaces": false });
    editor.request("textDocument/formatting", params).unwrap()
}

#[test]
fn only_the_lines_from_the_first_change_to_the_last_are_replaced() {
    let mut editor = Editor::new();
    for line_end in ["\n", "\r\n"] {
        let text = "// é\nfn main() {\nprint(\"😀\" );\n\n\n\tprint(2);\n}\n".replace('\n', line_end);
        let expected = "// é\nfn main() {\n    print(\"😀\");\n\n    print(2);\n}\n".replace('\n', line_end);
        let found = edits(&mut editor, &text);
        assert_eq!(with_edits(&text, &found), expected);
        assert_eq!(["start", "end"].map(|end| &found[0]["range"][end]["line"]), [2, 6]);
        assert_eq!(edits(&mut editor, &expected), json!([]));
    }
}

#[test]
fn a_text_that_does_not_parse_is_left_alone() {
    assert_eq!(edits(&mut Editor::new(), "fn  main( {"), Value::Null);
}
