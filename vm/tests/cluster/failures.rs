//! Workers and servers that die. No job that has been stored is lost.

use std::collections::BTreeSet;
use std::fs;
use std::time::Duration;

use crate::node::{ENGINES, Node, need_server, output, run};
use crate::process::background::wait_until;
use crate::process::nats::Server;
use crate::process::{Folder, repository};

const OPEN: &str = r#"let jobs: Queue<int> = link.queue("jobs", attempts: 3, lease_ms: 1000);"#;
const UNTIL_DONE: &str = "while jobs.len() > 0 { sleep(20); } print(jobs.failed());";

fn start_worker(engine: &str, address: &str, job_ms: u32) -> Node {
    let serve =
        format!(r#"jobs.serve(fn(n) {{ print("begin ${{n}}"); sleep({job_ms}); print("done ${{n}}"); }}, limit: 4);"#);
    Node::start(engine, address, &format!("{OPEN} {serve}"))
}

/// Puts jobs until it is told to go on, then a hundred more, and waits until all are done.
fn start_producer(engine: &str, address: &str) -> Node {
    let body = r#"
        var (n, left) = (0, 100);
        while left > 0 {
            jobs.put(n);
            print("put ${n}");
            n += 1;
            if fs.exists("go") { left -= 1; } else { sleep(1); }
        }"#;
    Node::start(engine, address, &format!("{OPEN} {body} {UNTIL_DONE}"))
}

fn assert_all_done(producer: &mut Node, workers: &[&Node]) {
    producer.assert_succeeds();
    assert!(producer.output().ends_with("\n[]\n"), "{}", producer.output());
    let done = || BTreeSet::from_iter(workers.iter().flat_map(|worker| worker.numbers("done")));
    wait_until(|| done() == producer.numbers("put"));
}

#[test]
fn the_jobs_of_a_killed_worker_go_to_another() {
    need_server!();
    let server = Server::start("");
    output("jit", &server.url(), &format!("{OPEN} for n in 0..20 {{ jobs.put(n); }}"));
    let doomed = start_worker("jit", &server.url(), 600_000);
    wait_until(|| doomed.numbers("begin").len() == 4);
    let other = start_worker("interp", &server.url(), 0);
    wait_until(|| other.numbers("done").len() == 16);
    assert!(other.numbers("done").is_disjoint(&doomed.numbers("begin")));
    drop(doomed);
    assert_eq!(output("interp", &server.url(), &format!("{OPEN} {UNTIL_DONE}")), "[]\n");
    wait_until(|| other.numbers("done") == BTreeSet::from_iter(0..20));
}

#[test]
fn a_job_that_kills_each_worker_is_given_up_on() {
    need_server!();
    let server = Server::start("");
    let open = r#"let jobs: Queue<int> = link.queue("jobs", attempts: 2, lease_ms: 100);"#;
    // With room for more, a worker would leave a request behind, over which NATS 2.9 can miscount the deliveries.
    let work = format!("{open} (spawn jobs.serve(fn(n) {{ os.exit(n); }}, limit: 1)).background(); {UNTIL_DONE}");
    output("jit", &server.url(), &format!("{open} jobs.put(9);"));
    for engine in ENGINES {
        assert_eq!(run(engine, &server.url(), &work).status, 9);
    }
    let error = r#"Error(kind: "lease", message: "the worker of attempt 2 has died or been cut off", code: "")"#;
    assert_eq!(output("jit", &server.url(), &work), format!("[Failed(text: \"9\", error: {error})]\n"));
}

#[test]
fn a_worker_that_ends_in_good_order_hands_its_jobs_back() {
    need_server!();
    let server = Server::start("");
    let open = r#"let jobs: Queue<int> = link.queue("jobs", attempts: 1, lease_ms: 3_600_000);"#;
    output("jit", &server.url(), &format!("{open} for n in 0..3 {{ jobs.put(n); }}"));
    let begin = "let begun = Mailbox.new();
        (spawn jobs.serve(fn(n) { begun.put(n); park(); })).background();
        print(begun.get() + begun.get() + begun.get());";
    for engine in ENGINES.repeat(2) {
        assert_eq!(output(engine, &server.url(), &format!("{open} {begin}")), "3\n");
    }
}

#[test]
fn everything_goes_on_after_the_server_is_killed() {
    need_server!();
    let mut server = Server::start("");
    let mut worker = start_worker("jit", &server.url(), 2);
    let mut producer = start_producer("interp", &server.url());
    let mut echo = Node::start(
        "jit",
        &server.url(),
        r#"let news: Mailbox<string> = link.subscribe("news");
        spawn link.serve("double", fn(n: int) { 2 * n });
        print("ready");
        for text in news { print(text); }"#,
    );
    echo.wait_for("ready");
    worker.wait_for("done 50\n");
    server.kill();
    worker.wait_for("is lost; the link keeps trying to reconnect");
    server.restart();
    producer.go();
    assert_all_done(&mut producer, &[&worker]);
    let ask = r#"let four: int = retry(fn() { link.call("double", 2) }, attempts: 8); link.publish("news", "${four} again");"#;
    output("interp", &server.url(), ask);
    echo.wait_for("4 again");
}

#[test]
fn a_queue_is_created_again_on_a_server_that_has_lost_its_disk() {
    need_server!();
    let mut server = Server::start("");
    let mut worker = start_worker("interp", &server.url(), 0);
    let body = r#"jobs.put(1); while !fs.exists("go") { sleep(5); } jobs.put(2);"#;
    let mut producer = Node::start("jit", &server.url(), &format!("{OPEN} {body} {UNTIL_DONE}"));
    worker.wait_for("done 1");
    server.kill();
    fs::remove_dir_all(server.folder.path().join("store")).unwrap();
    server.restart();
    producer.go();
    worker.wait_for("done 2");
    producer.assert_succeeds();
}

#[test]
fn an_old_receipt_does_not_remove_a_job_of_the_new_queue() {
    need_server!();
    let mut server = Server::start("");
    let body = r#"
        jobs.put(1);
        spawn jobs.serve(fn(n) { print("begin ${n}"); while !fs.exists("go") { sleep(5); } }, limit: 1);
        let news: Mailbox<int> = link.subscribe("news");
        print("news ${news.get()}");"#;
    let mut worker = Node::start("jit", &server.url(), &format!("{OPEN} {body}"));
    worker.wait_for("begin 1");
    server.kill();
    fs::remove_dir_all(server.folder.path().join("store")).unwrap();
    server.restart();
    output("interp", &server.url(), r#"link.queue("jobs").put(2);"#);
    wait_until(|| {
        output("jit", &server.url(), r#"link.publish("news", 0);"#).is_empty() && !worker.numbers("news").is_empty()
    });
    worker.go();
    worker.wait_for("begin 2");
}

#[test]
fn a_worker_holds_no_more_jobs_after_its_server_has_stalled() {
    need_server!();
    let server = Server::start("");
    let open = r#"let jobs: Queue<int> = link.queue("jobs", lease_ms: 3_600_000);"#;
    let serve = r#"jobs.serve(fn(n) { print("begin ${n}"); if n > 0 { sleep(600_000); } }, limit: 2);"#;
    let mut stalled = Node::start("jit", &server.url(), &format!("{open} jobs.put(0); {serve}"));
    stalled.wait_for("begin 0");
    server.signal("STOP");
    std::thread::sleep(Duration::from_millis(3500));
    server.signal("CONT");
    output("interp", &server.url(), &format!("{open} for n in 1..=8 {{ jobs.put(n); }}"));
    wait_until(|| stalled.numbers("begin").len() == 3);
    let other = Node::start("interp", &server.url(), &format!("{open} {}", serve.replace("limit: 2", "limit: 6")));
    wait_until(|| other.numbers("begin").len() == 6);
}

#[test]
fn a_job_is_handed_back_even_if_the_store_is_full() {
    need_server!();
    let server = Server::start_with("jetstream { store_dir: store, max_file_store: 1MB }");
    let body = r#"
        let (jobs, begun) = (link.queue("jobs", lease_ms: 3_600_000), Mailbox.new());
        try { for n in 0..100 { jobs.put("x".repeat(100_000 + n)); } } catch e if e.code == "full" {}
        for limit in [1, 100] {
            let worker = spawn jobs.serve(fn(job) { begun.put(job.len()); park(); }, limit: limit);
            while begun.get() != 100_000 {}
            print("the first job");
            worker.cancel();
        }"#;
    let run = run("jit", &server.url(), body);
    assert_eq!((run.status, run.stdout.as_str()), (0, "the first job\nthe first job\n"));
    assert!(
        run.stderr.starts_with("warning: jobs of \"jobs\" lose an attempt as they are handed back: "),
        "{}",
        run.stderr
    );
}

#[test]
fn a_call_during_a_break_fails_and_is_never_sent() {
    need_server!();
    let mut server = Server::start("");
    let body = r#"
        let heard: Mailbox<string> = link.subscribe("subject");
        print("ready");
        while !fs.exists("go") { sleep(5); }
        try { let _: int = link.call("subject", "called", timeout_ms: 100); } catch e { print("${e.kind}/${e.code}: ${e.message}"); }
        try { cluster.connect(os.args()[0]); } catch e { print(e.code); }
        link.publish("subject", "published");
        print("waiting");
        print(heard.get());"#;
    let mut node = Node::start("jit", &server.url(), body);
    node.wait_for("ready");
    server.kill();
    node.wait_for("is lost");
    node.go();
    node.wait_for("waiting");
    server.restart();
    node.assert_succeeds();
    let error = format!("io/unreachable: cannot call \"subject\": the connection to {} is down", server.url());
    assert_eq!(node.output(), format!("ready\n{error}\nrefused\nwaiting\npublished\n"));
}

#[test]
fn messages_that_may_be_lost_at_the_end_are_reported() {
    need_server!();
    let server = Server::start("");
    let body = r#"print("ready"); while !fs.exists("go") { sleep(5); } link.publish("subject", 1);"#;
    let mut node = Node::start("interp", &server.url(), body);
    node.wait_for("ready");
    server.signal("STOP");
    node.go();
    node.assert_succeeds();
    assert_eq!(node.errors(), "warning: the last messages may not have arrived: the server has not answered in time\n");
}

#[test]
fn a_cluster_of_three_goes_on_without_the_leader_of_the_queue() {
    need_server!();
    let mut servers = Server::start_three();
    let all = servers.each_ref().map(Server::url).join(",");
    let mut producer = start_producer("jit", &all);
    producer.wait_for("put 50\n");
    let leads = |server: &Server| server.log().contains("new stream leader for '$G > kl-jobs-jobs'");
    let leader = servers.iter().position(leads).unwrap();
    // This worker knows only the server that is lost, and has learnt of the others from it.
    let mut worker = start_worker("interp", &servers[leader].url(), 2);
    worker.wait_for("done 50\n");
    servers[leader].kill();
    producer.go();
    assert_all_done(&mut producer, &[&worker]);
    assert!(worker.errors().contains("is lost"), "{}", worker.errors());
}

#[test]
fn the_crawler_spreads_over_processes_and_outlives_one() {
    need_server!();
    let server = Server::start("");
    let example = || {
        let source = |name: &str| fs::read(repository().join("examples").join(name)).unwrap();
        let folder = Folder::with("crawler.kl", source("crawler.kl"));
        folder.write("cluster_crawler.kl", source("cluster_crawler.kl"));
        folder
    };
    // The site answers nothing but its first page until the test says so.
    let site = r#"import fs; import http; import net;
        pausable fn main() {
            let listener = net.listen("127.0.0.1:0");
            print("http://${listener.address()}/0");
            http.serve(listener, fn(request) {
                print("asked ${request.path.slice(1, 9)}");
                while request.path != "/0" && !fs.exists("go") { sleep(5); }
                http.text(200, (0..40).map(fn(to) { "<a href='${to}'>" }).to_list().join(""))
            });
        }"#;
    let mut site = Node::start_in(Folder::with("site.kl", site), &["site.kl"]);
    site.wait_for("/0\n");
    let start = site.output().trim().to_owned();
    let [mut helper, doomed] =
        ENGINES.map(|engine| Node::start_in(example(), &["--engine", engine, "cluster_crawler.kl", &server.url()]));
    let mut leader = Node::start_in(example(), &["cluster_crawler.kl", &server.url(), &start]);
    wait_until(|| site.numbers("asked").len() == 1 + 3 * 4);
    drop(doomed);
    site.go();
    leader.assert_succeeds();
    assert_eq!((leader.output(), leader.errors()), ("40 pages\n".into(), String::new()));
    helper.process.signal("INT");
    helper.assert_succeeds();
}
