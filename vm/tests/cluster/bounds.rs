//! What the module costs in memory and in threads, whatever its peers do.
#![cfg(target_os = "linux")]

use std::fs;

use crate::node::{ENGINES, Node, need_server, output};
use crate::process::Folder;
use crate::process::nats::Server;

/// Each test sends three times this much.
const MAX_GROWTH_MIB: u64 = 200;

fn peak_mib(node: &Node) -> u64 {
    let status = fs::read_to_string(format!("/proc/{}/status", node.process.0.id())).unwrap();
    let line = status.lines().find(|line| line.starts_with("VmHWM")).unwrap();
    line.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap() / 1024
}

/// Sends 600 MB. Each call comes back through the receiver's connection, so the server never has to cut that off.
const FLOOD: &str = r#"
    let text = "x".repeat(100_000);
    for n in 1..=6000 {
        link.publish("flood", text);
        if n % 100 == 0 { let _: int = link.call("ping", n, timeout_ms: 60_000); }
    }
    link.publish("end", 0);"#;

fn flooded(receive: &str) -> Node {
    let server = Server::start("");
    let body = format!(
        r#"let end: Mailbox<int> = link.subscribe("end");
        {receive}
        (spawn link.serve("ping", fn(n: int) {{ n }})).background();
        print("ready");
        end.get();
        print("flooded");
        while !fs.exists("go") {{ sleep(5); }}
        look();"#
    );
    let mut node = Node::start("jit", &server.url(), &body);
    node.wait_for("ready");
    let before = peak_mib(&node);
    output("interp", &server.url(), FLOOD);
    node.wait_for("flooded");
    assert!(peak_mib(&node) < before + MAX_GROWTH_MIB, "from {before} MiB to {}", peak_mib(&node));
    node.go();
    node.assert_succeeds();
    node
}

#[test]
fn a_slow_subscriber_counts_each_message_that_it_drops() {
    need_server!();
    let node = flooded(
        r#"let texts: Mailbox<string> = link.subscribe("flood", capacity: 10);
        let look = pausable fn() { var count = 0; while texts.get_timeout(200).is_some() { count += 1; } print("got ${count}"); };"#,
    );
    let count =
        |line: &str| -> u32 { line.split(" has dropped ").nth(1).unwrap().split(' ').next().unwrap().parse().unwrap() };
    let (dropped, got) = (node.errors().lines().map(count).sum::<u32>(), node.numbers("got").pop_first().unwrap());
    assert!(got >= 10 && got + dropped == 6000, "{got} and\n{}", node.errors());
}

#[test]
fn a_server_that_is_far_behind_drops_requests() {
    need_server!();
    let node = flooded(
        r#"let stuck = Latch.new(1);
        (spawn link.serve("flood", fn(_: string) { stuck.wait(); }, limit: 2)).background();
        sleep(100);
        let look = pausable fn() { stuck.count_down(); sleep(100); };"#,
    );
    assert!(node.errors().contains("the server of \"flood\" has dropped "), "{}", node.errors());
}

#[test]
fn a_publisher_waits_for_a_server_that_has_stopped() {
    need_server!();
    let server = Server::start("");
    let body = r#"
        print("ready");
        while !fs.exists("go") { sleep(5); }
        let text = "x".repeat(100_000);
        try { for _ in 0..6000 { timeout(500, fn() { link.publish("flood", text); }); } } catch e { print(e.kind); }
        sleep(600_000);"#;
    let mut node = Node::start("jit", &server.url(), body);
    node.wait_for("ready");
    let before = peak_mib(&node);
    server.signal("STOP");
    node.go();
    node.wait_for("timeout");
    assert!(peak_mib(&node) < before + MAX_GROWTH_MIB, "from {before} MiB to {}", peak_mib(&node));
}

const THREADS: &str = r#"
    pausable fn threads() -> List<string> {
        let name = pausable fn(id: string) { try { fs.read("/proc/self/task/${id}/comm").trim() } catch _ { "" } };
        fs.list("/proc/self/task").map(name).filter(fn(name) { name.contains("cluster") })
    }"#;

#[test]
fn only_a_real_address_starts_the_thread() {
    need_server!();
    let server = Server::start("");
    let without = format!("import fs; {THREADS} pausable fn main() {{ print(threads()); }}");
    let with = format!(
        r#"import cluster; import fs; import os; {THREADS}
        pausable fn main() {{
            cluster.connect("local").publish("subject", 1);
            print(threads());
            for address in os.args() {{ cluster.connect(address); }}
            print(threads());
        }}"#
    );
    for engine in ENGINES {
        assert_eq!(Folder::with("a.kl", &without).vm(&["--engine", engine, "a.kl"]).stdout, "[]\n");
        let addresses = [server.url(), server.url(), format!("127.0.0.1:{}", server.port)];
        let run =
            Folder::with("a.kl", &with).vm(&["--engine", engine, "a.kl", &addresses[0], &addresses[1], &addresses[2]]);
        assert_eq!(run.stdout, "[]\n[\"cluster\"]\n", "{}", run.stderr);
    }
}

#[test]
fn each_test_leaves_no_thread_and_no_job_behind() {
    need_server!();
    let server = Server::start("");
    let body = format!(
        r#"while !threads().is_empty() {{ sleep(5); }}
        let links = [cluster.connect("local"), cluster.connect("{}")];
        for link in links {{
            (spawn link.serve("echo", fn(n: int) {{ n }})).background();
            assert_eq(link.call("echo", 1), 1);
        }}
        let jobs = links[0].queue("jobs");
        jobs.put(1);
        assert_eq((jobs.len(), threads().len()), (1, 2));"#,
        server.url()
    );
    let tests = ["a", "b", "c"].map(|name| format!("test \"{name}\" {{ {body} }}")).join("\n");
    let run = Folder::with("a.kl", format!("import cluster; import fs; {THREADS} {tests}")).vm(&["test", "a.kl"]);
    assert_eq!(run.status, 0, "{}{}", run.stdout, run.stderr);
}
