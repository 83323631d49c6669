//! Runs the forms of a script, and says what is wrong with the results.
#![expect(unsafe_code, reason = "the tests make system calls")]

use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Output, Stdio};

use kl_compiler::Pass;

use crate::marks::{Form, render};
use crate::process::budget::{Deadline, OutOfTime};
use crate::process::{binary, output_before, slowdown};
use crate::statements::ALARM;

/// Only there to end a run that spins.
const CPU_SECONDS: u32 = 20;

/// The lines of `--stats` that follow from the schedule alone.
const SCHEDULE_COUNTS: [&str; 3] = ["tasks:", "pauses:", "preemptions:"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Way {
    pub(crate) form: Form,
    engine: Engine,
    pub(crate) schedule: Schedule,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Engine {
    /// The interpreter, with no pass of the optimiser.
    Unoptimised,
    Interpreter,
    /// The JIT, which compiles all that runs.
    Compiled,
    /// The JIT, which compiles code soon after it first runs, so that both kinds of frame meet.
    Mixed,
    /// The JIT without this pass, since no pass may need another to be right.
    Without(Pass),
}

impl Engine {
    fn options(self) -> String {
        match self {
            Engine::Unoptimised => "--engine interp --without all".into(),
            Engine::Interpreter => "--engine interp".into(),
            Engine::Compiled => "--engine jit --compile-after 0".into(),
            Engine::Mixed => "--engine jit --compile-after 1".into(),
            Engine::Without(pass) => format!("--engine jit --compile-after 0 --without {}", pass.name()),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Schedule {
    Workers(u32),
    Stress,
    Seed(u64),
    /// A simulation that saves, crashes and restores the program where this seed says.
    Crashes(u64),
    /// A durable run that is stopped after as many turns as this seed says, and goes on with the other engine each time.
    Resumed(u64),
}

impl Schedule {
    fn options(self) -> String {
        match self {
            Schedule::Workers(count) => format!("--workers {count}"),
            Schedule::Stress => "--stress --workers 4".into(),
            // The counts show whether the engines took the same turns, which the output of a program cannot.
            Schedule::Seed(seed) => format!("--seed {seed} --stats"),
            Schedule::Crashes(seed) => format!("--seed {seed} --crashes"),
            Schedule::Resumed(_) => "--workers 1".into(),
        }
    }
}

/// The ways to run the script of this number. The first, in which nothing but generators is woven and nothing is
/// optimised, is the reference.
pub(crate) fn ways(number: u64) -> Vec<Way> {
    let woven = |engine, schedule| Way { form: Form::Woven, engine, schedule };
    let mut ways = vec![
        Way { form: Form::Plain, engine: Engine::Unoptimised, schedule: Schedule::Workers(1) },
        woven(Engine::Interpreter, Schedule::Workers(if number % 4 == 2 { 3 } else { 1 })),
        woven(Engine::Compiled, Schedule::Workers(if number % 4 == 3 { 3 } else { 1 })),
        woven(Engine::Interpreter, Schedule::Seed(number)),
        woven(if number % 4 == 1 { Engine::Compiled } else { Engine::Mixed }, Schedule::Seed(number)),
        woven(if number.is_multiple_of(2) { Engine::Mixed } else { Engine::Interpreter }, Schedule::Stress),
    ];
    // Compiling takes most of the time, and woven programs have plain functions too.
    if number % 4 == 1 {
        let pass = Pass::ALL[(number / 4) as usize % Pass::ALL.len()];
        ways.push(Way { form: Form::Plain, engine: Engine::Without(pass), schedule: Schedule::Workers(1) });
    }
    ways.push(match number % 3 {
        0 => woven(Engine::Interpreter, Schedule::Crashes(number)),
        1 => woven(Engine::Mixed, Schedule::Crashes(number)),
        _ => woven(Engine::Mixed, Schedule::Resumed(number)),
    });
    ways
}

pub(crate) struct Fault {
    pub(crate) way: Way,
    /// What has to stay the same while the script shrinks.
    pub(crate) kind: String,
    pub(crate) details: String,
}

pub(crate) enum Rejection {
    Fault(Fault),
    OutOfTime,
}

impl From<Fault> for Rejection {
    fn from(fault: Fault) -> Rejection {
        Rejection::Fault(fault)
    }
}

impl From<OutOfTime> for Rejection {
    fn from(_: OutOfTime) -> Rejection {
        Rejection::OutOfTime
    }
}

struct Printed {
    output: String,
    /// The [`SCHEDULE_COUNTS`], if the run had a seed.
    counts: String,
}

/// Gives the output on which all ways agree.
pub(crate) fn judge(marked: &str, ways: &[Way], deadline: Deadline) -> Result<String, Rejection> {
    let mut runs: Vec<(Way, Printed)> = Vec::new();
    for &way in ways {
        let own = run(marked, way, deadline)?;
        if let Some((other_way, other)) = runs.first() {
            compare("the output differs", (way, &own.output), (*other_way, &other.output))?;
        }
        if let Some((other_way, other)) = runs.iter().find(|(other, _)| other.schedule == way.schedule) {
            compare("the schedule differs", (way, &own.counts), (*other_way, &other.counts))?;
        }
        runs.push((way, own));
    }
    Ok(runs.swap_remove(0).1.output)
}

fn compare(kind: &str, (way, text): (Way, &str), (other_way, expected): (Way, &str)) -> Result<(), Fault> {
    if text == expected {
        return Ok(());
    }
    let same = text.lines().zip(expected.lines()).take_while(|(own, other)| own == other).count();
    let [own, other] = [text, expected].map(|text| text.lines().nth(same).unwrap_or("nothing"));
    let details = format!("line {} is\n  {own}\nbut with {other_way:?} it is\n  {other}", same + 1);
    Err(Fault { way, kind: kind.into(), details })
}

fn run(marked: &str, way: Way, deadline: Deadline) -> Result<Printed, Rejection> {
    deadline.check()?;
    let script = tempfile::Builder::new().suffix(".kl").tempfile().unwrap();
    let mut source = render(marked, way.form);
    // A resume evaluates constants again, so the one that counts its evaluations must not.
    if matches!(way.schedule, Schedule::Crashes(_) | Schedule::Resumed(_)) {
        source = source.replacen("{ count += 1; count });", "{ count = 1; count });", 1);
    }
    std::fs::write(&script, source).unwrap();
    let output = match way.schedule {
        Schedule::Resumed(seed) => run_in_parts(script.path(), way, seed, deadline)?,
        schedule => {
            run_vm(&format!("--check-leaks {} {}", way.engine.options(), schedule.options()), script.path(), deadline)?
        }
    };
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes).into_owned());
    let has_counts = matches!(way.schedule, Schedule::Seed(_));
    let (counts, complaints): (Vec<&str>, Vec<&str>) = stderr.lines().partition(|line| has_counts && is_count(line));
    if !output.status.success() || !complaints.is_empty() {
        // Names and numbers change as a script shrinks.
        let words = complaints.iter().find(|line| !line.is_empty()).unwrap_or(&"").split('`').step_by(2);
        let gist: String = words.flat_map(str::chars).filter(|each| !each.is_ascii_digit()).collect();
        return Err(Fault { way, kind: format!("{}: {gist}", output.status), details: stderr }.into());
    }
    if stdout.contains(ALARM) {
        return Err(Fault { way, kind: ALARM.into(), details: String::new() }.into());
    }
    let is_of_schedule = |line: &&str| SCHEDULE_COUNTS.iter().any(|name| line.starts_with(name));
    Ok(Printed { output: stdout, counts: Vec::from_iter(counts.into_iter().filter(is_of_schedule)).join("\n") })
}

fn run_vm(options: &str, script: &Path, deadline: Deadline) -> Result<Output, OutOfTime> {
    let mut command = Command::new(binary());
    command.args(options.split(' ')).arg(script);
    let seconds = CPU_SECONDS * slowdown();
    // SAFETY: `limit_cpu` makes only a system call, so it is safe between `fork` and `exec`.
    unsafe { command.pre_exec(move || limit_cpu(seconds)) };
    output_before(deadline, command.stdin(Stdio::null()))
}

/// Returns how the last part has ended, with what all the parts have printed.
fn run_in_parts(script: &Path, way: Way, seed: u64, deadline: Deadline) -> Result<Output, OutOfTime> {
    let (store, mut rng, mut printed) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(seed), Vec::new());
    let mut engines = [way.engine, Engine::Interpreter];
    let mut most_turns = 8;
    loop {
        let (engine, schedule, turns) = (engines[0].options(), way.schedule.options(), rng.u64(1..most_turns));
        let options = format!("{engine} {schedule} --stop-after {turns} --durable {}", store.path().display());
        let mut output = run_vm(&options, script, deadline)?;
        printed.append(&mut output.stdout);
        if output.status.code() != Some(1) || !output.stderr.is_empty() {
            return Ok(Output { stdout: printed, ..output });
        }
        engines.reverse();
        most_turns *= 4;
    }
}

/// Whether this is a line of `--stats`, such as `pauses: 12`.
fn is_count(line: &str) -> bool {
    line.split_once(": ").is_some_and(|(_, count)| count.parse::<u64>().is_ok())
}

fn limit_cpu(seconds: u32) -> io::Result<()> {
    let limit = libc::rlimit { rlim_cur: seconds.into(), rlim_max: seconds.into() };
    // SAFETY: the one pointer is to a value that outlives the call.
    unsafe { libc::setrlimit(libc::RLIMIT_CPU, &limit) };
    Ok(())
}
