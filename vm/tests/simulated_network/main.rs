//! Runs scripts with `--network simulated` and `--network faulty`.

#[path = "../process/mod.rs"]
mod process;

use std::collections::BTreeSet;
use std::fs;
use std::io::ErrorKind;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Command;

use process::{Folder, Run, finish, repository};

/// The folders of scripts that also run on the real network, where they must print the same.
const SCRIPT_FOLDERS: [&str; 7] =
    ["conformance", "network", "io/net", "io/http", "io/http_server", "io/http_streams", "io/websocket"];

const EXCLUDED_SCRIPTS: [&str; 2] = [
    // It makes a link to the file of a socket.
    "unix_sockets.kl",
    // It takes longer than all the others together.
    "large_bodies.kl",
];

fn folder_with(path: &str) -> Folder {
    Folder::with("script.kl", fs::read(repository().join(path)).unwrap())
}

fn run_seed(folder: &Folder, network: &str, seed: u64, engine: &str) -> Run {
    let seed = seed.to_string();
    let options = ["--check-leaks", "--network", network, "--seed", &seed, "--engine", engine, "script.kl"];
    finish(folder.command(&options).env("SSL_CERT_FILE", "server.pem").env_remove("SSL_CERT_DIR"))
}

fn scripts_under(folder: &Path) -> Vec<PathBuf> {
    let within = |path: PathBuf| match path.file_name().unwrap().to_str().unwrap() {
        name if name == "lib" || EXCLUDED_SCRIPTS.contains(&name) => Vec::new(),
        name if name.ends_with(".kl") => vec![path],
        _ if path.is_dir() => scripts_under(&path),
        _ => Vec::new(),
    };
    fs::read_dir(folder).unwrap().flat_map(|entry| within(entry.unwrap().path())).collect()
}

#[test]
fn scripts_print_what_they_print_on_the_real_network() {
    for path in SCRIPT_FOLDERS.iter().flat_map(|name| scripts_under(&repository().join("tests").join(name))) {
        let source = fs::read_to_string(&path).unwrap();
        let uses_network = source.contains("import net;") || source.contains("import http;");
        if !uses_network || source.contains("// error:") || source.contains("// exit:") {
            continue;
        }
        let expected = source.lines().filter_map(|line| line.split_once("// expect:"));
        let expected = Vec::from_iter(expected.map(|(_, text)| text.strip_prefix(' ').unwrap_or(text)));
        for seed in 1..=2 {
            let folder = Folder::with("script.kl", &source);
            for library in fs::read_dir(path.with_file_name("lib")).into_iter().flatten().map(Result::unwrap) {
                folder.write(&format!("lib/{}", library.file_name().display()), fs::read(library.path()).unwrap());
            }
            let run = run_seed(&folder, "simulated", seed, "interp");
            let about = format!("{} with seed {seed}\n{}", path.display(), run.stderr);
            assert_eq!((run.status, Vec::from_iter(run.stdout.lines())), (0, expected.clone()), "{about}");
        }
    }
}

#[test]
fn addresses_and_the_clock_are_simulated() {
    for name in ["addresses", "clock"] {
        let folder = folder_with(&format!("vm/tests/simulated_network/{name}.kl"));
        let run = folder.vm(&["test", "--network", "simulated", "--explore", "3", "script.kl"]);
        assert_eq!(run.status, 0, "{}{}", run.stdout, run.stderr);
    }
}

#[test]
fn a_seed_replays_on_both_engines() {
    let folder = folder_with("vm/tests/simulated_network/replay.kl");
    let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 2 -subj /CN=server \
                   -keyout server.key -out server.pem -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    let made = finish(Command::new("openssl").args(request.split_whitespace()).current_dir(folder.path()));
    assert_eq!(made.status, 0, "{}", made.stderr);
    for (network, seeds) in [("simulated", 1..=2), ("faulty", 1..=8)] {
        for seed in seeds {
            let [jit, interp] = ["jit", "interp"].map(|engine| run_seed(&folder, network, seed, engine));
            assert_eq!(jit, interp, "with --network {network} --seed {seed}");
            assert_eq!(jit.status, 0, "{}", jit.stderr);
            assert!(network == "faulty" || !jit.stdout.contains("cannot"), "{}", jit.stdout);
        }
    }
}

#[test]
fn only_a_faulty_network_has_faults_and_some_seed_has_each() {
    let folder = folder_with("vm/tests/simulated_network/echo.kl");
    let notices = |network, seed| {
        let run = run_seed(&folder, network, seed, "interp");
        assert_eq!(run.status, 0, "with seed {seed}\n{}", run.stderr);
        let mut notices = BTreeSet::from_iter(run.stdout.lines().map(str::to_owned));
        if run.stdout.contains("served\nreset") {
            notices.insert("served in vain".into());
        }
        notices
    };
    assert_eq!(Vec::from_iter(notices("simulated", 1)), ["prompt", "served"]);

    let mut unseen = vec!["delayed", "in parts", "refused", "reset", "served in vain", "held up"];
    for seed in 1..=200 {
        let seen = notices("faulty", seed);
        unseen.retain(|&notice| !seen.contains(notice));
        if unseen.is_empty() {
            return;
        }
    }
    panic!("no seed has shown {unseen:?}");
}

#[test]
fn faults_keep_their_bounds_and_change_no_byte() {
    let run =
        folder_with("vm/tests/simulated_network/echo.kl").vm(&["--network", "faulty", "--explore", "500", "script.kl"]);
    assert_eq!(run.status, 0, "{}", run.stderr);
}

#[test]
fn a_search_finds_a_payment_that_is_retried_without_a_key() {
    let folder = folder_with("examples/payment.kl");
    let search = |network, argument| folder.vm(&["--network", network, "--explore", "1000", "script.kl", argument]);
    let found = search("faulty", "keyless");
    assert!(found.status == 1 && found.stderr.contains("0 is not 30"), "{}", found.stderr);
    for run in [search("faulty", "keyed"), search("simulated", "keyless")] {
        assert_eq!(run.status, 0, "{}", run.stderr);
    }
}

#[test]
fn no_real_socket_is_opened() {
    let held = TcpListener::bind("127.0.0.1:0").unwrap();
    held.set_nonblocking(true).unwrap();
    let script = r#"
        import http;
        import net;
        import os;

        pausable fn main() {
            let address = os.args()[0];
            print(try { net.connect(address).peer() } catch e { e.code });
            print(try { http.get("http://${address}/").text() } catch e { e.code });
            print(net.listen(address).address() == address);
        }"#;
    let (folder, address) = (Folder::with("script.kl", script), held.local_addr().unwrap().to_string());
    for network in ["simulated", "faulty"] {
        let run = folder.vm(&["--network", network, "--seed", "1", "script.kl", &address]);
        assert_eq!(run.stdout, "refused\nrefused\ntrue\n", "{}", run.stderr);
    }
    assert_eq!(held.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
fn a_wait_that_no_peer_can_end_is_a_deadlock() {
    let script = r#"
        import fs;
        import net;

        pausable fn main() {
            fs.create("log").close();
            net.listen("127.0.0.1:0").accept();
        }"#;
    let run = Folder::with("script.kl", script).vm(&["--network", "simulated", "--seed", "1", "script.kl"]);
    assert_eq!(run.status, 3, "{}", run.stderr);
}
