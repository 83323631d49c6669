//! Runs the forms of a script, and says what is wrong with the results.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use crate::marks::{Form, render};
use crate::process::{binary, slowdown};
use crate::statements::ALARM;

/// Only there to end a run that hangs, whether it is busy or not.
const CPU_SECONDS: u32 = 20;
const WALL_SECONDS: u32 = 900;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Way {
    pub(crate) form: Form,
    engine: &'static str,
    workers: &'static str,
}

/// The ways to run the script of this number. The first, in which nothing but generators is woven, is the reference.
pub(crate) fn ways(number: u64) -> Vec<Way> {
    // The JIT takes most of the time, and woven programs have plain functions too.
    let plain_engine = if number % 8 == 1 { "jit" } else { "interp" };
    vec![
        Way { form: Form::Plain, engine: plain_engine, workers: "1" },
        Way { form: Form::Woven, engine: "interp", workers: if number % 4 == 2 { "3" } else { "1" } },
        Way { form: Form::Woven, engine: "jit", workers: if number % 4 == 3 { "3" } else { "1" } },
    ]
}

pub(crate) struct Fault {
    pub(crate) way: Way,
    /// What has to stay the same while the script shrinks.
    pub(crate) kind: String,
    pub(crate) details: String,
}

/// Gives the output on which all ways agree.
pub(crate) fn judge(marked: &str, ways: &[Way]) -> Result<String, Fault> {
    let mut reference: Option<String> = None;
    for &way in ways {
        let output = run(marked, way)?;
        let expected = reference.get_or_insert_with(|| output.clone());
        if output != *expected {
            let same = output.lines().zip(expected.lines()).take_while(|(own, other)| own == other).count();
            let [own, other] = [&output, expected].map(|text| text.lines().nth(same).unwrap_or("nothing"));
            let details = format!("line {} is\n  {own}\nbut with {:?} it is\n  {other}", same + 1, ways[0]);
            return Err(Fault { way, kind: "the output differs".into(), details });
        }
    }
    Ok(reference.unwrap())
}

fn run(marked: &str, way: Way) -> Result<String, Fault> {
    let script = tempfile::Builder::new().suffix(".kl").tempfile().unwrap();
    std::fs::write(&script, render(marked, way.form)).unwrap();
    let mut command = Command::new(binary());
    command.args(["--check-leaks", "--engine", way.engine, "--workers", way.workers]).arg(script.path());
    let slowdown = slowdown();
    // SAFETY: `limit` makes only system calls, so it is safe between `fork` and `exec`.
    let output = unsafe { command.pre_exec(move || limit(slowdown)) }.stdin(Stdio::null()).output().unwrap();

    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes).into_owned());
    if !output.status.success() || !stderr.is_empty() {
        // Names and numbers change as a script shrinks.
        let words = stderr.trim_start().lines().next().unwrap_or("").split('`').step_by(2);
        let gist: String = words.flat_map(str::chars).filter(|each| !each.is_ascii_digit()).collect();
        return Err(Fault { way, kind: format!("{}: {gist}", output.status), details: stderr });
    }
    if stdout.contains(ALARM) {
        return Err(Fault { way, kind: ALARM.into(), details: String::new() });
    }
    Ok(stdout)
}

fn limit(slowdown: u32) -> io::Result<()> {
    let seconds = (CPU_SECONDS * slowdown).into();
    // SAFETY: the one pointer is to a value that outlives the call.
    unsafe {
        libc::alarm(WALL_SECONDS * slowdown);
        libc::setrlimit(libc::RLIMIT_CPU, &libc::rlimit { rlim_cur: seconds, rlim_max: seconds });
    }
    Ok(())
}
