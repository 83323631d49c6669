//! `--seed` and `--explore`. Each script in `tests/races/` passes with `--workers 1`, and has a bug.

mod process;

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use process::{Folder, Run, repository};

/// Runs a script with a seed on both engines, which must agree and free every object.
fn simulate(source: &str, seed: u64) -> Run {
    let (folder, seed) = (Folder::with("script.kl", source), seed.to_string());
    let [jit, interp] =
        ["jit", "interp"].map(|engine| folder.vm(&["--check-leaks", "--seed", &seed, "--engine", engine, "script.kl"]));
    assert_eq!(jit, interp, "with seed {seed}");
    jit
}

fn assert_is_not_blamed(source: &str) {
    for engine in ["jit", "interp"] {
        let run = Folder::with("script.kl", source).vm(&["--explore", "100", "--engine", engine, "script.kl"]);
        assert_eq!((run.status, &*run.stdout, &*run.stderr), (0, "", "no failure in 100 seeds\n"));
    }
}

/// An odd seed holds no task up, so the script may count on its tight deadlines.
fn assert_is_on_time(source: &str) {
    for seed in (1..40).step_by(2) {
        assert_eq!(simulate(source, seed), Run { status: 0, stdout: String::new(), stderr: String::new() });
    }
}

#[test]
fn exploring_finds_each_race_and_its_seed_replays() {
    let mut statuses = BTreeSet::new();
    for entry in fs::read_dir(repository().join("tests/races")).unwrap() {
        let source = fs::read_to_string(entry.unwrap().path()).unwrap();
        let found = Folder::with("script.kl", &source).vm(&["--explore", "1000", "script.kl"]);
        let (report, advice) = found.stderr.split_once("\nseed ").unwrap_or_else(|| panic!("not found in\n{source}"));
        let seed: u64 = advice.split(' ').next().unwrap().parse().unwrap();
        assert!(advice.contains(&format!("replay it with: vm --seed {seed} script.kl\n")), "{advice}");
        assert!(advice.contains(" at script.kl:") && advice.contains("    | "), "{advice}");
        assert_eq!(simulate(&source, seed), Run { stderr: report.to_owned(), ..found });
        statuses.insert(found.status);
    }
    assert_eq!(statuses, [1, 3].into());
}

#[test]
fn seeds_give_different_orders_and_numbers_that_repeat() {
    let source = r#"
        import random;
        pausable fn talk(name: string, out: Mailbox<string>) {
            for i in 0..3 { out.put("${name}${i}"); }
        }
        pausable fn main() {
            let out = Mailbox.new();
            join_all([spawn talk("a", out), spawn talk("b", out)]);
            out.close();
            for word in out { write(word); }
            print(" ${random.int(0, 1_000_000_000)}");
        }"#;
    let runs: Vec<String> = (0..30).map(|seed| simulate(source, seed).stdout).collect();
    let distinct = |part| runs.iter().map(|run| run.split(' ').nth(part)).collect::<BTreeSet<_>>().len();
    assert!(distinct(0) >= 5 && distinct(1) == runs.len(), "{runs:?}");
    assert!(runs.iter().all(|run| run.find("a0") < run.find("a1") && run.find("a1") < run.find("a2")));
}

#[test]
fn the_delays_of_a_retry_double_with_a_jitter_that_follows_the_seed() {
    let source = r#"
        import time;
        pausable fn main() {
            try { retry(fn() { print(time.now_ms()); throw "again"; }, attempts: 4); } catch _ {}
        }"#;
    let runs: BTreeSet<String> = (0..5).map(|seed| simulate(source, seed).stdout).collect();
    assert_eq!(runs.len(), 5);
    for run in runs {
        let times: Vec<u64> = run.lines().map(|line| line.parse().unwrap()).collect();
        assert_eq!(times.len(), 4);
        for (pair, delay) in times.windows(2).zip([100, 200, 400]) {
            assert!((delay..=delay * 3 / 2).contains(&(pair[1] - pair[0])), "{times:?}");
        }
    }
}

#[test]
fn a_day_of_sleep_is_exact() {
    let source = "
        import time;
        pausable fn main() {
            let (start, date) = (time.now_ms(), time.unix_ms());
            for _ in 0..24 { sleep(3_600_000); }
            print((time.now_ms() - start, time.unix_ms() - date));
        }";
    assert_eq!(simulate(source, 1).stdout, "(86400000, 86400000)\n");
}

#[test]
fn the_longest_sleeps_do_not_turn_the_clock_back() {
    let source = "
        import time;
        pausable fn main() {
            for _ in 0..9 {
                let before = time.now_ns();
                sleep(9_000_000_000_000_000_000);
                assert(time.now_ns() >= before);
            }
        }";
    assert_eq!(simulate(source, 1).status, 0);
}

