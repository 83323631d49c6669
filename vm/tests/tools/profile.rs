//! `--profile`. Each script works until it has used a given processor time, so a busy machine takes no samples away.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

use std::os::unix::process::ExitStatusExt;

use serde_json::Value;

use crate::process::background::{Running, read};
use crate::process::{Folder, Run};

const ENGINES: [&[&str]; 2] = [&["--engine", "jit", "--compile-after", "400"], &["--engine", "interp"]];
const ALL_COMPILED: &[&str] = &["--engine", "jit", "--compile-after", "0"];
const ALL_COLD: &[&str] = &["--engine", "jit", "--compile-after", "4000000000"];

/// `busy` takes a fifth of a second, which is 20 samples on a system with the slowest tick.
const BUSY: &str = r#"
import fs;
import time;

pausable fn hundredths_used() -> int {
    let fields = fs.read("/proc/self/stat").split(" ");
    fields[13].parse_int().unwrap() + fields[14].parse_int().unwrap()
}

pausable fn busy(work: pausable fn() -> int) {
    work();
    let end = hundredths_used() + 20;
    while hundredths_used() < end {
        let next_look = time.now_ms() + 20;
        while time.now_ms() < next_look { work(); }
    }
}

fn spin(laps: int) -> int {
    var x = 1;
    for i in 0..laps { x = (x * 31 + i) % 1000003; }
    x
}
"#;

/// The stacks of one view, each as its names with ` > ` between them, and with its time.
struct View(Vec<(String, u64)>);

impl View {
    /// Returns the views by function and by line.
    fn both(folder: &Folder) -> [View; 2] {
        let document: Value = serde_json::from_str(&read(folder, "out.json")).unwrap();
        assert_eq!(document["$schema"], "https://www.speedscope.app/file-format-schema.json");
        let name =
            |index: &Value| document["shared"]["frames"][index.as_u64().unwrap() as usize]["name"].as_str().unwrap();
        [0, 1].map(|index| {
            let view = &document["profiles"][index];
            let [samples, weights] = ["samples", "weights"].map(|key| view[key].as_array().unwrap());
            let stacks =
                samples.iter().map(|stack| Vec::from_iter(stack.as_array().unwrap().iter().map(name)).join(" > "));
            let found = View(stacks.zip(weights.iter().map(|weight| weight.as_u64().unwrap())).collect());
            assert_eq!((&view["type"], samples.len()), (&"sampled".into(), weights.len()));
            assert_eq!(view["endValue"], found.time(|_| true));
            found
        })
    }

    fn time(&self, test: impl Fn(&str) -> bool) -> u64 {
        self.0.iter().filter(|(stack, _)| test(stack)).map(|(_, time)| time).sum()
    }

    /// Of the time in the stacks that have `among` in them, apart from compiling, most must be in those that end so.
    #[track_caller]
    fn assert_mostly(&self, among: &str, end: &str) {
        let all = self.time(|stack| stack.contains(among) && !stack.contains("(compiling"));
        let wanted = self.time(|stack| stack.contains(among) && stack.ends_with(end));
        assert!(wanted * 2 > all, "`{among}` is not mostly in `{end}`: {:#?}", self.0);
    }
}

fn script(source: &str) -> Folder {
    Folder::with("a.kl", format!("{BUSY}{source}"))
}

fn profile(folder: &Folder, options: &[&str]) -> Run {
    folder.vm(&[options, &["--profile", "out.json", "a.kl"]].concat())
}

fn line_of(folder: &Folder, text: &str) -> usize {
    read(folder, "a.kl").lines().position(|line| line.contains(text)).unwrap() + 1
}

