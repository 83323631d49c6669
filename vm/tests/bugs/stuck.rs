//! `--strict`, and the warning of a cycle, in real runs. A script that would hang without them ends itself after a minute.

use crate::process::{Folder, Run};
use crate::{ENGINES, assert_contains, simulate};

const IMPORTS: &str = "import http; import net; import os; import time;";

/// Other tasks that go on: one that sleeps, one that is busy, and one that never leaves plain code.
const COMPANY: [&str; 3] = [
    "(spawn { for _ in time.ticker(5) {} }).background(); (spawn { sleep(60_000); os.exit(9); }).background();",
    "spawn { while time.now_ms() < 60_000 { yield_now(); } os.exit(9); };",
    "spawn spin();",
];

const FUNCTIONS: &str = "
fn spin() { while time.now_ms() < 60_000 {} os.exit(9); }
pausable fn lock_both(first: Mutex<int>, second: Mutex<int>, met: Latch) {
    first.with(fn(inout a) { met.count_down(); met.wait(); second.set(a); });
}
pausable fn start_cycle() -> List<Task<()>> {
    let (a, b, met) = (Mutex.new(0), Mutex.new(0), Latch.new(2));
    [spawn lock_both(a, b, met), spawn lock_both(b, a, met)]
}";

fn script(body: &str) -> String {
    format!("{IMPORTS}{FUNCTIONS}\npausable fn main() {{ {body} }}")
}

fn run(options: &[&str], body: &str) -> [Run; 2] {
    let folder = Folder::with("a.kl", script(body));
    ENGINES.map(|engine| folder.vm(&[options, &["--engine", engine, "a.kl"]].concat()))
}

#[track_caller]
fn assert_stuck(body: &str, parts: &[&str]) {
    for run in run(&["--strict"], body) {
        assert_eq!(run.status, 3, "{}", run.stderr);
        assert_contains(&run.stderr, parts);
    }
}

/// The script must take long enough for a few checks.
#[track_caller]
fn assert_quiet(body: &str) {
    for run in run(&["--strict"], body).into_iter().chain([simulate(&script(body), &["--strict", "--seed", "1"])]) {
        assert_eq!((run.status, &*run.stderr), (0, ""));
    }
}

#[test]
fn a_stuck_main_is_found_while_other_tasks_go_on() {
    for company in COMPANY {
        let body = format!("{company} let inbox: Mailbox<int> = Mailbox.new(); inbox.get();");
        assert_stuck(&body, &["nothing that still runs can wake them (1 task stuck)", "which no other task can reach"]);
    }
}

#[test]
fn a_report_names_each_holder_and_place_and_draws_the_cycle() {
    let run = simulate(&script("join_all(start_cycle());"), &["--seed", "1"]);
    let lines = [
        "waits in `join_all`\n  for tasks 2 and 3\n",
        "  for mutex 2 (made at a.kl:7:38), which is held by task 3, and was taken at a.kl:4:5\n",
        "  for mutex 1 (made at a.kl:7:24), which is held by task 2, and was taken at a.kl:4:5\n",
        "  ┌→ task 2 waits for mutex 2, held by task 3\n  └─ task 3 waits for mutex 1, held by task 2\n",
    ];
    assert_contains(&run.stderr, &lines);
    assert_eq!(
        simulate(&script("join_all(start_cycle());"), &["--seed", "1", "--without", "all"])
            .stderr
            .matches("a.kl:4:5\n")
            .count(),
        4
    );
}

#[test]
fn holding_a_mutex_s_handle_does_not_help_its_waiters() {
    let body = "let (a, b, met) = (Mutex.new(0), Mutex.new(0), Latch.new(2));
        spawn lock_both(a, b, met); spawn lock_both(b, a, met); sleep(60_000); print(a == b);";
    assert_stuck(body, &["(2 tasks stuck)"]);
}

