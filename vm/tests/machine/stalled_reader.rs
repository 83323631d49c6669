//! A reader that takes no output holds up only the tasks that print. Each script reports through files.

use std::io::{BufRead, Read};
use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

use crate::setup::{ENGINES, MIB, Script, Setup};

#[test]
fn other_tasks_go_on_and_no_line_is_lost() {
    let source = r#"import fs; import os;
        pausable fn log(id: int) { for line in 0..3 { print("${id} ${line} ${"x".repeat(50_000)}"); } }
        pausable fn main() {
            var loggers = [];
            for id in 0..400 { loggers.push(spawn log(id)); }
            sleep(300);
            os.start("true", [], [:], "").wait();
            fs.write("done", str(loggers.filter(fn(task: Task<()>) { task.is_done() }).len()));
            join_all(loggers);
        }"#;
    for engine in ENGINES {
        let mut script = Setup::Usual.start(&["--check-leaks", "--workers", "2", "--engine", engine], source);
        assert!(script.file("done").parse::<u32>().unwrap() < 20);
        assert!(script.workers() < 16);
        let mut next_lines = [0; 400];
        for line in (&mut script.output).lines().map(Result::unwrap) {
            let [id, number, padding] = line.split(' ').collect::<Vec<_>>()[..] else { panic!("a line is mixed") };
            let next = &mut next_lines[id.parse::<usize>().unwrap()];
            assert_eq!((number, padding.len()), (&*next.to_string(), 50_000));
            *next += 1;
        }
        assert_eq!(next_lines, [3; 400]);
        assert!(script.child.wait().unwrap().success());
    }
}

#[test]
fn output_does_not_pile_up_without_bound() {
    let printers = [
        "spawn { loop { say(count); } };",
        "spawn say_for_ever(count);",
        "spawn { loop { (spawn say(count)).join(); } };",
    ];
    for printer in printers {
        let source = format!(
            r#"import fs;
            fn say(count: Mailbox<()>) {{ print("x".repeat(100_000)); count.try_put(()); }}
            fn say_for_ever(count: Mailbox<()>) {{ loop {{ say(count); }} }}
            pausable fn main() {{
                let count = Mailbox.new();
                {printer}
                var before = -1;
                while count.len() != before && count.len() < 1000 {{ before = count.len(); sleep(300); }}
                fs.write("lines", str(count.len()));
            }}"#
        );
        assert!(Setup::Usual.start(&[], &source).file("lines").parse::<u32>().unwrap() < 1000, "{printer}");
    }
}

#[test]
fn a_task_that_is_held_up_can_be_cancelled() {
    let source = r#"import fs;
        pausable fn main() {
            let ending = try { timeout(200, pausable fn() { loop { print("line"); } }); "returned" } catch e { e.kind };
            fs.write("ending", ending);
        }"#;
    for engine in ENGINES {
        assert_eq!(Setup::Usual.start(&["--engine", engine], source).file("ending"), "timeout");
    }
}

/// It prints 250,000 bytes, which is more than a pipe holds, and then says so in a file.
fn with_backlog(setup: Setup, then: &str) -> Script {
    let source = format!(
        r#"import fs; import os;
        pausable fn main() {{ for _ in 0..2500 {{ print("x".repeat(99)); }} fs.write("printed", "all"); {then} }}"#
    );
    let script = setup.start(&[], &source);
    script.file("printed");
    script
}

#[test]
fn a_signal_leaves_time_for_a_slow_reader() {
    let mut script = with_backlog(Setup::Usual, "sleep(3_600_000);");
    script.signal(libc::SIGTERM);
    let mut total = 0;
    while let count @ 1.. = script.output.read(&mut [0; 8192]).unwrap() {
        total += count;
        std::thread::sleep(Duration::from_millis(15));
    }
    assert_eq!((total, script.child.wait().unwrap().signal()), (250_000, Some(libc::SIGTERM)));
}

#[test]
fn a_lack_of_memory_waits_for_the_reader_and_a_signal_still_ends_that() {
    let hoard = r#"var all = []; loop { all.push("x".repeat(1_000_000)); }"#;
    let [mut patient, mut ended] = [(); 2].map(|()| with_backlog(Setup::Data(96 * MIB), hoard));
    std::thread::sleep(Duration::from_secs(3));
    assert_eq!(((&mut patient.output).lines().count(), patient.child.wait().unwrap().code()), (2500, Some(1)));
    ended.signal(libc::SIGTERM);
    assert_eq!(ended.child.wait().unwrap().signal(), Some(libc::SIGTERM));
}

#[test]
fn a_child_does_not_overtake_the_output_of_the_task_that_starts_it() {
    let mut script =
        with_backlog(Setup::Usual, r#"os.start("sh", ["-c", "echo child > /proc/$PPID/fd/1"], [:], "").wait();"#);
    std::thread::sleep(Duration::from_millis(600));
    assert_eq!((&mut script.output).lines().position(|line| line.unwrap().contains("child")), Some(2500));
}
