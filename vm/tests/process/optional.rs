//! Peers that a machine may lack. Their tests then say that they are skipped.

use std::io::Write;
use std::process::Command;

use super::finish;

pub(crate) fn report_skip(test: &str, need: &str) {
    // The harness hides what `eprintln!` writes in a test that passes.
    _ = writeln!(std::io::stderr(), "skipped {test}: it needs {need}");
}

/// Returns a Python in which `probe` runs, or says that the test is skipped. `KL_PEER_PYTHON` names one that must have the package.
pub(crate) fn python_with(test: &str, probe: &str, package: &str) -> Option<Command> {
    let required = std::env::var_os("KL_PEER_PYTHON");
    if required.is_none() && finish(Command::new("python3").args(["-c", probe])).status != 0 {
        report_skip(test, &format!("`pip install {package}`"));
        return None;
    }
    Some(Command::new(required.unwrap_or("python3".into())))
}
