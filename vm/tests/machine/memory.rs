//! Little memory, running out of it, and giving it back.

use std::io::Write;

use crate::process::{Folder, finish};
use crate::setup::{ENGINES, MIB, Setup, eventually};

const TIGHT: [Setup; 2] = [Setup::AddressSpace(192 * MIB), Setup::Data(128 * MIB)];

/// The smallest stack of any thread is twice this.
const LESS_THAN_A_STACK: u64 = MIB / 4;

#[test]
fn a_script_runs_in_little_memory() {
    let source = r#"import fs; import os;
        pausable fn main() { fs.write("b", os.run("echo", ["hi"]).stdout); sleep(5); write(fs.read("b")); }
        test "runs" { main(); }"#;
    for setup in TIGHT {
        for options in [&["--engine", "jit"], &["--engine", "interp"], &["--seed", "1"]] {
            let run = setup.run(options, source);
            assert_eq!((run.status, &*run.stdout, &*run.stderr), (0, "hi\n", ""), "{setup:?} {options:?}");
        }
        assert_eq!(setup.run(&["test", "--explore", "2"], source).status, 0);
    }
}

/// Nothing may take a large reservation just because it happens to fit.
#[test]
fn most_of_any_limit_is_left_for_the_script() {
    let source = r#"import os; fn main() { print("x".repeat(os.env("BYTES").unwrap().parse_int().unwrap()).len()); }"#;
    let folder = Folder::with("a.kl", source);
    for limit in (48..=320).step_by(16).chain([1100]).map(|mib| mib * MIB) {
        let bytes = (limit / 3).to_string();
        let run = finish(Setup::Data(limit).command(&folder, &[]).env("BYTES", &bytes));
        assert_eq!(run.stdout.trim(), bytes, "{run:?}");
    }
}

#[test]
fn room_that_small_values_have_left_serves_a_large_one() {
    let source = r#"fn main() {
        var all = [];
        for _ in 0..1500 { all.push("x".repeat(100_000)); }
        all.clear();
        print("x".repeat(100_000_000).len() + all.len());
    }"#;
    assert_eq!(Setup::Data(256 * MIB).run(&[], source).stdout, "100000000\n");
}

#[test]
fn where_there_is_less_room_recursion_overflows_sooner_on_every_worker() {
    let source = r#"
        fn runaway(n: int) -> int { runaway(n + 1) + 1 }
        fn attempt() -> string { try { str(runaway(0)) } catch error { error.kind } }
        pausable fn main() { print(Set.of(join_all(List.filled(40, 0).map(fn(_) { spawn attempt() })))); }"#;
    for setup in TIGHT {
        for engine in ENGINES {
            let run = setup.run(&["--engine", engine, "--stress", "--workers", "40"], source);
            assert_eq!((run.status, &*run.stdout), (0, "Set.of([\"stack_overflow\"])\n"), "{setup:?} {run:?}");
        }
    }
}

#[test]
fn a_call_that_is_refused_its_thread_throws_and_a_child_needs_none() {
    let source = r#"import fs; import os;
        pausable fn main() {
            let interrupt = spawn os.wait_for_interrupt();
            yield_now();
            print("ready");
            interrupt.join();
            print(fs.exists("a.kl"));
            // While there is a timer to serve, the worker cannot make the call itself.
            print(try { timeout(3_600_000, fn() { fs.read("a.kl") }) } catch error { error.kind });
            print(try { os.run("echo", ["ran"]).stdout } catch error { error.kind });
        }"#;
    for engine in ENGINES {
        let mut script = Setup::Usual.start(&["--engine", engine, "--workers", "1"], source);
        assert_eq!(script.line(), "ready");
        script.leave_room_for(LESS_THAN_A_STACK);
        script.signal(libc::SIGINT);
        assert_eq!([script.line(), script.line(), script.line()], ["true", "io", "ran"], "{engine}");
        assert!(script.child.wait().unwrap().success());
    }
}

#[test]
fn a_run_that_is_refused_workers_goes_on_with_those_that_it_has() {
    let source = r#"import io; import time;
        fn spin(ms: int) -> int { let end = time.now_ms() + ms; while time.now_ms() < end {} 1 }
        pausable fn main() {
            for _ in 0..2 { print(io.read_line().is_some()); }
            print(join_all(List.filled(4, 0).map(fn(_) { spawn spin(50) })).sum());
            sleep(3_600_000);
        }"#;
    for engine in ENGINES {
        let mut script = Setup::Usual.start(&["--engine", engine, "--workers", "4"], source);
        // The first line has the script start the threads that read and write.
        writeln!(script.child.stdin.as_ref().unwrap()).unwrap();
        assert_eq!(script.line(), "true");
        eventually("spare workers to retire", || script.workers() == 1);
        script.leave_room_for(LESS_THAN_A_STACK);
        script.child.stdin = None;
        assert_eq!([script.line(), script.line()], ["false", "4"], "{engine}");
        assert_eq!(script.workers(), 1);
    }
}

