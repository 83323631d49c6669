//! Puts the terminal's modes back if the process ends while a line editor has changed them.

use std::sync::OnceLock;

use kl_vm::tooling::sys::InputModes;

static MODES: OnceLock<Option<InputModes>> = OnceLock::new();

/// Has the modes that the terminal has now restored, however the process ends.
pub(crate) fn keep_terminal_modes() {
    MODES.get_or_init(InputModes::save);
}

/// This does not allocate.
pub(super) fn restore_modes() {
    if let Some(Some(modes)) = MODES.get() {
        modes.restore();
    }
}
