//! `http.serve` against curl, and against clients that misbehave.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::process::Command;
use std::thread;
use std::time::Duration;

use crate::process::{Folder, finish};
use crate::running::Running;

const SCRIPT: &str = r#"
    import http;
    import net;
    import os;

    fn endless(n: int) -> int { endless(n + 1) + 1 }

    pausable fn answer(listener: net.Listener, request: http.Request) -> http.Response {
        match request.path {
            "/large" => http.text(200, "x".repeat(32 << 20)),
            "/stop" => { listener.close(); sleep(50); http.text(200, "x".repeat(32 << 20)) }
            "/deep" => http.text(200, str(endless(0))),
            "/slow" => { sleep(600); http.text(200, "at last") }
            _ => http.text(200, "${request.method} ${request.path} ${request.body.len()};"),
        }
    }

    pausable fn main() {
        let listener = net.listen("127.0.0.1:0");
        print(listener.address());
        let limits = http.Limits(stall_ms: os.args()[0].parse_int().unwrap());
        http.serve_with(listener, limits, pausable fn(request) { answer(listener, request) });
    }"#;

/// Long enough that a connection which closes has not merely been taken for stalled.
pub(crate) const NEVER_MS: u32 = 3_600_000;
pub(crate) const SOON_MS: u32 = 200;

pub(crate) struct Server {
    pub(crate) running: Running,
    pub(crate) address: String,
    pub(crate) folder: Folder,
}

impl Server {
    fn start(stall_ms: u32) -> Server {
        Server::after("true", stall_ms)
    }

    fn after(shell_command: &str, stall_ms: u32) -> Server {
        Server::in_folder(Folder::with("server.kl", SCRIPT), shell_command, stall_ms)
    }

    /// Starts the folder's `server.kl`, which takes `stall_ms` as its argument and prints its address.
    pub(crate) fn in_folder(folder: Folder, shell_command: &str, stall_ms: u32) -> Server {
        let mut shell = Command::new("sh");
        let line = format!("{shell_command} && exec \"$0\" server.kl {stall_ms}");
        let mut running =
            Running::start(shell.args(["-c", &line, env!("CARGO_BIN_EXE_vm")]).current_dir(folder.path()));
        Server { address: running.line(), running, folder }
    }

    /// A word that starts with a slash is a path on the server.
    pub(crate) fn curl(&self, words: &[&str]) -> String {
        let mut curl = Command::new("curl");
        curl.args(["--disable", "--silent", "--show-error", "--noproxy", "*"]).current_dir(self.folder.path());
        for &word in words {
            curl.arg(if word.starts_with('/') { format!("http://{}{word}", self.address) } else { word.into() });
        }
        let run = finish(&mut curl);
        assert_eq!(run.status, 0, "{}", run.stderr);
        run.stdout
    }

    pub(crate) fn send(&self, text: &str) -> TcpStream {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        // The limit is only there to end a test that hangs.
        stream.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
        stream.write_all(text.as_bytes()).unwrap();
        stream
    }

    /// All that comes until the server closes the connection.
    pub(crate) fn exchange(&self, text: &str) -> String {
        std::io::read_to_string(self.send(text)).unwrap()
    }

    fn assert_alive(&self) {
        assert_eq!(self.curl(&["/alive"]), "GET /alive 0;");
    }
}

fn status(stream: &TcpStream) -> String {
    BufReader::new(stream).lines().next().unwrap().unwrap()
}

#[test]
fn curl_gets_two_answers_on_one_connection() {
    let answers = Server::start(NEVER_MS).curl(&["--write-out", "%{num_connects} ", "/a", "/b"]);
    assert_eq!(answers, "GET /a 0;1 GET /b 0;0 ");
}

#[test]
fn curl_sends_bodies_whole_in_chunks_and_after_asking() {
    let server = Server::start(NEVER_MS);
    server.folder.write("body", vec![b'x'; 3_000_000]);
    for header in ["Expect:", "Transfer-Encoding: chunked", "Expect: 100-continue"] {
        let answer = server.curl(&["--include", "--header", header, "--data-binary", "@body", "/up"]);
        assert!(answer.ends_with("POST /up 3000000;"), "{answer}");
        assert!(!header.contains("100") || answer.starts_with("HTTP/1.1 100 Continue"), "{answer}");
    }
}

