//! Asks a run's choices whether a fault strikes, for the sockets and for the cluster's stand-in.

use std::sync::Arc;

use crate::choices::{Choices, Question};
use crate::rng::Rng;

/// A faultless network has no `choices`, and asks nothing. `P` is the profile: the habits of one seed.
pub(in crate::io) struct Asker<P> {
    choices: Option<Arc<Choices>>,
    /// The profile is drawn with the first answer.
    profile: Option<P>,
    draw_profile: fn(&mut Rng) -> P,
}

impl<P> Asker<P> {
    pub(in crate::io) fn new(choices: Option<Arc<Choices>>, draw_profile: fn(&mut Rng) -> P) -> Asker<P> {
        Asker { choices, profile: None, draw_profile }
    }

    /// Returns `None` for the plain answer.
    pub(in crate::io) fn ask(
        &mut self,
        question: Question,
        subject: u64,
        draw: impl FnOnce(&mut P, &mut Rng) -> Option<u64>,
    ) -> Option<u64> {
        let answer = self.choices.as_ref()?.choose(question, subject, |rng| {
            draw(self.profile.get_or_insert_with(|| (self.draw_profile)(rng)), rng).unwrap_or(0)
        });
        (answer != 0).then_some(answer)
    }

    /// Drops the counts of these questions about a subject that is gone.
    pub(in crate::io) fn forget(&self, questions: &[Question], subject: u64) {
        let Some(choices) = &self.choices else { return };
        for &question in questions {
            choices.forget(question, subject);
        }
    }
}
