//! The stand-in's jobs and their workers.
//!
//! A worker cannot die without the stand-in, so a lease never runs out unless a fault says so.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::io;
use std::sync::Arc;

use bytes::Bytes;
use foldhash::{HashMap, HashSet};

use super::StandIn;
use super::state::{Alarm, Outlet, State};
use crate::io::clock::time_after;
use crate::io::cluster::backlog::Backlog;
use crate::io::cluster::message::{DUPLICATE_WINDOW, FailedJob, Message, Verdict};
use crate::io::cluster::source::Supplier;
use crate::io::simulated::Excerpt;

#[derive(Default)]
pub(super) struct Queue {
    /// The jobs that are not done yet, by numbers that rise in the order of their arrival.
    jobs: HashMap<u64, Job>,
    /// The jobs that wait for a worker.
    ready: BTreeSet<u64>,
    failed: Vec<FailedJob>,
    recent_ids: HashSet<String>,
    /// Each of those ids, with the time at which it is forgotten.
    id_expiries: VecDeque<(u64, String)>,
    /// The first that has room gets the next job, and goes to the back.
    workers: VecDeque<Worker>,
}

struct Job {
    payload: Bytes,
    attempts: i64,
    /// The delivery whose lease a fault has ended. What its worker says of the job is lost.
    lost_delivery: Option<u64>,
}

struct Worker {
    outlet: Outlet,
    limit: usize,
    /// The job of each delivery that it holds.
    held: BTreeMap<u64, u64>,
}

/// A worker's place at a queue, which it leaves when this is dropped.
struct Pull {
    stand_in: Arc<StandIn>,
    queue: String,
    number: u64,
}

/// Names one delivery of a job.
struct Receipt {
    job: u64,
    delivery: u64,
}

impl StandIn {
    pub(in crate::io::cluster) fn put(&self, name: &str, payload: Bytes, id: Option<String>) {
        self.with_queue(name, |state, queue| {
            let excerpt = Excerpt::of(&payload);
            if id.is_some_and(|id| queue.is_repeat(id, state.now)) {
                return state.note_action(name, format_args!("puts {excerpt} in {name:?}, which has had its id"));
            }
            state.note_action(name, format_args!("puts the job {excerpt} in {name:?}"));
            queue.add(state.next_number(), Job { payload, attempts: 0, lost_delivery: None });
        });
    }

    pub(in crate::io::cluster) fn pull(
        self: &Arc<Self>,
        name: &str,
        limit: usize,
        backlog: Arc<Backlog>,
    ) -> Box<dyn Supplier> {
        let number = self.with_queue(name, |state, queue| {
            let worker = Worker { outlet: state.new_outlet(backlog), limit, held: BTreeMap::new() };
            queue.workers.push_back_mut(worker).outlet.number
        });
        Box::new(Pull { stand_in: self.clone(), queue: name.into(), number })
    }

    pub(in crate::io::cluster) fn settle(
        self: &Arc<Self>,
        name: &str,
        receipt: &str,
        verdict: Verdict,
    ) -> io::Result<()> {
        if let Verdict::Retry(_) = verdict {
            self.start_timer()?;
        }
        self.with_queue(name, |state, queue| {
            let Some(Receipt { job: number, delivery }) = state.read_receipt(receipt) else { return };
            let Some(job) = queue.jobs.get(&number) else { return };
            let words = match verdict {
                Verdict::Done => "finishes",
                Verdict::Retry(_) => "fails at",
                Verdict::Failed(_) => "gives up on",
            };
            state.note_action(name, format_args!("{words} the job {} of {name:?}", Excerpt::of(&job.payload)));
            match verdict {
                _ if job.lost_delivery == Some(delivery) => {}
                Verdict::Done => queue.remove(number),
                Verdict::Retry(delay) => {
                    state.set_alarm(time_after(state.now, delay), Alarm::Ready(name.into(), number));
                }
                Verdict::Failed(failed) => {
                    queue.remove(number);
                    queue.failed.push(failed);
                }
            }
        });
        Ok(())
    }

    pub(in crate::io::cluster) fn count_jobs(&self, name: &str) -> usize {
        self.with_queue(name, |state, queue| {
            state.note_action(name, format_args!("finds that the length of {name:?} is {}", queue.jobs.len()));
            queue.jobs.len()
        })
    }

    pub(in crate::io::cluster) fn failed_jobs(&self, name: &str) -> Vec<FailedJob> {
        self.with_queue(name, |_, queue| queue.failed.clone())
    }

    fn with_queue<T>(&self, name: &str, change: impl FnOnce(&mut State, &mut Queue) -> T) -> T {
        self.with(|state| state.with_queue(name, change))
    }
}

