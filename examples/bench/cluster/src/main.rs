//! The roles of `roles.kl`, written as the documentation of async-nats suggests. It takes the same arguments.

use std::time::Instant;

use async_nats::jetstream::consumer::{PullConsumer, pull};
use async_nats::jetstream::stream::{Config, RetentionPolicy};
use async_nats::{Client, Error, jetstream};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};

const WINDOW: usize = 20_000;

#[derive(Serialize, Deserialize)]
struct Resize {
    id: usize,
    url: String,
}

fn job(id: usize) -> Result<Vec<u8>, Error> {
    Ok(serde_json::to_vec(&Resize { id, url: "https://example.com/images/photo.jpg".into() })?)
}

async fn publish(client: &Client, count: usize, is_paced: bool) -> Result<(), Error> {
    let mut progress = client.subscribe("progress").await?;
    for id in 0..count {
        if is_paced && id % WINDOW == 0 && id >= 2 * WINDOW {
            progress.next().await;
        }
        client.publish("events", job(id)?.into()).await?;
    }
    for _ in 0..if is_paced { 2 } else { 0 } {
        progress.next().await;
    }
    Ok(client.flush().await?)
}

async fn listen(client: &Client) -> Result<(), Error> {
    let mut events = client.subscribe("events").await?;
    client.flush().await?;
    println!("ready");
    let mut expected = 0;
    while let Some(message) = events.next().await {
        assert_eq!(serde_json::from_slice::<Resize>(&message.payload)?.id, expected);
        expected += 1;
        if expected % WINDOW == 0 {
            client.publish("progress", expected.to_string().into()).await?;
        }
    }
    Ok(())
}

async fn answer(client: &Client) -> Result<(), Error> {
    let mut requests = client.queue_subscribe("size", "q".into()).await?;
    client.flush().await?;
    println!("ready");
    while let Some(request) = requests.next().await {
        let Resize { id, url } = serde_json::from_slice(&request.payload)?;
        client.publish(request.reply.ok_or("no reply")?, serde_json::to_vec(&(id + url.len()))?.into()).await?;
    }
    Ok(())
}

async fn call(client: &Client, id: usize) -> Result<(), Error> {
    let reply = client.request("size", job(id)?.into()).await?;
    assert!(serde_json::from_slice::<usize>(&reply.payload)? > id);
    Ok(())
}

async fn open_queue(client: &Client) -> Result<(jetstream::Context, PullConsumer), Error> {
    let context = jetstream::new(client.clone());
    let (name, subjects) = ("jobs".into(), vec!["jobs".into()]);
    let config = Config { name, subjects, retention: RetentionPolicy::WorkQueue, ..Config::default() };
    let stream = context.get_or_create_stream(config).await?;
    let config = pull::Config { durable_name: Some("workers".into()), ..pull::Config::default() };
    Ok((context, stream.get_or_create_consumer("workers", config).await?))
}

async fn work(mut consumer: PullConsumer, count: usize, at_once: usize) -> Result<(), Error> {
    let jobs = consumer.messages().await?.take(count).map_err(Error::from);
    jobs.try_for_each_concurrent(at_once, async |job| {
        serde_json::from_slice::<Resize>(&job.payload)?;
        job.ack().await
    })
    .await?;
    while consumer.info().await?.num_ack_pending > 0 {}
    Ok(())
}

async fn run(address: &str, role: &str, count: usize, at_once: usize) -> Result<(), Error> {
    let client = async_nats::connect(address).await?;
    let queue = if matches!(role, "put" | "work") { Some(open_queue(&client).await?) } else { None };
    let (ids, start) = (stream::iter(0..count).map(Ok), Instant::now());
    match (role, queue) {
        ("publish", _) => publish(&client, count, false).await?,
        ("publish_paced", _) => publish(&client, count, true).await?,
        ("listen", _) => listen(&client).await?,
        ("answer", _) => answer(&client).await?,
        ("call", _) => ids.try_for_each_concurrent(at_once, |id| call(&client, id)).await?,
        ("put", Some((context, _))) => {
            let put = async |id| -> Result<(), Error> {
                context.publish("jobs", job(id)?.into()).await?.await?;
                Ok(())
            };
            ids.try_for_each_concurrent(at_once, put).await?;
        }
        ("work", Some((_, consumer))) => work(consumer, count, at_once).await?,
        _ => return Err("no such role".into()),
    }
    println!("{}", count as f64 / start.elapsed().as_secs_f64());
    Ok(())
}

/// `THREADS=1` chooses tokio's runtime for one thread, in place of that of `#[tokio::main]`.
fn main() -> Result<(), Error> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let [address, role, count, at_once] = &arguments[..] else { return Err("usage: ADDRESS ROLE COUNT AT_ONCE".into()) };
    let mut builder = match std::env::var("THREADS").as_deref() {
        Ok("1") => tokio::runtime::Builder::new_current_thread(),
        _ => tokio::runtime::Builder::new_multi_thread(),
    };
    builder.enable_all().build()?.block_on(run(address, role, count.parse()?, at_once.parse()?))
}
