//! WebSocket against Python's `websockets` package, as client and as server, plain and over TLS.

use std::process::Command;

use crate::process::certificates::make_certificates;
use crate::process::optional::python_with;
use crate::process::{Folder, finish, repository};
use crate::running::Running;

const CLIENT: &str = r#"
    import http { Message };
    import os;

    pausable fn failure(f: pausable fn() -> Option<Message>) -> string {
        try { str(f()) } catch e { "${e.kind}/${e.code}" }
    }

    pausable fn main() {
        let base = os.args()[0];
        let echo = http.connect(base + "/private", headers: ["authorization": "Bearer token"]);
        for text in ["", "héllo", "x".repeat(70_000), "y".repeat(16 << 20)] {
            echo.send(text);
            echo.send_bytes(text.to_bytes());
            assert(echo.next() == Some(Message.Text(text)) && echo.next() == Some(Message.Binary(text.to_bytes())));
        }
        let parts = http.connect(base + "/fragments");
        print((parts.next(), parts.next(), parts.close_status()));
        print(http.connect(base + "/ping").next());
        print(failure(fn() { http.connect(base + "/too-large").next() }));
        let aborted = http.connect(base + "/abort");
        aborted.send("");
        print(failure(fn() { aborted.next() }));
        try { http.connect(base + "/private"); } catch e { print((e.code, e.message.contains("401"))); }

        // The program ends directly after this close.
        let last = http.connect(base + "/report");
        last.send("z".repeat(8 << 20));
        last.close();
    }"#;

const CLIENT_OUTPUT: &str = r#"(Some(Message.Text("in three parts")), None, Some((4001, "done")))
Some(Message.Text("answered"))
io/too_large
io/reset
("rejected", true)
"#;

const SERVER: &str = r#"
    import http { Message };
    import net;
    import os;

    pausable fn echo(socket: http.Socket) {
        while let Some(message) = socket.next() {
            match message {
                Message.Text("leave") => return,
                Message.Text("throw") => throw "on request",
                Message.Text(text) => socket.send(text),
                Message.Binary(data) => socket.send_bytes(data),
            }
        }
    }

    pausable fn main() {
        let listener = net.listen("127.0.0.1:0");
        let tls = if os.args() == ["wss"] { Some(http.Tls(cert_path: "server.pem", key_path: "server.key")) } else { None };
        print(listener.port());
        http.serve(listener, fn(request) { http.upgrade(request, echo) }, tls: tls);
    }"#;

/// Returns the command that runs the peer, or says that the test is skipped.
fn peer(test: &str, folder: &Folder) -> Option<Command> {
    let probe = "import websockets.version as it; assert int(it.version.split('.')[0]) >= 15";
    let mut python = python_with(test, probe, "'websockets>=15'")?;
    python.arg(repository().join("vm/tests/io/websocket_peer.py")).current_dir(folder.path());
    Some(python)
}

fn exercise_client(scheme: &str, engine: &str, files: &[&str]) {
    let folder = Folder::with("client.kl", CLIENT);
    let Some(mut python) = peer(&format!("the {scheme} client"), &folder) else { return };
    make_certificates(&folder);
    let mut server = Running::start(python.arg("serve").args(files));
    let url = format!("{scheme}://127.0.0.1:{}", server.line());
    let mut command = folder.command(&["--check-leaks", "--engine", engine, "client.kl", &url]);
    let run = finish(command.env("SSL_CERT_FILE", "ours.pem").env_remove("SSL_CERT_DIR"));
    assert_eq!((run.status, run.stderr.as_str(), run.stdout.as_str()), (0, "", CLIENT_OUTPUT));
    let mut reports = [server.line(), server.line(), server.line()];
    reports.sort();
    assert_eq!(reports, ["1000", "1009", "[8388608]"]);
}

fn exercise_server(scheme: &str, engine: &str, authority: &[&str]) {
    let folder = Folder::with("server.kl", SERVER);
    let Some(mut python) = peer(&format!("the {scheme} server"), &folder) else { return };
    make_certificates(&folder);
    let mut server = Running::start(&mut folder.command(&["--engine", engine, "server.kl", scheme]));
    let run = finish(python.arg("connect").arg(format!("{scheme}://127.0.0.1:{}", server.line())).args(authority));
    assert_eq!((run.status, run.stderr.as_str(), run.stdout.as_str()), (0, "", "in parts\n1000\n1000\n1011\n1009\n"));
    assert!(server.error_line().contains("on request"));
}

#[test]
fn the_client() {
    exercise_client("ws", "interp", &[]);
}

#[test]
fn the_client_over_tls() {
    exercise_client("wss", "jit", &["server.pem", "server.key"]);
}

#[test]
fn the_server() {
    exercise_server("ws", "jit", &[]);
}

#[test]
fn the_server_over_tls() {
    exercise_server("wss", "interp", &["ours.pem"]);
}
