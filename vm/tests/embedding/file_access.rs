//! A script whose host does not allow `fs` reaches no files through `cluster`, `http` or `net`.

use kl_vm::Compiler;

use crate::runs;

const SCRIPT: &str = r#"
    import cluster;
    import http;
    import net;

    pausable fn code(f: pausable fn()) -> string {
        try { f(); "allowed" } catch e { "${e.kind}/${e.code}" }
    }

    pub pausable fn attempts(folder: string) -> List<string> {
        let request = http.Request(method: "GET", path: "/", query: [:], headers: [:], body: bytes.new());
        let tls = Some(http.Tls(cert_path: "${folder}/missing", key_path: "${folder}/missing"));
        [
            code(fn() { http.file(request, folder, "page"); }),
            code(fn() { http.serve(net.listen("127.0.0.1:0"), fn(_) { http.text(200, "") }, tls: tls); }),
            code(fn() { net.listen("unix:${folder}/socket"); }),
            code(fn() { net.connect("unix:${folder}/missing"); }),
            code(fn() { cluster.connect("127.0.0.1:${net.listen("127.0.0.1:0").port()}", "${folder}/missing"); }),
        ]
    }"#;

fn assert_attempts(compiler: Compiler, expected: [&str; 5]) {
    let folder = tempfile::tempdir().unwrap();
    for run in runs(compiler, SCRIPT) {
        let codes: Vec<String> = run.call("attempts", (folder.path().to_str().unwrap(),)).unwrap();
        assert_eq!(codes, expected);
    }
}

#[test]
fn files_certificates_and_unix_sockets_are_denied_without_fs() {
    assert_attempts(Compiler::new().standard_modules(&["cluster", "http", "net"]), ["io/denied"; 5]);
}

#[test]
fn they_are_allowed_with_fs() {
    for compiler in [Compiler::new(), Compiler::new().standard_modules(&["cluster", "fs", "http", "net"])] {
        assert_attempts(compiler, ["allowed", "io/not_found", "allowed", "io/not_found", "io/not_found"]);
    }
}