impl State {
    /// Changes a queue, and then gives out all the jobs that it can.
    fn with_queue<T>(&mut self, name: &str, change: impl FnOnce(&mut State, &mut Queue) -> T) -> T {
        let (name, mut queue) = self.queues.remove_entry(name).unwrap_or_else(|| (name.into(), Queue::default()));
        let result = change(self, &mut queue);
        while let Some(&job) = queue.ready.first()
            && let Some(position) = queue.workers.iter().position(|worker| worker.held.len() < worker.limit)
        {
            queue.ready.remove(&job);
            queue.workers.rotate_left(position + 1);
            self.give_out(&name, &mut queue, job);
        }
        self.queues.insert(name, queue);
        result
    }

    /// Gives a job to the worker at the back.
    fn give_out(&mut self, name: &str, queue: &mut Queue, number: u64) {
        let (Some(job), Some(worker)) = (queue.jobs.get_mut(&number), queue.workers.back_mut()) else { return };
        let (delivery, attempt) = (self.next_number(), job.attempts + 1);
        if job.lost_delivery.is_none()
            && let Some(delay) = self.faults.repeat(worker.outlet.number)
        {
            let excerpt = Excerpt::of(&job.payload);
            self.note_fault(
                name,
                format_args!("The job {excerpt} of {name:?} is given out, and again after {delay:?}"),
            );
            job.lost_delivery = Some(delivery);
            self.set_alarm(time_after(self.now, delay), Alarm::Ready(name.into(), number));
        } else {
            job.attempts = attempt;
        }
        worker.held.insert(delivery, number);
        let reply_to = format!("{}.{number}.{delivery}", self.epoch);
        self.send(name, &mut worker.outlet, Message { payload: job.payload.clone(), reply_to, attempt, error: None });
    }

    pub(super) fn make_ready(&mut self, name: &str, job: u64) {
        self.with_queue(name, |_, queue| {
            if queue.jobs.contains_key(&job) {
                queue.ready.insert(job);
            }
        });
    }

    /// Returns `None` for the receipt of an earlier stand-in.
    fn read_receipt(&self, receipt: &str) -> Option<Receipt> {
        let (epoch, rest) = receipt.split_once('.')?;
        let (job, delivery) = rest.split_once('.')?;
        let receipt = Receipt { job: job.parse().ok()?, delivery: delivery.parse().ok()? };
        (epoch.parse() == Ok(self.epoch)).then_some(receipt)
    }
}

impl Queue {
    /// Whether the queue has had this id lately. If not, it has now.
    fn is_repeat(&mut self, id: String, now: u64) -> bool {
        while let Some((_, old)) = self.id_expiries.pop_front_if(|(expiry, _)| *expiry <= now) {
            self.recent_ids.remove(&old);
        }
        let is_new = self.recent_ids.insert(id.clone());
        if is_new {
            self.id_expiries.push_back((time_after(now, DUPLICATE_WINDOW), id));
        }
        !is_new
    }

    fn add(&mut self, number: u64, job: Job) {
        self.jobs.insert(number, job);
        self.ready.insert(number);
    }

    fn remove(&mut self, number: u64) {
        self.jobs.remove(&number);
        self.ready.remove(&number);
    }
}

impl Supplier for Pull {
    fn release(&self, receipt: &str) {
        self.stand_in.with_queue(&self.queue, |state, queue| {
            let worker = queue.workers.iter_mut().find(|worker| worker.outlet.number == self.number);
            if let Some((worker, receipt)) = worker.zip(state.read_receipt(receipt)) {
                worker.held.remove(&receipt.delivery);
            }
        });
    }

    fn note_taken(&self, job: &Message) {
        let (name, payload) = (&self.queue, Excerpt::of(&job.payload));
        self.stand_in.note_action(name, format_args!("takes the job {payload} from {name:?}"));
    }
}

impl Drop for Pull {
    /// The jobs that the worker holds go to the back of the queue, and get their attempts back.
    fn drop(&mut self) {
        self.stand_in.with_queue(&self.queue, |state, queue| {
            let position = queue.workers.iter().position(|worker| worker.outlet.number == self.number);
            let Some(worker) = position.and_then(|position| queue.workers.remove(position)) else { return };
            for (delivery, number) in worker.held {
                let Some(job) = queue.jobs.get(&number).filter(|job| job.lost_delivery != Some(delivery)) else {
                    continue;
                };
                let again = Job { payload: job.payload.clone(), attempts: job.attempts - 1, ..*job };
                queue.remove(number);
                queue.add(state.next_number(), again);
            }
            state.faults.forget(self.number);
        });
    }
}
