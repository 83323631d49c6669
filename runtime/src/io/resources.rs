//! The I/O resources that one run owns: its poller, blocking pool, standard input, children, idle HTTP connections and links
//! to a cluster.

use std::io::{self, Read};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock, Weak};

use parking_lot::Mutex;

use super::child::Children;
use super::cluster::{Cluster, ClusterSetup, StandIn};
use super::fair_lock::Event;
use super::file::{File, Input};
use super::file_system::FileSystem;
use super::http::Client;
use super::journal::Journal;
use super::net::Network;
use super::poller::{Poller, Sources};
use super::pool::{CountedCalls, Pool};
use super::reader::Reader;
use super::simulated::{NetworkSetup, SimulatedNetwork};
use super::sqlite;
use super::unclosed::Unclosed;
use crate::failure::Failure;
use crate::sys::{DescriptorLimit, Terminal};

/// What the owner of a run decides about its I/O.
pub struct IoOptions {
    /// The script's standard input, which is empty by default.
    pub input: Box<dyn Read + Send>,
    /// True if that is the process's own standard input. Only the owner of the process may say so, since a child that is
    /// attached then changes the actions of signals.
    pub input_is_inherited: bool,
    /// The limit on descriptors that children get. With `None`, they inherit the process's own.
    pub child_descriptor_limit: Option<DescriptorLimit>,
    /// Whether `net` and `http` may reach files: Unix sockets, served files and certificates.
    pub allows_files: bool,
}

impl Default for IoOptions {
    fn default() -> IoOptions {
        IoOptions {
            input: Box::new(io::empty()),
            input_is_inherited: false,
            child_descriptor_limit: None,
            allows_files: true,
        }
    }
}

/// The I/O resources of one run.
pub struct Io {
    pub input: Arc<Reader<File>>,
    pub children: Arc<Children>,
    pub client: Arc<Client>,
    /// SQLite has threads of its own, because it needs larger stacks.
    pub(super) database_pool: Pool,
    pub input_is_inherited: bool,
    pub(super) unclosed: Arc<Unclosed>,
    /// Only a durable run has this.
    journal: Option<Arc<Journal>>,
    pool: Pool,
    network: Network,
    cluster: OnceLock<Arc<Cluster>>,
    /// The next interrupt. Only the futures that wait for it keep it alive.
    interrupt: Mutex<Weak<Event>>,
}

impl Io {
    /// Starts no thread. Futures that wait on sockets and pipes make progress only while the poller is driven.
    /// `report_loss` is given the failure of a writer that no script has closed.
    pub(crate) fn new(
        options: IoOptions,
        simulated: Option<NetworkSetup>,
        journal: Option<Arc<Journal>>,
        report_loss: Box<dyn Fn(Failure) + Send + Sync>,
    ) -> io::Result<(Io, Poller)> {
        let (poller, sources) = Poller::new()?;
        let pool = Pool::new(c"pool");
        let network = Network {
            sources: sources.clone(),
            pool: if simulated.is_some() { Pool::immediate(c"network") } else { pool.clone() },
            allows_files: options.allows_files,
            simulated: simulated
                .map(|setup| Arc::new(SimulatedNetwork::new(setup, CountedCalls::new(sources.clone())))),
        };
        let terminal = if options.input_is_inherited { Input::inherited_terminal() } else { None };
        // A durable run can go on reading a file from where it was, but no pipe.
        let (file, offset) =
            (options.input_is_inherited && journal.is_some()).then(Input::inherited_file).flatten().unzip();
        let input = File::reader(
            pool.clone(),
            "standard input".into(),
            terminal.or(file).unwrap_or_else(|| Input::stream(options.input)),
        );
        if let Some(offset) = offset {
            input.start_at(offset);
        }
        let io = Io {
            input: Arc::new(input),
            children: Arc::new(Children::new(sources, options.child_descriptor_limit)),
            client: Arc::new(Client::new(network.clone())),
            database_pool: Pool::with_stacks(c"sqlite", sqlite::STACK_BYTES),
            input_is_inherited: options.input_is_inherited,
            unclosed: Arc::new(Unclosed::new(report_loss)),
            journal,
            pool,
            network,
            cluster: OnceLock::new(),
            interrupt: Mutex::default(),
        };
        if let Some(simulated) = io.simulated_network() {
            for pool in [&io.pool, &io.database_pool, io.children.pool()] {
                pool.count_calls_in(&simulated.pending_calls);
            }
        }
        Ok((io, poller))
    }

