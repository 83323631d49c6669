//! Writes code that cancels tasks, together with plain code that has the same effect. It calls `cancelling.kl`.
//!
//! Two kinds of task are cancelled, and the output of neither depends on the schedule:
//!
//! - A *victim* runs any code until it *stalls*: it opens a latch and waits for ever. It is cancelled only then, and
//!   nothing else prints until it has unwound. In the plain form it is a closure that returns where the victim stalls,
//!   which runs the same `defer`s and passes the same `catch`es.
//! - A *bystander* prints nothing, so it may be cancelled at any time, also before it starts. It notes in a ledger when
//!   it reaches its `defer` and when that runs, and the two must balance. The plain form leaves it out.

use crate::marks::{PAUSABLE, line};
use crate::types::UNIT;
use crate::writer::{Exit, Scope, Writer};

/// Statements that only a cancel ends. The loops are cancelled where they are preempted.
const ENDLESS_WAITS: [&str; 12] = [
    "park();",
    "sleep(NEVER);",
    "silent().get();",
    "Mailbox.bounded(0).put(\"a message that \" + str(\"nobody takes\"));",
    "Semaphore.new(0).acquire();",
    "select { let text = silent().get() => print(text), sleep(NEVER) => print(\"late\") }",
    "Mutex.new([1]).with(pausable fn(inout held: List<int>) { held.push(2); park(); });",
    "timeout(NEVER, park);",
    "wait_deep(3);",
    "while LIMIT > 0 { yield_now(); }",
    "while LIMIT > 0 {}",
    "var laps = 0; while laps >= 0 { laps += 1; }",
];

const FAILURE: &str = "throw \"the last task failed\";";

/// The functions that cancel a list of tasks once the victim has stalled, each with how it then ends.
pub(crate) const ENDINGS: [(&str, &str); 6] = [
    ("cancel_each", ""),
    ("cancel_group", ""),
    ("win_race", ""),
    ("fail_race", FAILURE),
    ("fail_join_all", FAILURE),
    ("fail_group", FAILURE),
];

/// How many blocks may lie between the body of a victim and its stall.
const MAX_NESTING: u32 = 3;

impl Writer {
    pub(crate) fn cancellation(&mut self) -> Option<String> {
        if !self.scope.can_pause {
            return None;
        }
        let (ty, held, ledger) = (self.any_type(), self.name("held"), self.name("ledger"));
        let value = self.expression(&ty);
        let bystander = |this: &mut Writer| {
            format!("bystander({ledger}, {held}, pausable fn() {{ {} }})", this.one_of(&ENDLESS_WAITS))
        };
        let cancel = self.choose(&[
            (6, &|this| {
                let bystanders = (0..this.rng.usize(..3)).map(|_| bystander(this)).collect();
                Some(this.cancelled_victim(bystanders, &ledger))
            }),
            (1, &|this| Some(format!("«cancel_at_once(spawn {});¦»", bystander(this)))),
            (1, &|this| {
                let (ms, call) = (this.rng.u32(..2), bystander(this));
                Some(format!("print(«time_out({ms}, pausable fn() {{ {call} }})¦\"timeout\"»);"))
            }),
        ]);
        Some(format!("let {held} = {value};\n«let {ledger} = Mailbox.new();\n¦»{cancel}«\naudit({ledger});¦»"))
    }

    /// Starts a victim and these calls as tasks, and has them all cancelled.
    fn cancelled_victim(&mut self, bystanders: Vec<String>, ledger: &str) -> String {
        let (victim, stalled, tasks) = (self.name("victim"), self.name("stalled"), self.name("tasks"));
        let body = self.victim(&stalled);
        let mut calls = bystanders;
        let call = if self.chance(25) { format!("timeout(NEVER, {victim})") } else { format!("{victim}()") };
        calls.insert(self.rng.usize(..=calls.len()), call);
        let spawns = calls.join(", spawn ");
        let (ending, plain_ending) = ENDINGS[self.rng.usize(..ENDINGS.len())];
        // The ending must wait for every `defer`, so the print and the audit come before the tasks are joined.
        format!(
            "«let {stalled} = Latch.new(1);\n¦»let {victim} = {PAUSABLE}fn() -> () {body};\n\
             «let {tasks} = [spawn {spawns}];\n¦»\
             try {{ «{ending}({stalled}, {tasks});¦{victim}(); {plain_ending}» }} catch e {{ print(e); }}\n\
             print(\"unwound\");«\naudit({ledger}); expect_cancelled({tasks});¦»"
        )
    }

    /// A body that stalls exactly once, whatever its statements throw. Each `return` in it is a stall.
    fn victim(&mut self, stalled: &str) -> String {
        let wait = self.one_of(&ENDLESS_WAITS);
        let stall = format!("return« match {stalled}.count_down() {{ _ => {{ {wait} print(\"went on\"); }} }}¦»");
        let scope = Scope { exit: Exit::Fixed(stall.clone()), is_cancelled: true, ..self.captured(true, &UNIT) };
        let nesting = self.rng.u32(..MAX_NESTING);
        let body = self.in_function(scope, |this| this.block_that_stalls(&stall, nesting));
        format!("{{\ntry {body} catch e {{ print(e); }}\n{stall};\n}}")
    }

    /// A block that has variables and `defer`s when it comes to the stall, and uses the variables after it.
    fn block_that_stalls(&mut self, stall: &str, nesting: u32) -> String {
        self.scoped(|this| {
            let outer = this.scope.variables.len();
            let mut before = line(&this.binding());
            for _ in 0..this.rng.usize(1..3) {
                before += &if this.chance(60) { line(&this.defer()) } else { this.statement() };
            }
            let middle = if nesting == 0 {
                format!("if LIMIT > 0 {{ {stall}; }}")
            } else {
                let inner = this.block_that_stalls(stall, nesting - 1);
                match this.rng.u32(..3) {
                    0 => format!("try {inner} catch e {{ print(e); }}"),
                    1 => format!("for _ in [str(LIMIT) + \" is held by the loop\"] {inner}"),
                    _ => inner,
                }
            };
            format!("{{\n{before}{}{}}}", line(&middle), this.print_variables(outer))
        })
    }
}
