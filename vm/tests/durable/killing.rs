//! Kills each workload at random moments until it finishes, and compares the result with that of a run which is not durable.
//!
//! `KL_KILLS` is the number of kills over all the workloads, and `KL_SEED` chooses their moments.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use crate::peer::{Peer, Request};
use crate::process::background::{Running, read};
use crate::process::budget::{Budget, report_coverage};
use crate::process::{Folder, finish, repository};
use crate::running::START;

const WORKLOADS: u64 = 4;

const ENGINES: [&[&str]; 3] = [&["--engine", "interp"], &["--compile-after", "1"], &[]];
const SCHEDULES: [&[&str]; 3] = [&["--workers", "1"], &[], &["--stress", "--workers", "3"]];

/// One program from its first start to its end.
struct Life {
    stdout: String,
    kills: u64,
    requests: Vec<Request>,
}

/// The answer is the length of the path without its key.
fn start_peer() -> Peer {
    Peer::start(|request, _| Some(request.path.rfind('/').unwrap().to_string()))
}

/// `span` is about how long the program runs if it is left alone.
fn live(source: &str, span: Duration, rng: &mut fastrand::Rng) -> Life {
    let (folder, peer, mut kills) = (Folder::with("job.kl", source), start_peer(), 0);
    loop {
        let command = [ENGINES[rng.usize(..3)], SCHEDULES[rng.usize(..3)], START].concat();
        let mut command = folder.command(&command);
        command.env("PEER", &peer.url);
        let mut running = Running::start(&folder, command);
        // The limit grows, so that a program ends however slowly it starts.
        std::thread::sleep(span.mul_f64(rng.f64() * (0.25 + kills as f64 / 50.0)));
        _ = running.0.kill();
        match running.wait() {
            None => kills += 1,
            Some(status) => {
                let errors = read(&folder, "errors");
                assert!(status == 0 && errors.lines().all(|line| line.contains("has finished")), "{status}: {errors}");
                return Life { stdout: read(&folder, "out"), kills, requests: peer.requests() };
            }
        }
    }
}

/// No line is lost, and the output goes back at most once for each kill. A kill may also cut a line short.
fn check_output(life: &Life, expected: &str) {
    let expected = Vec::from_iter(expected.lines());
    let (mut next, mut repeats) = (0, 0);
    for line in life.stdout.lines() {
        let position = expected.iter().position(|other| line.ends_with(other));
        let position = position.unwrap_or_else(|| panic!("`{line}` is not among {expected:?}"));
        assert!(position <= next, "`{}` is missing in\n{}", expected[next], life.stdout);
        repeats += u64::from(position < next);
        next = position + 1;
    }
    assert!(next == expected.len() && repeats <= life.kills, "{}", life.stdout);
}

/// Each step of a task has one key, and only the latest step of a task can be made again.
fn check_requests(life: &Life, expected: usize) {
    let mut by_task = BTreeMap::<&str, Vec<&str>>::new();
    for Request { path, .. } in &life.requests {
        by_task.entry(path.split('/').nth(1).unwrap()).or_default().push(path);
    }
    let mut total = 0;
    for mut paths in by_task.into_values() {
        let made = paths.len();
        // A request that a killed process has sent may be read after the first of the next process, which is the same.
        paths.dedup();
        let steps = Vec::from_iter(paths.iter().map(|path| path.split('/').nth(2).unwrap().parse::<usize>().unwrap()));
        assert!(steps.iter().copied().eq(0..steps.len()) && (made - paths.len()) as u64 <= life.kills, "{paths:?}");
        total += steps.len();
    }
    assert_eq!(total, expected);
}

fn torture(name: &str, source: &str) {
    let (folder, peer, start) = (Folder::with("job.kl", source), start_peer(), Instant::now());
    let reference = finish(folder.command(&["job.kl"]).env("PEER", &peer.url));
    assert_eq!((reference.status, reference.stderr.as_str()), (0, ""));
    let (span, budget) = (start.elapsed(), Budget::from_settings());
    let (mut rng, mut kills, mut lives) = (fastrand::Rng::with_seed(budget.first_seed()), 0, 0);
    while kills < budget.count("KL_KILLS", 40).div_ceil(WORKLOADS) && !budget.is_spent() {
        let life = live(source, span, &mut rng);
        check_output(&life, &reference.stdout);
        check_requests(&life, peer.requests().len());
        (kills, lives) = (kills + life.kills, lives + 1);
    }
    report_coverage(&format!("{kills} kills in {lives} runs of {name}"));
}

#[test]
fn tasks_survive() {
    torture("tasks", include_str!("workloads/tasks.kl"));
}

#[test]
fn requests_repeat_only_as_the_guarantee_allows() {
    torture("requests", include_str!("workloads/requests.kl"));
}

#[test]
fn files_end_as_they_would_have() {
    torture("files", include_str!("workloads/files.kl"));
}

#[test]
fn a_database_ends_as_it_would_have() {
    torture("sql", include_str!("workloads/sql.kl"));
}

#[test]
fn workloads_survive_simulated_crashes() {
    for name in ["tasks", "list_changes", "map_changes", "nested_changes", "handle_changes"] {
        let source = std::fs::read(repository().join(format!("vm/tests/durable/workloads/{name}.kl"))).unwrap();
        let folder = Folder::with("job.kl", source);
        let expected = folder.vm(&["job.kl"]);
        assert_eq!(expected.status, 0, "{name}");
        for (seed, engine) in [("1", "jit"), ("3", "interp"), ("4", "interp")] {
            let crashed = folder.vm(&["--check-leaks", "--crashes", "--seed", seed, "--engine", engine, "job.kl"]);
            assert_eq!(crashed, expected, "{name} with seed {seed}");
        }
    }
}
