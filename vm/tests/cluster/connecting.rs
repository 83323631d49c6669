//! Addresses, passwords, creds files and certificates, and servers that refuse.

use std::io::Write;
use std::net::TcpListener;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use nkeys::KeyPair;
use serde_json::{Value, json};

use crate::node::{ENGINES, Node, need_server, output};
use crate::process::certificates::make_certificates;
use crate::process::nats::{Server, free_port};
use crate::process::{Folder, finish};

const ATTEMPT: &str = r#"
    import cluster; import os;
    pausable fn main() {
        try {
            let link = cluster.connect(os.args()[0], os.args()[1]);
            let echo: Mailbox<string> = link.subscribe("echo");
            link.publish("echo", "connected");
            write(echo.get());
        } catch e {
            write("${e.kind}/${e.code}: ${e.message}");
        }
    }"#;

/// Returns what both engines say of an address, with `roots.pem` of the folder as their authorities.
fn attempt_in(folder: &Folder, address: &str, credentials: &str) -> String {
    folder.write("attempt.kl", ATTEMPT);
    let [jit, interp] = ENGINES.map(|engine| {
        let mut command = folder.command(&["--check-leaks", "--engine", engine, "attempt.kl", address, credentials]);
        let run = finish(command.env("SSL_CERT_FILE", "roots.pem").env_remove("SSL_CERT_DIR"));
        assert_eq!((run.status, run.stderr.as_str()), (0, ""));
        run.stdout
    });
    assert_eq!(jit, interp);
    jit
}

fn attempt(address: &str) -> String {
    attempt_in(&Folder::with("roots.pem", ""), address, "")
}

#[track_caller]
fn assert_starts(text: String, start: &str) {
    assert!(text.starts_with(start), "{text}");
}

#[test]
fn a_malformed_address_throws_value_and_keeps_its_secret() {
    for address in
        ["", "nats://", "http://host", "ws://host", "nats://host:port", "nats://a,,nats://b", "nats://host/path"]
    {
        assert_starts(attempt(address), &format!("value/: cannot connect to {address:?}: "));
    }
    for address in ["nats://ann:secret@host:port", "nats://ann:se/cret@host", "nats://ann:secret@a,nats://bo:secret@b"]
    {
        let message = attempt(address);
        assert!(
            message.starts_with("value/: cannot connect to the address: ") && !message.contains("cret"),
            "{message}"
        );
    }
}

#[test]
fn an_address_without_a_server_throws_io() {
    let address = format!("127.0.0.1:{}", free_port());
    let refused = format!("io/refused: cannot connect to nats://{address}: connection refused");
    assert_eq!(attempt(&format!("nats://ann:secret@{address}")), refused);

    let stranger = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("nats://{}", stranger.local_addr().unwrap());
    let greeter = std::thread::spawn(move || {
        for connection in stranger.incoming().take(ENGINES.len()) {
            connection.unwrap().write_all(b"220 a mail server\r\n").unwrap();
        }
    });
    assert_starts(attempt(&address), &format!("io/protocol: cannot connect to {address}: "));
    greeter.join().unwrap();
}

#[test]
fn any_one_of_several_urls_is_enough() {
    need_server!();
    let server = Server::start("");
    assert_eq!(attempt(&format!("nats://127.0.0.1:{}, 127.0.0.1:{}", free_port(), server.port)), "connected");
}

