//! What one run has of the cluster: its stand-in, and a connection for each address that it has used.
//!
//! A script's `Link` is only its address and the path of its credentials, and each operation looks its broker up here. So
//! a checkpoint saves a link as any other value, and the first use after a resume connects again.

use std::future::pending;
use std::io;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::link::Link;
use super::nats::{Address, Connection, NatsThread, Warn};
use super::stand_in::StandIn;
use crate::choices::Choices;
use crate::failure::{Failure, Fallible};
use crate::io::net::Network;
use crate::io::{Clock, errors};

/// The address of the stand-in.
const LOCAL: &str = "local";

/// What the scheduler gives the cluster of a run.
pub(crate) struct ClusterSetup {
    pub(crate) clock: Arc<Clock>,
    /// Only a run with a faulty network has these.
    pub(crate) choices: Option<Arc<Choices>>,
    /// Whether the run's story will be told.
    pub(crate) keeps_events: bool,
    pub(crate) warn: Warn,
}

pub struct Cluster {
    setup: ClusterSetup,
    network: Network,
    stand_in: OnceLock<Arc<StandIn>>,
    thread: Mutex<Option<Arc<NatsThread>>>,
    /// A run has few of these, so a search is quicker than hashing.
    entries: Mutex<Vec<Arc<Entry>>>,
}

struct Entry {
    address: String,
    credentials: String,
    connection: OnceCell<Arc<Connection>>,
}

impl Cluster {
    /// Starts no thread.
    pub(in crate::io) fn new(setup: ClusterSetup, network: Network) -> Cluster {
        Cluster { setup, network, stand_in: OnceLock::new(), thread: Mutex::default(), entries: Mutex::default() }
    }

    /// Returns the stand-in if the run has used it.
    pub(crate) fn stand_in(&self) -> Option<&StandIn> {
        self.stand_in.get().map(Arc::as_ref)
    }

    /// Makes sure that a server answers now.
    pub async fn connect(&self, address: &str, credentials: &str) -> Fallible<()> {
        if address == LOCAL {
            return Ok(());
        }
        let parsed = Address::parse(address)?;
        let entry = match self.find(address, credentials) {
            Some(link) if link.is_connected() => return Ok(()),
            _ => self.entry(address, credentials),
        };
        let open = || self.open(&parsed, credentials);
        // A connection that is down keeps its subscriptions, and will soon reach any server that a new one can.
        let opened = if entry.connection.initialized() {
            open().await
        } else {
            entry.connection.get_or_try_init(open).await.cloned()
        };
        opened.map(drop).map_err(|error| cannot_connect(&parsed, &error))
    }

    /// Returns the broker of a link. That waits only at the first use after a resume.
    pub fn link(self: &Arc<Self>, address: &str, credentials: &str) -> impl Future<Output = Fallible<Link>> + use<> {
        let found = self.find(address, credentials).ok_or_else(|| {
            let (cluster, entry) = (self.clone(), self.entry(address, credentials));
            Box::pin(async move { cluster.reconnect(&entry).await })
        });
        async {
            match found {
                Ok(link) => Ok(link),
                Err(reconnecting) => reconnecting.await,
            }
        }
    }

    /// Never ends. A task that serves waits here, which keeps the program alive as a wait for a client does.
    pub fn wait_for_ever(&self, address: &str, credentials: &str) -> impl Future<Output = Fallible<()>> + use<> {
        let link = self.find(address, credentials);
        async move {
            let _counted = link.as_ref().map(Link::count_wait);
            pending().await
        }
    }

    /// Returns the broker of a link, if that needs no wait.
    pub fn find(&self, address: &str, credentials: &str) -> Option<Link> {
        if address == LOCAL || self.network.simulated.is_some() {
            let ClusterSetup { clock, choices, keeps_events, .. } = &self.setup;
            let start = || Arc::new(StandIn::new(clock.clone(), choices.clone(), *keeps_events));
            return Some(Link::stand_in(self.stand_in.get_or_init(start).clone()));
        }
        let entries = self.entries.lock();
        let entry = entries.iter().find(|entry| entry.is_for(address, credentials))?;
        entry.connection.get().cloned().map(Link::nats)
    }

    /// Connects a link that a resume has brought back. As after any other break, it keeps trying for a while.
    async fn reconnect(&self, entry: &Entry) -> Fallible<Link> {
        let parsed = Address::parse(&entry.address)?;
        let open = || self.open(&parsed, &entry.credentials);
        let attempt = || async { entry.connection.get_or_try_init(open).await.cloned() };
        let connection = async { self.thread()?.keep_trying(attempt).await }.await;
        connection.map(Link::nats).map_err(|error| cannot_connect(&parsed, &error))
    }

    async fn open(&self, address: &Address, credentials: &str) -> io::Result<Arc<Connection>> {
        if !credentials.is_empty() {
            self.network.check_file_access()?;
        }
        let thread = self.thread()?;
        let opening = Connection::open(thread.clone(), address.clone(), credentials.into(), self.setup.warn.clone());
        thread.run(opening).await
    }

    fn entry(&self, address: &str, credentials: &str) -> Arc<Entry> {
        let mut entries = self.entries.lock();
        if let Some(entry) = entries.iter().find(|entry| entry.is_for(address, credentials)) {
            return entry.clone();
        }
        let (address, credentials) = (address.to_owned(), credentials.to_owned());
        entries.push_mut(Arc::new(Entry { address, credentials, connection: OnceCell::new() })).clone()
    }

    fn thread(&self) -> io::Result<Arc<NatsThread>> {
        let mut thread = self.thread.lock();
        match &*thread {
            Some(thread) => Ok(thread.clone()),
            None => Ok(thread.insert(Arc::new(NatsThread::start()?)).clone()),
        }
    }

    /// Waits a little for the servers to get all that the run has sent. Any thread may call this.
    pub(in crate::io) fn finish(&self) {
        let Some(thread) = self.thread.lock().clone() else { return };
        let entries = self.entries.lock().clone();
        let connections = entries.iter().filter_map(|entry| entry.connection.get().cloned());
        thread.wait_for_all(connections.map(Connection::finish));
    }

    /// Closes the connections and ends the threads. The run has no task left.
    pub(in crate::io) fn close(&self) {
        self.entries.lock().clear();
        if let Some(thread) = self.thread.lock().take() {
            thread.stop();
        }
        if let Some(stand_in) = self.stand_in() {
            stand_in.close();
        }
    }
}

impl Entry {
    fn is_for(&self, address: &str, credentials: &str) -> bool {
        self.address == address && self.credentials == credentials
    }
}

fn cannot_connect(address: &Address, error: &io::Error) -> Failure {
    errors::cannot("connect to", address, error)
}
