//! Gives a run's cluster what it needs of the run: its clock, its choices and its standard error.

use std::sync::Arc;

use super::Worker;
use crate::io::NetworkMode;
use crate::io::cluster::{Cluster, ClusterSetup};
use crate::scheduler::shared::flusher::flush_soon;

impl Worker {
    pub fn cluster(&self) -> &Arc<Cluster> {
        let shared = self.dispatcher.shared();
        self.io().cluster(|| {
            let (simulation, run) = (shared.simulation.as_deref(), Arc::downgrade(shared));
            let faulty = simulation.filter(|_| shared.mode.network == NetworkMode::Faulty);
            ClusterSetup {
                clock: shared.clock.clone(),
                choices: faulty.map(|simulation| simulation.choices.clone()),
                keeps_events: shared.with_story(|_| ()).is_some(),
                warn: Arc::new(move |text| {
                    if let Some(shared) = run.upgrade() {
                        shared.reporter.output.report_at_once(text);
                        flush_soon(&shared);
                    }
                }),
            }
        })
    }
}
