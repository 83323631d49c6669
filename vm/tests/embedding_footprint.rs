//! The library leaves nothing behind in its host's process. This is a program of its own with a single test, so that
//! what it counts is not disturbed.
#![expect(unsafe_code, reason = "the test counts the heap through an allocator of its own")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::fs;
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use kl_vm::{Capture, Compiler, Mailbox, Module, RunOptions, tooling};

const ROUNDS: usize = 1000;
const WARM_UP_ROUNDS: usize = 40;

/// The standard library and parking_lot keep a little for each thread that they have seen at once. A leak of the smallest
/// block in each round would be twice this.
const HEAP_SLACK_BYTES: isize = 4 * ROUNDS as isize;

/// The C library keeps some stacks and heaps of threads that have ended.
const MAPPING_SLACK: usize = 30;

static HEAP_BYTES: AtomicIsize = AtomicIsize::new(0);

struct Counting;

// SAFETY: each call goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        HEAP_BYTES.fetch_add(layout.size() as isize, Relaxed);
        // SAFETY: `GlobalAlloc` requires of the caller that the layout's size is not zero.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        HEAP_BYTES.fetch_sub(layout.size() as isize, Relaxed);
        // SAFETY: the block came from `alloc` above, and so from the system's allocator, with this layout.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// Each function leaves something that only the end of the run can free.
const SOURCE: &str = r#"
    import fs; import host; import net; import os; import time;

    struct Settings { name: string = "a default that is on the heap", sizes: List<int> = [] }
    enum Knot { Mail(Mailbox<Knot>), Job(Task<Knot>) }
    struct Own { task: Task<()>, errors: Mailbox<Error> }
    const NAMES = [["a folded name that is on the heap"]];
    const KEPT = Cell.new(NAMES[0].map(fn(name) { name + "!" }));
    struct Reply { to: Option<Generator<int, Reply>> }
    gen fn keeper() -> Generator<int, Reply> { let kept = yield 1; yield 2; print(kept); }

    pub pausable fn tasks() -> Mailbox<string> {
        print((Settings(), NAMES, KEPT.get()));
        let notes = Mailbox.new();
        notes.put(host.echo("a message that nobody receives"));
        spawn { let ticks = time.ticker(100000); ticks.get(); };
        spawn host.hang();
        spawn { park(); };
        yield_now();
        notes
    }

    pub pausable fn cycles() {
        let mail = Mailbox.new();
        mail.put(Knot.Mail(mail));
        let own: Mailbox<Task<Knot>> = Mailbox.new();
        let job = spawn { Knot.Job(own.get()) };
        own.put(job);
        job.join();
        let (tasks, errors) = (Mailbox.new(), Mailbox.new());
        let failing: Task<()> = spawn { throw Own(task: tasks.get(), errors); };
        tasks.put(failing);
        try { failing.join(); } catch error { errors.put(error); }
        let closures: Mailbox<fn() -> int> = Mailbox.new();
        closures.put(fn() { closures.len() });
        let generator = keeper();
        generator.next();
        generator.send(Reply(to: Some(generator)));
    }

    pub pausable fn outside() {
        let listener = net.listen("127.0.0.1:0");
        let conn = net.connect(listener.address());
        let child = os.start("sleep", ["1000"], [:], "");
        spawn { conn.read(1); listener.accept(); };
        spawn child.wait();
        fs.exists(".");
    }

    pub fn spin() { loop {} }"#;

fn round(number: usize) {
    let module = Module::new("host", "pub fn echo(text: string) -> string; pub pausable fn hang();")
        .function("echo", |text: String| Ok(text))
        .async_function("hang", std::future::pending::<Result<(), kl_vm::ScriptError>>);
    let compiler = Compiler::new().module(module);
    let compiler =
        if number.is_multiple_of(3) { tooling::use_interpreter(compiler) } else { tooling::compile_at_once(compiler) };
    let program = compiler.compile("round.kl", SOURCE).unwrap();
    let run = program.start_with(RunOptions::new().stdout(Capture::new())).unwrap();
    let _notes: Mailbox<String> = run.call("tasks", ()).unwrap();
    run.call::<()>("cycles", ()).unwrap();
    run.call::<()>("outside", ()).unwrap();
    let _spinning = run.call_async::<()>("spin", ());
    if number.is_multiple_of(2) {
        drop(program);
        drop(run);
    }
}

fn count_entries(folder: &str) -> usize {
    fs::read_dir(folder).unwrap().count()
}

/// Returns the numbers of threads and of descriptors.
fn threads_and_descriptors() -> [usize; 2] {
    ["/proc/self/task", "/proc/self/fd"].map(count_entries)
}

/// A thread is still listed for a moment after its last instruction.
fn settle_at(expected: [usize; 2]) {
    let start = Instant::now();
    while threads_and_descriptors() != expected && start.elapsed() < Duration::from_secs(5) {
        std::thread::sleep(Duration::from_millis(1));
    }
    assert_eq!(threads_and_descriptors(), expected);
}

fn mappings() -> usize {
    fs::read_to_string("/proc/self/maps").unwrap().lines().count()
}

/// Returns the signals that have handlers, and the resource limits. The C library's own signals, from 32 up, are left out.
fn process_settings() -> (u32, String) {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let caught = status.lines().find_map(|line| line.strip_prefix("SigCgt:")).unwrap();
    let caught = u64::from_str_radix(caught.trim(), 16).unwrap() as u32 & (u32::MAX >> 1);
    (caught, fs::read_to_string("/proc/self/limits").unwrap())
}

#[test]
fn a_thousand_rounds_of_compile_run_and_drop_leave_the_process_as_it_was() {
    let settings = process_settings();
    let counts = threads_and_descriptors();
    for number in 0..WARM_UP_ROUNDS {
        round(number);
    }
    settle_at(counts);
    let mappings_before = mappings();
    let heap_before = HEAP_BYTES.load(Relaxed);

    for number in 0..ROUNDS {
        round(number);
    }
    settle_at(counts);
    let growth = HEAP_BYTES.load(Relaxed) - heap_before;
    println!("the heap grew by {growth} bytes, and the mappings went from {mappings_before} to {}", mappings());
    assert!(growth < HEAP_SLACK_BYTES);
    assert!(mappings() < mappings_before + MAPPING_SLACK);
    assert_eq!(process_settings(), settings);
    assert_eq!(fs::read_to_string("/proc/thread-self/children").unwrap_or_default(), "");
}
