//! What the examples print without arguments, where times, ports or the order of lines differ from run to run.
//!
//! Times are only checked from below, since a busy machine can stretch any of them.

use regex::Regex;

use crate::process::Run;
use crate::{example, scripts_in, source};

const WAYS: [&[&str]; 3] = [
    &["--engine", "jit"],
    &["--engine", "interp", "--workers", "1"],
    &["--engine", "jit", "--stress", "--workers", "4"],
];

/// Makes a test for each example, which gives its runs to the function of the same name.
macro_rules! demonstrations {
    ($($name:ident),*) => {
        const CHECKED: &[&str] = &[$(stringify!($name)),*];

        mod output_of {
            $(#[test]
            fn $name() {
                super::check(stringify!($name), super::$name);
            })*
        }
    };
}

demonstrations!(
    crawler,
    philosophers,
    philosophers_deadlock,
    ring,
    sleepers,
    supervisor,
    three_endpoints,
    two_urls,
    worker_pool
);

#[test]
fn every_example_has_its_output_checked() {
    for name in scripts_in("examples") {
        let has_expectations = source(&format!("{name}.kl")).contains("// expect:");
        assert!(has_expectations || CHECKED.contains(&name.as_str()), "{name}.kl needs `// expect:` or a check here");
    }
}

fn check(name: &str, check_run: fn(&Run)) {
    let script = format!("{name}.kl");
    for options in WAYS {
        let run = example(&script).vm(&[options, &[&script]].concat());
        println!("With {}:\n{}{}", options.join(" "), run.stdout, run.stderr);
        assert_eq!(run.status == 0, run.stderr.is_empty());
        check_run(&run);
    }
}

/// The numbers that stand where the pattern has `#`, if the rest of the text is the same.
fn numbers<const N: usize>(pattern: &str, text: &str) -> Option<[u64; N]> {
    let regex = Regex::new(&format!("^{}$", regex::escape(pattern).replace(r"\#", r"(\d+)"))).unwrap();
    let (_, groups) = regex.captures(text)?.extract::<N>();
    Some(groups.map(|digits| digits.parse().unwrap()))
}

fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items = Vec::from_iter(items);
    items.sort();
    items
}

fn crawler(run: &Run) {
    let (pages, total) = run.stdout.trim_end().rsplit_once('\n').unwrap();
    assert_eq!(total, "15 pages, 1 of them broken");
    let page = |line| {
        let [_port, page, status, links] = numbers("http://127.0.0.1:#/#: #, # links", line).unwrap();
        (page, status, links)
    };
    let expected = (1..=15).map(|page| match page {
        ..8 => (page, 200, 3),
        15 => (page, 404, 0),
        _ => (page, 200, 1),
    });
    assert_eq!(sorted(pages.lines().map(page)), Vec::from_iter(expected));
}

fn philosophers(run: &Run) {
    let mut meals = vec![Vec::new(); 5];
    for line in run.stdout.lines() {
        let [seat, meal] = numbers("philosopher # eats meal #", line).unwrap();
        meals[seat as usize].push(meal);
    }
    assert_eq!(meals, [[1, 2, 3]; 5]);
    assert_eq!(run.status, 0, "the example counts the uses of the forks itself");
}

fn philosophers_deadlock(run: &Run) {
    assert_eq!((run.status, run.stdout.as_str()), (3, ""));
    assert!(run.stderr.contains("(6 tasks stuck)"));
    assert_eq!(run.stderr.matches("| right.acquire();").count(), 5);
    let seats = run.stderr.lines().filter_map(|line| numbers("seat = #", line.trim()));
    assert_eq!(sorted(seats), [[0], [1], [2], [3], [4]]);
}

fn ring(run: &Run) {
    let [winner, hops, _ns] = numbers("member # wins after # hops\n# ns a hop\n", &run.stdout).unwrap();
    assert_eq!((winner, hops), (hops % 503 + 1, 1_000_000));
}

fn sleepers(run: &Run) {
    let [ms] = numbers("10000 tasks slept for a second each, in # ms\n", &run.stdout).unwrap();
    assert!(ms >= 1000);
}

fn supervisor(run: &Run) {
    let events = Vec::from_iter(run.stdout.lines().map(|line| line.split_once(' ').unwrap()));
    for worker in ["ann", "bob"] {
        assert_eq!(events.iter().rfind(|(name, _)| *name == worker), Some(&(worker, "is done")));
    }
    assert!(events.iter().all(|(name, _)| ["ann", "bob"].contains(name)));
    let expected = [
        "failed (cannot read \"a dozen\"), and is restarted",
        "failed (cannot read \"some\"), and is restarted",
        "is done",
        "is done",
        "ships 13",
        "ships 3",
        "ships 5",
        "ships 8",
    ];
    assert_eq!(sorted(events.iter().map(|(_, event)| *event)), expected);
}

fn three_endpoints(run: &Run) {
    let lines = Vec::from_iter(run.stdout.lines());
    assert_eq!(lines.len(), 4);
    let [all, in_turn] = numbers("all in # ms, where one after another would take # ms", lines[3]).unwrap();
    let mut sum = 0;
    for (line, delay) in lines.iter().zip([100, 200, 300]) {
        let [_port, size, ms] = numbers("127.0.0.1:#: # bytes in # ms", line).unwrap();
        assert_eq!(size as usize, format!("this took {delay} ms to make").len());
        assert!((delay..=all).contains(&ms));
        sum += ms;
    }
    assert_eq!(in_turn, sum);
}

fn two_urls(run: &Run) {
    let pattern = "http://127.0.0.1:#/first: status 200, # bytes\n\
                   http://127.0.0.1:#/second: status 200, # bytes\n\
                   all in # ms\n";
    let [_, first, _, second, ms] = numbers(pattern, &run.stdout).unwrap();
    let size = |path| format!("the page {path}, 200 ms later").len() as u64;
    assert_eq!((first, second), (size("/first"), size("/second")));
    assert!(ms >= 200);
}

fn worker_pool(run: &Run) {
    let mut last_jobs = [0; 3];
    let (mut finished, mut held_back) = (Vec::new(), Vec::new());
    for line in run.stdout.lines() {
        if let Some([job]) = numbers("the queue is full, so job # waits", line) {
            assert!(job > 2 && !finished.contains(&job), "the queue has room for two jobs");
            held_back.push(job);
        } else {
            let [worker, job] = numbers("worker # finished job #", line).unwrap();
            let last = std::mem::replace(&mut last_jobs[worker as usize - 1], job);
            assert!(last < job, "a worker takes its jobs in order");
            finished.push(job);
        }
    }
    assert_eq!(sorted(finished), Vec::from_iter(1..=12));
    assert!(!held_back.is_empty() && held_back.is_sorted());
}