#[test]
fn curl_gets_a_head_and_speaks_http_1_0() {
    let server = Server::start(NEVER_MS);
    let heads = server.curl(&["--head", "/a", "/a"]);
    assert!(heads.matches("content-length: 10\r\n").count() == 2 && !heads.contains("HEAD /a"), "{heads}");
    let old = server.curl(&["--http1.0", "--include", "/a"]);
    assert!(old.starts_with("HTTP/1.0 200") && old.ends_with("GET /a 0;"), "{old}");
}

#[test]
fn pipelined_requests_are_answered_in_order_after_a_half_close() {
    let (server, count) = (Server::start(NEVER_MS), 200);
    let requests = (0..count).map(|n| format!("POST /{n} HTTP/1.1\r\nhost: a\r\ncontent-length: 1\r\n\r\nx"));
    let stream = server.send(&requests.collect::<String>());
    stream.shutdown(Shutdown::Write).unwrap();
    let answers = std::io::read_to_string(stream).unwrap();
    let numbers = answers.split("POST /").skip(1).map(|rest| rest.split(' ').next().unwrap().parse::<u32>().unwrap());
    assert!(numbers.eq(0..count), "{answers}");
}

#[test]
fn a_bad_request_gets_its_status_and_the_connection_closes() {
    let server = Server::start(NEVER_MS);
    let (post, megabyte) = ("POST / HTTP/1.1\r\nhost: a\r\n", "x".repeat(1 << 20));
    let chunked = format!("{post}transfer-encoding: chunked\r\n\r\n");
    for (request, status) in [
        ("nonsense\r\n\r\n".into(), 400),
        ("\0\u{1}\u{2}".into(), 400),
        (format!("{post}content-length: 1\r\ncontent-length: 2\r\n\r\nxx"), 400),
        (format!("{post}content-length: -1\r\n\r\n"), 400),
        (format!("{chunked}zz\r\n"), 400),
        (format!("{post}long: {}\r\n\r\n", &megabyte[..64 << 10]), 431),
        (format!("{post}long: {}", megabyte.repeat(16)), 431),
        (format!("{post}{}\r\n", "a: b\r\n".repeat(1000)), 431),
        (format!("{post}content-length: {}\r\n\r\n", (64 << 20) + 1), 413),
        (format!("{post}expect: 100-continue\r\ncontent-length: 99999999999\r\n\r\n"), 413),
        (chunked.clone() + &format!("100000\r\n{megabyte}\r\n").repeat(80), 413),
    ] {
        let answer = server.exchange(&request);
        assert!(answer.starts_with(&format!("HTTP/1.1 {status} ")), "{request:.80}\n{answer}");
    }
    let near_the_limit = format!("{post}{}long: {}\r\n\r\n", "a: b\r\n".repeat(900), &megabyte[..58 << 10]);
    assert_eq!(status(&server.send(&near_the_limit)), "HTTP/1.1 200 OK");
}

#[test]
fn a_stalled_client_is_dropped_and_a_slow_handler_is_not() {
    let server = Server::start(SOON_MS);
    for request in ["", "GET / HT", "POST / HTTP/1.1\r\ncontent-length: 5\r\n\r\nab"] {
        assert_eq!(server.exchange(request), "");
    }
    assert!(server.exchange("GET /slow HTTP/1.1\r\n\r\n").ends_with("at last"));
}

#[test]
fn a_client_that_drips_a_head_or_reads_nothing_is_dropped() {
    let server = Server::start(SOON_MS);
    for request in ["GET / HTTP/1.1\r\nlong: ", "GET /large HTTP/1.1\r\n\r\n"] {
        let mut stream = server.send(request);
        let dropped = (0..6000).any(|_| {
            thread::sleep(Duration::from_millis(20));
            stream.write_all(b"x").is_err()
        });
        assert!(dropped, "{request}");
    }
}

