//! The stand-in in a search: what a faulty network finds, and what it must let pass.

use crate::node::{ENGINES, script};
use crate::process::{Folder, Run};

const ADDRESS: &str = "nats://user:secret@cluster.test";

fn search(options: &[&str], body: &str) -> Run {
    let folder = Folder::with("a.kl", script(body));
    let [jit, interp] = ENGINES.map(|engine| {
        let run = folder
            .vm(&[&["--check-leaks", "--engine", engine, "--explore", "150"], options, &["a.kl", ADDRESS]].concat());
        // The command for a replay names the engine.
        Run { stderr: run.stderr.lines().filter(|line| !line.contains(" vm --")).collect::<Vec<_>>().join("\n"), ..run }
    });
    assert_eq!(jit, interp);
    jit
}

#[track_caller]
fn assert_passes(options: &[&str], body: &str) {
    let run = search(options, body);
    assert!(run.status == 0 && run.stderr.contains("no failure in 150 seeds"), "{}", run.stderr);
}

/// Three payments, of which `charge` must make each once.
fn payments(charge: &str) -> String {
    format!(
        r#"let jobs: Queue<int> = link.queue("payments", attempts: 1);
        let (total, seen) = (Cell.new(0), Cell.new(Set.of([0])));
        let pay = fn(cents: int) {{ total.update(fn(inout total) {{ total += cents; }}); }};
        let worker = spawn jobs.serve(fn(cents) {{ {charge} }});
        defer {{ worker.cancel(); }}
        for cents in [1, 10, 100] {{ jobs.put(cents); }}
        while jobs.len() > 0 {{ sleep(10); }}
        sleep(1000);
        assert_eq((total.get(), jobs.failed()), (111, []));"#
    )
}

const IDEMPOTENT: &str = "if seen.update(fn(inout seen) { seen.add(cents) }) { pay(cents); }";

#[test]
fn a_faulty_network_finds_a_handler_that_is_not_idempotent() {
    assert_passes(&["--network", "simulated"], &payments("pay(cents);"));
    let run = search(&["--network", "faulty"], &payments("pay(cents);"));
    assert_eq!(run.status, 1);
    assert!(run.stderr.contains("of \"payments\" is given out, and again after "), "{}", run.stderr);
    assert_passes(&["--network", "faulty", "--strict"], &payments(IDEMPOTENT));
}

#[test]
fn a_faulty_network_finds_a_check_that_comes_apart_from_its_act() {
    let racy =
        "if !seen.get().contains(cents) { sleep(5); pay(cents); seen.update(fn(inout seen) { seen.add(cents); }); }";
    assert_eq!(search(&["--network", "faulty"], &payments(racy)).status, 1);
}

#[test]
fn a_faulty_network_loses_messages_and_keeps_their_order() {
    let receive = |check: &str| {
        format!(
            r#"let numbers: Mailbox<int> = link.subscribe("numbers");
            for n in 0..20 {{ link.publish("numbers", n); }}
            var got = [];
            while let Some(n) = numbers.get_timeout(600_000) {{ got.push(n); }}
            assert({check});"#
        )
    };
    assert_passes(&["--network", "simulated"], &receive("got == (0..20).to_list()"));
    assert_passes(
        &["--network", "faulty"],
        &receive("got.len() >= 18 && got.sorted() == got && Set.of(got).len() == got.len()"),
    );
    let run = search(&["--network", "faulty"], &receive("got.len() == 20"));
    assert!(run.status == 1 && run.stderr.contains("of \"numbers\" is lost"), "{}", run.stderr);
}

#[test]
fn a_call_gets_through_a_faulty_network_if_it_is_retried() {
    let call = |attempts: u32| {
        format!(
            r#"(spawn link.serve("double", fn(n: int) {{ 2 * n }})).background();
            sleep(60_000);
            for n in 0..10 {{ assert_eq(retry(fn() {{ link.call("double", n) }}, attempts: {attempts}), 2 * n); }}"#
        )
    };
    assert_passes(&["--network", "faulty"], &call(3));
    let run = search(&["--network", "faulty"], &call(1));
    assert!(run.status == 1 && run.stderr.contains("no reply within 5000 ms"), "{}", run.stderr);
}

#[test]
fn a_put_that_a_crash_repeats_is_stored_once() {
    let put = r#"let jobs = link.queue("jobs"); for n in 0..10 { jobs.put(n); } assert_eq(jobs.len(), 10);"#;
    assert_passes(&["--network", "simulated", "--crashes"], put);
    assert_passes(&["--network", "faulty", "--crashes"], &payments(IDEMPOTENT));
}

#[test]
fn servers_and_subscriptions_come_back_after_each_crash() {
    let body = r#"
        let news: Mailbox<int> = link.subscribe("news");
        (spawn link.serve("double", fn(n: int) { 2 * n })).background();
        for n in 0..5 {
            assert_eq(retry(fn() { link.call("double", n) }, attempts: 10), 2 * n);
            link.publish("news", n);
            while news.get_timeout(1000) != Some(n) { link.publish("news", n); }
        }"#;
    assert_passes(&["--network", "simulated", "--crashes"], body);
}

#[test]
fn the_stand_in_follows_the_virtual_clock_beside_a_real_network() {
    let body = r#"
        (spawn link.serve("slow", fn(n: int) { sleep(time.DAY); n })).background();
        let jobs = link.queue("jobs");
        jobs.put(1, id: "a");
        try { let _: int = link.call("slow", 1, timeout_ms: time.HOUR); } catch e { print((e.kind, time.now_ms() / time.HOUR)); }
        jobs.put(1, id: "a");
        print(jobs.len());"#;
    for engine in ENGINES {
        let run = Folder::with("a.kl", script(body)).vm(&["--engine", engine, "--seed", "1", "a.kl", "local"]);
        assert_eq!((run.status, run.stdout.as_str()), (0, "(\"timeout\", 1)\n2\n"), "{}", run.stderr);
    }
}

#[test]
fn a_message_that_can_never_come_is_a_deadlock_in_a_simulation() {
    let run = search(&["--network", "simulated"], r#"let news: Mailbox<int> = link.subscribe("news"); news.get();"#);
    assert!(run.status == 3 && run.stderr.contains("for a message in mailbox 1 (made at a.kl:4:"), "{}", run.stderr);
}