#[test]
fn handles_are_followed_through_every_kind_of_holder() {
    let holders = [
        "[[inbox]]",
        "[\"key\": (1, Some(inbox))]",
        "Cell.new([inbox])",
        "Mutex.new(inbox)",
        "{ let outer = Mailbox.new(); outer.put(inbox); outer }",
        "fn() { inbox.close(); }",
        "{ let task = spawn { inbox }; task.join(); task }",
    ];
    for holder in holders {
        let start = format!("let inbox: Mailbox<int> = Mailbox.new(); let held = {holder}; spawn inbox.next();");
        let beside = |body: &str| simulate(&script(&format!("{start} {body}")), &["--strict", "--seed", "1"]);
        let stuck = beside("(spawn sleep(60_000)).background(); park(); print(held);");
        assert_contains(
            &stuck.stderr,
            &["nothing that still runs can wake them (2 tasks stuck)", "which only task 1 can reach"],
        );
        let live = beside("sleep(1000); print(\"${held}\".len() > 0); Mailbox.new().put(1); os.exit(0);");
        assert_eq!((live.status, &*live.stdout, &*live.stderr), (0, "true\n", ""), "{holder}");
    }
}

#[test]
fn a_task_that_could_be_cancelled_or_resumed_is_not_stuck() {
    assert_quiet(
        "let (a, b) = (spawn park(), spawn park());
         let group = Group.new();
         group.add(spawn park());
         try { timeout(400, fn() { join_all([spawn park()]) }); } catch _ {}
         a.cancel(); b.resume(); group.cancel();",
    );
}

#[test]
fn a_task_that_is_held_only_by_stuck_tasks_is_stuck() {
    let body = "spawn { let child = spawn park(); defer { child.cancel(); } park(); }; sleep(60_000);";
    assert_stuck(body, &["(2 tasks stuck)"]);
}

#[test]
fn a_handle_cannot_help_a_task_in_a_defer() {
    assert_stuck(
        "let task = spawn { defer { Latch.new(1).wait(); } }; sleep(60_000); task.cancel();",
        &["for latch 1"],
    );
}

#[test]
fn background_tasks_and_those_that_they_feed_may_be_left_waiting() {
    assert_quiet(
        "(spawn park()).background();
         spawn { for _ in time.ticker(60_000) {} };
         let inbox = Mailbox.new();
         (spawn { sleep(60_000); inbox.put(1); }).background();
         spawn inbox.get();
         sleep(400);",
    );
}

#[test]
fn a_task_that_is_left_waiting_fails_only_a_strict_run() {
    let body = "spawn { defer { print(\"cancelled\"); } park(); };";
    assert_stuck(body, &["`main` has returned"]);
    for run in run(&[], body) {
        assert_eq!(run, Run { status: 0, stdout: "cancelled\n".into(), stderr: String::new() });
    }
}

#[test]
fn a_constant_hides_no_task_once_nothing_runs() {
    let source = "const INBOX: Mailbox<int> = Mailbox.new(); pausable fn main() { spawn INBOX.get(); }";
    assert_eq!(simulate(source, &["--strict", "--seed", "1"]).status, 3);
}

