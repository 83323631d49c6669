//! What exists once in a process: the allocator, the signal handlers and the resource limits. The library touches none
//! of them.

mod allocator;
mod executable;
mod latest;
mod out_of_memory;
mod signals;
mod terminal;

use std::io::Write;
use std::sync::Arc;

use kl_vm::tooling::{Process, memory, sys};

pub(crate) use self::executable::executed_path;
pub(crate) use self::latest::{Reveal, set_latest_run, wait_if_dying};
pub(crate) use self::signals::{before_fatal_signal, divert_interrupts, end_as_interrupted};
pub(crate) use self::terminal::keep_terminal_modes;

/// Must be called first, while the process has one thread.
pub(crate) fn prepare() {
    allocator::reserve();
    memory::on_exhaustion(out_of_memory::report_and_exit);
    sys::survive_file_size_limit();
    sys::keep_child_statuses();
}

/// Ends the process without freeing anything, since that would only return memory page by page.
pub(crate) fn exit(status: u8) -> ! {
    _ = std::io::stdout().flush();
    terminal::restore_modes();
    sys::exit_immediately(status)
}

/// Returns the process as a run sees it.
pub(crate) fn hooks() -> Arc<dyn Process> {
    Arc::new(Hooks)
}

struct Hooks;

impl Process for Hooks {
    fn listen_for_signals(&self) {
        signals::listen();
    }

    fn listen_for_interrupts(&self) {
        signals::listen_for_interrupts();
    }

    fn trim_heap(&self) {
        allocator::trim();
    }
}
