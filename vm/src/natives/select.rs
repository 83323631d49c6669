//! The natives that a `select` is lowered to. They create it, add its arms, wait, and take what the chosen arm
//! received.

use kl_runtime::failure::Fallible;
use kl_runtime::scheduler::Worker;
use kl_runtime::task::{Mailbox, Operation, Progress, Select, Task};
use kl_runtime::value::{Handle, SharedValue};

use crate::abi::{ArmValue, HandleType, natives};

/// The number that stands for the `else` arm.
const ELSE: i64 = -1;

impl HandleType for Select {
    const NAME: &str = "Select";
    const CONNECTS_TASKS: bool = false;
}

natives!(
    #[native("select.new")]
    fn new() -> Handle<Select> {
        Select::empty()
    }

    #[native("select.get", step = false)]
    fn get(select: &Handle<Select>, index: i64, mailbox: &Handle<Mailbox>) -> Fallible<()> {
        select.add(index, Operation::Get, Some(mailbox.clone()))
    }

    #[native("select.next", step = false)]
    fn next(select: &Handle<Select>, index: i64, mailbox: &Handle<Mailbox>) -> Fallible<()> {
        select.add(index, Operation::Next, Some(mailbox.clone()))
    }

    #[native("select.put", step = false)]
    fn put(select: &Handle<Select>, index: i64, mailbox: &Handle<Mailbox>, message: SharedValue) -> Fallible<()> {
        select.add(index, Operation::Put(Some(message)), Some(mailbox.clone()))
    }

    #[native("select.join", step = false)]
    fn join(select: &Handle<Select>, index: i64, task: &Handle<Task>) -> Fallible<()> {
        select.add(index, Operation::Join(task.clone()), task.latch())
    }

    #[native("select.sleep")]
    fn sleep(select: &Handle<Select>, index: i64, ms: i64) -> Fallible<()> {
        select.add_sleep(index, ms)
    }

    #[native("select.wait", finish = Select::finish_wait)]
    fn wait(worker: &mut Worker, select: &Handle<Select>) -> Fallible<Progress<i64>> {
        select.wait(worker)
    }

    #[native("select.poll", step = true)]
    fn poll(worker: &mut Worker, select: &Handle<Select>) -> Fallible<i64> {
        Ok(select.poll(worker)?.unwrap_or(ELSE))
    }

    #[native("select.take")]
    fn take(select: &Handle<Select>) -> ArmValue {
        ArmValue(select.take())
    }
);
