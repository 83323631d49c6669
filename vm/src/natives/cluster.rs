//! The natives of the module `cluster`, but for those of a subscription's [feed](super::feed).

use std::time::Duration;

use kl_runtime::failure::Fallible;
use kl_runtime::io::cluster::{Bytes, FailedJob, Link, Queue, Source, Verdict};
use kl_runtime::scheduler::Worker;
use kl_runtime::task::Subject;
use kl_runtime::task::future::finish_future;
use kl_runtime::value::{Handle, List, Text, ValueRef, View};

use crate::abi::{AsyncResult, HandleType, IntoWords, Name, NativeCall, Utf8, natives, ready, wait, wait_for, wait_on};

impl HandleType for Source {
    const NAME: &str = "Source";
}

/// The natives that a durable run need not save its state for. Any other that waits is an effect.
pub(super) const READS: [&str; 7] =
    ["reach", "Link._listen", "Link._wait_for_ever", "Source._wait", "Queue._pull", "Queue.len", "Queue._failed"];

fn ms(count: i64) -> Duration {
    Duration::from_millis(count.max(0) as u64)
}

fn payload(text: &str) -> Bytes {
    Bytes::copy_from_slice(text.as_bytes())
}

/// Returns the first fields of one of the library's structs.
fn fields<const N: usize>(value: ValueRef<'_>) -> [ValueRef<'_>; N] {
    let View::Aggregate { mut fields, .. } = value.view() else { unreachable!("the library passes a struct") };
    [(); N].map(|()| fields.next().expect("the library declares this field"))
}

/// Returns the address of a script's `Link`, and the path of its credentials.
fn read_link(link: ValueRef<'_>) -> [&str; 2] {
    fields(link).map(|field| field.as_string().expect("the fields of a `Link` are strings"))
}

/// Returns the broker of a script's `Link`, if that needs no wait.
fn find(worker: &Worker, link: ValueRef<'_>) -> Option<Link> {
    let [address, credentials] = read_link(link);
    worker.cluster().find(address, credentials)
}

/// Waits for an operation of a link on a subject. Its future is boxed, or each layer of the wait would copy it.
fn on_subject<T: IntoWords, F: Future<Output = Fallible<T>>>(
    worker: &mut Worker,
    call: &NativeCall,
    link: ValueRef<'_>,
    subject: Name<'_>,
    operation: impl FnOnce(Link, String) -> F + 'static,
) -> AsyncResult<T> {
    let [address, credentials] = read_link(link);
    let (link, owned) = (worker.cluster().link(address, credentials), subject.into());
    wait_for(worker, call, &subject, async move { Box::pin(operation(link.await?, owned)).await })
}

/// Waits for an operation of a script's `Queue`.
fn on_queue<T: IntoWords, F: Future<Output = Fallible<T>>>(
    worker: &mut Worker,
    call: &NativeCall,
    queue: ValueRef<'_>,
    operation: impl FnOnce(Queue) -> F + 'static,
) -> AsyncResult<T> {
    let [link, name, lease_ms] = fields(queue);
    let (Some(name), View::Int(lease_ms)) = (name.as_string(), lease_ms.view()) else {
        unreachable!("a `Queue` starts with its link, its name and its lease")
    };
    let [address, credentials] = read_link(link);
    let (link, owned) = (worker.cluster().link(address, credentials), name.to_owned());
    let subject = || Subject::Name(Text::new(name).unwrap_or(Text::EMPTY));
    wait_for(worker, call, &subject, async move {
        Box::pin(operation(Queue { link: link.await?, name: owned, lease: ms(lease_ms) })).await
    })
}

fn settle(
    worker: &mut Worker,
    call: &NativeCall,
    queue: ValueRef<'_>,
    receipt: &str,
    verdict: Verdict,
) -> AsyncResult<()> {
    let receipt = receipt.to_owned();
    on_queue(worker, call, queue, async move |queue| queue.settle(&receipt, verdict).await)
}

