//! A run as Chrome's trace events, which Perfetto opens: a track for each task, a slice for each turn, and an arrow
//! from whoever woke it. Events are written as they happen, so a long run needs no more memory than a short one.

use std::io::{self, BufWriter, Write};
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::failures::Reporter;
use super::turn::{Stop, Turn};
use crate::failure::Site;
use crate::memory::TaskLabel;

/// Why a task became ready.
#[derive(Clone, Copy)]
pub(crate) enum Cause {
    SpawnedBy(i64),
    WokenBy(i64),
    CancelledBy(i64),
    Timer,
    Outside,
    End,
}

pub(crate) struct Timeline {
    reporter: Arc<Reporter>,
    inner: Mutex<Inner>,
}

struct Inner {
    /// The file, or the first error in writing it. Once the file is closed, there is neither.
    file: io::Result<Option<BufWriter<Box<dyn Write + Send>>>>,
    tracks: HashMap<i64, Track>,
    /// The task that each worker is running.
    running: HashMap<u8, i64>,
    arrows: u64,
}

/// An unfinished task.
struct Track {
    function: String,
    /// What has made the task ready, and when.
    woken: Option<(Cause, u64)>,
    /// What made the task ready for the turn that it is in, and when.
    turn_cause: Option<(Cause, u64)>,
    /// The worker and the start of that turn, until it has been written.
    open_turn: Option<(u8, u64)>,
}

impl Timeline {
    pub(crate) fn new(file: Box<dyn Write + Send>, reporter: Arc<Reporter>) -> Timeline {
        let mut file = BufWriter::new(file);
        let process =
            json!({ "ph": "M", "name": "process_name", "pid": 1, "tid": 1, "ts": 0, "args": { "name": "kl" } });
        let file = write!(file, "{{\"traceEvents\":[\n{process}").map(|()| Some(file));
        Timeline {
            reporter,
            inner: Mutex::new(Inner { file, tracks: HashMap::default(), running: HashMap::default(), arrows: 0 }),
        }
    }

    /// `start` is the site of the function that the task runs.
    pub(crate) fn spawn(&self, label: TaskLabel, start: Site) {
        let function = (self.reporter.locate)(start).pop().map_or("spawn".into(), |frame| frame.function);
        let args = json!({ "name": format!("task {} {function}", label.id), "from": self.reporter.origin(label) });
        let mut inner = self.inner.lock();
        inner.write(label.id, 0, json!({ "ph": "M", "name": "thread_name", "args": args }));
        inner.tracks.insert(label.id, Track { function, woken: None, turn_cause: None, open_turn: None });
    }

    pub(crate) fn wake(&self, task: i64, cause: Cause, now: u64) {
        if let Some(track) = self.inner.lock().tracks.get_mut(&task) {
            track.woken = Some((cause, now));
        }
    }

    pub(crate) fn running_on(&self, worker: u8) -> Option<i64> {
        self.inner.lock().running.get(&worker).copied()
    }

    pub(crate) fn start(&self, task: i64, worker: u8, now: u64) {
        let mut inner = self.inner.lock();
        inner.running.insert(worker, task);
        if let Some(track) = inner.tracks.get_mut(&task) {
            track.turn_cause = track.woken.take();
            track.open_turn = Some((worker, now));
        }
    }

    pub(crate) fn turn(&self, turn: &Turn) {
        let (words, frame) = turn.describe(&self.reporter.locate);
        let mut args = json!({ "task": turn.task, "worker": turn.worker, "then": words });
        if let Some(frame) = frame {
            args["in"] = frame.function.into();
            args["at"] = frame.place.into();
        }
        let mut inner = self.inner.lock();
        inner.running.remove(&turn.worker);
        let Some(track) = inner.tracks.get_mut(&turn.task) else { return };
        if track.open_turn.take().is_none() {
            return;
        }
        let name = track.function.clone();
        let woken = track.turn_cause;
        if let Some((cause, _)) = woken {
            let (key, words) = cause.describe();
            args[key] = words.into();
        }
        let duration = microseconds(turn.end.saturating_sub(turn.start));
        inner.write(
            turn.task,
            turn.start,
            json!({ "ph": "X", "cat": "task", "name": name, "dur": duration, "args": args }),
        );
        if let Some((Cause::SpawnedBy(other) | Cause::WokenBy(other) | Cause::CancelledBy(other), at)) = woken {
            inner.arrows += 1;
            let id = inner.arrows;
            inner.write(other, at, json!({ "ph": "s", "cat": "wake", "name": "wake", "id": id }));
            inner.write(
                turn.task,
                turn.start,
                json!({ "ph": "f", "bp": "e", "cat": "wake", "name": "wake", "id": id }),
            );
        }
        if turn.stop.is_final() {
            inner.tracks.remove(&turn.task);
        }
    }

    /// Closes the timeline from a thread that may hold its lock already, and then does nothing.
    pub(crate) fn try_close(&self, now: u64, timeout: Duration) {
        if self.inner.try_lock_for(timeout).is_some_and(|inner| inner.file.is_ok()) {
            _ = self.close(now);
        }
    }

    /// Ends the turns that are under way and the file, and drops whatever comes later.
    pub(crate) fn close(&self, now: u64) -> io::Result<()> {
        let cut_short = |(&task, track): (&i64, &Track)| {
            let (worker, start) = track.open_turn?;
            Some(Turn { task, worker, start, end: now, stop: Stop::CutShort, sites: Default::default() })
        };
        let open: Vec<Turn> = self.inner.lock().tracks.iter().filter_map(cut_short).collect();
        for turn in open {
            self.turn(&turn);
        }
        let Some(mut file) = std::mem::replace(&mut self.inner.lock().file, Ok(None))? else { return Ok(()) };
        file.write_all(b"\n]}\n").and_then(|()| file.flush())
    }
}

impl Inner {
    fn write(&mut self, task: i64, at: u64, mut event: Value) {
        event["pid"] = 1.into();
        event["tid"] = task.into();
        event["ts"] = microseconds(at).into();
        if let Ok(Some(file)) = &mut self.file
            && let Err(error) = write!(file, ",\n{event}")
        {
            self.file = Err(error);
        }
    }
}

impl Cause {
    fn describe(self) -> (&'static str, String) {
        match self {
            Cause::SpawnedBy(id) => ("spawned by", format!("task {id}")),
            Cause::WokenBy(id) => ("woken by", format!("task {id}")),
            Cause::CancelledBy(id) => ("woken by", format!("a cancel from task {id}")),
            Cause::Timer => ("woken by", "a timer".into()),
            Cause::Outside => ("woken by", "input or output".into()),
            Cause::End => ("woken by", "the end of the program".into()),
        }
    }
}

fn microseconds(ns: u64) -> f64 {
    ns as f64 / 1000.0
}
