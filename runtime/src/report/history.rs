//! The last switches of a simulated run, which tell how it came to fail.

use std::collections::VecDeque;
use std::fmt::Write;

use super::trace::{Locate, grouped};
use super::turn::{Stop, Turn};

/// More would reach further back, and push the error off the screen.
const KEPT: usize = 16;

#[derive(Default)]
pub(crate) struct History {
    last: VecDeque<Turn>,
    earlier: usize,
}

impl History {
    pub(crate) fn note(&mut self, turn: Turn) {
        // A task that goes straight on was not switched out after all.
        let goes_on = |last: &Turn| last.task == turn.task && !matches!(last.stop, Stop::Waited(_));
        if self.last.back().is_some_and(goes_on) {
            self.last.pop_back();
        } else if self.last.len() == KEPT {
            self.last.pop_front();
            self.earlier += 1;
        }
        self.last.push_back(turn);
    }

    pub(crate) fn describe(&self, locate: &Locate) -> String {
        let mut text = String::new();
        if self.earlier > 0 {
            _ = writeln!(text, "  ... {} earlier", grouped(self.earlier));
        }
        for turn in &self.last {
            let (words, frame) = turn.describe(locate);
            _ = write!(text, "  task {} {words}", turn.task);
            if let Some(frame) = frame {
                _ = write!(text, ", in {} at {}\n    | {}", frame.function, frame.place, frame.short_line());
            }
            text.push('\n');
        }
        text
    }
}