    /// Returns the table in which sockets and pipes are registered.
    pub fn sources(&self) -> &Arc<Sources> {
        &self.network.sources
    }

    #[inline]
    pub(crate) fn pool(&self) -> &Pool {
        &self.pool
    }

    pub fn network(&self) -> Network {
        self.network.clone()
    }

    pub(crate) fn simulated_network(&self) -> Option<&SimulatedNetwork> {
        self.network.simulated.as_deref()
    }

    /// `setup` is called when the run first uses the cluster.
    pub(crate) fn cluster(&self, setup: impl FnOnce() -> ClusterSetup) -> &Arc<Cluster> {
        self.cluster.get_or_init(|| Arc::new(Cluster::new(setup(), self.network())))
    }

    /// Returns the cluster's stand-in if the run has used it.
    pub(crate) fn stand_in(&self) -> Option<&StandIn> {
        self.cluster.get()?.stand_in()
    }

    /// True if something other than a simulated network could still wake a future.
    pub(crate) fn expects_outside_event(&self) -> bool {
        let may_call_wake = self.simulated_network().is_none_or(|simulated| simulated.pending_calls.may_wake());
        may_call_wake || self.sources().is_awaited() || self.interrupt.lock().strong_count() > 0
    }

    pub fn files(&self) -> FileSystem {
        FileSystem::new(self.pool.clone(), self.network.sources.clone(), self.unclosed.clone(), self.journal.clone())
    }

    pub(super) fn is_durable(&self) -> bool {
        self.journal.is_some()
    }

    /// Brings each writer to a state from which a resumed run could go on.
    pub(crate) fn cut_writers(&self) {
        self.unclosed.cut_all();
    }

    /// Waits a while for the calls that the pools are making, so that none of them outlasts a simulated crash.
    pub(crate) fn wait_for_calls(&self) {
        self.pool.wait_until_idle();
        self.database_pool.wait_until_idle();
    }

    /// Writes what the writers and the links that are still open hold, and returns whether no such writer has ever failed. Any
    /// thread may call this.
    pub(crate) fn finish_writers(&self) -> bool {
        self.unclosed.finish_all();
        if let Some(cluster) = self.cluster.get() {
            cluster.finish();
        }
        !self.unclosed.has_failed.load(Relaxed)
    }

    /// Kills the children, lets no more start, and puts back the modes of a terminal that one has. Any thread may call
    /// this, even one whose allocation has just failed: it does not allocate, and waits for a lock no longer than a second.
    pub(crate) fn kill_children(&self) {
        self.children.kill_all();
        if self.input_is_inherited {
            Terminal::restore_modes();
        }
    }

    /// Releases what the run has left behind. The scheduler calls this once, after it has freed the run's tasks.
    /// Only a thread that is blocked in a call, or that waits for a child which has survived its kill, outlasts this.
    pub(crate) fn close(&self) {
        self.children.close();
        self.client.close_idle_connections();
        if let Some(cluster) = self.cluster.get() {
            cluster.close();
        }
        self.input.close();
        self.pool.close();
        self.database_pool.close();
    }

    /// Returns a future that ends at the next [`Io::deliver_interrupt`].
    pub fn next_interrupt(&self) -> impl Future<Output = ()> + use<> {
        let mut awaited = self.interrupt.lock();
        let event = awaited.upgrade().unwrap_or_default();
        *awaited = Arc::downgrade(&event);
        async move { event.wait().await }
    }

    /// Wakes the tasks that wait for an interrupt, and returns whether there were any.
    pub(crate) fn deliver_interrupt(&self) -> bool {
        let Some(event) = std::mem::take(&mut *self.interrupt.lock()).upgrade() else { return false };
        event.set();
        true
    }
}
