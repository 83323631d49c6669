//! The HTTP client against Python's server, plain and over TLS with certificates that openssl makes for the test.

use std::process::Command;

use crate::process::certificates::make_certificates;
use crate::process::{Folder, finish, repository};
use crate::running::Running;

const EXERCISE: &str = r#"
    import http;
    import os;

    pausable fn code(url: string) -> string {
        try { str(http.get(url).status) } catch e { "${e.kind}/${e.code}" }
    }

    pausable fn main() {
        let base = os.args()[0];
        let first = http.get(base + "/port");
        assert_eq(first.headers["x-twice"], "a, b");
        let moved = http.get(base + "/moved");
        assert_eq((moved.text(), moved.url), ("in chunks", base + "/chunks"));
        let packed = http.get(base + "/gzip/100000");
        assert(packed.text() == "z".repeat(100_000) && !packed.headers.contains("content-encoding"));
        for codings in ["x-gzip", "gzip, gzip", "deflate/identity/gzip", "DEFLATE"] {
            let packed = http.get("${base}/packed/${codings}");
            assert(packed.text() == "plain" && !packed.headers.contains("content-encoding"));
        }
        assert_eq(http.get(base + "/packed/unknown,gzip").headers["content-encoding"], "unknown,gzip");
        assert_eq(code(base + "/packed/" + "gzip,".repeat(6)), "io/protocol");
        assert_eq(http.get(base + "/folded").headers["x-folded"], "a b");
        // All of that took one connection.
        assert_eq(http.get(base + "/port").text(), first.text());
        assert_eq(http.get(base + "/until-closed").text(), "the end");

        let large = "é0123456789".repeat(500_000);
        let echoes = join_all([large, "", "a"].map(fn(text) { spawn http.post(base, text) }));
        assert(echoes.map(fn(echo) { echo.text() }) == [large, "", "a"]);
        print([code(base + "/none"), code(base + "/short"), code(base + "/gzip/${(64 << 20) + 1}")]);
    }"#;

const GET: &str = r#"
    import http;
    import os;

    pausable fn main() {
        try { print(http.get(os.args()[0]).status); } catch e { print("${e.kind}/${e.code}: ${e.message}"); }
    }"#;

const STREAMS: &str = r#"
    import http;
    import io;
    import os;

    pausable fn main() {
        let base = os.args()[0];
        for codings in ["gzip", "deflate/identity/gzip", "DEFLATE"] {
            let packed = http.open("GET", "${base}/packed/${codings}");
            assert(packed.reader().read_all() == "plain" && !packed.headers.contains("content-encoding"));
        }
        assert_eq(http.open("GET", base + "/moved").reader().read_all(), "in chunks");
        assert_eq(http.open("GET", base + "/port").header_all("x-twice"), ["a", "b"]);
        assert(http.open("GET", base + "/feed").reader().read_line() == Some("z".repeat(70_000)));

        let large = "é0123456789".repeat(500_000);
        for headers in [[:], ["content-length": str(large.to_bytes().len())]] {
            assert(http.open("POST", base, headers, Some(io.from_text(large))).reader().read_all() == large);
        }
        for path in ["/short", "/gzip/1001"] {
            try { http.request("GET", base + path, [:], bytes.new(), max_body: 1000); } catch e { print(e.code); }
        }
    }"#;

/// Passes 300 MiB from a download to an upload, and prints the MiB by which the process has grown at its peak.
const RELAY: &str = r#"
    import fs;
    import http;
    import os;

    pausable fn peak_mib() -> int {
        let line = fs.read("/proc/self/status").lines().find(fn(line) { line.starts_with("VmHWM") }).unwrap();
        line.split_whitespace()[1].parse_int().unwrap() / 1024
    }

    pausable fn main() {
        let (base, before) = (os.args()[0], peak_mib());
        let download = http.open("GET", base + "/mebibytes/300");
        assert_eq(http.open("PUT", base, body: Some(download.reader())).reader().read_all(), str(300 << 20));
        print(peak_mib() - before);
    }"#;

/// The server, and its port.
fn peer(folder: &Folder, arguments: &[&str]) -> (Running, String) {
    let mut python = Command::new("python3");
    python.arg(repository().join("vm/tests/io/peer.py")).args(arguments).current_dir(folder.path());
    let mut running = Running::start(&mut python);
    let port = running.line();
    (running, port)
}

