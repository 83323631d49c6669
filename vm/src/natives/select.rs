//! The steps that a `select` is lowered to: a new one, its arms, the wait, and what the chosen arm received.

use kl_runtime::failure::Fallible;
use kl_runtime::scheduler::{Progress, Worker};
use kl_runtime::task::{Mailbox, Operation, Select, Task};
use kl_runtime::value::{Handle, SharedValue, Word};

use crate::abi::binding::{ExpectedType, HandleType, IntoWords, natives};

/// The number that stands for the `else` arm.
const ELSE: i64 = -1;

impl HandleType for Select {
    const NAME: &str = "Select";
    const CONNECTS_TASKS: bool = false;
}

/// An option for a `next` arm, and the value itself for a `get` or a `join`.
struct ArmValue(Option<SharedValue>);

impl IntoWords for ArmValue {
    const EXPECTED: ExpectedType = ExpectedType::Any;

    #[inline(always)]
    unsafe fn put(self, to: *mut Word, room: usize) -> usize {
        // SAFETY: by the contract. An option is one word wider than its content, so the room tells the two apart.
        unsafe {
            match self.0 {
                Some(value) if value.borrow().shape().words == room => IntoWords::put(value, to, room),
                option => option.put(to, room),
            }
        }
    }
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

    #[native("select.wait", finish = Worker::finish_select)]
    fn wait(worker: &mut Worker, select: &Handle<Select>) -> Fallible<Progress<i64>> {
        worker.select(select)
    }

    #[native("select.poll", step = true)]
    fn poll(worker: &mut Worker, select: &Handle<Select>) -> Fallible<i64> {
        Ok(worker.poll_select(select)?.unwrap_or(ELSE))
    }

    #[native("select.take")]
    fn take(select: &Handle<Select>) -> ArmValue {
        ArmValue(select.take())
    }
);
