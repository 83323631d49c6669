//! Runs one entry at a time and waits for it, answers Ctrl-C, and ends the session.

use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use kl_vm::tooling::{Ending, PendingCall, Session};
use parking_lot::Mutex;

use super::screen::Screen;
use crate::process;
use crate::report::{reject, say};

/// How long a cancelled task may stay in plain code before it is unwound there. Less would answer Ctrl-C sooner, and cut
/// more `defer` blocks short.
const GRACE: Duration = Duration::from_millis(100);

/// The exit statuses for an entry that has thrown or was interrupted, and for one that could never end.
const FAILED: u8 = 1;
const DEADLOCK: u8 = 3;

enum Event {
    Ended(Ending),
    /// Every task waits, and nothing is left to wake one.
    Stalled,
    Interrupt,
}

pub(super) struct Evaluator {
    session: Session,
    /// A session on a terminal has this.
    screen: Option<Screen>,
    /// The exit status, if it is not that of the run.
    status: Arc<AtomicU8>,
    /// Where Ctrl-C goes while there is something to interrupt.
    listener: Arc<Mutex<Option<Sender<Event>>>>,
    next_number: u32,
}

impl Evaluator {
    pub(super) fn new(session: Session, screen: Option<Screen>, status: Arc<AtomicU8>) -> Evaluator {
        let listener: Arc<Mutex<Option<Sender<Event>>>> = Arc::default();
        let (target, is_typed) = (listener.clone(), screen.is_some());
        process::divert_interrupts(move || {
            target.lock().as_ref().is_some_and(|events| events.send(Event::Interrupt).is_ok()) || is_typed
        });
        Evaluator { session, screen, status, listener, next_number: 1 }
    }

    /// Returns the number by which messages will name the next entry.
    pub(super) fn next_number(&self) -> u32 {
        self.next_number
    }

    pub(super) fn session(&self) -> &Session {
        &self.session
    }

    /// Returns once the entry has ended, and what it has printed has been written.
    pub(super) fn evaluate(&mut self, text: &str) {
        let (sender, events) = self.listen();
        let number = self.take_number();
        let on_end = sender.clone();
        match self.session.start(number, text, move |ending| _ = on_end.send(Event::Ended(ending))) {
            Ok(entry) => self.wait(number, &entry, &sender, &events),
            Err(error) => {
                self.note_failure(reject(error));
                if matches!(
                    text.trim().trim_start_matches([':', '.']).trim_end_matches("()"),
                    "exit" | "quit" | "q" | "help"
                ) {
                    say(format_args!(
                        "help: Ctrl-D or `os.exit(0)` ends the session, and `vm doc NAME` explains the library"
                    ));
                }
            }
        }
        self.session.run().flush_output();
        *self.listener.lock() = None;
        // A run that is over has the last word, which the main thread is about to say.
        while self.session.run().is_over() {
            std::thread::park();
        }
    }

    /// Reports an entry that is not text.
    pub(super) fn refuse(&mut self, reason: &str) {
        say(format_args!("error: <entry {}> {reason}", self.take_number()));
        self.note_failure(crate::report::REJECTED);
    }

    fn take_number(&mut self) -> u32 {
        self.next_number += 1;
        self.next_number - 1
    }

    fn listen(&self) -> (Sender<Event>, Receiver<Event>) {
        let (sender, events) = mpsc::channel();
        *self.listener.lock() = Some(sender.clone());
        (sender, events)
    }

    fn wait(&mut self, number: u32, entry: &PendingCall, sender: &Sender<Event>, events: &Receiver<Event>) {
        let (mut interrupts, mut is_stalled) = (0, false);
        self.watch_for_stall(sender);
        let ending = loop {
            let event = if interrupts > 0 || is_stalled { events.recv_timeout(GRACE).ok() } else { events.recv().ok() };
            match event {
                Some(Event::Ended(ending)) => break ending,
                None => self.session.stop_cancelled_tasks(Some(entry)),
                Some(Event::Stalled) if interrupts > 0 || is_stalled => self.give_up_on(number),
                Some(Event::Stalled) => {
                    is_stalled = true;
                    self.session.run().dump_tasks(|_| {
                        format!("error: deadlock: entry {number} waits, and nothing is left to wake it")
                    });
                    entry.cancel();
                    self.watch_for_stall(sender);
                }
                Some(Event::Interrupt) => {
                    interrupts += 1;
                    entry.cancel();
                    self.answer_repeated_interrupt(
                        interrupts,
                        "the entry is still in a `defer` or in a call of the library",
                    );
                }
            }
        };
        match ending {
            Ending::Completed => self.session.accept(),
            Ending::Returned => {}
            Ending::Cancelled if is_stalled => self.note_failure(DEADLOCK),
            Ending::Cancelled => {
                self.print_line(&format!("error: entry {number} was interrupted"));
                self.note_failure(FAILED);
            }
            Ending::Failed => self.note_failure(FAILED),
        }
    }

    fn watch_for_stall(&self, sender: &Sender<Event>) {
        let sender = sender.clone();
        self.session.run().on_stall(move || _ = sender.send(Event::Stalled));
    }

    /// The entry holds the session's `var`s, so no other can run until it has ended.
    fn give_up_on(&self, number: u32) {
        self.session.run().dump_tasks(|_| format!("error: deadlock: a `defer` of entry {number} can never finish"));
        self.status.store(DEADLOCK, Relaxed);
        self.session.run().stop();
    }

    /// Answers a Ctrl-C that follows others which have not helped.
    fn answer_repeated_interrupt(&self, interrupts: u32, obstacle: &str) {
        if interrupts == 2 {
            self.print_line(&format!("{obstacle}; one more Ctrl-C ends the session"));
        } else if interrupts > 2 {
            process::end_as_interrupted();
        }
    }

    fn print_line(&self, line: &str) {
        self.session.run().flush_output();
        if let Some(screen) = &self.screen {
            screen.begin_line();
        }
        say(format_args!("{line}"));
    }

    /// The status of a session from a pipe is that of its first entry that failed.
    fn note_failure(&self, status: u8) {
        if self.screen.is_none() {
            _ = self.status.compare_exchange(0, status, Relaxed, Relaxed);
        }
    }

    /// Lets the run end as a script's does when `main` returns. On a terminal, or after Ctrl-C, no task is waited for:
    /// all are cancelled.
    pub(super) fn finish(mut self) {
        let (_sender, events) = self.listen();
        let mut interrupts = u32::from(self.screen.is_some());
        if interrupts > 0 {
            self.session.run().cancel_all();
        }
        self.session.run().finish();
        while !self.session.run().is_over() {
            if events.recv_timeout(GRACE).is_ok() {
                interrupts += 1;
                self.note_failure(FAILED);
                self.session.run().cancel_all();
                self.answer_repeated_interrupt(interrupts, "a task is still in a `defer` or in a call of the library");
            } else if interrupts > 0 {
                self.session.stop_all_tasks();
            }
        }
    }
}

/// Without this, a bug on the thread that reads would leave the run waiting for ever.
impl Drop for Evaluator {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.session.run().stop();
        }
    }
}
