//! No task keeps the others from running, and no crowd of them gets a thread each.

use crate::setup::{ENGINES, Setup, eventually, stat};

const PLAIN_CODE: &str = "
    import os;
    import time;
    fn spin(ms: int) { let end = time.now_ms() + ms; while time.now_ms() < end {} }
    fn forever() { loop {} }";

fn script(rest: &str) -> String {
    format!("{PLAIN_CODE}\n{rest}")
}

#[test]
fn on_one_cpu_plain_code_does_not_starve_the_rest() {
    let source = script(r#"pausable fn main() { spawn forever(); sleep(10); print(os.cores()); os.exit(0); }"#);
    for engine in ENGINES {
        assert_eq!(Setup::OneCpu.run(&["--engine", engine], &source).stdout, "1\n");
    }
}

/// The loop has far fewer ticks than a turn's budget.
#[test]
fn the_clock_ends_a_slow_turn_unless_the_order_is_fixed() {
    for body in ["for _ in 0..300 { spin(1); }", "descend(300);", "branch(300);"] {
        let source = script(&format!(
            "pausable fn descend(n: int) {{ if n > 0 {{ spin(1); descend(n - 1); }} }}
            pausable fn branch(n: int) {{ if n == 0 {{ spin(1); }} for _ in 0..n {{ branch(0); }} }}
            pausable fn main() {{ {body} }}"
        ));
        for engine in ENGINES {
            let preemptions = |workers| {
                stat(&Setup::Usual.run(&["--stats", "--engine", engine, "--workers", workers], &source), "preemptions")
            };
            assert!(preemptions("2") > 0, "{engine} {body}");
            assert_eq!(preemptions("1"), 0);
        }
    }
}

#[test]
fn a_cancel_reaches_a_task_in_the_middle_of_a_slow_turn() {
    let source = script(
        "pausable fn main() {
            let laps = Mailbox.new();
            let task = spawn { loop { laps.put(()); spin(2); } };
            laps.get();
            task.cancel();
            let before = laps.len();
            try { task.join(); } catch _ { }
            print(laps.len() - before <= 1);
        }",
    );
    for engine in ENGINES {
        assert_eq!(Setup::Usual.run(&["--engine", engine, "--stress", "--workers", "2"], &source).stdout, "true\n");
    }
}

/// The function is long, so the JIT is still compiling it when the cancel comes.
#[test]
fn a_cancel_reaches_a_task_that_waits_for_the_jit() {
    let steps: String = (0..500).map(|step| format!("if n % 7 == {} {{ sum += n * {step}; }}\n", step % 7)).collect();
    let source = format!(
        "fn long(n: int) -> int {{ var sum = 0; {steps} sum }}
        pausable fn main() {{
            let laps = Mailbox.new();
            let task = spawn {{ loop {{ laps.put(()); long(laps.len()); }} }};
            laps.get();
            task.cancel();
            let before = laps.len();
            try {{ task.join(); }} catch _ {{ }}
            print(laps.len() - before <= 1);
        }}"
    );
    for _ in 0..5 {
        assert_eq!(Setup::Usual.run(&["--engine", "jit", "--stress", "--workers", "2"], &source).stdout, "true\n");
    }
}

#[test]
fn a_crowd_of_long_computations_waits_its_turn() {
    for first in ["", "sleep(1);"] {
        let source = format!(
            "fn burn(n: int) -> int {{ var sum = 0; for i in 0..n {{ sum = sum.wrapping_add(i * i % 7); }} sum }}
            pausable fn main() {{
                print(join_all(List.filled(100, 0).map(fn(_) {{ spawn {{ {first} burn(15_000_000) }} }})).len());
            }}"
        );
        let run = Setup::Usual.run(&["--stats", "--workers", "2"], &source);
        assert!(run.stdout == "100\n" && stat(&run, "threads") < 32, "{run:?}");
    }
}

#[test]
fn more_spinning_tasks_than_there_can_be_threads_do_not_stop_the_rest() {
    let source = script(
        r#"pausable fn main() {
            let spinners = List.filled(1000, 0).map(fn(_) { spawn forever() });
            for i in 0..10 { sleep(5); (spawn { i + 1 }).join(); }
            // It has yet to start, so a cancel ends it.
            let late = spinners[900];
            late.cancel();
            print(try { late.join(); "returned" } catch error { error.kind });
            os.exit(0);
        }"#,
    );
    let run = Setup::Usual.run(&["--stats", "--workers", "2"], &source);
    assert!(run.stdout == "cancelled\n" && stat(&run, "threads") < 100, "{run:?}");
}

#[test]
fn a_task_that_looks_like_the_spinning_ones_gets_its_turn_in_the_end() {
    let source = script(
        "fn work(spins: bool) -> int { if spins { forever(); } 7 }
        pausable fn main() {
            let tasks = [true, true, true, true, true, false].map(fn(spins: bool) { spawn work(spins) });
            print(tasks[5].join());
            os.exit(0);
        }",
    );
    assert_eq!(Setup::OneCpu.run(&[], &source).stdout, "7\n");
}

/// A deferred task would wait behind the 1,000 that spin, which is for longer than the test does.
#[test]
fn spinning_tasks_delay_no_task_that_runs_other_code_or_comes_later() {
    let cases = [
        // Both kinds of task start in the library.
        ("spawn timeout(3_600_000, pausable fn() { forever(); })", "timeout(3_600_000, pausable fn() { 7 })"),
        // These get stuck too, for a while.
        ("spawn forever()", "join_all(List.filled(5, 0).map(fn(_) { spawn spin(40) })).len() + 2"),
        // It is the same function, as for two requests to one server.
        ("work(true)", "work(false).join()"),
        // It too is queued behind a stuck task, as the crowd was.
        ("work(true)", "late()"),
    ];
    for (spinner, other) in cases {
        let source = script(&format!(
            "fn work(spins: bool) -> Task<int> {{ spawn {{ if spins {{ forever(); }} 7 }} }}
            pausable fn late() -> int {{ let task = work(false); spin(100); task.join() }}
            pausable fn main() {{
                for _ in 0..1000 {{ {spinner}; }}
                // On a busy machine, one long sleep can end before any of them is deferred.
                for _ in 0..20 {{ sleep(10); }}
                print({other});
                os.exit(0);
            }}"
        ));
        assert_eq!(Setup::Usual.run(&["--workers", "2"], &source).stdout, "7\n", "{other}");
    }
}

#[test]
fn idle_threads_retire_and_others_take_their_seats() {
    let source = script(
        r#"import io;
        pausable fn main() {
            for round in 0..2 {
                let arrived = Mailbox.new();
                let gather = fn() { arrived.try_put(()); while arrived.len() < 4 {} };
                join_all([spawn gather(), spawn gather(), spawn gather(), spawn gather()]);
                print(round);
                io.read_line();
            }
        }"#,
    );
    let mut script = Setup::Usual.start(&["--workers", "2"], &source);
    assert_eq!(script.line(), "0");
    eventually("the threads to retire", || script.workers() == 1);
    script.child.stdin = None;
    assert_eq!(script.line(), "1");
    assert!(script.child.wait().unwrap().success());
}
