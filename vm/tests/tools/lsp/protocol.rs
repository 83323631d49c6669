//! The life of a server, and messages that are wrong.

use std::io::Write;

use lsp_server::ErrorCode;
use serde_json::{Value, json};

use super::editor::Editor;

fn code(editor: &mut Editor, method: &str, params: Value) -> i32 {
    editor.request(method, params).unwrap_err().0
}

#[test]
fn the_status_tells_whether_there_was_a_shutdown() {
    for is_shut_down in [true, false] {
        let mut editor = Editor::new();
        if is_shut_down {
            assert_eq!(editor.request("shutdown", Value::Null), Ok(Value::Null));
            assert_eq!(code(&mut editor, "workspace/symbol", json!({ "query": "" })), ErrorCode::InvalidRequest as i32);
        }
        editor.notify("exit", Value::Null);
        assert_eq!(editor.server.wait().unwrap().code(), Some(i32::from(!is_shut_down)));
    }
}

#[test]
fn a_wrong_message_gets_an_error_and_the_server_goes_on() {
    assert_eq!(code(&mut Editor::uninitialised(), "shutdown", Value::Null), ErrorCode::ServerNotInitialized as i32);
    let mut editor = Editor::new();
    let mut cursor = editor.write("a.kl", "fn f() {}");
    editor.notify("textDocument/didChange", json!({ "textDocument": 7 }));
    editor.notify("$/cancelRequest", json!({ "id": 1 }));
    assert_eq!(code(&mut editor, "textDocument/colour", cursor.clone()), ErrorCode::MethodNotFound as i32);
    assert_eq!(code(&mut editor, "textDocument/hover", json!([])), ErrorCode::InvalidParams as i32);
    assert_eq!(code(&mut editor, "textDocument/rename", cursor.clone()), ErrorCode::InvalidParams as i32);
    cursor["position"] = json!({ "line": u32::MAX, "character": u32::MAX });
    assert_eq!(editor.request("textDocument/hover", cursor.clone()), Ok(Value::Null));
    cursor["textDocument"]["uri"] = editor.uri("absent.kl").into();
    assert_eq!(code(&mut editor, "textDocument/hover", cursor), ErrorCode::RequestFailed as i32);
}

#[test]
fn bytes_that_are_no_message_end_the_server_in_good_order() {
    let lengths = [20, (128 << 20) + 1, 1 << 50, u64::MAX].map(|length| format!("Content-Length: {length}\r\n\r\n{{"));
    let others = ["hello\r\n\r\n", "Content-Length: 2\r\n\r\n{]", "", &"a".repeat(5000)].map(String::from);
    for bytes in lengths.iter().chain(&others) {
        let mut editor = Editor::new();
        editor.server.stdin.take().unwrap().write_all(bytes.as_bytes()).unwrap();
        assert_eq!(editor.server.wait().unwrap().code(), Some(1), "{bytes:?}");
    }
}

#[test]
fn a_document_over_the_limit_gets_a_diagnostic() {
    let mut editor = Editor::new();
    editor.write("a.kl", &" ".repeat((16 << 20) + 1));
    assert!(editor.diagnostics("a.kl")[0]["message"].as_str().unwrap().contains("larger than the limit of 16 MiB"));
}
