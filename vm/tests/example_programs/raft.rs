//! Searches the Raft example's storms of faults. Its guarantees hold, and each fails once a bug is planted.

use crate::process::{Folder, Run, setting};
use crate::{ENGINES, example_with_imports, source};

const NODE: &str = "lib/raft_node.kl";
const CLUSTER: &str = "lib/raft_cluster.kl";

/// A search stops at its first failure, and each planted bug shows in more than one seed of twenty.
const SEEDS_FOR_A_BUG: u64 = 400;

fn raft() -> Folder {
    example_with_imports("raft.kl", &[NODE, CLUSTER])
}

fn explore(folder: &Folder, engine: &str, seeds: u64, filter: &str) -> Run {
    folder.vm(&["test", "--engine", engine, "--explore", &seeds.to_string(), "--filter", filter, "raft.kl"])
}

#[test]
fn it_compiles_without_a_warning() {
    let run = raft().vm(&["check", "raft.kl"]);
    assert_eq!((run.status, run.stderr.as_str()), (0, ""));
}

/// `KL_RAFT_SEEDS` asks for a longer search.
#[test]
fn the_guarantees_hold_over_lost_messages_and_crashed_nodes() {
    for (engine, seeds) in [("jit", setting("KL_RAFT_SEEDS", 30)), ("interp", 5)] {
        let run = explore(&raft(), engine, seeds, "");
        assert!(run.status == 0 && run.stdout.ends_with("6 passed, 0 failed\n"), "{}{}", run.stdout, run.stderr);
    }
}

struct Bug {
    file: &'static str,
    right: &'static str,
    wrong: &'static str,
    /// Part of the name of the test that must fail.
    broken_test: &'static str,
    /// Part of that test's error.
    symptom: &'static str,
}

fn assert_found(bug: &Bug) {
    let text = source(bug.file);
    assert_eq!(text.matches(bug.right).count(), 1, "`{}` must occur once in {}", bug.right, bug.file);
    let folder = raft();
    folder.write(bug.file, text.replace(bug.right, bug.wrong));

    let [jit, interp] = ENGINES.map(|engine| explore(&folder, engine, SEEDS_FOR_A_BUG, bug.broken_test));
    assert_eq!(jit.status, 1, "{}{}", jit.stdout, jit.stderr);
    assert!(jit.stdout.contains(bug.symptom) && jit.stdout.contains("replay it with"), "{}", jit.stdout);
    // The engines fail at the same seed and in the same way. Only the command that replays the failure differs.
    assert_eq!((interp.status, interp.stdout.replace(" --engine interp", "")), (1, jit.stdout));
}

#[test]
fn voting_twice_in_a_term_is_found() {
    assert_found(&Bug {
        file: NODE,
        right: "if is_free && log_end",
        wrong: "if log_end",
        broken_test: "at most one leader",
        symptom: "the leader of term",
    });
}

#[test]
fn forgetting_the_vote_at_a_crash_is_found() {
    assert_found(&Bug {
        file: CLUSTER,
        right: "disk.set(node.saved)",
        wrong: "disk.set(Persistent(voted_for: None, ..node.saved))",
        broken_test: "at most one candidate",
        symptom: "the vote of (node, term)",
    });
}

#[test]
fn committing_without_a_majority_is_found() {
    assert_found(&Bug {
        file: NODE,
        right: "[self.majority() - 1]",
        wrong: "[self.majority() - 2]",
        broken_test: "a committed entry",
        symptom: "the committed entry at",
    });
}

#[test]
fn electing_a_node_whose_log_is_behind_is_found() {
    assert_found(&Bug {
        file: NODE,
        right: " && log_end >= self.log_end()",
        wrong: "",
        broken_test: "a committed entry",
        symptom: "the committed entry at",
    });
}

#[test]
fn appending_after_an_entry_that_differs_is_found() {
    assert_found(&Bug {
        file: NODE,
        right: " || self.position(after.index) != after",
        wrong: "",
        broken_test: "match up to there",
        symptom: "the log up to (index, term)",
    });
}

#[test]
fn applying_a_repeated_command_twice_is_found() {
    assert_found(&Bug {
        file: NODE,
        right: "if !self.has_applied(command)",
        wrong: "if true",
        broken_test: "once each",
        symptom: "COMMANDS.slice(0, applied.len())) failed",
    });
}

#[test]
fn never_going_back_for_a_follower_that_is_behind_is_found() {
    assert_found(&Bug {
        file: NODE,
        right: "if matched < retry_from && retry_from < next",
        wrong: "if false",
        broken_test: "once the faults stop",
        symptom: "uncaught `timeout`",
    });
}
