//! Lets a test interrupt the command that it starts.
#![expect(unsafe_code, reason = "the tests make system calls")]

use std::os::unix::process::CommandExt;
use std::process::Command;

/// The tests may have been started in the background, where a shell has them and their children ignore SIGINT.
pub(crate) fn interruptible(command: &mut Command) -> &mut Command {
    // SAFETY: `signal` takes no pointer and no lock.
    unsafe {
        command.pre_exec(|| {
            libc::signal(libc::SIGINT, libc::SIG_DFL);
            Ok(())
        })
    }
}
