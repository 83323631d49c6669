//! Runs a job for each script. Without a time budget each job is an ordinary test. With one, the jobs start in an order
//! that `KL_SEED` chooses, and then the one that has had the least time takes the next step.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitCode;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use libtest_mimic::{Arguments, Trial};

use super::budget::{Budget, Deadline, OutOfTime, on_every_core, report_coverage};
use super::setting;

pub(crate) enum Progress {
    Unfinished,
    Finished,
}

/// Work on one script, in steps. A step panics if it finds a fault.
pub(crate) struct Job {
    name: String,
    step: Box<dyn FnMut(Deadline) -> Result<Progress, OutOfTime> + Send>,
    time_taken: Duration,
    steps_taken: u64,
}

impl Job {
    pub(crate) fn new(name: String, step: impl FnMut(Deadline) -> Result<Progress, OutOfTime> + Send + 'static) -> Job {
        Job { name, step: Box::new(step), time_taken: Duration::ZERO, steps_taken: 0 }
    }

    fn into_trial(mut self) -> Trial {
        Trial::test(self.name, move || {
            while let Progress::Unfinished = (self.step)(Deadline::NONE).unwrap() {}
            Ok(())
        })
    }
}

#[derive(Default)]
struct Jobs {
    waiting: Vec<Job>,
    finished: Vec<Job>,
    /// The jobs that had a step cut short by its deadline.
    abandoned: Vec<Job>,
    failed: Vec<Job>,
}

impl Jobs {
    fn take_next(&mut self) -> Option<Job> {
        let (index, _) = self.waiting.iter().enumerate().min_by_key(|(_, job)| job.time_taken)?;
        Some(self.waiting.remove(index))
    }

    /// `steps` is what the report calls the steps.
    fn report(&self, steps: &str) {
        let all = Vec::from_iter([&self.waiting, &self.finished, &self.abandoned, &self.failed].into_iter().flatten());
        let taken: u64 = all.iter().map(|job| job.steps_taken).sum();
        let (total, reached) = (all.len(), all.iter().filter(|job| job.steps_taken > 0).count());
        report_coverage(&format!("{reached} of {total} scripts, with {taken} {steps}"));
        for (jobs, verdict) in [(&self.abandoned, "too slow"), (&self.failed, "failed")] {
            for job in jobs {
                println!("{verdict}: {}", job.name);
            }
        }
    }
}

/// Runs the jobs that the arguments select. `steps` is what the report calls their steps.
pub(crate) fn run(arguments: &Arguments, budget: Budget, mut jobs: Vec<Job>, steps: &str) -> ExitCode {
    jobs.sort_by(|first, second| first.name.cmp(&second.name));
    if !budget.is_timed() || arguments.list {
        return libtest_mimic::run(arguments, jobs.into_iter().map(Job::into_trial).collect()).exit_code();
    }
    jobs.retain(|job| !arguments.is_filtered_out(&Trial::test(&job.name, || Ok(()))));
    fastrand::Rng::with_seed(setting("KL_SEED", 0)).shuffle(&mut jobs);
    let jobs = Mutex::new(Jobs { waiting: jobs, ..Jobs::default() });
    on_every_core(|| take_steps(&jobs, budget));
    let jobs = jobs.into_inner().unwrap();
    jobs.report(steps);
    if jobs.failed.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn take_steps(jobs: &Mutex<Jobs>, budget: Budget) {
    while !budget.is_spent() {
        let Some(mut job) = jobs.lock().unwrap().take_next() else { return };
        let start = Instant::now();
        let outcome = catch_unwind(AssertUnwindSafe(|| (job.step)(budget.step_deadline())));
        job.time_taken += start.elapsed();
        job.steps_taken += u64::from(matches!(outcome, Ok(Ok(_))));
        let mut jobs = jobs.lock().unwrap();
        match outcome {
            Ok(Ok(Progress::Unfinished)) => jobs.waiting.push(job),
            Ok(Ok(Progress::Finished)) => jobs.finished.push(job),
            Ok(Err(OutOfTime)) if budget.is_spent() => jobs.waiting.push(job),
            Ok(Err(OutOfTime)) => jobs.abandoned.push(job),
            Err(_) => {
                eprintln!("That panic was in {}.", job.name);
                jobs.failed.push(job);
            }
        }
    }
}
