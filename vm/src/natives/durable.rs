//! The natives of the module `durable`, and those that the compiler adds to a durable program besides its gates.

use kl_runtime::failure::{Fallible, Site};
use kl_runtime::scheduler::Worker;
use kl_runtime::task::Progress;
use kl_runtime::value::{List, Map, Value, ValueRef};

use super::gates;
use super::simulation::finish_switch;
use crate::abi::{Context, NativeCall, natives};

#[inline]
fn pause_if_wanted(context: &mut Context<'_>) -> Progress<()> {
    if context.may_pause() { context.worker.pause_for_checkpoint() } else { Progress::Ready(()) }
}

natives!(
    #[native("durable.checkpoint", finish = gates::finish, step = false)]
    fn checkpoint(worker: &mut Worker) -> Fallible<Progress<()>> {
        Ok(worker.checkpoint())
    }

    /// The sample is a `json.Value`, which is passed only so that the program has that type.
    #[native("durable.open_inbox", step = false)]
    fn open_inbox(
        worker: &mut Worker,
        call: &NativeCall,
        name: &str,
        site: i64,
        _sample: ValueRef<'_>,
    ) -> Fallible<Value> {
        worker.inbox(name, call.result, Site::from_argument(site))
    }

    #[native("durable.begin_once", step = false)]
    fn begin_once(worker: &mut Worker) {
        worker.begin_once();
    }

    #[native("durable.resumes", step = false)]
    fn resumes(worker: &mut Worker) -> i64 {
        worker.resumes()
    }

    #[native("durable.lap", finish = finish_switch, step = false)]
    fn lap(context: &mut Context<'_>) -> Progress<()> {
        pause_if_wanted(context)
    }

    #[native("durable.entry", finish = finish_switch, step = false)]
    fn entry(context: &mut Context<'_>) -> Progress<()> {
        pause_if_wanted(context)
    }

    #[native("durable.note_item")]
    fn note_item(list: &List, index: i64) {
        list.note_write(index as usize);
    }

    #[native("durable.note_push")]
    fn note_push(list: &List) {
        list.note_write(list.len());
    }

    #[native("durable.note_key")]
    fn note_key(map: &Map, key: ValueRef<'_>) {
        map.note_write(key);
    }
);
