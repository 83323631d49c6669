//! Shares the terminal between the prompt and the output of tasks.
//!
//! While an entry runs, output is written as it comes. While the prompt waits, whole lines are given to the line editor,
//! which shows them above the line that is being typed.

use std::io::{self, IsTerminal, Write};
use std::sync::Arc;
use std::time::Duration;

use kl_vm::tooling::{Stream, Streams, start_helper_thread};
use parking_lot::{Condvar, Mutex};
use rustyline::ExternalPrinter;

/// A task that prints faster than the terminal shows is held up once this much waits.
const MOST_WAITING_BYTES: usize = 1 << 14;

/// How long the start of a line waits for its end, before it is shown as a line of its own.
const LINE_PATIENCE: Duration = Duration::from_millis(200);

/// This asks a terminal to stop marking pasted text, which the line editor does itself unless the process ends under it.
const END_BRACKETED_PASTE: &[u8] = b"\x1b[?2004l";

#[derive(Clone)]
pub(super) struct Screen(Arc<Shared>);

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    has_printer: bool,
    is_prompting: bool,
    /// The output that waits for the line editor.
    waiting: Vec<u8>,
    /// Whether the last output has left the cursor inside a line.
    is_in_line: bool,
}

/// One of the process's streams, which is the terminal.
struct SharedStream<W>(Screen, W);

impl Screen {
    pub(super) fn new() -> Screen {
        Screen(Arc::default())
    }

    /// Returns the process's streams, of which those that lead to the terminal give way to the prompt.
    pub(super) fn streams(&self) -> Streams {
        Streams { out: self.stream(io::stdout()), error: self.stream(io::stderr()) }
    }

    fn stream(&self, own: impl Stream + IsTerminal + 'static) -> Box<dyn Stream> {
        if own.is_terminal() { Box::new(SharedStream(self.clone(), own)) } else { Box::new(own) }
    }

    /// The printer blocks until the prompt takes its text, which may be an entry later. So it gets a thread of its own.
    pub(super) fn print_above_prompt(&self, mut printer: impl ExternalPrinter + Send + 'static) -> io::Result<()> {
        let screen = self.clone();
        start_helper_thread(c"prompt output", move || {
            loop {
                _ = printer.print(screen.next_lines());
            }
        })?;
        self.0.state.lock().has_printer = true;
        Ok(())
    }

    fn next_lines(&self) -> String {
        let Shared { state, changed } = &*self.0;
        let mut state = state.lock();
        loop {
            changed.wait_while(&mut state, |state| state.waiting.is_empty());
            let lacks_line =
                |state: &mut State| state.waiting.len() < MOST_WAITING_BYTES && !state.waiting.contains(&b'\n');
            changed.wait_while_for(&mut state, lacks_line, LINE_PATIENCE);
            let end =
                state.waiting.iter().rposition(|&byte| byte == b'\n').map_or(state.waiting.len(), |last| last + 1);
            if end > 0 {
                let mut lines = String::from_utf8_lossy(state.waiting.drain(..end).as_slice()).into_owned();
                lines.extend((!lines.ends_with('\n')).then_some('\n'));
                changed.notify_all();
                return lines;
            }
        }
    }

    /// Starts the prompt on a line of its own, and keeps output away from it until `read` returns.
    pub(super) fn while_prompting<T>(&self, read: impl FnOnce() -> T) -> T {
        let mut state = self.0.state.lock();
        state.end_line();
        state.is_prompting = state.has_printer;
        drop(state);
        let line = read();
        self.end_prompt();
        line
    }

    fn end_prompt(&self) {
        let mut state = self.0.state.lock();
        state.is_prompting = false;
        let waiting = std::mem::take(&mut state.waiting);
        state.write_to_terminal(&waiting);
        self.0.changed.notify_all();
    }

    /// Moves to a new line, since the terminal has echoed a Ctrl-C.
    pub(super) fn begin_line(&self) {
        self.0.state.lock().write_to_terminal(b"\n");
    }

    /// Leaves the terminal fit for the shell, even if a task has ended the run while the prompt waits.
    pub(super) fn close(&self) {
        let mut state = self.0.state.lock();
        if state.is_prompting {
            state.write_to_terminal(&[END_BRACKETED_PASTE, b"\n"].concat());
        }
        drop(state);
        self.end_prompt();
        self.0.state.lock().end_line();
    }
}

impl State {
    fn end_line(&mut self) {
        if self.is_in_line {
            self.write_to_terminal(b"\n");
        }
    }

    fn write_to_terminal(&mut self, bytes: &[u8]) {
        if io::stdout().is_terminal() {
            _ = self.write(&mut io::stdout(), bytes);
        } else if io::stderr().is_terminal() {
            _ = self.write(&mut io::stderr(), bytes);
        }
    }

    fn write(&mut self, stream: &mut impl Write, bytes: &[u8]) -> io::Result<()> {
        self.is_in_line = bytes.last().map_or(self.is_in_line, |&last| last != b'\n');
        stream.write_all(bytes)?;
        stream.flush()
    }
}

impl<W: Write> Write for SharedStream<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let Shared { state, changed } = &*self.0.0;
        let mut state = state.lock();
        changed.wait_while(&mut state, |state| state.waiting.len() >= MOST_WAITING_BYTES);
        if state.is_prompting {
            state.waiting.extend(bytes);
            changed.notify_all();
        } else {
            state.write(&mut self.1, bytes)?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl<W: Stream> Stream for SharedStream<W> {
    /// A write may have to wait for the line editor.
    fn has_room_for(&self, _: usize) -> bool {
        false
    }

    fn is_inherited(&self) -> bool {
        self.1.is_inherited()
    }
}