/// What the script prints on each engine.
fn client(folder: &Folder, roots: &str, url: &str) -> String {
    let [jit, interp] = ["jit", "interp"].map(|engine| {
        let mut command = folder.command(&["--check-leaks", "--engine", engine, "client.kl", url]);
        let run = finish(command.env("SSL_CERT_FILE", roots).env_remove("SSL_CERT_DIR"));
        assert_eq!((run.status, run.stderr.as_str()), (0, ""));
        run.stdout
    });
    assert_eq!(jit, interp);
    jit
}

const CODES: &str = "[\"404\", \"io/reset\", \"io/too_large\"]\n";

#[test]
fn plain_http() {
    let folder = Folder::with("client.kl", EXERCISE);
    let (_server, port) = peer(&folder, &[]);
    assert_eq!(client(&folder, "unused.pem", &format!("http://127.0.0.1:{port}")), CODES);
}

#[test]
fn https_with_a_trusted_certificate() {
    let folder = Folder::with("client.kl", EXERCISE);
    make_certificates(&folder);
    let (_server, port) = peer(&folder, &["server.pem", "server.key"]);
    assert_eq!(client(&folder, "ours.pem", &format!("https://127.0.0.1:{port}")), CODES);
}

#[test]
fn streamed_bodies_with_and_without_tls() {
    let folder = Folder::with("client.kl", STREAMS);
    make_certificates(&folder);
    for (scheme, files) in [("http", &[][..]), ("https", &["server.pem", "server.key"])] {
        let (_server, port) = peer(&folder, files);
        assert_eq!(client(&folder, "ours.pem", &format!("{scheme}://127.0.0.1:{port}")), "reset\ntoo_large\n");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_streamed_body_is_never_held_whole() {
    let folder = Folder::with("client.kl", RELAY);
    let (_server, port) = peer(&folder, &[]);
    let run = folder.vm(&["--check-leaks", "client.kl", &format!("http://127.0.0.1:{port}")]);
    assert_eq!((run.status, run.stderr.as_str()), (0, ""));
    assert!(run.stdout.trim().parse::<u32>().unwrap() < 40, "{} MiB", run.stdout);
}

#[test]
fn https_refuses_what_it_cannot_trust() {
    let folder = Folder::with("client.kl", GET);
    make_certificates(&folder);
    let (_server, port) = peer(&folder, &["server.pem", "server.key"]);
    for (roots, url, cause) in [
        ("other.pem", format!("https://127.0.0.1:{port}/"), "UnknownIssuer"),
        ("ours.pem", format!("https://localhost:{port}/"), "not valid for name"),
        ("missing.pem", format!("https://127.0.0.1:{port}/"), "missing.pem"),
    ] {
        let printed = client(&folder, roots, &url);
        assert!(printed.starts_with(&format!("io/tls: cannot GET {url}: ")) && printed.contains(cause), "{printed}");
    }
}

#[test]
fn https_says_what_to_do_about_a_self_signed_authority_and_that_works() {
    let folder = Folder::with("client.kl", GET);
    make_certificates(&folder);
    let (_server, port) = peer(&folder, &["ours.pem", "ours.key"]);
    let printed = client(&folder, "ours.pem", &format!("https://127.0.0.1:{port}/"));
    assert!(printed.starts_with("io/tls: ") && printed.contains("basicConstraints=CA:FALSE"), "{printed}");
    let (_server, port) = peer(&folder, &["alone.pem", "alone.key"]);
    assert_eq!(client(&folder, "alone.pem", &format!("https://127.0.0.1:{port}/")), "404\n");
}

#[test]
fn a_demand_for_a_client_certificate_is_a_fault_of_tls() {
    let folder = Folder::with("client.kl", GET);
    make_certificates(&folder);
    let (_server, port) = peer(&folder, &["server.pem", "server.key", "ours.pem"]);
    let printed = client(&folder, "ours.pem", &format!("https://127.0.0.1:{port}/"));
    assert!(printed.starts_with("io/tls: ") && printed.contains("client certificate"), "{printed}");
}

#[test]
fn https_needs_close_notify_to_end_a_body_and_sends_its_own() {
    let folder = Folder::with("client.kl", GET);
    make_certificates(&folder);
    let (mut server, port) = peer(&folder, &["server.pem", "server.key"]);
    let get = |path: &str| client(&folder, "ours.pem", &format!("https://127.0.0.1:{port}{path}"));
    assert!(get("/until-cut").starts_with("io/reset: "));
    for path in ["/farewell/close", "/farewell/keep-alive"] {
        assert_eq!(get(path), "200\n");
        assert_eq!([server.line(), server.line()], ["close_notify"; 2], "{path}");
    }
}