#[test]
fn a_password_or_a_token_goes_in_the_url() {
    need_server!();
    for (settings, right, wrong) in [
        (r#"authorization { user: ann, password: "p@ss, /é" }"#, "ann:p%40ss%2C%20%2Fé@", "ann:wrong@"),
        ("authorization { token: s3cret }", "s3cret@", "wrong@"),
    ] {
        let server = Server::start(settings);
        let with = |login: &str| attempt(&format!("nats://{login}127.0.0.1:{}", server.port));
        assert_eq!(with(right), "connected");
        let cause = "authorization violation: the server refuses this password, token or creds file";
        for login in [wrong, ""] {
            assert_eq!(with(login), format!("io/denied: cannot connect to {}: {cause}", server.url()));
        }
    }
}

#[test]
fn a_password_that_stops_working_is_reported() {
    need_server!();
    let mut server = Server::start("authorization { token: old }");
    let mut node = Node::start("jit", &format!("old@127.0.0.1:{}", server.port), r#"print("ready"); sleep(600_000);"#);
    node.wait_for("ready");
    let settings = std::fs::read_to_string(server.folder.path().join("server.conf")).unwrap();
    server.folder.write("server.conf", settings.replace("old", "new"));
    server.restart();
    node.wait_for(&format!("warning: cannot reconnect to {}: authorization violation\n", server.url()));
}

#[test]
fn a_forbidden_subject_is_reported() {
    need_server!();
    let permissions = r#"permissions: { publish: { deny: ["secret"] } }"#;
    let server = Server::start(&format!("authorization {{ users: [{{ user: a, password: b, {permissions} }}] }}"));
    let mut node = Node::start("interp", &format!("a:b@127.0.0.1:{}", server.port), r#"link.publish("secret", 1);"#);
    node.assert_succeeds();
    let report = "reports: Permissions Violation for Publish to \"secret\"";
    assert_eq!(node.errors(), format!("warning: {} {report}\n", server.url()));
}

fn jwt(issuer: &KeyPair, subject: &KeyPair, claims: Value) -> String {
    let encode = |value: Value| BASE64_URL_SAFE_NO_PAD.encode(value.to_string());
    let body =
        json!({"jti": "test", "iat": 1, "iss": issuer.public_key(), "sub": subject.public_key(), "nats": claims});
    let signed = format!("{}.{}", encode(json!({"typ": "JWT", "alg": "ed25519-nkey"})), encode(body));
    format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(issuer.sign(signed.as_bytes()).unwrap()))
}

#[test]
fn a_creds_file_works_however_it_was_saved() {
    need_server!();
    let (operator, account, user) = (KeyPair::new_operator(), KeyPair::new_account(), KeyPair::new_user());
    let limits = json!({"subs": -1, "data": -1, "payload": -1, "conn": -1});
    let server = Server::start_with(&format!(
        "operator: \"{}\"\nresolver: MEMORY\nresolver_preload: {{ {}: \"{}\" }}",
        jwt(&operator, &operator, json!({"type": "operator", "version": 2})),
        account.public_key(),
        jwt(&operator, &account, json!({"type": "account", "version": 2, "limits": limits})),
    ));
    let token = jwt(&account, &user, json!({"type": "user", "version": 2, "subs": -1, "data": -1, "payload": -1}));
    let creds = |key: &KeyPair| {
        let block = |name, text| format!("-----BEGIN {name}-----\n{text}\n------END {name}------\n");
        block("NATS USER JWT", token.clone()) + "\n" + &block("USER NKEY SEED", key.seed().unwrap())
    };
    let with = |text: &str| attempt_in(&Folder::with("user.creds", text), &server.url(), "user.creds");
    assert_eq!(with(&creds(&user)), "connected");
    assert_eq!(with(&format!("\u{feff}{}", creds(&user).trim_end().replace('\n', "\r\n"))), "connected");

    let cannot = format!("cannot connect to {}:", server.url());
    assert_starts(with(&creds(&KeyPair::new_user())), &format!("io/denied: {cannot} "));
    assert_starts(with("no creds"), &format!("value/: {cannot} cannot read user.creds: "));
    let missing = attempt_in(&Folder::with("other", ""), &server.url(), "user.creds");
    assert_eq!(missing, format!("io/not_found: {cannot} cannot read user.creds: no such file or directory"));
}

#[test]
fn tls_needs_a_certificate_that_fits() {
    need_server!();
    let folder = Folder::with("roots.pem", "");
    make_certificates(&folder);
    let trust = |name: &str| folder.write("roots.pem", std::fs::read(folder.path().join(name)).unwrap());
    let home = folder.path().display();
    let server = Server::start(&format!("tls {{ cert_file: \"{home}/server.pem\", key_file: \"{home}/server.key\" }}"));
    let address = format!("tls://127.0.0.1:{}", server.port);

    trust("ours.pem");
    assert_eq!(attempt_in(&folder, &address, ""), "connected");
    assert_eq!(attempt_in(&folder, &server.url(), ""), "connected");
    let misnamed = Server::start(&format!("tls {{ cert_file: \"{home}/ours.pem\", key_file: \"{home}/ours.key\" }}"));
    assert_starts(attempt_in(&folder, &format!("tls://127.0.0.1:{}", misnamed.port), ""), "io/tls: ");
    let plain = Server::start("");
    let refusal = attempt_in(&folder, &format!("tls://127.0.0.1:{}", plain.port), "");
    assert!(refusal.starts_with("io/tls: ") && refusal.ends_with("does not offer it"), "{refusal}");

    trust("other.pem");
    let refusal = attempt_in(&folder, &address, "");
    assert!(refusal.starts_with(&format!("io/tls: cannot connect to {address}: ")), "{refusal}");
    assert!(refusal.ends_with("name its certificate in SSL_CERT_FILE"), "{refusal}");
}

#[test]
fn the_limits_of_a_server_give_clear_errors() {
    need_server!();
    let tell =
        |body: &str| format!(r#"try {{ {body} }} catch e {{ write("${{e.kind}}/${{e.code}}: ${{e.message}}"); }}"#);
    let core = Server::start_with("max_payload: 1000");
    assert_eq!(
        output("jit", &core.url(), &tell(r#"link.queue("jobs").put(1);"#)),
        "io/rejected: cannot open the queue \"jobs\": the server runs without JetStream; start it with `--jetstream`"
    );
    assert_eq!(
        output("interp", &core.url(), &tell(r#"link.publish("a", "x".repeat(999));"#)),
        "value/: cannot publish to \"a\": the message has 1001 bytes, and the server's limit is 1000"
    );

    let small = Server::start_with("jetstream { store_dir: store, max_file_store: 1MB }");
    let fill = r#"let jobs = link.queue("jobs"); var stored = 0;
        defer { print(jobs.len() == stored); }
        loop { jobs.put("x".repeat(100_000)); stored += 1; }"#;
    assert_starts(
        output("jit", &small.url(), &tell(fill)),
        "true\nio/full: cannot put a job in \"jobs\": JetStream says: ",
    );
}
