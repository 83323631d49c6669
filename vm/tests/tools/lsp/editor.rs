//! Plays an editor.

use std::collections::HashMap;
use std::io::BufReader;
use std::process::{Child, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use lsp_server::{Message, Notification, Request};
use lsp_types::Url;
use serde_json::{Value, json};

use crate::process::Folder;

/// Marks the cursor in a text.
pub(super) const CURSOR: char = '‸';

/// Only there to end a test whose server hangs.
const PATIENCE: Duration = Duration::from_secs(120);

pub(super) struct Editor {
    pub(super) folder: Folder,
    pub(super) server: Child,
    messages: Receiver<Message>,
    /// The text of each open document.
    pub(super) texts: HashMap<String, String>,
    /// The latest diagnostics of each document since it was last changed.
    published: HashMap<String, Value>,
    /// Serves as the id of a request, and as the version of a document.
    counter: i32,
}

/// Returns the position of an offset, worked out apart from the server's way.
pub(super) fn position(text: &str, offset: usize) -> Value {
    let before = text[..offset].replace("\r\n", "\n").replace('\r', "\n");
    let line = before.rsplit('\n').next().unwrap();
    json!({ "line": before.matches('\n').count(), "character": line.encode_utf16().count() })
}

/// It panics if the position is not in the text.
pub(super) fn offset(text: &str, position: &Value) -> usize {
    let [line, column] = ["line", "character"].map(|key| position[key].as_u64().unwrap() as usize);
    let ends = text.match_indices(['\n', '\r']).filter(|&(at, _)| !text[at..].starts_with("\r\n"));
    let start = [0].into_iter().chain(ends.map(|(at, _)| at + 1)).nth(line).expect("the line is in the text");
    let units = Vec::from_iter(text[start..].encode_utf16().take(column));
    let before = String::from_utf16(&units).unwrap();
    assert!(units.len() == column && !before.contains(['\n', '\r']), "{position} is beyond its line");
    start + before.len()
}

pub(super) fn covered<'t>(text: &'t str, range: &Value) -> &'t str {
    &text[offset(text, &range["start"])..offset(text, &range["end"])]
}

pub(super) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub(super) fn with_edits(text: &str, edits: &Value) -> String {
    let bytes = |edit: &Value| offset(text, &edit["range"]["start"])..offset(text, &edit["range"]["end"]);
    let mut edits = Vec::from_iter(list(edits).iter().map(|edit| (bytes(edit), edit["newText"].as_str().unwrap())));
    edits.sort_by_key(|(bytes, _)| bytes.start);
    let mut edited = text.to_owned();
    for (bytes, new) in edits.into_iter().rev() {
        edited.replace_range(bytes, new);
    }
    edited
}

impl Editor {
    /// Starts a server, and tells it nothing.
    pub(super) fn uninitialised() -> Editor {
        let folder = Folder::with("notes.txt", "");
        let mut command = folder.command(&["lsp"]);
        command.env("XDG_CACHE_HOME", folder.path().join(".cache"));
        let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut output = BufReader::new(server.stdout.take().unwrap());
        let (sender, messages) = mpsc::channel();
        std::thread::spawn(move || {
            while let Ok(Some(message)) = Message::read(&mut output) {
                _ = sender.send(message);
            }
        });
        Editor { folder, server, messages, texts: HashMap::new(), published: HashMap::new(), counter: 0 }
    }

    pub(super) fn new() -> Editor {
        let mut editor = Editor::uninitialised();
        editor.request("initialize", json!({ "capabilities": {}, "rootUri": editor.uri("") })).unwrap();
        editor.notify("initialized", json!({}));
        editor
    }

    pub(super) fn uri(&self, name: &str) -> String {
        let file = || Url::from_file_path(self.folder.path().canonicalize().unwrap().join(name)).unwrap().into();
        if name.contains(':') { name.into() } else { file() }
    }

    /// Returns the text of a document, whether or not it is open.
    pub(super) fn text(&self, uri: &str) -> String {
        let saved = || std::fs::read_to_string(Url::parse(uri).unwrap().to_file_path().unwrap()).unwrap();
        self.texts.get(uri).cloned().unwrap_or_else(saved)
    }

    pub(super) fn notify(&mut self, method: &str, params: Value) {
        self.published.clear();
        Message::from(Notification { method: method.into(), params })
            .write(self.server.stdin.as_mut().unwrap())
            .unwrap();
    }

