//! `vm` in a process that has little room, or may make no thread or no executable memory.
#![expect(unsafe_code, reason = "the tests make system calls")]

mod process;

use std::io;
use std::os::unix::process::CommandExt;

use process::{Folder, Run, finish};

const HELLO: &str = "fn main() { print(\"hi\"); } test \"passes\" { }";

/// `confine` runs in the child before `vm` starts, and must make nothing but system calls. It gives 0 for success.
fn confined(folder: &Folder, arguments: &[&str], confine: impl Fn() -> i32 + Send + Sync + 'static) -> Run {
    let mut command = folder.command(arguments);
    // SAFETY: a system call takes no lock and allocates nothing, so it is sound after a fork.
    unsafe { command.pre_exec(move || if confine() == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }) };
    finish(&mut command)
}

fn limited(folder: &Folder, arguments: &[&str], resource: i32, bytes: u64) -> Run {
    let limit = libc::rlimit { rlim_cur: bytes, rlim_max: bytes };
    // SAFETY: the pointer is to a whole `rlimit`.
    confined(folder, arguments, move || unsafe { libc::setrlimit(resource as _, &limit) })
}

#[test]
fn compiling_needs_little_room() {
    let folder = Folder::with("a.kl", HELLO);
    let limits = [(libc::RLIMIT_AS, 256 << 20), (libc::RLIMIT_DATA, 128 << 20), (libc::RLIMIT_STACK, 256 << 10)];
    for (resource, bytes) in limits {
        for command in ["check", "--dump=asm"] {
            let run = limited(&folder, &[command, "a.kl"], resource as i32, bytes);
            assert_eq!((run.status, &*run.stderr), (0, ""));
        }
    }
}

#[test]
fn a_compiler_that_can_have_no_more_stack_says_so() {
    let run = limited(&Folder::with("a.kl", HELLO), &["check", "a.kl"], libc::RLIMIT_DATA as i32, 15 << 20);
    assert!(run.status == 2 && run.stderr.starts_with("error: there is no memory for the stack"), "{run:?}");
}

fn step(code: u32, k: u32, skip_unless_equal: u8) -> libc::sock_filter {
    libc::sock_filter { code: code as u16, jt: 0, jf: skip_unless_equal, k }
}

/// The steps of a filter that fail a system call whose argument at this index has all of these bits.
fn refuse(call: libc::c_long, argument: u32, bits: i32, error: i32) -> [libc::sock_filter; 6] {
    use libc::{BPF_ABS, BPF_ALU, BPF_AND, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET, BPF_W};
    [
        step(BPF_LD | BPF_W | BPF_ABS, std::mem::offset_of!(libc::seccomp_data, nr) as u32, 0),
        step(BPF_JMP | BPF_JEQ, call as u32, 4),
        step(BPF_LD | BPF_W | BPF_ABS, std::mem::offset_of!(libc::seccomp_data, args) as u32 + 8 * argument, 0),
        step(BPF_ALU | BPF_AND, bits as u32, 0),
        step(BPF_JMP | BPF_JEQ, bits as u32, 1),
        step(BPF_RET, libc::SECCOMP_RET_ERRNO | error as u32, 0),
    ]
}

/// Runs `vm` under a filter of system calls such as systemd's.
fn filtered(folder: &Folder, arguments: &[&str], refusals: &[[libc::sock_filter; 6]]) -> Run {
    let mut filter = refusals.concat();
    filter.push(step(libc::BPF_RET, libc::SECCOMP_RET_ALLOW, 0));
    confined(folder, arguments, move || {
        let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_ptr().cast_mut() };
        // SAFETY: the program points to as many steps as it says, and the system only reads them.
        unsafe {
            libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1_u64, 0_u64, 0_u64, 0_u64)
                | libc::prctl(libc::PR_SET_SECCOMP, u64::from(libc::SECCOMP_MODE_FILTER), &raw const program)
        }
    })
}

#[test]
fn a_run_that_can_have_no_thread_says_so() {
    let folder = Folder::with("a.kl", HELLO);
    let refusals = [libc::SYS_clone, libc::SYS_clone3].map(|call| refuse(call, 0, 0, libc::EAGAIN));
    for arguments in [&["a.kl"][..], &["--seed", "1", "a.kl"], &["--explore", "2", "a.kl"], &["test", "a.kl"]] {
        let run = filtered(&folder, arguments, &refusals);
        assert!(run.status == 1 && run.stderr.starts_with("error: cannot start the scheduler"), "{run:?}");
    }
}

#[test]
fn children_are_waited_for_without_pidfds() {
    let script = r#"import os; pausable fn main() {
        let runs = List.filled(150, 0).map(fn(_) { spawn os.run("sh", ["-c", "exec >&- 2>&-; sleep 0.2; exit 2"]) });
        print(join_all(runs).map(fn(output) { output.status }).sum());
    }"#;
    let run = filtered(&Folder::with("a.kl", script), &["a.kl"], &[refuse(libc::SYS_pidfd_open, 0, 0, libc::ENOSYS)]);
    assert_eq!((run.status, &*run.stdout, &*run.stderr), (0, "300\n", ""));
}

/// Has `mprotect` and `mmap` refuse any protection with all of these bits.
/// The loader maps its libraries executable, so `mmap` refuses only what is also writable.
fn refusing(folder: &Folder, arguments: &[&str], protection: i32) -> Run {
    let mprotect = refuse(libc::SYS_mprotect, 2, protection, libc::EPERM);
    let mmap = refuse(libc::SYS_mmap, 2, protection | libc::PROT_WRITE, libc::EPERM);
    filtered(folder, arguments, &[mprotect, mmap])
}

#[test]
fn the_jit_needs_no_page_that_is_writable_and_executable() {
    let run = refusing(&Folder::with("a.kl", HELLO), &["--engine", "jit", "a.kl"], libc::PROT_WRITE | libc::PROT_EXEC);
    assert_eq!((run.status, &*run.stdout, &*run.stderr), (0, "hi\n", ""));
}

#[test]
fn without_executable_memory_the_default_is_the_interpreter() {
    let folder = Folder::with("a.kl", HELLO);
    folder.write("b.kl", HELLO);
    let vm = |arguments: &[&str]| refusing(&folder, arguments, libc::PROT_EXEC);
    for (arguments, last_line) in [(["a.kl"], "hi"), (["test"], "2 passed, 0 failed")] {
        let run = vm(&arguments);
        assert_eq!((run.status, run.stdout.lines().last()), (0, Some(last_line)));
        assert!(run.stderr.starts_with("warning: using the interpreter") && run.stderr.lines().count() == 1, "{run:?}");
    }
    let run = vm(&["--engine", "jit", "a.kl"]);
    assert!(run.status == 2 && run.stdout.is_empty() && run.stderr.starts_with("error: the JIT cannot run"), "{run:?}");
    for option in ["--engine=interp", "--dump=clif", "--dump=asm"] {
        let run = vm(&[option, "a.kl"]);
        assert!(run.status == 0 && !run.stdout.is_empty() && run.stderr.is_empty(), "{run:?}");
    }
}