#[test]
fn time_goes_to_its_function_and_line_under_all_of_its_callers() {
    let folder = script(
        r#"
        fn lopsided() -> int {
            var x = 1;
            for i in 0..500 { x = (x * 31 + i) % 1000003; }
            for i in 0..20000 { x = (x * 37 + i) % 1000003; } // long
            x
        }
        fn mapping() -> int { [1, 2, 3].map(fn(x) { spin(5000 + x) })[0] }
        fn replace(text: string) -> int {
            let replaced = text.replace("a", "bb"); // native
            replaced.len()
        }
        pausable fn resumed() -> int { yield_now(); spin(20000) }
        pausable fn middle() -> int { resumed() + 1 }
        gen fn numbers() -> Generator<int> { for i in 0..20 { yield spin(1000); } }
        fn drain(source: Generator<int>, levels: int) -> int {
            if levels > 0 { return drain(source, levels - 1) + 1; }
            var sum = 0;
            for number in source { sum += number; }
            sum
        }
        pausable fn main() {
            let text = "abc ".repeat(5000);
            busy(fn() { lopsided() });
            busy(fn() { mapping() });
            busy(fn() { replace(text) });
            busy(fn() { middle() });
            busy(fn() { drain(numbers(), 1) });
        }"#,
    );
    for options in [ENGINES[0], ENGINES[1], ALL_COMPILED, ALL_COLD] {
        let run = profile(&folder, options);
        assert_eq!((run.status, &*run.stdout), (0, ""), "{}", run.stderr);
        let [functions, lines] = View::both(&folder);
        let caller = "main > busy > main.closure";
        functions.assert_mostly("mapping", &format!("{caller} > mapping > List.map > mapping.closure > spin"));
        functions.assert_mostly("replace", &format!("{caller} > replace"));
        functions.assert_mostly("resumed", &format!("{caller} > middle > resumed > spin"));
        functions.assert_mostly("numbers", &format!("{caller} > drain > drain > numbers > spin"));
        functions.assert_mostly("lopsided", &format!("{caller} > lopsided"));
        lines.assert_mostly("lopsided", &format!("lopsided:{}", line_of(&folder, "// long")));
        lines.assert_mostly("replace", &format!("replace:{}", line_of(&folder, "// native")));
        let rows = Vec::from_iter(run.stderr.lines().filter(|line| line.contains("%  ")));
        assert_eq!(rows.len(), 20, "{}", run.stderr);
        assert!(rows[0].contains(" spin ") && rows[0].ends_with(&format!("a.kl:{}", line_of(&folder, "fn spin"))));
    }
}

#[test]
fn the_top_ten_has_the_function_of_the_library_and_the_line_that_has_called_it() {
    let folder = script(
        "pausable fn main() {
            let items = (0..5000).to_list();
            busy(fn() { items.sum() }); // call
        }",
    );
    for engine in ENGINES {
        let Run { stderr, .. } = profile(&folder, engine);
        let first_row = |heading| stderr.lines().skip_while(|line| !line.ends_with(heading)).nth(1).unwrap_or("");
        assert!(first_row("by function").contains("<library>/"), "{stderr}");
        assert!(first_row("by line").contains(&format!("a.kl:{} ", line_of(&folder, "// call"))), "{stderr}");
    }
}

#[test]
fn every_worker_is_sampled() {
    let folder = script(
        "fn hog(until: Cell<bool>) { while !until.get() { spin(20000); } }
        pausable fn main() {
            let done = Cell.new(false);
            let other = spawn hog(done);
            sleep(1);
            busy(fn() { spin(20000) });
            done.set(true);
            other.join();
        }",
    );
    for engine in ENGINES {
        assert_eq!(profile(&folder, &[engine, &["--workers", "2"]].concat()).status, 0);
        let [functions, _] = View::both(&folder);
        functions.assert_mostly("hog", "hog > spin");
        functions.assert_mostly("main.closure", "main > busy > main.closure > spin");
    }
}

#[test]
fn the_work_of_the_vm_has_names_of_its_own() {
    let functions =
        String::from_iter((0..150).map(|n| format!("pausable fn f{n}() -> int {{ spin({n}) + f{}() }}\n", n + 1)));
    let folder = script(&format!(
        "{functions} pausable fn f150() -> int {{ 0 }}
        pausable fn switch() -> int {{ for i in 0..1000 {{ yield_now(); }} 0 }}
        pausable fn main() {{ f0(); let other = spawn busy(switch); busy(switch); other.join(); }}"
    ));
    assert_eq!(profile(&folder, &[ALL_COMPILED, &["--workers", "1"]].concat()).status, 0);
    let [functions, _] = View::both(&folder);
    assert!(
        functions.time(|stack| stack.starts_with("main > f0 >") && stack.ends_with("(compiling to machine code)")) > 0
    );
    for name in ["(scheduler)", "(compiling to bytecode)", "(other threads)"] {
        assert!(functions.time(|stack| stack == name) > 0, "{name}");
    }
}

#[test]
fn samples_are_taken_at_the_limit_of_the_stack() {
    let folder = script(
        "fn dive() -> int {
            try { dive() + 1 } catch error {
                print(error.kind);
                let end = time.now_ms() + 300;
                while time.now_ms() < end { spin(1000); }
                0
            }
        }
        pausable fn main() { busy(fn() { dive() }); }",
    );
    for engine in ENGINES {
        let run = profile(&folder, engine);
        assert!(run.status == 0 && run.stdout.starts_with("stack_overflow\n"), "{run:?}");
        let [functions, _] = View::both(&folder);
        assert!(functions.time(|stack| stack.starts_with("(outer calls left out) > dive > dive")) > 0);
        assert!(functions.0.iter().all(|(stack, _)| stack.split(" > ").count() < 300));
    }
}

