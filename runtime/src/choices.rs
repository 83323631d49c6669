//! The choices that make one simulated run differ from another.
//!
//! Each choice is a question with a plain answer, 0: the running task goes on, a timer is on time, a connection works. A
//! seed draws the answers, and those that are not plain are recorded. A replay is given such a list and draws nothing,
//! so a failing run can be shrunk by leaving answers out.

use std::fmt::{self, Display};
use std::str::FromStr;

use foldhash::HashMap;
use parking_lot::Mutex;

use crate::rng::Rng;

/// A run with more choices than this could not be shrunk in any useful time.
const MAX_RECORDED: usize = 200_000;

/// Shrinking tries each of these in turn, so more would take longer.
const MAX_PASSED_UP: usize = 400;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Question {
    Switch,
    HoldUp,
    LateTimer,
    Delay,
    ShortRead,
    ShortWrite,
    Refusal,
    Reset,
    LostReply,
    Partition,
    Save,
    Crash,
    Lag,
    Drop,
    Repeat,
}

const NAMES: [(Question, &str); 15] = [
    (Question::Switch, "switch"),
    (Question::HoldUp, "hold"),
    (Question::LateTimer, "late"),
    (Question::Delay, "delay"),
    (Question::ShortRead, "read"),
    (Question::ShortWrite, "write"),
    (Question::Refusal, "refuse"),
    (Question::Reset, "reset"),
    (Question::LostReply, "lose"),
    (Question::Partition, "partition"),
    (Question::Save, "save"),
    (Question::Crash, "crash"),
    (Question::Lag, "lag"),
    (Question::Drop, "drop"),
    (Question::Repeat, "repeat"),
];

/// One asking of a question about a task or a connection. It is counted for that subject alone, so it keeps its name
/// when the choices about others change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Point {
    question: Question,
    subject: u64,
    ordinal: u64,
}

/// An answer that is not the plain one. Its text is `question:subject.ordinal=answer`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Choice {
    point: Point,
    answer: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ChoiceKind {
    Switch,
    /// A task is held up, or a timer is late.
    Delay,
    /// The network misbehaves.
    Fault,
    /// A checkpoint is taken that no task waits for.
    Save,
    Crash,
}

pub(crate) struct Choices(Mutex<Chooser>);

struct Chooser {
    source: Source,
    asked: HashMap<(Question, u64), u64>,
    /// This is `None` once there are too many.
    made: Option<Vec<Choice>>,
    /// The first switches that a replay could have made, and did not.
    passed_up: Vec<Choice>,
    /// After a crash a task that has ended may run again, so its questions go on counting.
    forgets: bool,
}

enum Source {
    Seed(Rng),
    Replay(HashMap<Point, u64>),
}

impl Choices {
    pub(crate) fn seeded(rng: Rng) -> Choices {
        Choices::from(Source::Seed(rng))
    }

    pub(crate) fn replayed(choices: &[Choice]) -> Choices {
        Choices::from(Source::Replay(choices.iter().map(|choice| (choice.point, choice.answer)).collect()))
    }

    fn from(source: Source) -> Choices {
        Choices(Mutex::new(Chooser {
            source,
            asked: HashMap::default(),
            made: Some(Vec::new()),
            passed_up: Vec::new(),
            forgets: true,
        }))
    }

    /// Returns the answer to a question. A replay never calls `draw`, and may give any number. `draw` must not ask a
    /// question itself.
    pub(crate) fn choose(&self, question: Question, subject: u64, draw: impl FnOnce(&mut Rng) -> u64) -> u64 {
        let Chooser { source, asked, made, .. } = &mut *self.0.lock();
        let ordinal = asked.entry((question, subject)).or_default();
        *ordinal += 1;
        let point = Point { question, subject, ordinal: *ordinal };
        let answer = match source {
            Source::Seed(rng) => draw(rng),
            Source::Replay(answers) => answers.remove(&point).unwrap_or(0),
        };
        if answer != 0 {
            *made = made.take().filter(|made| made.len() < MAX_RECORDED);
            if let Some(made) = made {
                made.push(Choice { point, answer });
            }
        }
        answer
    }

    /// Notes other answers that the question which has just been asked could have had.
    pub(crate) fn pass_up(&self, question: Question, subject: u64, answers: impl Iterator<Item = u64>) {
        let Chooser { asked, passed_up, .. } = &mut *self.0.lock();
        let point = Point { question, subject, ordinal: asked[&(question, subject)] };
        passed_up.extend(answers.take(MAX_PASSED_UP - passed_up.len()).map(|answer| Choice { point, answer }));
    }

    pub(crate) fn take_passed_up(&self) -> Vec<Choice> {
        std::mem::take(&mut self.0.lock().passed_up)
    }

    /// Returns how many of a replay's answers have not been asked for.
    pub(crate) fn unused(&self) -> usize {
        if let Source::Replay(answers) = &self.0.lock().source { answers.len() } else { 0 }
    }

    /// Drops the count of a question about a subject that is gone.
    pub(crate) fn forget(&self, question: Question, subject: u64) {
        let mut chooser = self.0.lock();
        if chooser.forgets {
            chooser.asked.remove(&(question, subject));
        }
    }

    pub(crate) fn never_forget(&self) {
        self.0.lock().forgets = false;
    }

    /// Returns the answers that were not plain, in order, unless there were too many.
    pub(crate) fn take_made(&self) -> Option<Vec<Choice>> {
        self.0.lock().made.take()
    }
}

impl Choice {
    pub fn kind(&self) -> ChoiceKind {
        match self.point.question {
            Question::Switch => ChoiceKind::Switch,
            Question::HoldUp | Question::LateTimer => ChoiceKind::Delay,
            Question::Save => ChoiceKind::Save,
            Question::Crash => ChoiceKind::Crash,
            _ => ChoiceKind::Fault,
        }
    }
}

impl Display for Choice {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Point { question, subject, ordinal } = self.point;
        write!(formatter, "{}:{subject}.{ordinal}={}", NAMES[question as usize].1, self.answer)
    }
}

impl FromStr for Choice {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Choice, &'static str> {
        let parse = || {
            let (name, rest) = text.split_once(':')?;
            let (subject, rest) = rest.split_once('.')?;
            let (ordinal, answer) = rest.split_once('=')?;
            let &(question, _) = NAMES.iter().find(|&&(_, known)| known == name)?;
            let point = Point { question, subject: subject.parse().ok()?, ordinal: ordinal.parse().ok()? };
            Some(Choice { point, answer: answer.parse().ok()? })
        };
        parse().ok_or("a choice looks like `switch:2.5=3`; copy it from the report of a search")
    }
}
