//! The server's streamed bodies and files against curl, and against clients that stall.

use std::fs::File;
use std::io::Read;

use crate::http_server::{NEVER_MS, SOON_MS, Server};
use crate::process::Folder;

const SCRIPT: &str = r#"
    import fs;
    import http;
    import io;
    import net;
    import os;

    const PIECE = "x".repeat(1 << 16);

    pausable fn count(reader: io.Reader) -> int {
        var total = 0;
        loop {
            let size = reader.read(1 << 20).len();
            if size == 0 { return total; }
            total += size;
        }
    }

    pausable fn answer(request: http.Request, address: string) -> http.Response {
        match request.segments() {
            ["count"] => http.text(200, str(count(request.reader()))),
            ["late"] => { sleep(600); http.text(200, str(count(request.reader()))) }
            ["quiet"] => http.stream(200, [:], fn(out) { out.write("a"); sleep(600); out.write("b"); }),
            ["quiet-socket"] => http.upgrade(request, fn(socket) { sleep(600); socket.send("at last"); }),
            ["pieces", n] => http.stream(200, [:], fn(out) {
                defer { print("stream ended"); }
                for _ in 0..n.parse_int().unwrap() { out.write(PIECE); }
            }),
            ["flood"] => http.upgrade(request, fn(socket) {
                defer { print("socket ended"); }
                loop { socket.send(PIECE); }
            }),
            ["form"] => {
                let whole = request.with_whole_body();
                http.text(200, "${whole.form()} ${whole.uploads()}")
            }
            ["proxy", ..rest] => {
                let body = if request.method == "PUT" { Some(request.reader()) } else { None };
                http.open(request.method, "http://${address}/${rest.join("/")}", body: body)
            }
            ["peak"] => {
                let status = fs.read("/proc/self/status");
                http.text(200, status.split("VmHWM:")[1].split_whitespace()[0])
            }
            path => http.file(request, ".", path.join("/")),
        }
    }

    pausable fn main() {
        let listener = net.listen("127.0.0.1:0");
        print(listener.address());
        let limits = http.Limits(stall_ms: os.args()[0].parse_int().unwrap(), max_body: 0);
        http.serve(listener, fn(request) { answer(request, listener.address()) }, limits, stream_bodies: true);
    }"#;

const OPENING: &str = "HTTP/1.1\r\nconnection: upgrade\r\nupgrade: websocket\r\nsec-websocket-version: 13\r\n\
                       sec-websocket-key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n";

fn start(stall_ms: u32) -> Server {
    Server::in_folder(Folder::with("server.kl", SCRIPT), "true", stall_ms)
}

#[test]
#[cfg(target_os = "linux")]
fn large_bodies_pass_in_little_memory() {
    const BYTES: u64 = 128 << 20;
    let server = start(NEVER_MS);
    File::create(server.folder.path().join("large")).unwrap().set_len(BYTES).unwrap();
    let peak_kib = || server.curl(&["/peak"]).parse::<u64>().unwrap();
    let before = peak_kib();
    for target in ["/count", "/proxy/count"] {
        assert_eq!(server.curl(&["--upload-file", "large", target]), BYTES.to_string());
    }
    for target in ["/large", "/pieces/2048", "/proxy/large", "/proxy/pieces/2048"] {
        assert_eq!(server.curl(&["-o/dev/null", "--write-out", "%{size_download}", target]), BYTES.to_string());
    }
    assert!(peak_kib() - before < BYTES / 2 / 1024, "{before} KiB grew to {} KiB", peak_kib());
}

#[test]
fn curl_keeps_its_connection_across_streams_files_and_uploads() {
    let server = start(NEVER_MS);
    server.folder.write("a.txt", "file");
    let answers = server.curl(&["-w", " %{num_connects};", "/a.txt", "/pieces/0", "/proxy/a.txt", "/a.txt"]);
    assert_eq!(answers, "file 1; 0;file 0;file 0;");
    let answers = server.curl(&["-w", " %{num_connects};", "--data", "body", "/count", "/a.txt", "/count"]);
    assert_eq!(answers, "4 1;Method Not Allowed 0;4 0;");
}

#[test]
fn curl_resumes_a_download_and_keeps_a_copy_that_is_current() {
    let server = start(NEVER_MS);
    let content = Vec::from_iter((0..2_000_000_u32).map(|n| (n % 251) as u8));
    server.folder.write("whole", &content);
    server.curl(&["--range", "0-1234566", "--remote-time", "--output", "copy", "/whole"]);
    assert_eq!(server.curl(&["--time-cond", "copy", "--write-out", "%{http_code}", "/whole"]), "304");
    server.curl(&["--continue-at", "-", "--output", "copy", "/whole"]);
    assert!(std::fs::read(server.folder.path().join("copy")).unwrap() == content);
}

#[test]
fn curl_sends_a_multipart_form() {
    let server = start(NEVER_MS);
    server.folder.write("é \"1\".png", [0xff, b'\r', b'\n']);
    let answer = server.curl(&["--form", "title=a&b", "--form", r#"photo=@"é \"1\".png""#, "/form"]);
    let upload = r#"Upload(field: "photo", name: "é \"1\".png", content_type: "image/png", data: bytes[255, 13, 10])"#;
    assert_eq!(answer, format!(r#"["title": "a&b"] [{upload}]"#));
}

#[test]
fn a_quiet_stream_or_socket_and_a_handler_that_reads_late_are_no_stall() {
    let server = start(SOON_MS);
    let body = "x".repeat(50_000);
    let streams = [
        server.send("GET /quiet HTTP/1.1\r\nconnection: close\r\n\r\n"),
        server.send(&format!("PUT /late HTTP/1.1\r\nconnection: close\r\ncontent-length: 50000\r\n\r\n{body}")),
        server.send(&format!("GET /quiet-socket {OPENING}")),
    ];
    for (mut stream, ending) in streams.into_iter().zip(["b\r\n0\r\n\r\n", "\r\n50000", "at last"]) {
        let mut received = Vec::new();
        while !received.ends_with(ending.as_bytes()) {
            let mut byte = [0];
            stream.read_exact(&mut byte).expect(ending);
            received.extend(byte);
        }
    }
}

#[test]
fn a_client_that_stops_sending_or_reading_is_dropped() {
    let mut server = start(SOON_MS);
    assert_eq!(server.exchange("PUT /count HTTP/1.1\r\ncontent-length: 5\r\n\r\nab"), "");
    let _stream = server.send("GET /pieces/1000000000 HTTP/1.1\r\n\r\n");
    assert_eq!(server.running.line(), "stream ended");
    let _socket = server.send(&format!("GET /flood {OPENING}"));
    assert_eq!(server.running.line(), "socket ended");
}
