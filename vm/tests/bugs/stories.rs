//! Shrinking a failing run, telling its story, and replaying its choices.

use crate::process::Folder;
use crate::{assert_contains, command_after, simulate};

/// Returns the lines of the story without their times and source lines.
fn story(report: &str) -> Vec<&str> {
    report
        .lines()
        .filter_map(|line| line.split_once(" ms ").filter(|it| it.0.trim().parse::<f64>().is_ok()))
        .map(|it| it.1)
        .collect()
}

const LOST_UPDATE: &str = "pausable fn deposit(account: Mutex<int>, amount: int) {
    let balance = account.get();
    account.set(balance + amount);
}
pausable fn chatter() {
    let own = Mailbox.bounded(1);
    let echo = spawn { for _ in own {} };
    for n in 0..50 { own.put(n); }
    own.close();
    echo.join();
}
pausable fn main() {
    let account = Mutex.new(0);
    let deposits = [spawn deposit(account, 10), spawn deposit(account, 5)];
    join_all([spawn chatter(), spawn chatter()] + deposits);
    assert_eq(account.get(), 15);
}";

#[test]
fn a_story_has_the_one_switch_that_matters_and_no_bystander() {
    let found = simulate(LOST_UPDATE, &["--explore", "1000"]);
    let expected = [
        "  task 1 starts task 2, in main at a.kl:14:21",
        "  task 1 starts task 3, in main at a.kl:14:49",
        "  task 2 finds 0 in mutex 1, in deposit at a.kl:2:19",
        "* task 2 is switched out, in deposit at a.kl:2:19",
        "  task 3 finds 0 in mutex 1, in deposit at a.kl:2:19",
        "  task 2 changes mutex 1 from 0 to 10, in deposit at a.kl:3:5",
        "  task 3 changes mutex 1 from 10 to 5, in deposit at a.kl:3:5",
        "  task 1 finds 5 in mutex 1, in main at a.kl:16:15",
        "  task 1 fails: assert_eq(account.get(), 15) failed: 5 is not 15, in main at a.kl:16:5",
    ];
    assert_eq!(story(&found.stderr), expected, "{}", found.stderr);
    let replayed = simulate(LOST_UPDATE, &command_after(&found.stderr, "replay that with:"));
    assert_contains(&replayed.stderr, &["5 is not 15"]);
}

#[test]
fn a_long_story_follows_the_messages_that_led_to_the_failure() {
    let source = r#"pausable fn main() {
        let (first, second, noise) = (Mailbox.new(), Mailbox.new(), Cell.new(0));
        spawn { first.put("the origin"); };
        spawn { let text = first.get(); sleep(1000); second.put(text + ", passed on"); };
        spawn { for n in 0..1000 { noise.set(n); sleep(1); } };
        sleep(2000);
        assert(noise.get() < 0 || second.get() == "");
    }"#;
    let found = simulate(source, &["--explore", "1"]);
    assert!(story(&found.stderr).len() <= 40, "{}", found.stderr);
    assert_contains(
        &found.stderr,
        &["task 2 sends \"the origin\" to mailbox 1", "  1000.00", "A replay with `--story` tells all"],
    );
    let whole = simulate(source, &["--seed", "1", "--story"]);
    assert_eq!((whole.status, whole.stderr.matches(" sets cell 1 to ").count()), (1, 1000));
}

#[test]
fn a_long_story_shows_the_messages_that_the_error_names() {
    let source = r#"struct Order { order: int, cents: int }
    pausable fn main() {
        let (orders, ledger) = (Mailbox.new(), Cell.new([]));
        let clerk = spawn { for order in orders { ledger.update(fn(inout all) { all.push(order); }); } };
        for order in 0..200 { orders.put(Order(order, cents: if order == 7 { -1 } else { 100 })); }
        orders.close();
        clerk.join();
        for Order(order, cents) in ledger.get() { assert(cents > 0, message: "order ${order} is free"); }
    }"#;
    let story = story(&simulate(source, &["--explore", "1"]).stderr).join("\n");
    assert_contains(&story, &["task 2 takes Order(order: 7, cents: -1) from mailbox 1"]);
    assert!(!story.contains("order: 70,"), "{story}");
}

#[test]
fn an_error_is_followed_from_task_to_task_and_texts_stay_on_their_lines() {
    let source = r#"pausable fn main() {
        let inbox = Mailbox.new();
        inbox.put("a\n\u{1b}[2J");
        join_all([spawn { throw "bad\n" + inbox.get(); }, spawn sleep(1)]);
    }"#;
    let found = simulate(source, &["--explore", "1"]);
    let story = story(&found.stderr).join("\n");
    assert_contains(
        &story,
        &[r#"task 2 takes "a\n\u{1b}[2J" from mailbox 1"#, "task 2 fails: bad a  [2J, in", "task 1 fails"],
    );
    assert!(!story.contains("task 3"), "{story}");
}

#[test]
fn a_story_has_the_tasks_that_ended_without_serving_a_stuck_one() {
    let source = "pausable fn main() {
        let done = Latch.new(2);
        for id in 0..2 { spawn { if id == 0 { done.count_down(); } }; }
        spawn sleep(1);
        done.wait();
    }";
    let story = story(&simulate(source, &["--explore", "1"]).stderr).join("\n");
    assert_contains(&story, &["task 2 counts a latch down to 1", "task 3 returns"]);
    assert!(!story.contains("task 4"), "{story}");
}

#[test]
fn the_story_of_a_timeout_tells_what_its_tasks_waited_for() {
    let source =
        "pausable fn both(first: Mutex<int>, second: Mutex<int>) { first.with(fn(inout n) { second.set(n); }); }
    pausable fn main() {
        let (a, b) = (Mutex.new(0), Mutex.new(0));
        timeout(2000, fn() { join_all([spawn both(a, b), spawn both(b, a)]) });
    }";
    let story = story(&simulate(source, &["--explore", "1000"]).stderr).join("\n");
    assert_contains(&story, &["* task", "task 3 waits for mutex 2", "task 4 waits for mutex 1"]);
}

#[test]
fn the_end_of_a_wait_keeps_its_line_when_the_same_call_follows() {
    let source = r#"import http; import net; pausable fn main() {
        (spawn http.serve(net.listen("a.test:80"), fn(_) { http.text(200, "") })).background();
        http.get("http://a.test/");
        http.get("http://a.test/");
        assert(false);
    }"#;
    let found = simulate(source, &["--explore", "1", "--network", "simulated"]);
    let reads = story(&found.stderr).into_iter().filter(|line| line.contains("task 1 reads"));
    assert_eq!(Vec::from_iter(reads.map(|line| line.rsplit(' ').next().unwrap())), ["a.kl:3:9", "a.kl:4:9"]);
}

#[test]
fn choices_that_fit_nothing_change_nothing_and_malformed_ones_are_refused() {
    let most = u64::MAX;
    let odd = format!("switch:1.1={most},switch:{most}.0=1,hold:1.1={most},late:1.1={most},reset:1.1={most}");
    let run = simulate(LOST_UPDATE, &["--seed", "1", "--choices", &odd]);
    assert_eq!(run.status, 0);
    assert_contains(&run.stderr, &["warning: 3 of the choices never came up"]);
    for list in ["", "switch", "switch:1.1=", "jump:1.1=1", "switch:1.1=2,", "switch:-1.1=2"] {
        let run = Folder::with("a.kl", LOST_UPDATE).vm(&["--seed", "1", "--choices", list, "a.kl"]);
        assert_eq!(run.status, 2, "{list}");
        assert_contains(&run.stderr, &["a choice looks like"]);
    }
}