    /// An error is its code and its message.
    pub(super) fn request(&mut self, method: &str, params: Value) -> Result<Value, (i32, String)> {
        self.counter += 1;
        let request = Request { id: self.counter.into(), method: method.into(), params };
        Message::from(request).write(self.server.stdin.as_mut().unwrap()).unwrap();
        loop {
            if let Message::Response(response) = self.receive() {
                assert_eq!(response.id, self.counter.into());
                return response.response_result.map_err(|error| (error.code, error.message));
            }
        }
    }

    fn receive(&mut self) -> Message {
        let message = self.messages.recv_timeout(PATIENCE).expect("the server has died or hangs");
        if let Message::Notification(Notification { params, .. }) = &message {
            self.published.insert(params["uri"].as_str().unwrap().into(), params["diagnostics"].clone());
        }
        message
    }

    /// Opens a document or replaces its text, without saving it. Returns the parameters that name its cursor.
    pub(super) fn write(&mut self, name: &str, marked: &str) -> Value {
        let (uri, text) = (self.uri(name), marked.replace(CURSOR, ""));
        // What the server has published of earlier texts comes before this answer.
        _ = self.request("flush", Value::Null);
        let document = json!({ "uri": uri, "languageId": "kl", "version": self.counter, "text": text });
        match self.texts.insert(uri.clone(), text.clone()) {
            None => self.notify("textDocument/didOpen", json!({ "textDocument": document })),
            Some(_) => {
                self.notify(
                    "textDocument/didChange",
                    json!({ "textDocument": document, "contentChanges": [{ "text": text }] }),
                );
            }
        }
        json!({ "textDocument": { "uri": uri }, "position": position(&text, marked.find(CURSOR).unwrap_or(0)) })
    }

    /// Writes `a.kl`, and makes a request at its cursor.
    pub(super) fn ask(&mut self, method: &str, marked: &str) -> Value {
        let cursor = self.write("a.kl", marked);
        self.request(&format!("textDocument/{method}"), cursor).unwrap()
    }

    /// Waits for the diagnostics that follow the latest notification.
    pub(super) fn diagnostics(&mut self, name: &str) -> Value {
        let uri = self.uri(name);
        while !self.published.contains_key(&uri) {
            self.receive();
        }
        self.published[&uri].clone()
    }

    /// Returns each diagnostic as its line, the text that it covers, and the first line of its message.
    pub(super) fn problems(&mut self, name: &str) -> Vec<String> {
        let diagnostics = self.diagnostics(name);
        let problem = |it: &Value| {
            let (range, message) = (&it["range"], it["message"].as_str().unwrap().lines().next().unwrap());
            let line = range["start"]["line"].as_u64().unwrap() + 1;
            format!("{line} {}: {message}", covered(&self.text(&self.uri(name)), range))
        };
        list(&diagnostics).iter().map(problem).collect()
    }

    /// Returns the text of a document, with the label of each hint in its place.
    pub(super) fn with_hints(&mut self, name: &str) -> String {
        let (uri, text) = (self.uri(name), self.text(&self.uri(name)));
        let range = json!({ "start": position(&text, 0), "end": position(&text, text.len()) });
        let hints = self.request("textDocument/inlayHint", json!({ "textDocument": { "uri": uri }, "range": range }));
        let edit = |hint: &Value| {
            let (at, label) = (&hint["position"], hint["label"].as_str().unwrap());
            json!({ "range": { "start": at, "end": at }, "newText": format!("«{label}»") })
        };
        with_edits(&text, &list(&hints.unwrap()).iter().map(edit).collect())
    }

    /// Returns the text of each file that a rename changes, by its name.
    pub(super) fn rename(&mut self, mut cursor: Value, name: &str) -> Result<HashMap<String, String>, String> {
        cursor["newName"] = name.into();
        let edit = self.request("textDocument/rename", cursor).map_err(|(_, message)| message)?;
        let changed = |(uri, edits): (&String, &Value)| {
            (uri.replace(&(self.uri("") + "/"), ""), with_edits(&self.text(uri), edits))
        };
        Ok(edit["changes"].as_object().unwrap().iter().map(changed).collect())
    }
}

impl Drop for Editor {
    fn drop(&mut self) {
        _ = self.server.kill();
        _ = self.server.wait();
    }
}