#[test]
fn pipes_and_children_are_not_disturbed() {
    let folder = script(
        r#"import os;
        pausable fn main() {
            let child = os.start("cat", []);
            busy(fn() {
                child.stdin().write("${spin(2000)}\n");
                child.stdin().flush();
                assert(child.read_line() == Some("${spin(2000)}"));
                0
            });
            write(os.run("sh", ["-c", "cat /proc/self/timers 2>/dev/null; grep -E '^Sig(Blk|Ign|Pnd)' /proc/self/status"]).stdout);
        }"#,
    );
    let plain = folder.vm(&["a.kl"]);
    assert!(plain.status == 0 && plain.stdout.contains("SigBlk"), "{plain:?}");
    for engine in ENGINES {
        let run = profile(&folder, engine);
        assert_eq!((run.status, &run.stdout), (0, &plain.stdout), "{}", run.stderr);
    }
}

#[test]
fn a_run_that_ends_badly_has_its_profile() {
    for (end, status) in [("assert(false);", 1), ("os.exit(7);", 7), ("park();", 3)] {
        let folder = script(&format!("import os;\npausable fn main() {{ busy(fn() {{ spin(20000) }}); {end} }}"));
        for engine in ENGINES {
            let run = profile(&folder, engine);
            assert!(run.status == status && run.stderr.contains("by line"), "{run:?}");
            View::both(&folder)[0].assert_mostly("main", "spin");
        }
    }
}

#[test]
fn a_signal_ends_the_run_after_its_profile_is_written() {
    let source = "pausable fn main() { busy(fn() { spin(20000) }); print(\"up\"); while true { spin(1000); } }";
    let durable: &[&str] = &["--durable", "store"];
    for (options, signal, number) in [(ENGINES[0], "TERM", 15), (ENGINES[1], "INT", 2), (durable, "TERM", 15)] {
        let folder = script(source);
        let mut running =
            Running::until_it_prints(&folder, &[options, &["--profile", "out.json", "a.kl"]].concat(), "up");
        running.signal(signal);
        assert_eq!((running.wait(), running.0.wait().unwrap().signal()), (None, Some(number)));
        View::both(&folder)[0].assert_mostly("main.closure", "main > busy > main.closure > spin");
    }
}

#[test]
fn a_run_without_samples_says_so_and_writes_a_valid_file() {
    let folder = Folder::with("a.kl", "fn main() {}");
    // Even this run may meet a tick of the system, but hardly every time.
    let mut runs = (0..50).map(|_| profile(&folder, ENGINES[1]));
    let run = runs.find(|run| !run.stderr.contains("by line")).unwrap();
    let expected = "profile: the run used too little processor time for a sample, so out.json has none\n";
    assert_eq!((run.status, &*run.stderr), (0, expected));
    assert!(View::both(&folder).iter().all(|view| view.0.is_empty()));
}

#[test]
fn odd_paths_stay_text() {
    let name = "a \"b\\ é\n.kl";
    let folder = Folder::with(name, format!("{BUSY}pausable fn main() {{ busy(fn() {{ spin(20000) }}); }}"));
    assert_eq!(folder.vm(&["--profile", "out.json", name]).status, 0);
    let document: Value = serde_json::from_str(&read(&folder, "out.json")).unwrap();
    let frames = document["shared"]["frames"].as_array().unwrap();
    assert_eq!(frames.iter().find(|frame| frame["name"] == "spin").unwrap()["file"], name);
}

#[test]
fn what_makes_no_sense_is_refused_before_the_run() {
    let folder = Folder::with("a.kl", "fn main() { print(\"ran\"); }");
    folder.write("wrong.kl", "fn main() { nothing(); }");
    folder.write("out.json", "kept");
    let refusals: [(&[&str], &str); 10] = [
        (&["wrong.kl", "a.kl"], "that is the name of a script"),
        (&["missing/out.json", "a.kl"], "cannot write the profile to missing/out.json"),
        (&["out.json", "wrong.kl"], "`nothing`"),
        (&["out.json", "--timeline", "out.json", "a.kl"], "each need a file of their own"),
        (&["out.json", "a.kl", "--dump"], "cannot be used with"),
        (&["out.json", "--seed", "1", "a.kl"], "cannot be used with"),
        (&["out.json", "--explore", "2", "a.kl"], "cannot be used with"),
        (&["out.json", "--trace-fiber", "a.kl"], "cannot be used with"),
        (&["out.json", "test", "a.kl"], "cannot be used with `vm test`"),
        (&["out.json", "check", "a.kl"], "cannot be used with `vm check`"),
    ];
    for (words, message) in refusals {
        let run = folder.vm(&[&["--profile"], words].concat());
        assert!(run.status == 2 && run.stdout.is_empty() && run.stderr.contains(message), "{words:?}: {run:?}");
    }
    assert_eq!((&*read(&folder, "out.json"), &*read(&folder, "wrong.kl")), ("kept", "fn main() { nothing(); }"));
}

#[test]
fn a_profile_that_cannot_be_written_fails_the_run() {
    let run = Folder::with("a.kl", "fn main() {}").vm(&["--profile", "/dev/full", "a.kl"]);
    assert!(run.status == 1 && run.stderr.starts_with("error: cannot write the profile to /dev/full"), "{run:?}");
}