#[test]
fn a_stuck_http_handler_counts_although_its_server_could_be_cancelled() {
    let body = "let listener = net.listen(\"127.0.0.1:0\");
        let server = spawn http.serve(listener, fn(_) { Latch.new(1).wait(); http.text(200, \"\") });
        defer { server.cancel(); }
        timeout(60_000, fn() { http.get(\"http://${listener.address()}/\") });";
    assert_stuck(body, &["(1 task stuck)", "for latch 1"]);
}

#[test]
fn a_handler_whose_cancel_is_on_its_way_raises_no_alarm() {
    let body = "let (listener, entered) = (net.listen(\"127.0.0.1:0\"), Latch.new(1));
        let server = spawn http.serve(listener, fn(_) { entered.count_down(); park(); http.text(200, \"\") });
        (spawn { try { http.get(\"http://${listener.address()}/\"); } catch _ {} }).background();
        entered.wait();
        server.cancel();";
    let run = simulate(&script(body), &["--strict", "--network", "simulated", "--explore", "300"]);
    assert_eq!(run.status, 0, "{}", run.stderr);
}

#[test]
fn a_cycle_fails_a_strict_run_although_a_cancel_could_break_it() {
    let body = |ms: u32| format!("let tasks = start_cycle(); sleep({ms}); for task in tasks {{ task.cancel(); }}");
    let words = ["which only a cancel could break (2 tasks stuck)", "a cycle of waits"];
    assert_contains(&simulate(&script(&body(5)), &["--strict", "--seed", "1"]).stderr, &words);
    for company in COMPANY {
        assert_stuck(&format!("{company} {}", body(60_000)), &words);
    }
}

#[test]
fn a_cycle_that_a_deadline_covers_does_not_fail_a_strict_run() {
    let covers = [
        "try { timeout(200, fn() { join_all(start_cycle()) }); } catch _ {}",
        "race(start_cycle() + [spawn sleep(200)]);",
        "let tasks = start_cycle(); select { let _ = tasks[0].join() => {} sleep(200) => { tasks[0].cancel(); } }",
    ];
    for body in covers {
        let run = simulate(&script(body), &["--strict", "--explore", "200"]);
        assert_eq!(run.status, 0, "{body}: {}", run.stderr);
    }
}

/// A background task holds a record with the mailbox that `main` waits in, and runs `step` after a second.
fn beside_holder(step: &str, wait: &str) -> Run {
    let source = format!(
        "import os; import time;
         const SHARED: Mailbox<string> = Mailbox.bounded(0);
         struct Service {{ inbox: Mailbox<string>, beats: Mailbox<int>, ready: Latch, hook: pausable fn(string) }}
         gen fn closing(inbox: Mailbox<string>) -> Generator<int> {{ inbox.close(); yield 1; }}
         pausable fn serve(s: Service, relay: Mailbox<Service>) {{
             for _ in time.ticker(1000) {{ s.beats.put(1); {step} if time.now_ms() > 5000 {{ os.exit(9); }} }}
         }}
         pausable fn main() {{
             let (inbox, relay) = (Mailbox.bounded(0), Mailbox.new());
             let s = Service(inbox, beats: Mailbox.new(), ready: Latch.new(1), hook: fn(text) {{ inbox.put(text); }});
             (spawn serve(s, relay)).background();
             (spawn {{ relay.get().inbox.put(\"\"); }}).background();
             {wait}
         }}"
    );
    simulate(&source, &["--strict", "--seed", "1"])
}

#[test]
fn a_task_whose_code_cannot_end_a_wait_does_not_hide_it() {
    let cases = [
        ("", "s.inbox.put(\"\");"),
        ("", "s.ready.wait();"),
        ("", "SHARED.put(\"\");"),
        ("s.inbox.try_put(\"\");", "s.inbox.put(\"\");"),
    ];
    for (step, wait) in cases {
        let run = beside_holder(step, wait);
        assert_eq!(run.status, 3, "{step} {wait}: {}", run.stderr);
        assert_contains(&run.stderr, &["where no task that still runs has code to end the wait"]);
    }
}

#[test]
fn a_handle_helps_only_if_a_live_task_has_code_to_use_it() {
    let status = |step: &str| {
        let body = format!(
            "let task = spawn park();
             (spawn {{ loop {{ sleep(1000); if !task.is_done() {{ {step} }} }} }}).background();
             defer {{ task.cancel(); }}
             task.join();"
        );
        simulate(&script(&body), &["--strict", "--seed", "1"]).status
    };
    assert_eq!([status(""), status("task.resume();")], [3, 0]);
}

#[test]
fn a_task_could_end_a_wait_by_all_that_it_calls_or_starts() {
    let cases = [
        ("s.inbox.put(\"\");", "s.inbox.next();"),
        ("s.inbox.put_timeout(\"\", 1);", "s.inbox.next();"),
        ("(s.hook)(\"\");", "s.inbox.next();"),
        ("spawn s.inbox.close();", "s.inbox.next();"),
        ("for _ in closing(s.inbox) {}", "s.inbox.next();"),
        ("relay.put(s);", "s.inbox.next();"),
        ("s.inbox.get_timeout(1);", "s.inbox.put(\"\");"),
        ("SHARED.try_get();", "SHARED.put(\"\");"),
        ("s.ready.count_down();", "s.ready.wait();"),
        ("", "let exits = Mailbox.new(); (spawn sleep(1000)).watch(exits); exits.get();"),
    ];
    for (step, wait) in cases {
        let run = beside_holder(step, wait);
        assert_eq!(run.status, 0, "{step} {wait}: {}", run.stderr);
    }
}

#[test]
fn a_strict_test_fails() {
    let folder =
        Folder::with("a.kl", "test \"leaks\" { spawn park(); } test \"is clean\" { (spawn sleep(1)).join(); }");
    assert_eq!(folder.vm(&["test"]).status, 0);
    for options in [&["test", "--strict"][..], &["test", "--strict", "--explore", "5"]] {
        let run = folder.vm(options);
        assert_eq!(run.status, 1);
        assert_contains(&run.stdout, &["it exited with status 3", "1 passed, 1 failed"]);
    }
}

#[test]
fn searches_that_race_with_busy_tasks_raise_no_alarm() {
    let body = "let requests: Mailbox<(List<Mailbox<int>>, Mutex<int>)> = Mailbox.bounded(1);
        let total = Mutex.new(0);
        for _ in 0..3 { spawn { for (replies, lock) in requests { spawn lock.with(fn(inout n) { n += 1; replies[0].put(n); }); } }; }
        let ask = pausable fn(_: int) { while time.now_ms() < 700 { let reply = Mailbox.bounded(0); requests.put(([reply], total)); reply.get(); } };
        parallel_map([1, 2, 3, 4, 5, 6], ask);
        requests.close();";
    for run in run(&["--strict", "--stress", "--workers", "4", "--check-leaks"], body) {
        assert_eq!((run.status, &*run.stderr), (0, ""));
    }
}

#[test]
fn a_cycle_is_reported_once_and_the_program_goes_on() {
    let cycles = [
        ("start_cycle(); start_cycle();", "2 tasks wait for each other in a cycle"),
        (
            "let own: Mailbox<Task<()>> = Mailbox.new(); own.put(spawn { own.get().join(); });",
            "a task waits for itself",
        ),
        (
            "let lock = Mutex.new(0); spawn lock.with(fn(inout _) { join_all([spawn lock.get(), spawn { 1 }]); });",
            "the end of task",
        ),
    ];
    for (cycle, words) in cycles {
        let body = format!("{cycle} sleep(2500); print(\"done\");");
        for run in [simulate(&script(&body), &["--seed", "1"]), Folder::with("a.kl", script(&body)).vm(&["a.kl"])] {
            assert_eq!(
                (run.status, &*run.stdout, run.stderr.matches("warning: deadlock").count()),
                (0, "done\n", 1),
                "{}",
                run.stderr
            );
            assert_contains(&run.stderr, &[words, "a cycle of waits"]);
        }
    }
}

#[test]
fn a_cycle_is_reported_within_a_second_unless_it_is_soon_broken() {
    let warnings = |ms: u32| {
        let body =
            format!("let tasks = start_cycle(); sleep({ms}); for task in tasks {{ task.cancel(); }} sleep(5000);");
        simulate(&script(&body), &["--seed", "1"]).stderr.matches("warning: deadlock").count()
    };
    assert_eq!([warnings(250), warnings(900)], [0, 1]);
}