#[test]
fn every_kind_of_busy_loop_lets_the_clock_move() {
    let loops = [
        "while !timer.is_done() { }",
        "while !timer.is_done() { yield_now(); }",
        "spin(timer);",
        "wait_until(time.now_ms() + 3);",
        "try { timeout(3, pausable fn() { loop { } }); } catch _ { }",
    ];
    for (busy, seed) in loops.into_iter().flat_map(|busy| [1, 3, 5, 9].map(|seed| (busy, seed))) {
        let source = format!(
            "import time;
             fn spin(task: Task<()>) {{ while !task.is_done() {{ }} }}
             fn wait_until(ms: int) {{ while time.now_ms() < ms {{ }} }}
             pausable fn main() {{ let timer = spawn sleep(3); {busy} print(time.now_ms()); }}"
        );
        assert_eq!(simulate(&source, seed).stdout, "3\n", "{busy}");
    }
}

#[test]
fn a_task_that_is_often_switched_out_is_still_preempted() {
    let source = "
        pausable fn poll(inbox: Mailbox<int>) {
            var polls = 0;
            defer { print(polls); }
            loop { polls += 1; inbox.len(); }
        }
        pausable fn main() {
            let inbox = Mailbox.new();
            let pollers = [spawn poll(inbox), spawn poll(inbox)];
            sleep(2);
            for poller in pollers { poller.cancel(); }
        }";
    for seed in [1, 3, 5, 9] {
        let polls = simulate(source, seed).stdout;
        assert!(polls.lines().filter(|polls| polls.parse::<u64>().unwrap() >= 10_000).count() == 2, "{polls}");
    }
}

#[test]
fn what_several_workers_promise_is_kept() {
    assert_is_on_time(
        r#"
        gen fn drain(inbox: Mailbox<int>) -> Generator<int> { while let Some(n) = take(inbox) { yield n; } }
        fn take(inbox: Mailbox<int>) -> Option<int> { inbox.try_get() }
        pausable fn main() {
            let (order, total) = (Mailbox.new(), Mutex.new(0));
            let chatter = spawn { for _ in 0..500 { total.with(fn(inout n: int) { n += 1; }); yield_now(); } };
            join_all([3, 1, 2].map(fn(n) { spawn { sleep(2 * n); order.put(n); } }));
            assert_eq(drain(order).to_list(), [1, 2, 3]);
            timeout(5, pausable fn() { for _ in 0..100 { total.with(fn(inout n: int) { n += 1; }); } });
            chatter.join();
            assert_eq(total.with(fn(inout n: int) { n }), 600);
        }"#,
    );
}

#[test]
fn plain_code_holds_up_nobody() {
    assert_is_on_time(
        "import time;
         fn compute(ms: int) { let start = time.now_ms(); while time.now_ms() - start < ms { } }
         pausable fn main() {
             let job = spawn compute(20);
             timeout(15, pausable fn() { sleep(1); sleep(1); });
             job.join();
         }",
    );
}

#[test]
fn a_background_task_in_plain_code_is_left_behind() {
    let source = "
        import time;
        fn spin() { loop { time.now_ms(); } }
        pausable fn main() { (spawn spin()).background(); sleep(10); print(\"done\"); }";
    assert_eq!(simulate(source, 1), Run { status: 0, stdout: "done\n".into(), stderr: String::new() });
}

#[test]
fn every_seed_and_every_test_gets_the_whole_input() {
    let check = r#"assert_eq((io.read_line(), io.read_all()), (Some("one"), "two\n"));"#;
    let source =
        format!(r#"import io; pausable fn main() {{ {check} }} test "a" {{ main(); }} test "b" {{ main(); }}"#);
    let folder = Folder::with("a.kl", source);
    folder.write("input", "one\ntwo\n");
    for words in [&["--explore", "20", "a.kl"][..], &["test"]] {
        let run = process::finish(folder.command(words).stdin(fs::File::open(folder.path().join("input")).unwrap()));
        assert_eq!(run.status, 0, "{run:?}");
    }
}

#[test]
fn exit_ends_one_run_and_runs_no_defer() {
    let source = |status| {
        format!(
            r#"import os;
            pausable fn main() {{
                defer {{ print("deferred"); }}
                spawn {{ loop {{ yield_now(); }} }};
                print("before");
                try {{ os.exit({status}); }} catch _ {{ print("caught"); }}
            }}"#
        )
    };
    assert_is_not_blamed(&source(0));
    assert_eq!(simulate(&source(7), 1), Run { status: 7, stdout: "before\n".into(), stderr: String::new() });
}

#[test]
fn the_replay_command_keeps_arguments_as_text() {
    let folder = Folder::with("a b.kl", "import os; fn main() { print(os.args()); assert(false); }");
    let found = folder.vm(&["--explore", "5", "--seed", "40", "a b.kl", "$(touch x)", "it's", "--flag"]);
    let (_, command) = found.stderr.split_once("replay that with: vm --seed 40 ").unwrap();
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("\"$0\" --seed 40 {command}"), env!("CARGO_BIN_EXE_vm")]).current_dir(folder.path());
    assert_eq!(process::finish(&mut shell).stdout, "[\"$(touch x)\", \"it's\", \"--flag\"]\n");
    assert_eq!(found.stdout, "[\"$(touch x)\", \"it's\", \"--flag\"]\n");
}
