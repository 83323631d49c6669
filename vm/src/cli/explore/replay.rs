//! The command that repeats a simulated run.

use std::sync::Arc;

use kl_vm::tooling::Choice;

use crate::arguments::{NO_CHOICES, Running};

pub(crate) struct Replay {
    before_seed: &'static [&'static str],
    /// The choices that the user gave, if the search is itself a replay.
    given: Option<Vec<Choice>>,
    after_seed: Vec<String>,
}

impl Replay {
    pub(crate) fn new(before_seed: &'static [&'static str], running: &Running, rest: Vec<String>) -> Arc<Replay> {
        let given = running.simulation().and_then(|simulation| simulation.choices);
        Arc::new(Replay { before_seed, given, after_seed: [running.options_of_a_replay(), rest].concat() })
    }

    /// Returns a line for a POSIX shell.
    pub(super) fn command(&self, seed: u64, choices: Option<&[Choice]>) -> String {
        let choices = match choices.or(self.given.as_deref()) {
            None => String::new(),
            Some([]) => format!(" --choices {NO_CHOICES}"),
            Some(choices) => format!(" --choices {}", Vec::from_iter(choices.iter().map(Choice::to_string)).join(",")),
        };
        let rest = shlex::Quoter::new().allow_nul(true).join(self.after_seed.iter().map(String::as_str));
        format!(
            "{} --seed {seed}{choices} {}",
            self.before_seed.join(" "),
            rest.expect("only a zero byte can be refused")
        )
    }
}
