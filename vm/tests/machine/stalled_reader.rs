//! A reader that takes no output holds up only the tasks that print. Each script reports through files.

use std::io::BufRead;

use crate::setup::{ENGINES, Setup};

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
