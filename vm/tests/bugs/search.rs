//! Hold-ups, spinning tasks, and searching on several threads.

use crate::process::Folder;
use crate::{assert_contains, simulate};

#[test]
fn delays_come_to_at_most_100_ms_and_only_with_even_seeds() {
    let source = |most: u32| {
        format!(
            "import time;
             pausable fn main() {{
                 (spawn {{ for _ in time.ticker(3) {{}} }}).background();
                 let inbox: Mailbox<int> = Mailbox.new();
                 for _ in 0..10 {{ (spawn sleep(1)).join(); inbox.get_timeout(1); }}
                 assert(time.now_ms() <= 20 + {most});
             }}"
        )
    };
    assert_eq!(simulate(&source(101), &["--explore", "500"]).status, 0);
    assert_eq!(simulate(&source(99), &["--explore", "500"]).status, 1);
    for seed in ["1", "3", "5", "7", "9"] {
        assert_eq!(simulate(&source(1), &["--seed", seed]).status, 0);
    }
}

#[test]
fn close_sleeps_end_in_either_order_and_distant_ones_do_not() {
    let source = |second: u32| {
        format!(
            "pausable fn main() {{
                 let order = Mailbox.new();
                 for ms in [10, {second}] {{ spawn {{ sleep(ms); order.put(ms); }}; }}
                 assert_eq(order.get(), 10);
             }}"
        )
    };
    assert_eq!([12, 111].map(|second| simulate(&source(second), &["--explore", "500"]).status), [1, 0]);
}

/// At its full pace, no spinner would get through a day.
#[test]
fn a_spinning_task_does_not_hold_the_clock_back() {
    let loops = ["loop { yield_now(); }", "loop { }", "spin(stop);", "while !stop.get() { }"];
    let roles = ["task.background();", "task.background(); defer { stop.set(true); }"];
    let foreground =
        ("while !stop.get() { yield_now(); }", "defer { stop.set(true); timeout(500, fn() { task.join() }); }");
    for (body, role) in loops.into_iter().zip(roles.into_iter().cycle()).chain([foreground]) {
        let source = format!(
            "import time;
             fn spin(stop: Cell<bool>) {{ while !stop.get() {{ }} }}
             pausable fn main() {{
                 let stop = Cell.new(false);
                 let task = spawn {{ {body} }};
                 {role}
                 sleep(86_400_000);
                 print(time.now_ms());
             }}"
        );
        assert_eq!(simulate(&source, &["--seed", "1"]).stdout, "86400000\n", "{body}");
    }
}

#[test]
fn background_work_that_is_awaited_keeps_its_pace() {
    let waits = [
        "timeout(25, fn() { compute(); });",
        "(spawn { compute(); inbox.put(1); }).background(); inbox.get_timeout(25).unwrap();",
        "(spawn { compute(); SHARED.put(1); }).background(); SHARED.get_timeout(25).unwrap();",
    ];
    for wait in waits {
        let source = format!(
            "import time;
             const SHARED: Mailbox<int> = Mailbox.new();
             fn compute() {{ for _ in 0..200_000 {{ time.now_ns(); }} }}
             pausable fn main() {{ let inbox: Mailbox<int> = Mailbox.new(); {wait} }}"
        );
        assert_eq!(simulate(&source, &["--seed", "1"]).status, 0, "{wait}");
    }
}

#[test]
fn long_work_that_is_only_polled_keeps_its_pace() {
    let waits = [
        "let task = spawn work(); timeout(10_000, fn() { while !task.is_done() { sleep(100); } });",
        "spawn { work(); done.set(true); }; sleep(60_000); assert(done.get());",
        "spawn { for _ in 0..100_000 { yield_now(); } done.set(true); }; sleep(60_000); assert(done.get());",
        "(spawn { done.set(false); work(); done.set(true); }).background(); sleep(60_000); assert(done.get());",
    ];
    for wait in waits {
        let source = format!(
            "fn work() -> int {{ var sum = 0; for n in 0..40_000_000 {{ sum += n % 3; }} sum }}
             pausable fn main() {{ let done = Cell.new(false); {wait} }}"
        );
        assert_eq!(Folder::with("a.kl", source).vm(&["--seed", "1", "a.kl"]).status, 0, "{wait}");
    }
}

#[test]
fn a_story_names_a_spinner_and_does_not_change_its_pace() {
    let source = "fn work() -> int { var sum = 0; for n in 0..1000 { sum += n % 3; } sum }
        pausable fn main() {
            let (count, other) = (Cell.new(0), Cell.new(0));
            (spawn { loop { count.update(fn(inout n) { n += 1; }); work(); } }).background();
            for _ in 0..5 { sleep(1000); for n in 0..3000 { other.set(n); } }
            print(count.get());
            assert(false);
        }";
    let told = simulate(source, &["--seed", "1", "--story"]);
    assert_eq!(told.stdout, simulate(source, &["--seed", "1"]).stdout);
    assert_contains(&told.stderr, &["task 2 seemed to spin"]);
}

#[test]
fn shrinking_gives_up_on_a_replay_that_waits_for_the_outside() {
    let source = "import os;
        test \"races\" {
            let first = Cell.new(0);
            spawn first.set(2);
            assert_eq(first.get(), 0);
            os.wait_for_interrupt();
        }";
    let folder = Folder::with("a.kl", source);
    let run = folder.vm(&["test", "--seed", "1", "--choices", "switch:1.1=2"]);
    assert_eq!(run.status, 1);
    assert_contains(&run.stdout, &["It still fails with only 1 switch"]);
}

#[test]
fn several_threads_report_the_same_seed_as_one() {
    // A run that fails takes longer than the others.
    let source = "import random;
        pausable fn main() {
            let draw = random.int(0, 40);
            if draw == 0 { for _ in 0..50_000 { yield_now(); } assert(false); }
        }";
    let folder = Folder::with("a.kl", source);
    let [one, several] = ["1", "4"].map(|workers| folder.vm(&["--workers", workers, "--explore", "1000", "a.kl"]));
    assert_eq!((one.status, &one), (1, &several));

    let seed = one.stderr.split("\nseed ").nth(1).unwrap().split(' ').next().unwrap();
    folder.write("a.kl", source.replace("assert(false); }", "assert(false); } else { loop { yield_now(); } }"));
    let beside_endless = folder.vm(&["--workers", "4", "--seed", seed, "--explore", "1000", "a.kl"]);
    assert_contains(&beside_endless.stderr, &[&format!("seed {seed} failed")]);
}

#[test]
fn runs_with_outside_effects_go_one_at_a_time() {
    let source =
        r#"import fs; pausable fn main() { assert(!fs.exists("mine")); fs.write("mine", ""); fs.remove("mine"); }"#;
    assert_eq!(simulate(source, &["--workers", "4", "--explore", "200"]).status, 0);
}

#[test]
fn a_failure_that_does_not_repeat_says_so() {
    let source = r#"import fs; pausable fn main() { let is_first = !fs.exists("mark"); fs.write("mark", ""); assert(!is_first); }"#;
    let run = Folder::with("a.kl", source).vm(&["--explore", "5", "a.kl"]);
    assert_eq!(run.status, 1);
    assert_contains(&run.stderr, &["seed 1 failed", "depends on something outside"]);
}
