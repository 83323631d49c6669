//! A Tokio service that leaves the logic of its job queue to a kl script, and does the lookups itself.
//!
//! Run it with `cargo run --example tokio_jobs`.

use std::error::Error;
use std::io::{self, Write};
use std::time::Duration;

use kl_vm::{Capture, Compiler, Mailbox, Module, Program, RunOptions, ScriptError};
use serde::{Deserialize, Serialize};
use tokio::time::{sleep, timeout};

#[derive(Serialize, Deserialize)]
struct Job {
    id: u32,
    host: String,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Report {
    Found(u32, String),
    Failed(u32, String),
}

const SCRIPT: &str = r#"
    import directory;
    import os;

    pub struct Job { id: int, host: string }
    pub enum Report { Found(int, string), Failed(int, string) }

    pausable fn work(jobs: Mailbox<Job>, reports: Mailbox<Report>) {
        for job in jobs {
            let report = try {
                Report.Found(job.id, directory.look_up(job.host))
            } catch error {
                Report.Failed(job.id, error.message)
            };
            reports.put(report);
        }
    }

    /// Starts some workers. The reports end once the jobs have been closed and done.
    pub fn start(workers: int) -> (Mailbox<Job>, Mailbox<Report>) {
        let jobs = Mailbox.bounded(8);
        let reports = Mailbox.new();
        let group = Group.new();
        for _ in 0..workers {
            group.add(spawn work(jobs, reports));
        }
        spawn { group.wait(); reports.close(); };
        (jobs, reports)
    }

    pub pausable fn look_up_slowly(started: Mailbox<Report>) -> string {
        defer { print("the slow lookup has unwound"); }
        started.put(Report.Found(0, "started"));
        directory.look_up("slow")
    }

    pub fn new_reports() -> Mailbox<Report> { Mailbox.new() }

    pub fn give_up() { os.exit(7); }"#;

/// A script sees this as a pausable function. It uses Tokio's timer as any other async function would.
async fn look_up(host: String) -> Result<String, ScriptError> {
    sleep(Duration::from_millis(if host == "slow" { 3_600_000 } else { 5 })).await;
    match host.as_str() {
        "alpha" => Ok("192.0.2.1".into()),
        "beta" => Ok("192.0.2.2".into()),
        _ => Err(ScriptError::new("io", format!("{host} is unknown")).with_code("dns")),
    }
}

async fn demonstrate(out: &mut impl Write) -> Result<(), Box<dyn Error>> {
    let directory = Module::new("directory", "pub pausable fn look_up(host: string) -> string;");
    let program = Compiler::new().module(directory.async_function("look_up", look_up)).compile("jobs.kl", SCRIPT)?;

    // Three runs of the one program go on at once.
    let (reports, cancelled, exited) = tokio::try_join!(run_jobs(&program), cancel_a_call(&program), exit(&program))?;
    for report in reports {
        writeln!(out, "{report:?}")?;
    }
    write!(out, "{cancelled}")?;
    writeln!(out, "{exited}, and the host goes on")?;
    Ok(())
}

async fn run_jobs(program: &Program) -> Result<Vec<Report>, Box<dyn Error>> {
    let run = program.start()?;
    let (jobs, reports): (Mailbox<Job>, Mailbox<Report>) = run.call_async("start", (2,)).await?;
    let producer = tokio::spawn(async move {
        for (id, host) in (1..).zip(["alpha", "beta", "gamma"]) {
            jobs.put_async(&Job { id, host: host.into() }).await?;
        }
        jobs.close();
        Ok::<(), kl_vm::Error>(())
    });
    let mut received = Vec::new();
    while let Some(report) = reports.next_async().await? {
        received.push(report);
    }
    producer.await??;
    received.sort();
    Ok(received)
}

/// Returns what the script has printed.
async fn cancel_a_call(program: &Program) -> Result<String, Box<dyn Error>> {
    let output = Capture::new();
    let run = program.start_with(RunOptions::new().stdout(output.clone()))?;
    let started: Mailbox<Report> = run.call_async("new_reports", ()).await?;
    let call = run.call_async::<String>("look_up_slowly", (&started,));
    started.next_async().await?;
    // The timeout drops the call, which cancels its task, which drops the future of `look_up`.
    if let Ok(answer) = timeout(Duration::from_millis(20), call).await {
        return Err(format!("the slow lookup has answered: {answer:?}").into());
    }
    run.finish_async().await;
    Ok(output.take())
}

async fn exit(program: &Program) -> Result<kl_vm::Error, Box<dyn Error>> {
    let run = program.start()?;
    Ok(run.call_async::<()>("give_up", ()).await.err().ok_or("`os.exit` has returned")?)
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    demonstrate(&mut io::stdout()).await
}

#[cfg(test)]
#[tokio::test]
async fn prints_what_it_shows() {
    let mut out = Vec::new();
    demonstrate(&mut out).await.unwrap();
    let expected = r#"Found(1, "192.0.2.1")
Found(2, "192.0.2.2")
Failed(3, "gamma is unknown")
the slow lookup has unwound
the script has exited with status 7, and the host goes on
"#;
    assert_eq!(String::from_utf8(out).unwrap(), expected);
}
