//! A network in memory, on the virtual clock.

use std::sync::Arc;

use super::Clock;
use crate::choices::Choices;

/// Where the sockets of a simulated run lead.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum NetworkMode {
    #[default]
    Real,
    Simulated,
    /// The network is simulated, and does what TCP may really do.
    Faulty,
}

/// What a simulated network is made from.
pub(crate) struct NetworkSetup {
    pub(crate) is_faulty: bool,
    /// Whether [`SimulatedNetwork::take_events`] will be called.
    pub(crate) keeps_events: bool,
    pub(crate) clock: Arc<Clock>,
    pub(crate) choices: Arc<Choices>,
}

/// Something that has happened to a connection.
pub(crate) struct NetworkEvent {
    pub(crate) time: u64,
    /// Connections are numbered from 1. Both ends have the same number.
    pub(crate) connection: u64,
    /// The words of a fault are a sentence without its full stop. Any others follow "task 2".
    pub(crate) is_fault: bool,
    pub(crate) words: String,
}

pub(crate) struct SimulatedNetwork {
    setup: NetworkSetup,
}

impl SimulatedNetwork {
    pub(super) fn new(setup: NetworkSetup) -> Arc<SimulatedNetwork> {
        Arc::new(SimulatedNetwork { setup })
    }

    /// Returns when something next happens with no help from a task. This is called after each step, so it is quick.
    pub(crate) fn next_event(&self) -> Option<u64> {
        None
    }

    /// Does all that has become due, and calls the wakers.
    pub(crate) fn advance(&self) {}

    pub(crate) fn take_events(&self) -> Vec<NetworkEvent> {
        Vec::new()
    }
}
