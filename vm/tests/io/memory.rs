//! What connections cost in memory. Each bound is far below the cost of a copy or a buffer for each connection.
#![cfg(target_os = "linux")]

use crate::process::Folder;

/// Runs `body`, and returns the MiB by which it made the process grow while the connections in `held` are open.
fn growth(body: &str) -> i64 {
    let script = format!(
        r#"import fs; import http; import net;
        pausable fn resident_mib() -> int {{
            let line = fs.read("/proc/self/status").lines().find(fn(line) {{ line.starts_with("VmRSS") }}).unwrap();
            line.split_whitespace()[1].parse_int().unwrap() / 1024
        }}
        pausable fn main() {{
            let listener = net.listen("127.0.0.1:0");
            var held = [];
            let before = resident_mib();
            {body}
            print(resident_mib() - before);
            assert(held.len() > 0);
        }}"#
    );
    let run = Folder::with("script.kl", script).vm(&["--check-leaks", "--workers", "1", "script.kl"]);
    assert_eq!((run.status, run.stderr.as_str()), (0, ""));
    run.stdout.trim().parse().unwrap()
}

#[test]
fn responses_share_their_body() {
    let mib = growth(
        r#"let body = "x".repeat(20 << 20);
        (spawn http.serve(listener, fn(_) { http.text(200, body) })).background();
        for _ in 0..30 {
            let conn = net.connect(listener.address());
            conn.write("GET / HTTP/1.1\r\n\r\n");
            conn.read(1);
            held.push(conn);
        }"#,
    );
    assert!(mib < 200, "{mib} MiB");
}

#[test]
fn requests_share_their_body() {
    let mib = growth(
        r#"let body = "x".repeat(20 << 20);
        for _ in 0..30 {
            (spawn { try { http.post("http://${listener.address()}", body); } catch _ {} }).background();
            held.push(listener.accept());
        }"#,
    );
    assert!(mib < 200, "{mib} MiB");
}

#[test]
fn a_reader_lets_go_of_the_room_for_a_large_read() {
    let mib = growth(
        r#"let text = "x".repeat(8 << 20) + "rest";
        for _ in 0..60 {
            let (near, far) = (net.connect(listener.address()), listener.accept());
            let writing = spawn far.write(text);
            near.read_exact(8 << 20);
            writing.join();
            held.push(near);
        }"#,
    );
    assert!(mib < 200, "{mib} MiB");
}

#[test]
fn an_idle_connection_of_the_server_lets_go_of_the_room_for_an_upload() {
    let mib = growth(
        r#"(spawn http.serve(listener, fn(_) { http.text(200, "") })).background();
        let request = "POST / HTTP/1.1\r\ncontent-length: 500000\r\n\r\n" + "x".repeat(500_000);
        for _ in 0..1000 {
            let conn = net.connect(listener.address());
            conn.write(request);
            conn.read(1);
            held.push(conn);
        }"#,
    );
    assert!(mib < 70, "{mib} MiB");
}

#[test]
fn an_idle_websocket_lets_go_of_the_room_for_a_large_message() {
    let mib = growth(
        r#"let text = "x".repeat(400_000);
        (spawn http.serve(listener, fn(request) {
            http.upgrade(request, fn(socket) { while let Some(_) = socket.next() { socket.send(text); } })
        })).background();
        for _ in 0..300 {
            let socket = http.connect("ws://${listener.address()}");
            socket.send(text);
            socket.next();
            held.push(socket);
        }"#,
    );
    assert!(mib < 50, "{mib} MiB");
}
