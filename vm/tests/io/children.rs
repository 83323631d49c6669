//! What a child inherits from `vm`, and what `vm` makes of the state that it was started in.

use std::process::Command;

use crate::process::{Folder, binary, finish};

const RUN: &str = r#"
    import os;

    pausable fn main() {
        let words = os.args();
        let output = os.run(words[0], words.slice(1, words.len()));
        write("${output.status} ${output.stdout}");
    }"#;

/// Has `vm` run a child, once Python has run `setup` in the process that becomes `vm`.
fn child_after(setup: &str, child: &[&str]) -> String {
    let folder = Folder::with("run.kl", RUN);
    let launcher = format!("import os, resource, signal, sys\n{setup}\nos.execv(sys.argv[1], sys.argv[1:])");
    let mut python = Command::new("python3");
    let run = finish(python.args(["-c", &launcher]).arg(binary()).arg("run.kl").args(child).current_dir(folder.path()));
    assert_eq!((run.status, run.stderr.as_str()), (0, ""));
    run.stdout
}

#[test]
fn a_child_that_opens_the_terminal_fails_at_once() {
    let take_terminal = "import fcntl, termios
os.setsid()
ends = os.openpty()
fcntl.ioctl(ends[1], termios.TIOCSCTTY, 0)
for end in ends: os.set_inheritable(end, True)";
    assert_eq!(child_after(take_terminal, &["cat", "/dev/tty"]), "1 ");
}

#[test]
fn the_end_of_a_child_is_heard_of_though_sigchld_was_blocked_or_ignored() {
    for setup in
        ["signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])", "signal.signal(signal.SIGCHLD, signal.SIG_IGN)"]
    {
        assert_eq!(child_after(setup, &["sh", "-c", "exec >&- 2>&-; sleep 0.1; exit 3"]), "3 ");
    }
}

#[test]
fn a_child_gets_the_limit_on_descriptors_that_vm_was_started_with() {
    let setup = "resource.setrlimit(resource.RLIMIT_NOFILE, (100, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))";
    assert_eq!(child_after(setup, &["sh", "-c", "ulimit -S -n"]), "0 100\n");
}

#[test]
#[cfg(target_os = "linux")]
fn a_child_inherits_blocked_and_ignored_signals_but_for_sigpipe() {
    let setup = "signal.pthread_sigmask(signal.SIG_SETMASK, [signal.SIGUSR1])
signal.signal(signal.SIGHUP, signal.SIG_IGN)";
    let status = child_after(setup, &["cat", "/proc/self/status"]);
    let set = |name| u64::from_str_radix(status.lines().find_map(|line| line.strip_prefix(name)).unwrap(), 16).unwrap();
    let bit = |signal: i32| 1 << (signal - 1);
    assert_eq!(set("SigBlk:\t"), bit(libc::SIGUSR1));
    assert_eq!(set("SigIgn:\t") & (bit(libc::SIGHUP) | bit(libc::SIGPIPE)), bit(libc::SIGHUP));
}
