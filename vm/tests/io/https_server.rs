//! The server's TLS against curl and openssl, with certificates that openssl makes for the test.

use std::fs::File;
use std::io::Read;
use std::process::Command;

use crate::http_server::{NEVER_MS, SOON_MS, Server};
use crate::process::certificates::make_certificates;
use crate::process::{Folder, Run, finish};

const SCRIPT: &str = r#"
    import http;
    import io;
    import net;
    import os;

    pausable fn answer(request: http.Request) -> http.Response {
        match request.path {
            "/echo" => http.text(200, request.reader().read_all()),
            "/stream" => http.stream(200, [:], fn(out) { out.write("x".repeat(3 << 20) + "the end"); }),
            "/cut" => http.stream(200, [:], fn(out) { out.write("half"); throw "stop"; }),
            "/wait" => http.stream(200, [:], fn(out) { defer { print("left"); } out.write("waiting\n"); park(); }),
            "/socket" => http.upgrade(request, fn(socket) { socket.send(str(socket.next())); }),
            _ => http.text(200, "hello"),
        }
    }

    pausable fn main() {
        let listener = net.listen("127.0.0.1:0");
        print(listener.address());
        let limits = http.Limits(stall_ms: os.args()[0].parse_int().unwrap());
        http.serve(listener, answer, limits, stream_bodies: true, tls: Some(http.Tls(cert_path: "server.pem", key_path: "server.key")));
    }"#;

fn start(stall_ms: u32) -> Server {
    let folder = Folder::with("server.kl", SCRIPT);
    make_certificates(&folder);
    Server::in_folder(folder, "true", stall_ms)
}

fn curl(server: &Server, options: &[&str], path: &str) -> String {
    server.curl(&[options, &["--cacert", "ours.pem", &format!("https://{}{path}", server.address)]].concat())
}

/// Sends a request, and reads until the server closes. openssl fails unless `close_notify` comes first.
fn s_client(server: &Server, request: &str) -> Run {
    server.folder.write("request", request);
    let mut openssl = Command::new("openssl");
    openssl.args(["s_client", "-quiet", "-verify_return_error", "-CAfile", "ours.pem", "-connect", &server.address]);
    finish(openssl.current_dir(server.folder.path()).stdin(File::open(server.folder.path().join("request")).unwrap()))
}

#[test]
fn curl_sends_and_gets_large_bodies_with_either_version_of_tls() {
    let server = start(NEVER_MS);
    let body = "0123456789".repeat(200_000);
    server.folder.write("body", &body);
    for version in [["--tls-max", "1.2"], ["--tlsv1.3", "--http1.0"]] {
        assert!(curl(&server, &[&version[..], &["--data-binary", "@body"]].concat(), "/echo") == body);
        assert!(curl(&server, &version, "/stream").ends_with("xthe end"));
    }
}

#[test]
fn close_notify_ends_a_whole_response_and_never_a_cut_one() {
    let server = start(NEVER_MS);
    for (request, ending) in [("GET / HTTP/1.1\r\nconnection: close", "hello"), ("GET /stream HTTP/1.0", "xthe end")] {
        let run = s_client(&server, &format!("{request}\r\n\r\n"));
        assert!(run.status == 0 && run.stdout.ends_with(ending), "{request}: {}", run.stderr);
    }
    assert_ne!(s_client(&server, "GET /cut HTTP/1.0\r\n\r\n").status, 0);
}

#[test]
fn a_failed_handshake_or_one_that_never_ends_harms_no_other_client() {
    let server = start(NEVER_MS);
    let _stalled = [server.send(""), server.send("\x16\x03\x01\x02")];
    let mut alert = Vec::new();
    server.send("GET / HTTP/1.1\r\n\r\n").read_to_end(&mut alert).unwrap();
    assert_eq!(alert.first(), Some(&0x15));
    assert_eq!(curl(&server, &[], "/"), "hello");
}

#[test]
fn a_stalled_handshake_is_dropped() {
    let server = start(SOON_MS);
    server.send("\x16\x03\x01\x02").read_to_end(&mut Vec::new()).unwrap();
}

#[test]
fn a_websocket_works_and_a_client_that_leaves_cancels_its_stream() {
    let mut server = start(NEVER_MS);
    let client = r#"import http; import os; pausable fn main() {
        let socket = http.connect("wss://${os.args()[0]}/socket");
        socket.send("hi");
        print((socket.next(), socket.next()));
        print(http.open("GET", "https://${os.args()[0]}/wait").reader().read_line());
    }"#;
    server.folder.write("client.kl", client);
    let mut command = server.folder.command(&["client.kl", &server.address]);
    let run = finish(command.env("SSL_CERT_FILE", "ours.pem").env_remove("SSL_CERT_DIR"));
    let messages = r#"(Some(Message.Text("Some(Message.Text(\"hi\"))")), None)"#;
    assert_eq!((run.stdout, run.stderr.as_str()), (format!("{messages}\nSome(\"waiting\")\n"), ""));
    assert_eq!(server.running.line(), "left");
}

#[test]
fn serve_says_what_is_wrong_with_a_certificate_or_key() {
    let script = r#"import http; import net; import os; pausable fn main() {
        let tls = Some(http.Tls(cert_path: os.args()[0], key_path: os.args()[1]));
        let listener = net.listen("127.0.0.1:0");
        listener.close();
        try { http.serve(listener, fn(_) { http.text(200, "") }, tls: tls); } catch e { write("${e.code}: ${e.message}"); }
    }"#;
    let folder = Folder::with("a.kl", script);
    make_certificates(&folder);
    let read = |name| std::fs::read_to_string(folder.path().join(name)).unwrap();
    folder.write("both.pem", read("server.key") + &read("server.pem") + &read("ours.pem"));
    folder.write("short.pem", &read("server.pem")[..100]);
    let unusable = |text| format!("tls: cannot serve TLS with {text}");
    for (certificate, key, expected) in [
        ("both.pem", "both.pem", String::new()),
        ("missing.pem", "server.key", "not_found: cannot read missing.pem: no such file or directory".into()),
        ("server.pem", "missing.key", "not_found: cannot read missing.key: no such file or directory".into()),
        ("server.key", "server.pem", unusable("server.key: it holds no certificate in PEM form")),
        ("server.pem", "a.kl", unusable("a.kl: it holds no private key without a passphrase in PEM form")),
        ("short.pem", "server.key", unusable("short.pem: its PEM form is damaged")),
        ("server.pem", "other.key", unusable("other.key: it is not the key of the first certificate in server.pem")),
    ] {
        let run = folder.vm(&["--check-leaks", "a.kl", certificate, key]);
        assert_eq!((run.stdout, run.stderr.as_str()), (expected, ""));
    }
}