#[test]
fn running_out_of_memory_flushes_names_the_task_and_kills_the_children() {
    for item in [r#""x".repeat(1_000_000)"#, r#"["item number ${all.len()}"]"#, "all.len()", "spawn park()"] {
        let source = format!(
            r#"import os;
            pausable fn hoard() {{ sleep(1); var all = []; write("kept"); loop {{ all.push({item}); }} }}
            pausable fn main() {{
                let child = os.start("sleep", ["3600"], [:], "");
                print(child.id());
                (spawn hoard()).join();
            }}"#
        );
        for options in [&["--engine", "jit"], &["--engine", "interp"], &["--seed", "1"]] {
            let run = Setup::Data(96 * MIB).run(options, &source);
            let (child, rest) = run.stdout.split_once('\n').unwrap();
            assert_eq!((run.status, rest), (1, "kept"), "{item} {run:?}");
            // The tasks that it spawns also need memory, in their own turns.
            let culprit = if item.starts_with("spawn") { "" } else { "2 (spawned at a.kl:6:17), which runs `hoard`\n" };
            assert!(run.stderr.starts_with(&format!("error: out of memory in task {culprit}")), "{item} {run:?}");
            let state = || std::fs::read_to_string(format!("/proc/{child}/stat")).unwrap_or_default();
            eventually("the end of the child", || !state().contains("(sleep) S"));
        }
    }
}

#[test]
fn a_read_or_a_test_that_runs_out_of_memory_is_named_too() {
    let source = r#"import fs; test "reads" { print("kept back"); fs.read_bytes("/dev/zero"); }"#;
    let run = Setup::Data(96 * MIB).run(&["test"], source);
    assert_eq!((run.status, &*run.stderr), (1, "error: out of memory in task 1 (main)\n"));
    assert!(run.stdout.ends_with("kept back\n"), "{run:?}");
}

#[test]
fn a_text_past_the_limit_is_refused_without_the_memory_for_it() {
    let source = r#"fn main() {
        let parts = List.filled(2000, "a".repeat(1_000_000));
        print(try { parts.join("").len() } catch error { error.kind.len() });
    }"#;
    assert_eq!(Setup::Data(96 * MIB).run(&[], source).stdout, format!("{}\n", "value".len()));
}

#[test]
fn a_failure_passes_along_a_chain_of_joins_in_linear_memory() {
    let source = r#"pausable fn main() {
        var last = spawn { if task_id() > 0 { throw "first".repeat(10_000); } };
        for _ in 0..50_000 { let before = last; last = spawn { before.join() }; }
        last.join();
    }"#;
    let run = Setup::Data(192 * MIB).run(&[], source);
    let places: Vec<&str> = run.stderr.lines().skip(1).filter(|line| !line.contains(" | ")).map(str::trim).collect();
    let expected = [
        "in main.spawn at a.kl:2:47",
        "in main.spawn at a.kl:3:64",
        "... the same call 49,999 more times",
        "in main at a.kl:4:9",
    ];
    assert_eq!((run.status, places), (1, expected.to_vec()));
}

#[test]
fn freed_memory_and_a_deep_stack_go_back_to_the_system() {
    let source = |idling| {
        format!(
            r#"fn runaway(n: int) -> int {{ runaway(n + 1) + 1 }}
            pausable fn main() {{
                var all = [];
                for i in 0..40 {{ all.push("x".repeat(5_000_000)); }}
                for i in 0..2_000_000 {{ all.push("item number ${{i}}"); }}
                try {{ runaway(0); }} catch _ {{ }}
                all.clear();
                print(all.len());
                {idling}
            }}"#
        )
    };
    for mut script in
        ["sleep(3_600_000);", "loop { sleep(10); }"].map(|idling| Setup::Usual.start(&[], &source(idling)))
    {
        assert_eq!(script.line(), "0");
        assert!(script.status("VmHWM") > 300 << 10);
        eventually("the memory to go back", || script.status("VmRSS") < 60 << 10);
    }
}
