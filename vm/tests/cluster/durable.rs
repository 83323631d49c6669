//! Durable runs that are killed while they use a server.

use std::collections::BTreeSet;

use crate::node::{ENGINES, Node, need_server, output, script};
use crate::process::background::{Running, wait_until};
use crate::process::nats::Server;
use crate::process::{Folder, finish};

fn start(engine: &str, address: &str, body: &str) -> Node {
    Node::start_in(Folder::with("a.kl", script(body)), &["--engine", engine, "--durable", "store", "a.kl", address])
}

fn kill(node: &mut Node) {
    node.process.signal("KILL");
    node.process.wait();
}

fn resume(node: &mut Node, engine: &str) {
    let command = node.folder.command(&["--engine", engine, "durable", "resume", "store"]);
    node.process = Running::start(&node.folder, command);
}

/// Prints every job of the queue in order.
const DRAIN: &str = r#"
    let jobs: Queue<int> = link.queue("jobs");
    (spawn jobs.serve(fn(n) { print(n); }, limit: 1)).background();
    while jobs.len() > 0 { sleep(10); }"#;

#[test]
fn a_put_that_is_repeated_after_a_kill_is_stored_once() {
    need_server!();
    let server = Server::start("");
    let body = r#"
        let jobs = link.queue("jobs");
        for n in 0..3 {
            jobs.put(n);
            // The last checkpoint is the one before the put, so a resume makes that again.
            if os.env("LAST") == Some(str(n)) { os.exit(9); }
        }"#;
    let folder = Folder::with("a.kl", script(body));
    for (last, engine, status) in [("0", "jit", 9), ("0", "interp", 9), ("2", "jit", 9), ("", "interp", 0)] {
        let mut command = folder.command(&["--engine", engine, "--durable", "store", "a.kl", &server.url()]);
        let run = finish(command.env("LAST", last));
        assert_eq!(run.status, status, "{run:?}");
    }
    assert_eq!(output("jit", &server.url(), DRAIN), "0\n1\n2\n");
}

#[test]
fn kills_at_any_moment_neither_lose_nor_repeat_a_put() {
    need_server!();
    let server = Server::start("");
    let body = r#"let jobs = link.queue("jobs"); var n = 0;
        while n % 10 > 0 || !fs.exists("go") { jobs.put(n); print("put ${n}"); n += 1; }"#;
    let mut node = start("jit", &server.url(), body);
    for engine in ENGINES.repeat(4) {
        let before = node.numbers("put").len();
        wait_until(|| node.numbers("put").len() > before + 3);
        kill(&mut node);
        resume(&mut node, engine);
    }
    node.go();
    node.assert_succeeds();
    let stored = Vec::from_iter(output("jit", &server.url(), DRAIN).lines().map(|line| line.parse::<u32>().unwrap()));
    assert_eq!(stored, Vec::from_iter(node.numbers("put")));
}

#[test]
fn links_subscriptions_servers_and_workers_come_back() {
    need_server!();
    let mut server = Server::start("");
    let body = r#"
        let news: Mailbox<int> = link.subscribe("news");
        let calls = Cell.new(0);
        spawn link.serve("count", fn(_: ()) { calls.update(fn(inout calls) { calls += 1; calls }) });
        spawn link.queue("jobs", lease_ms: 3_600_000).serve(fn(n: int) {
            print("begin ${n}");
            while !fs.exists("go") { sleep(5); }
            print("done ${n}");
        });
        print("ready");
        for n in news { print("news ${n}"); }"#;
    let visit = |n: u32| {
        format!(
            r#"let calls: int = retry(fn() {{ link.call("count", ()) }}, attempts: 10);
            print(calls);
            link.publish("news", {n});
            link.queue("jobs").put({n});"#
        )
    };
    let mut node = start("jit", &server.url(), body);
    node.wait_for("ready");
    assert_eq!(output("jit", &server.url(), &visit(1)), "1\n");
    node.wait_for("news 1");
    node.wait_for("begin 1");

    // The program comes back before its server does.
    kill(&mut node);
    server.signal("TERM");
    wait_until(|| server.log().contains("Server Exiting"));
    resume(&mut node, "interp");
    server.restart();
    assert_eq!(output("jit", &server.url(), &visit(2)), "2\n");
    node.wait_for("begin 2");
    wait_until(|| {
        output("jit", &server.url(), r#"link.publish("news", 2);"#).is_empty() && node.numbers("news").len() == 2
    });

    // The job that was running at the kill is acknowledged too, long before its lease is over.
    node.go();
    output("jit", &server.url(), r#"let jobs: Queue<int> = link.queue("jobs"); while jobs.len() > 0 { sleep(5); }"#);
    wait_until(|| node.numbers("done") == BTreeSet::from([1, 2]));
    assert_eq!(node.errors(), "");
}