natives!(
    #[native("cluster.reach", finish = finish_future)]
    fn reach(worker: &mut Worker, call: &NativeCall, address: &str, credentials: &str) -> AsyncResult<()> {
        let (cluster, address, credentials) = (worker.cluster().clone(), address.to_owned(), credentials.to_owned());
        wait(worker, call, async move { cluster.connect(&address, &credentials).await })
    }

    #[native("cluster.Link._publish", finish = finish_future)]
    fn publish(
        worker: &mut Worker,
        call: &NativeCall,
        link: ValueRef<'_>,
        subject: Name<'_>,
        text: &str,
    ) -> AsyncResult<()> {
        if let Some(link) = find(worker, link)
            && link.try_publish(subject.as_str(), text.as_bytes())?
        {
            // A task that only publishes still gives way now and then, as one does whose writes never wait.
            return wait_for(worker, call, &subject, async { Ok(()) });
        }
        let payload = payload(text);
        on_subject(worker, call, link, subject, async move |link, subject| link.publish(&subject, &payload).await)
    }

    #[native("cluster.Link._call", finish = finish_future)]
    fn ask(
        worker: &mut Worker,
        call: &NativeCall,
        link: ValueRef<'_>,
        subject: Name<'_>,
        text: &str,
        timeout_ms: i64,
    ) -> AsyncResult<(Text, Option<Utf8>)> {
        let payload = payload(text);
        on_subject(worker, call, link, subject, async move |link, subject| {
            let reply = link.call(&subject, payload, ms(timeout_ms)).await?;
            Ok((Text::new(reply.payload)?, reply.error.map(Utf8::new).transpose()?))
        })
    }

    #[native("cluster.Link._reply", finish = finish_future)]
    fn reply(
        worker: &mut Worker,
        call: &NativeCall,
        link: ValueRef<'_>,
        subject: Name<'_>,
        reply_to: &str,
        text: &str,
        summary: &str,
    ) -> AsyncResult<()> {
        let error = Some(summary).filter(|summary| !summary.is_empty());
        if let Some(link) = find(worker, link)
            && link.try_reply(subject.as_str(), reply_to, text.as_bytes(), error)?
        {
            return ready(call, ());
        }
        let (reply_to, payload, error) = (reply_to.to_owned(), payload(text), error.map(String::from));
        on_subject(worker, call, link, subject, async move |link, subject| {
            link.reply(&subject, &reply_to, &payload, error.as_deref()).await
        })
    }

    #[native("cluster.Link._listen", finish = finish_future)]
    fn listen(
        worker: &mut Worker,
        call: &NativeCall,
        link: ValueRef<'_>,
        subject: Name<'_>,
        is_shared: bool,
    ) -> AsyncResult<Handle<Source>> {
        on_subject(worker, call, link, subject, async move |link, subject| {
            link.subscribe(&subject, is_shared).await.map(Handle::new)
        })
    }

    #[native("cluster.Link._wait_for_ever", finish = finish_future)]
    fn wait_for_ever(worker: &mut Worker, call: &NativeCall, link: ValueRef<'_>, name: Name<'_>) -> AsyncResult<()> {
        let [address, credentials] = read_link(link);
        let waiting = worker.cluster().wait_for_ever(address, credentials);
        wait_for(worker, call, &name, waiting)
    }

    #[native("cluster.Source._wait", finish = finish_future)]
    fn wait_for_source(worker: &mut Worker, call: &NativeCall, source: &Handle<Source>) -> AsyncResult<usize> {
        wait_on(worker, call, source, async |source| Ok(source.wait().await))
    }

    /// This cannot throw, so a source that a resume has lost gives `None`. No server sends a message too long for a text.
    #[native("cluster.Source._take", step = false)]
    fn take(source: &Handle<Source>) -> Option<(Text, Utf8, i64)> {
        let message = source.take()?;
        Some((Text::new(message.payload).ok()?, Utf8::new(message.reply_to).ok()?, message.attempt))
    }

    #[native("cluster.Source._take_dropped", step = false)]
    fn take_dropped(source: &Handle<Source>) -> usize {
        source.take_dropped()
    }

    #[native("cluster.Source._release", step = true)]
    fn release(source: &Handle<Source>, receipt: &str) {
        source.release(receipt);
    }

    #[native("cluster.is_durable", step = false)]
    fn is_durable(worker: &mut Worker) -> bool {
        worker.is_durable()
    }

    #[native("cluster.Queue._open", finish = finish_future)]
    fn open_queue(worker: &mut Worker, call: &NativeCall, queue: ValueRef<'_>) -> AsyncResult<()> {
        on_queue(worker, call, queue, async |queue| queue.open().await)
    }

    #[native("cluster.Queue._put", finish = finish_future)]
    fn put(worker: &mut Worker, call: &NativeCall, queue: ValueRef<'_>, text: &str, id: &str) -> AsyncResult<()> {
        let (payload, id) = (payload(text), id.to_owned());
        on_queue(worker, call, queue, async move |queue| queue.put(payload, &id).await)
    }

    #[native("cluster.Queue._pull", finish = finish_future)]
    fn pull(worker: &mut Worker, call: &NativeCall, queue: ValueRef<'_>, limit: i64) -> AsyncResult<Handle<Source>> {
        on_queue(worker, call, queue, async move |queue| queue.pull(limit as usize).await.map(Handle::new))
    }

    #[native("cluster.Queue._finish", finish = finish_future)]
    fn finish_job(worker: &mut Worker, call: &NativeCall, queue: ValueRef<'_>, receipt: &str) -> AsyncResult<()> {
        settle(worker, call, queue, receipt, Verdict::Done)
    }

    #[native("cluster.Queue._retry", finish = finish_future)]
    fn retry_job(
        worker: &mut Worker,
        call: &NativeCall,
        queue: ValueRef<'_>,
        receipt: &str,
        delay_ms: i64,
    ) -> AsyncResult<()> {
        settle(worker, call, queue, receipt, Verdict::Retry(ms(delay_ms)))
    }

    #[native("cluster.Queue._give_up", finish = finish_future)]
    fn give_up_job(
        worker: &mut Worker,
        call: &NativeCall,
        queue: ValueRef<'_>,
        receipt: &str,
        payload: &[u8],
        error: &str,
    ) -> AsyncResult<()> {
        let failed = FailedJob { payload: Bytes::copy_from_slice(payload), error: error.into() };
        settle(worker, call, queue, receipt, Verdict::Failed(failed))
    }

    #[native("cluster.Queue.len", finish = finish_future)]
    fn count_jobs(worker: &mut Worker, call: &NativeCall, queue: ValueRef<'_>) -> AsyncResult<usize> {
        on_queue(worker, call, queue, async |queue| queue.count_jobs().await)
    }

    #[native("cluster.Queue._failed", finish = finish_future)]
    fn failed_jobs(worker: &mut Worker, call: &NativeCall, queue: ValueRef<'_>) -> AsyncResult<(List, List)> {
        let strings = call.result.field(0);
        on_queue(worker, call, queue, async move |queue| {
            let jobs = queue.failed_jobs().await?;
            let texts = List::of_strings(strings, jobs.iter().map(|job| String::from_utf8_lossy(&job.payload)))?;
            Ok((texts, List::of_strings(strings, jobs.iter().map(|job| &job.error))?))
        })
    }
);