#[test]
fn a_client_that_reads_slowly_is_not_dropped() {
    let server = Server::start(2000);
    let mut stream = server.send("GET /large HTTP/1.1\r\nconnection: close\r\n\r\n");
    let mut piece = [0; 16 << 10];
    for _ in 0..70 {
        stream.read_exact(&mut piece).unwrap();
        thread::sleep(Duration::from_millis(50));
    }
    assert!(70 * piece.len() as u64 + std::io::copy(&mut stream, &mut std::io::sink()).unwrap() > 32 << 20);
}

/// Reads a response of 32 MiB, and sends more once it has begun, which the server has no reason to read.
fn read_large_with_late_input(mut stream: TcpStream, late: &str) {
    stream.read_exact(&mut [0]).unwrap();
    stream.write_all(late.as_bytes()).unwrap();
    let (mut piece, mut total) = (vec![0; 64 << 10], 0);
    while let count @ 1.. = stream.read(&mut piece).unwrap() {
        total += count;
        // The server finishes writing while the end of the response is still in its socket.
        if total > 24 << 20 {
            thread::sleep(Duration::from_millis(1));
        }
    }
    assert!(total > 32 << 20, "{total}");
}

#[test]
fn unread_input_does_not_cut_the_last_response_short() {
    let server = Server::start(NEVER_MS);
    for late in ["\r\n", "GET / HTTP/1.1\r\n\r\n"] {
        read_large_with_late_input(server.send("GET /large HTTP/1.1\r\nconnection: close\r\n\r\n"), late);
    }
}

#[test]
fn unread_input_does_not_cut_a_response_short_when_the_server_stops() {
    let server = Server::start(NEVER_MS);
    let stream = server.send("GET /stop HTTP/1.1\r\n\r\n");
    read_large_with_late_input(stream.try_clone().unwrap(), "GET / HTTP/1.1\r\n\r\n");
    // The server does not wait for the client to close.
    assert!(server.running.finish().0.success());
}

#[test]
fn the_opening_of_http_2_gets_400() {
    assert!(Server::start(NEVER_MS).exchange("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n").starts_with("HTTP/1.1 400 "));
}

#[test]
fn a_handler_that_overflows_the_stack_gets_500_and_is_reported_with_its_trace() {
    let mut server = Server::start(NEVER_MS);
    assert_eq!(status(&server.send("GET /deep HTTP/1.1\r\n\r\n")), "HTTP/1.1 500 Internal Server Error");
    assert!(server.running.error_line().starts_with("error: the handler of GET /deep threw `stack_overflow`"));
    assert!(server.running.error_line().starts_with("  in endless at server.kl:"));
    server.assert_alive();
}

#[test]
fn the_server_outlives_a_reset() {
    let server = Server::start(NEVER_MS);
    // Closing with unread input sends a reset.
    server.send("GET /large HTTP/1.1\r\n\r\n").read_exact(&mut [0]).unwrap();
    drop(server.send("POST / HTTP/1.1\r\ncontent-length: 5\r\n\r\nab"));
    server.assert_alive();
}

#[test]
fn the_server_outlives_running_out_of_descriptors() {
    let mut server = Server::after("ulimit -n 32", NEVER_MS);
    let mut clients = Vec::from_iter((0..60).map(|_| server.send("GET / HTTP/1.1\r\n\r\n")));
    let warning = server.running.error_line();
    assert!(warning.contains(&format!("cannot accept on {}: too many open files", server.address)), "{warning}");
    let last = clients.pop().unwrap();
    drop(clients);
    assert_eq!(status(&last), "HTTP/1.1 200 OK");
    server.assert_alive();
}

#[test]
fn the_soft_limit_on_descriptors_is_raised() {
    let server = Server::after("ulimit -S -n 32", NEVER_MS);
    let clients = Vec::from_iter((0..100).map(|_| server.send("GET / HTTP/1.1\r\n\r\n")));
    for client in &clients {
        assert_eq!(status(client), "HTTP/1.1 200 OK");
    }
}
