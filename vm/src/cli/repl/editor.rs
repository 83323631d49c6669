//! Reads entries from a terminal, with line editing, completion and history.

use std::cell::RefCell;
use std::env;
use std::io::ErrorKind;
use std::path::PathBuf;

use kl_vm::tooling::EntryText;
use rustyline::error::ReadlineError;
use rustyline::history::DefaultHistory;
use rustyline::{Behavior, CompletionType, Config};

use super::completion::TabKey;
use super::evaluator::Evaluator;
use super::screen::Screen;
use crate::process;
use crate::report::say;

const HISTORY_ENTRIES: usize = 1000;

pub(super) struct Editor<'e> {
    lines: rustyline::Editor<TabKey<'e>, DefaultHistory>,
    screen: Screen,
    /// There is no history file without a home folder.
    history: Option<PathBuf>,
}

impl<'e> Editor<'e> {
    /// Runs the session until Ctrl-D.
    pub(super) fn run(evaluator: Evaluator, screen: Screen) {
        let evaluator = RefCell::new(evaluator);
        if let Err(error) = Editor::new(screen, &evaluator).and_then(|mut editor| editor.serve(&evaluator)) {
            say(format_args!("error: cannot read the terminal: {error}"));
        }
        evaluator.into_inner().finish();
    }

    fn new(screen: Screen, evaluator: &'e RefCell<Evaluator>) -> rustyline::Result<Editor<'e>> {
        process::keep_terminal_modes();
        // The prompt belongs on the terminal even if the output goes to a file.
        let config = Config::builder().behavior(Behavior::PreferTerm).completion_type(CompletionType::List);
        let mut lines = rustyline::Editor::with_config(config.max_history_size(HISTORY_ENTRIES)?.build())?;
        lines.set_helper(Some(TabKey(evaluator)));
        // A terminal that cannot move its cursor has no printer, and gets the output as it comes.
        if let Ok(printer) = lines.create_external_printer() {
            screen.print_above_prompt(printer)?;
        }
        let history = history_file();
        if let Some(path) = &history {
            _ = lines.load_history(path);
        }
        Ok(Editor { lines, screen, history })
    }

    fn serve(&mut self, evaluator: &RefCell<Evaluator>) -> rustyline::Result<()> {
        say(format_args!("kl {}. Ctrl-C interrupts an entry, and Ctrl-D ends the session.", env!("CARGO_PKG_VERSION")));
        loop {
            let number = evaluator.borrow().next_number();
            let Some(entry) = self.entry(number)? else { return Ok(()) };
            self.remember(entry.as_str().trim_end());
            evaluator.borrow_mut().evaluate(entry.as_str());
        }
    }

    /// Ctrl-C drops the lines so far. Ctrl-D after some lines ends only the entry, and the compiler says what it lacks.
    fn entry(&mut self, number: u32) -> rustyline::Result<Option<EntryText>> {
        let first_prompt = format!("{number}> ");
        let further_prompt = format!("{}> ", ".".repeat(first_prompt.len() - "> ".len()));
        let mut entry = EntryText::default();
        loop {
            let prompt = if entry.is_blank() { &first_prompt } else { &further_prompt };
            match self.screen.while_prompting(|| self.lines.readline(prompt)) {
                Ok(line) => entry.push_line(&line),
                Err(ReadlineError::Interrupted | ReadlineError::Signal(_)) => entry = EntryText::default(),
                Err(ReadlineError::Eof) => return Ok((!entry.is_blank()).then_some(entry)),
                Err(ReadlineError::Io(error)) if error.kind() == ErrorKind::InvalidData => {
                    say(format_args!("error: the line is not valid UTF-8"));
                    entry = EntryText::default();
                }
                Err(error) => return Err(error),
            }
            if entry.is_blank() {
                entry = EntryText::default();
            } else if !entry.is_unfinished() {
                return Ok(Some(entry));
            }
        }
    }

    /// The entry is saved before it runs, since it may end the process. A history that cannot be saved is no obstacle.
    fn remember(&mut self, entry: &str) {
        _ = self.lines.add_history_entry(entry);
        if let Some(path) = &self.history {
            _ = path.parent().map(std::fs::create_dir_all);
            _ = self.lines.append_history(path);
        }
    }
}

fn history_file() -> Option<PathBuf> {
    let named = env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
    Some(named.or_else(|| Some(env::home_dir()?.join(".local/state")))?.join("kl/history"))
}
